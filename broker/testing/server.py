"""An API server and a garbage collector in memory, as far as a sync can tell them from real ones."""

from collections.abc import Callable, Iterator
from typing import Any
from uuid import uuid4

from broker.model.actions import Action, How
from broker.model.conditions import now
from broker.model.errors import ApiError
from broker.model.keys import Resource, ResourceRef
from broker.model.metadata import metadata_problems
from broker.model.stored import Stored, read_stored
from broker.model.table import Table
from broker.plan.manifests import SERVER_KEPT, fold_string_data, with_metadata
from broker.preview.catalog import Catalog
from broker.preview.files import AS_CREATED
from broker.preview.merge_patch import merge_patched
from broker.preview.validation import schema_problems
from broker.util.jsontext import Json, dig, encode, union, without, without_nulls

_FINALIZERS = {"Foreground": "foregroundDeletion", "Orphan": "orphan"}


class Server:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self.version = 0  # of the last change
        self._catalog = catalog
        self._tables: dict[ResourceRef, Table] = {}
        self._removed: set[str] = set()  # UIDs

    def has_object(self, uid: str) -> bool:
        return any(table.with_uid(uid) for table in self._tables.values())

    def table(self, ref: ResourceRef) -> Table:
        if ref not in self._tables:
            self._tables[ref] = Table(self._catalog().resource(ref))
        return self._tables[ref]

    def send(self, action: Action, *, dry_run: bool = False) -> Stored | None:
        """Gives the object as it is afterwards, or None when it is gone."""
        resource, body = action.resource, action.body
        stored = self.table(resource.ref).get(action.namespace, action.name)
        if stored and action.how is How.CREATE:
            raise ApiError(f"{action.target} already exists", 409, "AlreadyExists")
        if not stored and (action.how not in (How.CREATE, How.APPLY) or dig(body, "metadata", "uid")):
            raise ApiError(f"{action.target} not found", 404, "NotFound")
        live = stored.decoded() if stored else {}
        if isinstance(body, list):  # the only JSON patch is that of a status
            expected, body = {"resourceVersion": body[0]["value"]}, live | {"status": body[-1]["value"]}
        else:
            expected = body.get("preconditions") or body.get("metadata") or {}
        if stored and any(expected.get(key) not in (None, live["metadata"][key]) for key in ("uid", "resourceVersion")):
            raise ApiError(f"{action.target} has been modified", 409, "Conflict")

        if action.how is How.DELETE:
            return None if dry_run else self.delete(resource, live, body.get("propagationPolicy", "Background"))
        if action.how is How.MERGE_PATCH:
            body = merge_patched(live, body)
        elif action.how is How.APPLY:
            body = applied(live, body, action.manager, action.subresource)
        wanted = with_metadata(body, namespace=action.namespace)
        return self.write(resource, live, wanted, action.subresource, dry_run=dry_run)

    def write(self, resource: Resource, live: Json, wanted: Json, subresource: str, *, dry_run: bool = False) -> Stored:
        obj = self._catalog().with_defaults(_as_written(resource, live, wanted, subresource))
        checked = without(obj, "status")  # whose unknown fields a real server would drop, and not refuse
        schema = self._catalog().schema_of(obj)
        if problems := [*metadata_problems(obj, resource), *schema_problems(checked, schema, live or None)]:
            raise ApiError(
                f"{resource.kind} {obj['metadata']['name']} is invalid: {'; '.join(problems)}", 422, "Invalid"
            )
        return read_stored(encode(obj), resource) if dry_run or obj == live else self.put(resource, obj)

    def put(self, resource: Resource, obj: Json) -> Stored:
        """Stores it as it is. One that is deleted goes with its last finalizer."""
        self.version += 1
        stored = read_stored(encode(with_metadata(obj, resourceVersion=str(self.version))), resource)
        table = self.table(resource.ref)
        table.put(stored)
        if stored.deleting and not stored.finalizers:
            table.remove(stored)
            self._removed.add(stored.uid)
        return stored

    def delete(self, resource: Resource, live: Json, propagation: str) -> Stored | None:
        metadata = live["metadata"]
        finalizers = [name for name in metadata.get("finalizers", ()) if name not in _FINALIZERS.values()]
        finalizers += filter(None, [_FINALIZERS.get(propagation)])  # a second delete replaces the first one's policy
        marks = {"deletionTimestamp": now(), "deletionGracePeriodSeconds": 0, "generation": metadata["generation"] + 1}
        if "deletionTimestamp" in metadata:
            marks = {}
        stored = self.put(resource, live | {"metadata": metadata | marks | {"finalizers": finalizers}})
        return stored if finalizers else None

    def collect_garbage(self) -> None:
        """One pass. Call it again while it changes something."""
        objects = list(self._objects())
        waiting = {
            word: {stored.uid for _, stored in objects if word in stored.finalizers} for word in _FINALIZERS.values()
        }
        gone, owning = self._removed | waiting["foregroundDeletion"], set[str]()
        for resource, stored in objects:
            obj = stored.decoded()
            references = obj["metadata"].get("ownerReferences") or []
            owning |= {reference["uid"] for reference in references}
            kept = [reference for reference in references if reference["uid"] not in waiting["orphan"]]
            if kept != references:
                self.put(resource, with_metadata(obj, ownerReferences=kept))
            elif references and not stored.deleting and all(reference["uid"] in gone for reference in references):
                self.delete(resource, obj, "Background")
        for resource, stored in list(self._objects()):
            others = [name for name in stored.finalizers if name not in waiting]
            if stored.uid not in owning and len(others) < len(stored.finalizers):
                self.put(resource, with_metadata(stored.decoded(), finalizers=others))

    def _objects(self) -> Iterator[tuple[Resource, Stored]]:
        return ((table.resource, stored) for table in self._tables.values() for stored in table)


def _as_written(resource: Resource, live: Json, wanted: Json, subresource: str) -> Json:
    """What the server keeps for itself stays, and so does the part that this write cannot reach."""
    wanted = without_nulls(fold_string_data(wanted) if resource.is_secret else wanted)
    managed = wanted["metadata"].get("managedFields", dig(live, "metadata", "managedFields"))
    if subresource:
        return with_metadata(live | {"status": wanted.get("status", {})}, managedFields=managed)
    if resource.has_status:
        wanted = without(wanted, "status") | ({"status": live["status"]} if "status" in live else {})
    fresh = {"uid": str(uuid4()), "creationTimestamp": now(), "generation": 0}
    kept = {field: value for field, value in live.get("metadata", fresh).items() if field in SERVER_KEPT}
    obj = union(AS_CREATED.get(resource.type_key, {}), wanted)
    kept["generation"] += not live or without(obj, "metadata") != without(live, "metadata")
    metadata = {field: value for field, value in without(wanted["metadata"], *SERVER_KEPT).items() if value}
    return with_metadata(obj | {"metadata": metadata | kept}, managedFields=managed)


def applied(live: Json, body: Json, manager: str, subresource: str = "") -> Json:
    """A server-side apply in which every list is one value, and no two managers conflict."""
    entry = {"manager": manager, "operation": "Apply"} | ({"subresource": subresource} if subresource else {})
    entries = dig(live, "metadata", "managedFields") or []
    others = [each for each in entries if (each["manager"], each.get("subresource", "")) != (manager, subresource)]
    before: Json = next((each["fieldsV1"] for each in entries if each not in others), {})
    own = without(body, "apiVersion", "kind") | {
        "metadata": without(body["metadata"], "name", "namespace", *SERVER_KEPT)
    }
    held = _field_set(own if own["metadata"] else without(own, "metadata"))
    result: Json = merge_patched(_without_fields(live, before), body)
    result["metadata"]["managedFields"] = [*others, entry | {"fieldsV1": held}] if held else others
    return result


def _field_set(value: Any) -> Json:
    return {f"f:{key}": _field_set(item) for key, item in value.items()} if isinstance(value, dict) else {}


def _without_fields(value: Json, fields: Json) -> Json:
    left = {}
    for key, item in value.items():
        inner = fields.get(f"f:{key}")
        if inner is None:
            left[key] = item
        elif inner and isinstance(item, dict) and (rest := _without_fields(item, inner)):
            left[key] = rest
    return left
