"""Patches: a few fields on objects that belong to others, applied under a field manager of the parent's own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec

from broker.definition.resources import PatchRule
from broker.model import names
from broker.model.actions import Action, How, Verb, action_on, edit_metadata
from broker.model.errors import HookError
from broker.model.keys import Key, Resource, ResourceRef
from broker.model.stored import Stored, beside_status
from broker.model.table import Watched
from broker.plan.desired import closest_resource, decode_object, place_namespace, read_heading
from broker.plan.diff import Baseline
from broker.plan.field_transfers import following_the_kind, taking_back
from broker.plan.given_up_fields import after_emptying, keeping_unheld
from broker.plan.managed_fields import applied_fields, field_holders, gives_up_a_field
from broker.plan.manifests import SERVER_KEPT, fold_string_data, unreserved
from broker.plan.merge import first_difference
from broker.plan.unions import with_old_account_name
from broker.util.jsontext import Json, canonical, same, without

_IDENTITY = ("name", "namespace", *SERVER_KEPT)


@dataclass(slots=True, eq=False)
class Patch:
    key: Key
    resource: Resource
    raw: bytes
    place: str
    uid: str | None  # when set, it is for that object only
    force: bool


def read_patches(
    patches: Iterable[msgspec.Raw], rules: Sequence[PatchRule], kinds: Mapping[ResourceRef, Watched], namespace: str
) -> list[Patch]:
    known = {(rule.ref.api_version, kinds[rule.ref].resource.kind): rule for rule in rules if rule.ref in kinds}
    read: dict[Key, Patch] = {}
    for position, raw in enumerate(patches):
        place = f"patches[{position}]"
        heading = read_heading(raw, place)
        rule = known.get((heading.api_version, heading.kind))
        if rule is None:
            alike = [each.ref for each in rules if each.ref.api_version == heading.api_version]
            meant = [closest] if (closest := closest_resource(heading, alike)) else alike
            if meant and kinds.keys().isdisjoint(meant):
                continue  # a finalize hook is called although that kind is not installed
            kind = f"{heading.kind[:63]}.{heading.api_version[:253]}"
            raise HookError(f"{place} is for a {kind}, a kind that patchResources does not declare")
        watched = kinds[rule.ref]
        key = Key(rule.ref, place_namespace(heading, watched, namespace, rule.cluster_scope, place), heading.name)
        if key in read:
            raise HookError(f"{read[key].place} and {place} are both for {watched.resource.describe(*key[1:])}")
        read[key] = Patch(key, watched.resource, bytes(raw), place, heading.metadata.uid, rule.force)
    return list(read.values())


def refuse_patches_on_children(patches: Iterable[Patch], children: Collection[Key]) -> None:
    """The two would overwrite each other without end, and a child that is only patched would be pruned."""
    places = {(ref.group_resource, ref.cluster, *name) for ref, *name in children}  # at whichever version
    for patch in patches:
        if (patch.key.ref.group_resource, patch.key.ref.cluster, *patch.key[1:]) in places:
            title = patch.resource.describe(*patch.key[1:])
            raise HookError(f"{patch.place} is for {title}, which is a child of this parent: put the fields there")


def apply_patch(
    patch: Patch,
    target: Stored,
    manager: str,
    baseline: Baseline | None,
    former_managers: Sequence[str],
    parent_created: str,
) -> Action | None:
    """None when the target has it already. `former_managers` are those of parents that are gone."""
    fields = decode_object(patch.raw, patch.place)
    fields = _own_fields(fold_string_data(fields) if patch.resource.is_secret else fields)
    if patch.resource.ref.built_in:
        fields = with_old_account_name(fields)
    live = target.decoded()
    if former_managers and (entries := taking_back(live, manager, fields, former_managers, parent_created)):
        live["metadata"]["managedFields"] = entries
        taking = edit_metadata(Verb.PATCH, patch.resource, target, {"managedFields": entries})
        return replace(taking, then=_applies(Verb.PATCH, patch.resource, target, live, manager, fields, patch.force))
    drift = None
    if baseline and baseline.digest == hash(patch.raw):
        drift = first_difference(fields, baseline.stored.decoded(), live)
        if drift is None and manager in target.patchers:
            return None
    action = _applies(Verb.PATCH, patch.resource, target, live, manager, fields, patch.force)
    if action and drift:
        action.drifted_field = drift
    return action


def withdraw_patch(resource: Resource, target: Stored, manager: str) -> Action | None:
    return _applies(Verb.WITHDRAW, resource, target, target.decoded(), manager, {}, force=False)


def withdrawal_digest(target: Stored, manager: str) -> int:
    """Of what decides whether the server lets a patch be withdrawn: the target's fields, and who holds each."""
    live = target.decoded()
    return hash((canonical([beside_status(target), applied_fields(live, manager, "status")]), *field_holders(live)))


def _own_fields(partial: Json) -> Json:
    metadata = without(partial.get("metadata") or {}, *_IDENTITY)
    for field in metadata.keys() & {"labels", "annotations"}:
        metadata[field] = unreserved(metadata[field]) if metadata[field] else metadata[field]
    return without(partial, "apiVersion", "kind", "metadata") | ({"metadata": metadata} if metadata else {})


def _applies(
    verb: Verb, resource: Resource, target: Stored, live: Json, manager: str, fields: Json, force: bool
) -> Action | None:
    # Controllers that patch one object at two versions would otherwise move each other's entries without end.
    peers = names.OURS if verb is Verb.WITHDRAW else manager.rpartition("/")[0]
    if entries := following_the_kind(live, manager, resource.has_status, peers):
        live["metadata"]["managedFields"] = entries
    parts = {"": fields}
    if resource.has_status:
        parts = {"": without(fields, "status"), "status": {"status": fields["status"]} if fields.get("status") else {}}
    first: Action | None = None
    for subresource, part in parts.items():
        held = applied_fields(live, manager, subresource)
        if (held is None and not part) or (held and same(held, part)):
            continue
        narrows = verb is Verb.PATCH and not subresource and gives_up_a_field(live, manager, fields)
        # With the UID an apply never creates. /status ignores it, so that one has the version, and goes first.
        identity = {"name": target.name, "uid": target.uid}
        identity |= {"namespace": target.namespace} if target.namespace else {}
        # A map or list that is given up goes whole, and would take with it what somebody has just added.
        needs_version = narrows or verb is Verb.WITHDRAW or subresource or "status" in (held or ())
        identity |= {"resourceVersion": str(target.version)} if needs_version else {}
        body = {"apiVersion": resource.ref.api_version, "kind": resource.kind, **part}
        body["metadata"] = part.get("metadata", {}) | identity
        apply = action_on(target, resource, verb, How.APPLY, body, subresource=subresource)
        first = after_emptying(replace(apply, manager=manager, force=force, narrows=narrows, then=first), live)
    if entries := (keeping_unheld(live, manager, fields) if first else None) or entries:
        return replace(edit_metadata(verb, resource, target, {"managedFields": entries}), manager=manager, then=first)
    return first
