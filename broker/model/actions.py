"""A write to a cluster, as a value."""

from dataclasses import dataclass
from enum import Enum, StrEnum

from broker.model import names
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.util.jsontext import Json, dig


class Verb(StrEnum):
    """What a write is for."""

    CREATE = "create"
    UPDATE = "update"
    RECREATE = "recreate"  # the delete; a later sync creates
    DELETE = "delete"
    MARK = "mark"
    ADOPT = "adopt"
    RELEASE = "release"
    PATCH = "patch"
    WITHDRAW = "withdraw"
    STATUS = "status"
    FINALIZER = "finalizer"  # or an addition to the parent's ledger
    FORGET = "forget"  # takes entries out of the parent's ledger
    DECORATE = "decorate"
    REVISION = "revision"
    MARKER = "marker"  # the object that shows how its parent was deleted
    COLLECT = "collect"  # deletes a deleted parent again, in the foreground
    UNREGISTER = "unregister"  # a controller's webhook configuration


class How(Enum):
    """The HTTP method and content type that carry a write."""

    CREATE = ("POST", "application/json")
    REPLACE = ("PUT", "application/json")
    APPLY = ("PATCH", "application/apply-patch+yaml")
    MERGE_PATCH = ("PATCH", "application/merge-patch+json")
    JSON_PATCH = ("PATCH", "application/json-patch+json")
    DELETE = ("DELETE", "application/json")


_DESTRUCTIVE = (Verb.ADOPT, Verb.RELEASE, Verb.WITHDRAW, Verb.FORGET)
_WITHOUT_MARKS = (Verb.PATCH, Verb.WITHDRAW)  # their applies hold a few fields of another's object


@dataclass(slots=True, eq=False, kw_only=True)
class Action:
    verb: Verb
    how: How
    resource: Resource
    namespace: str
    name: str
    body: Json | list[Json]
    live: Stored | None = None
    subresource: str = ""
    manager: str = names.MARK_MANAGER
    force: bool = False
    narrows: bool = False  # a patch that gives up a field, and so removes it
    trial: "Action | None" = None  # a dry run that comes first, of the create that will follow this delete
    then: "Action | None" = None  # made only when this one succeeded
    drifted_field: str = ""  # set when the write undoes somebody else's
    difference: tuple[Json, Json] | None = None  # why a child is recreated: its content as it is, and as it should be
    warnings: tuple[str, ...] = ()  # the server's, once it is sent

    @property
    def key(self) -> Key:
        return Key(self.resource.ref, self.namespace, self.name)

    @property
    def target(self) -> str:
        return self.resource.describe(self.namespace, self.name)

    @property
    def last(self) -> "Action":
        """The write that this one leads up to."""
        return self.then.last if self.then else self

    @property
    def names_a_version(self) -> bool:
        """Whether it is an edit that fails on any other version of its object."""
        return bool(dig(self.body, "metadata", "resourceVersion"))

    @property
    def removed_finalizers(self) -> list[str]:
        """The finalizers that this metadata patch takes off its object."""
        if self.how is not How.MERGE_PATCH or self.live is None or not isinstance(self.body, dict):
            return []
        kept = self.body.get("metadata", {}).get("finalizers", self.live.finalizers) or ()
        return [name for name in self.live.finalizers if name not in kept]

    @property
    def adds_finalizer(self) -> bool:
        had = self.live.finalizers if self.live else ()
        return any(name not in had for name in dig(self.body, "metadata", "finalizers") or ())

    @property
    def drops_retain_mark(self) -> bool:
        if self.live is None or names.RETAIN not in self.live.annotations or self.verb in _WITHOUT_MARKS:
            return False
        annotations = dig(self.body, "metadata", "annotations")
        if self.how is How.MERGE_PATCH:
            return isinstance(annotations, dict) and annotations.get(names.RETAIN, "") is None
        return self.how in (How.REPLACE, How.APPLY) and names.RETAIN not in (annotations or ())

    @property
    def retains(self) -> bool:
        """Whether it writes the mark of a retained child."""
        return bool(dig(self.body, "metadata", "annotations", names.RETAIN))

    def unprotects(self, parent_uid: str) -> bool:
        """Whether it, or what follows it, lets a retained child be deleted again. A released one is no child."""
        if self.then and self.then.unprotects(parent_uid):
            return True
        return self.verb is not Verb.RELEASE and (self.drops_retain_mark or self.adds_owner(parent_uid))

    def adds_owner(self, uid: str) -> bool:
        owners = dig(self.body, "metadata", "ownerReferences") or ()
        return not (self.live and self.live.owner == uid) and any(dig(owner, "uid") == uid for owner in owners)

    @property
    def is_destructive(self) -> bool:
        """Any delete and any removal of a finalizer is, whatever its verb."""
        return self.how is How.DELETE or self.verb in _DESTRUCTIVE or bool(self.removed_finalizers)

    @property
    def destroys(self) -> bool:
        """Whether it, or what follows it, needs the gate's approval."""
        return self.is_destructive or self.narrows or self.drops_retain_mark or bool(self.then and self.then.destroys)


def action_on(
    live: Stored, resource: Resource, verb: Verb, how: How, body: Json | list[Json], *, subresource: str = ""
) -> Action:
    return Action(
        verb=verb,
        how=how,
        resource=resource,
        namespace=live.namespace,
        name=live.name,
        body=body,
        live=live,
        subresource=subresource,
    )


def create(verb: Verb, resource: Resource, manifest: Json) -> Action:
    namespace, name = manifest["metadata"].get("namespace", ""), manifest["metadata"]["name"]
    return Action(verb=verb, how=How.CREATE, resource=resource, namespace=namespace, name=name, body=manifest)


def delete(verb: Verb, resource: Resource, live: Stored, propagation: str = "Background") -> Action:
    """Deletes exactly the object and version that was seen."""
    options = {"propagationPolicy": propagation, "preconditions": identity(live)}
    return action_on(live, resource, verb, How.DELETE, options)


def edit_metadata(verb: Verb, resource: Resource, live: Stored, metadata: Json) -> Action:
    """Changes metadata of exactly the version that was seen. A null removes its key."""
    patch = {"metadata": {**metadata, "resourceVersion": str(live.version)}}
    return action_on(live, resource, verb, How.MERGE_PATCH, patch)


def remove_finalizers(resource: Resource, live: Stored, *removed: str) -> Action | None:
    """None when the object has none of them."""
    kept = [name for name in live.finalizers if name not in removed]
    if len(kept) == len(live.finalizers):
        return None
    return edit_metadata(Verb.FINALIZER, resource, live, {"finalizers": kept or None})


def replace_status(resource: Resource, live: Stored, status: Json) -> Action:
    # The version makes this a conflict on a recreated object too: /status ignores the UID.
    patch: list[Json] = [
        {"op": "replace", "path": "/metadata/resourceVersion", "value": str(live.version)},
        {"op": "add", "path": "/status", "value": status},
    ]
    subresource = "status" if resource.has_status else ""
    return action_on(live, resource, Verb.STATUS, How.JSON_PATCH, patch, subresource=subresource)


def identity(live: Stored) -> Json:
    return {"uid": live.uid, "resourceVersion": str(live.version)}
