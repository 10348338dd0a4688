"""How a child is marked as ours, found and released."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec

from broker.definition.controller import ControllerName
from broker.definition.resources import ChildRule
from broker.definition.selectors import Selector
from broker.model import names
from broker.model.actions import Action, Verb, edit_metadata
from broker.model.keys import HOME, Resource
from broker.model.stored import Stored
from broker.plan.managed_fields import labels_held_only_by, written_by_a_broker
from broker.plan.manifests import with_metadata
from broker.util.jsontext import Json, dig, go_json, without

_MARKS_OF_OTHER_KINDS = (names.DECORATOR, names.MAP_CONTROLLER)


class Marks(NamedTuple):
    """What the broker puts on a child, beside what the hook asked for."""

    parent_uid: str
    owner: Json | None  # None for a tracked child
    labels: dict[str, str]
    annotations: dict[str, str]
    selected_by: Mapping[str, str | None] = {}  # the labels without which an owned child is released as a stray

    @property
    def retain(self) -> bool:
        return names.RETAIN in self.annotations

    def are_on(self, live: Stored) -> bool:
        return (
            (live.owner == self.parent_uid) == (self.owner is not None)
            and _agree(live.labels, self.labels, names.MARK_LABELS)
            and _agree(live.annotations, self.annotations, names.MARK_ANNOTATIONS)
        )

    def added_to(self, manifest: Json) -> Json:
        """`manifest` has none yet."""
        metadata = manifest["metadata"]
        return with_metadata(
            manifest,
            labels={**(metadata.get("labels") or {}), **self.labels},
            annotations={**(metadata.get("annotations") or {}), **self.annotations},
            ownerReferences=[*(metadata.get("ownerReferences") or ()), *([self.owner] if self.owner else ())],
        )

    def as_patch(self, live: Stored) -> Json:
        """The metadata of a merge patch that gives `live` these marks and no others."""
        is_child = self.parent_uid in (live.owner, live.labels.get(names.PARENT_UID))
        # What a child held before its protection ended says nothing about its next one.
        outdated = {names.HOLDS: None} if is_child and names.RETAIN not in live.annotations else {}
        return {
            "labels": {**{key: self.labels.get(key) for key in names.MARK_LABELS}, **self.selected_by},
            "annotations": {key: self.annotations.get(key) for key in names.MARK_ANNOTATIONS} | outdated,
            "ownerReferences": [*_other_owners(live, self.parent_uid), *([self.owner] if self.owner else ())] or None,
        }


def _agree(left: dict[str, str], right: dict[str, str], keys: Iterable[str]) -> bool:
    return left == right or list(map(left.get, keys)) == list(map(right.get, keys))


class Ownership(msgspec.Struct, frozen=True):
    """One parent's claim on children, under one controller.

    Where an owner reference cannot reach, or must not let the garbage collector in, a child is tracked instead: by
    a label with the parent's UID, and an annotation that names controller, parent and child, which no copy matches.
    """

    controller: ControllerName
    resource: Resource
    parent: Stored
    token: str | None  # see Table.claimed_by; None: this sync has no children
    outside: frozenset[tuple[str, str]] = frozenset()  # the kinds that we may have written beyond its namespace
    manager: str = names.CHILD_MANAGER
    selector: Selector | None = None  # when set, children must match it, and orphans that do are adopted
    labels: dict[str, str] = {}  # put into the answer's children, as is the next
    annotations: dict[str, str] = {}
    mark_labels: dict[str, str] = {}
    mark_annotations: dict[str, str] = {}

    @property
    def patch_manager(self) -> str:
        return self.controller.patch_manager(self.parent.uid)

    @property
    def names_controller(self) -> bool:
        """Whether even its owned children say which controller they are from. A composite's do not."""
        return bool(self.annotations or self.mark_annotations)

    @property
    def parent_has_its_marks(self) -> bool:
        """Whether the parent is from the same controller, so that a copy of its annotations names that too."""
        return (self.annotations | self.mark_annotations).items() <= self.parent.annotations.items()

    def wrote(self, stored: Stored) -> bool:
        return written_by_a_broker(stored.decoded(), self.manager)

    def reaches(self, resource: Resource, namespace: str) -> bool:
        """Whether an owner reference to the parent works there."""
        return resource.ref.cluster == HOME and self.parent.namespace in ("", namespace)

    def tracks(self, stored: Stored) -> bool:
        """For a child. An owned one may have another parent's label, copied from a parent that is tracked itself."""
        return stored.labels.get(names.PARENT_UID) == self.parent.uid

    def owns(self, resource: Resource, stored: Stored) -> bool:
        if stored.owner == self.parent.uid and self.reaches(resource, stored.namespace):
            return self.is_of_our_kind(stored) and not self._is_tracked_by_another(resource, stored)
        # Anybody who can edit an object can mark it, so marks count only where we could have put them.
        in_scope = self.parent.namespace in ("", stored.namespace) or resource.ref.group_resource in self.outside
        return in_scope and self.tracks(stored) and self._names_us(resource, stored)

    def would_have(self, resource: Resource, stored: Stored) -> bool:
        """Whether an observation made now would count it as a child, or adopt it."""
        if self.owns(resource, stored):
            return self.is_of_this_part(stored)
        selected = self.selector is not None and self.selector.matches(stored.labels) and not self.parent.deleting
        return selected and self.reaches(resource, stored.namespace) and self.adopts_by_selector(stored)

    def is_of_this_part(self, stored: Stored) -> bool:
        part = self.mark_labels.get(names.MAP_KEY)
        return part is None or stored.labels.get(names.MAP_KEY) == part

    def has_strayed(self, stored: Stored) -> bool:
        return bool(self.selector and stored.owner == self.parent.uid and not self.selector.matches(stored.labels))

    def releases_as_stray(self, stored: Stored) -> bool:
        """One that a broker never wrote belongs to another operator of the same parent."""
        return self.has_strayed(stored) and self.wrote(stored)

    def adopts_by_selector(self, stored: Stored) -> bool:
        """For an object that matches the selector."""
        is_marked = any(key in stored.annotations for key in (names.TRACKED_BY, *_MARKS_OF_OTHER_KINDS))
        is_orphan = self.may_adopt(stored) and not is_marked and names.PARENT_UID not in stored.labels
        return is_orphan and not (self.adopts_only_by_name(stored) or self._is_selected_by_a_patch(stored))

    def adopts_only_by_name(self, stored: Stored) -> bool:
        """Whether it may be another parent's child, or a child's copy. Adopted for its labels, it would be pruned."""
        if self.parent.namespace:  # it sees no copy that is restored into another namespace
            return stored.labels.get(names.CONTROLLER_UID, self.parent.uid) != self.parent.uid
        annotations = dig(stored.decoded(), "metadata", "annotations") if stored.body else stored.annotations
        has_record = any(key in (annotations or ()) for key in (names.LAST_APPLIED, names.APPLIED_DIGEST))
        return has_record or names.CONTROLLER_UID in stored.labels

    def _is_selected_by_a_patch(self, stored: Stored) -> bool:
        """Whether it matches only by labels from this controller's patches. A restored parent's have its former UID."""
        managers = [self.controller.patch_manager(uid) for uid in self.controller.patching_parents(stored.patchers)]
        if not (managers and self.selector and stored.body):
            return False
        return not self.selector.matches(without(stored.labels, *labels_held_only_by(stored.decoded(), managers)))

    def takes_over(self, resource: Resource, rule: ChildRule, stored: Stored) -> bool:
        """For an object that has a desired name and is not ours."""
        if not self.may_adopt(stored):
            return False
        if names.TRACKED_BY in stored.annotations:
            claimant = stored.labels.get(names.PARENT_UID)
            # Our own UID means another input of a map. In a remote cluster, any may be another home's parent.
            unclaimed = claimant is None or (resource.ref.cluster == HOME and claimant != self.parent.uid)
            return unclaimed and self._names_us(resource, stored)
        nearby = self.reaches(resource, stored.namespace) and names.PARENT_UID not in stored.labels
        return (
            nearby
            and self.is_of_our_kind(stored, unmarked=True)
            and rule.adopt is not None
            and rule.adopt.matches(stored.labels)
        )

    def marks(
        self, resource: Resource, namespace: str, name: str, *, retain: bool, group: str = "", after: Iterable[str] = ()
    ) -> Marks:
        labels, annotations = self.mark_labels, self.mark_annotations | self.annotations
        if group:
            annotations[names.GROUP] = group
            if dependencies := ",".join(sorted(after)):
                annotations[names.DEPENDS_ON] = dependencies
        if retain:  # on the child, since its rule may go first
            annotations[names.RETAIN] = "true"
        if retain or not self.reaches(resource, namespace):
            annotations[names.TRACKED_BY] = self._tracked_by(resource, namespace, name)
            return Marks(self.parent.uid, None, {**labels, names.PARENT_UID: self.parent.uid}, annotations)
        return Marks(self.parent.uid, self.reference(), labels, annotations, self.labels)

    def retaining(self, resource: Resource, namespace: str, name: str, marks: Marks) -> Marks:
        """The same marks for a child that is retained."""
        group, after = marks.annotations.get(names.GROUP, ""), marks.annotations.get(names.DEPENDS_ON, "").split(",")
        return self.marks(resource, namespace, name, retain=True, group=group, after=after)

    def protect(self, resource: Resource, stored: Stored, held_kinds: Iterable[str] = ()) -> Action | None:
        """Takes a retained child out of the garbage collector's reach, and leaves its other marks as they are."""
        recorded = stored.annotations.get(names.HOLDS) if names.RETAIN in stored.annotations else None
        holds = ",".join(sorted(held_kinds)) or recorded
        is_protected = names.RETAIN in stored.annotations and self.parent.uid not in owner_uids(stored)
        if is_protected and holds == stored.annotations.get(names.HOLDS):
            return None
        tracked_by = self._tracked_by(resource, stored.namespace, stored.name)
        patch = {
            "labels": {names.PARENT_UID: self.parent.uid},
            "annotations": {names.RETAIN: "true", names.TRACKED_BY: tracked_by, names.HOLDS: holds},
            "ownerReferences": _other_owners(stored, self.parent.uid) or None,
        }
        return edit_metadata(Verb.MARK, resource, stored, patch)

    def renew_reference(self, resource: Resource, stored: Stored) -> Action | None:
        """The garbage collector cannot follow an owner reference whose version is no longer served."""
        if stored.owner != self.parent.uid or stored.owner_api_version == self.resource.ref.api_version:
            return None
        owners = [*_other_owners(stored, self.parent.uid), self.reference()]
        return edit_metadata(Verb.MARK, resource, stored, {"ownerReferences": owners})

    def reference(self) -> Json:
        return {
            "apiVersion": self.resource.ref.api_version,
            "kind": self.resource.kind,
            "name": self.parent.name,
            "uid": self.parent.uid,
            "controller": True,
            "blockOwnerDeletion": True,
        }

    def adopt(self, resource: Resource, stored: Stored, marks: Marks, labels: dict[str, str] | None = None) -> Action:
        patch = marks.as_patch(stored)
        patch["labels"] |= self.labels | (labels or {})
        patch["annotations"] |= self.annotations
        return edit_metadata(Verb.ADOPT, resource, stored, patch)

    def release(self, resource: Resource, stored: Stored, *, retained: bool = False) -> Action:
        """A retained child keeps the annotation by which a parent of the same name takes it back."""
        kept = {names.TRACKED_BY: self._tracked_by(resource, stored.namespace, stored.name)} if retained else {}
        return edit_metadata(Verb.RELEASE, resource, stored, Marks(self.parent.uid, None, {}, kept).as_patch(stored))

    def is_of_our_kind(self, stored: Stored, *, unmarked: bool = False) -> bool:
        """Controllers of several kinds may share a parent. Each kind's annotation keeps their children apart."""
        mine = self.annotations | self.mark_annotations
        if not (mine or stored.annotations):
            return True
        if names.MAP_CONTROLLER in stored.annotations:  # no hook could ever copy this one, so it decides alone
            return stored.annotations[names.MAP_CONTROLLER] == mine.get(names.MAP_CONTROLLER)
        for key in _MARKS_OF_OTHER_KINDS:
            found = stored.annotations.get(key)
            is_copied = not mine and found == self.parent.annotations.get(key)  # by a hook, from its parent
            if found == mine.get(key) or (unmarked and found is None):
                continue
            if not is_copied or self.has_strayed(stored):
                return False
        return True

    def may_adopt(self, stored: Stored) -> bool:
        return not (stored.owner or stored.deleting or stored.uid in (self.parent.uid, *claimants(self.parent)))

    def _is_tracked_by_another(self, resource: Resource, owned: Stored) -> bool:
        """Another parent's child, tracked or released, may name this parent as its owner."""
        if names.TRACKED_BY not in owned.annotations or self.tracks(owned) or has_copied_marks(resource, owned):
            return False
        parent = _read_tracked_by(owned).parent
        return parent not in (None, _Place(**_locate(self.resource, self.parent.namespace, self.parent.name)))

    def _names_us(self, resource: Resource, stored: Stored) -> bool:
        return stored.annotations.get(names.TRACKED_BY) == self._tracked_by(resource, stored.namespace, stored.name)

    def _tracked_by(self, resource: Resource, namespace: str, name: str) -> str:
        child = _locate(resource, namespace, name)
        if resource.ref.cluster:
            child["cluster"] = resource.ref.cluster
        parent = _locate(self.resource, self.parent.namespace, self.parent.name)
        return go_json({"version": 1, "controller": str(self.controller), "parent": parent, "child": child})


def owner_uids(child: Stored) -> list[str]:
    if b'"ownerReferences"' not in (child.body or b""):
        return []
    return [reference["uid"] for reference in child.decoded()["metadata"].get("ownerReferences") or ()]


def claimants(stored: Stored) -> set[str]:
    """The UIDs of the objects that own or track it."""
    return {*owner_uids(stored), stored.labels.get(names.PARENT_UID, "")}


def tracking_controller(stored: Stored) -> str:
    """`Kind/name` of the controller that tracks this object, or has released it. Empty for any other object."""
    return _read_tracked_by(stored).controller


def has_copied_marks(resource: Resource, stored: Stored) -> bool:
    """Whether its tracking annotation is another object's, as a ReplicaSet's is its Deployment's."""
    child = _read_tracked_by(stored).child
    return child is not None and child != _Place(**_locate(resource, stored.namespace, stored.name))


class _Place(msgspec.Struct):
    group: str
    kind: str
    namespace: str
    name: str


class _TrackedBy(msgspec.Struct):
    controller: str
    parent: _Place | None = None
    child: _Place | None = None


def _read_tracked_by(stored: Stored) -> _TrackedBy:
    text = stored.annotations.get(names.TRACKED_BY)
    try:
        return msgspec.json.decode(text, type=_TrackedBy) if text else _TrackedBy("")
    except (msgspec.DecodeError, RecursionError):
        return _TrackedBy("")


def _locate(resource: Resource, namespace: str, name: str) -> Json:
    return {"group": resource.ref.group, "kind": resource.kind, "namespace": namespace, "name": name}


def _other_owners(live: Stored, parent_uid: str) -> list[Json]:
    return [item for item in live.decoded()["metadata"].get("ownerReferences") or () if item["uid"] != parent_uid]
