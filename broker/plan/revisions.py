"""ControllerRevisions, as Metacontroller stores them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha1
from typing import NamedTuple

import msgspec

from broker.api import controllers
from broker.api.decoding import describe_invalid
from broker.definition.controller import Definition
from broker.model import names
from broker.model.actions import Action, How, Verb, action_on, create, delete
from broker.model.errors import ParentError
from broker.model.keys import Key, Resource, full_name
from broker.model.stored import Stored
from broker.plan.desired import DesiredChild
from broker.plan.ownership import Ownership
from broker.util.jsontext import Json, dig, go_json, same, without

Paths = Sequence[Sequence[str]]


class Claim(NamedTuple):
    """A child, as a revision names it."""

    group: str
    kind: str
    name: str


def revision_namespace(definition: Definition, parent: Stored) -> str:
    return parent.namespace or definition.defaults.namespace


def claim_of(desired: DesiredChild) -> Claim:
    return claim_on(desired.key, desired.resource, desired.ownership.parent)


def claim_on(key: Key, resource: Resource, parent: Stored) -> Claim:
    ref, namespace, name = key
    name = name if namespace == parent.namespace else full_name(namespace, name)
    return Claim(ref.group, resource.kind, f"{ref.cluster}:{name}" if ref.cluster else name)


@dataclass(slots=True, eq=False)
class Revision:
    patch: Json
    parent: Json  # as this revision had it
    stored: Stored | None = None
    stored_claims: frozenset[Claim] = frozenset()
    others_claims: tuple[Claim, ...] = ()  # on kinds that another controller of this parent rolls
    claims: list[Claim] = field(default_factory=list)  # as they are to be saved
    desired: dict[Claim, DesiredChild] = field(default_factory=dict)  # what the hook answered for an old one

    @property
    def title(self) -> str:
        assert self.stored
        return f"ControllerRevision {self.stored.name}"


def read_revisions(
    parent: Json, paths: Paths, stored: Iterable[Stored], kinds: Collection[tuple[str, str]]
) -> list[Revision]:
    """The newest first, stored or not. `kinds` are the groups and kinds of this controller's children."""
    patch: Json = {}
    for path in paths:
        patch = _with_value(patch, path, dig(parent, *path))
    revisions = [Revision(patch, parent)]
    for item in sorted(stored, key=lambda item: item.name):
        try:
            content = msgspec.convert(item.decoded(), controllers.Revision)
        except msgspec.ValidationError as error:
            raise ParentError(f"ControllerRevision {item.name} is corrupt: {describe_invalid(error)}") from None
        if unknown := _outside(content.parent_patch, paths):
            raise ParentError(f"ControllerRevision {item.name} is corrupt: parentPatch.{unknown} is not an object")
        listed = listed_claims(content)
        claims = frozenset(claim for claim in listed if claim[:2] in kinds)
        others = tuple(claim for claim in listed if claim not in claims)
        if revisions[0].stored is None and same(content.parent_patch, patch):
            revisions[0].stored, revisions[0].stored_claims, revisions[0].others_claims = item, claims, others
            continue
        if others and not claims:
            continue
        old_parent = parent
        for path in paths:
            old_parent = _with_value(old_parent, path, dig(content.parent_patch, *path))
        revisions.append(Revision(content.parent_patch, old_parent, item, claims, others))
    return revisions


def listed_claims(revision: controllers.Revision) -> list[Claim]:
    return [Claim(kind.api_group, kind.kind, name) for kind in revision.children or () for name in kind.names]


def _outside(patch: Json, paths: Paths) -> str | None:
    """The first path that leads through something other than an object."""
    steps = (path[:length] for path in paths for length in range(1, len(path) + (path == ("spec",))))
    return next((".".join(path) for path in steps if not isinstance(dig(patch, *path), dict | None)), None)


def _with_value(content: Json, path: Sequence[str], value: object) -> Json:
    """A copy. None removes the field."""
    key, *rest = path
    if not rest:
        return without(content, key) if value is None else {**content, key: value}
    inner = content.get(key)
    if not isinstance(inner, dict):
        return content if value is None else {**content, key: _with_value({}, rest, value)}
    return {**content, key: _with_value(inner, rest, value)}


def save_revisions(revisions: list[Revision], ownership: Ownership, resource: Resource, namespace: str) -> list[Action]:
    """The newest first: a child that two revisions name is then on the newer, whichever write is lost."""
    actions = []
    for revision in revisions:
        stored = revision.stored
        if stored and not (revision.claims or revision.others_claims) and revision is not revisions[0]:
            actions.append(delete(Verb.REVISION, resource, stored))
        # Another controller of the parent would take an empty one for spent. A deleted parent's namespace may refuse
        # a new one, and a child that no revision names counts as being on the newest anyway.
        elif stored is None and revision.claims and not ownership.parent.deleting:
            body = {**_new_revision(revision, ownership, resource, namespace), "children": _children(revision.claims)}
            actions.append(create(Verb.REVISION, resource, body))
        elif stored and revision.stored_claims != frozenset(revision.claims):
            children = _children([*revision.claims, *revision.others_claims])
            patch = {"metadata": {"resourceVersion": str(stored.version)}, "children": children}
            actions.append(action_on(stored, resource, Verb.REVISION, How.MERGE_PATCH, patch))
    return actions


def _children(claims: list[Claim]) -> list[Json]:
    by_kind: dict[tuple[str, str], list[str]] = {}
    for group, kind, name in claims:
        by_kind.setdefault((group, kind), []).append(name)
    return [{"apiGroup": group, "kind": kind, "names": listed} for (group, kind), listed in by_kind.items()]


def _new_revision(revision: Revision, ownership: Ownership, resource: Resource, namespace: str) -> Json:
    parents = ownership.resource.ref
    digest = sha1((ownership.parent.uid + go_json(revision.patch)).encode(), usedforsecurity=False).hexdigest()
    prefix = f"{parents.plural}.{parents.group or 'core'}"[:212]
    template_labels = dig(revision.parent, "spec", "template", "metadata", "labels")
    selected_by = dict(ownership.selector.equal) if ownership.selector else {}
    labels = ownership.labels or selected_by | (template_labels if isinstance(template_labels, dict) else {})
    return {
        "apiVersion": resource.ref.api_version,
        "kind": resource.kind,
        "metadata": {
            "name": f"{prefix}-{digest}",
            "namespace": namespace,
            "labels": {**labels, names.REVISION_GROUP: parents.group, names.REVISION_RESOURCE: parents.plural},
            "ownerReferences": [ownership.reference()],
        },
        "parentPatch": revision.patch,
    }
