"""The writes before an apply that gives up fields, so that the API server removes those and nothing else."""

from dataclasses import replace
from typing import Any

from broker.model import names
from broker.model.actions import Action, How
from broker.plan.field_sets import extract, held_in, member_at
from broker.plan.field_transfers import at_its_version
from broker.plan.managed_fields import all_fields, applies_of, entries_of, held_by, manager_of
from broker.util.jsontext import Json, dig, union, without

_COLLECTIONS = ("labels", "annotations", "finalizers", "ownerReferences")


def keeping_unheld(live: Json, manager: str, content: Json) -> list[Json] | None:
    """The `managedFields` that must be stored before `content` is applied. None when these will do.

    An apply that gives up a map's last holder takes the whole map away, so another manager is given the map itself.
    That saves the labels that admission added, which nobody holds, and likewise the other collections in metadata and
    a Secret's values that were applied as `stringData`. It also saves others' keys in a map that our apply created.
    """
    entries, own = entries_of(live), _applied_by(live, manager)
    # Other parents' patches do not count as holders, since they may be withdrawn at the same moment.
    lasting = [entry for entry in entries if (name := manager_of(entry)) != manager and not name.startswith(names.OURS)]
    others = all_fields(lasting)

    def may_take_unheld(*path: str) -> bool:
        steps = [f"f:{step}" for step in path]
        if dig(content, *path) or dig(own, *steps) is None or dig(others, *steps) is not None:
            return False
        holders = [entry for entry in entries if dig(entry, "fieldsV1", *steps)]  # one applied empty holds no member
        return len(dig(held_by(live, holders), *path) or ()) < len(dig(live, *path) or ())

    is_secret = (live["apiVersion"], live.get("kind")) == ("v1", "Secret")
    at_risk = _maps_with_others_keys(without(own, "f:metadata"), others, _held_by_others(live, manager), content)
    if metadata := {f"f:{field}": {".": Json()} for field in _COLLECTIONS if may_take_unheld("metadata", field)}:
        at_risk["f:metadata"] = metadata
    if is_secret and may_take_unheld("data"):
        at_risk["f:data"] = {".": {}}
    if not at_risk:
        return None
    earlier = [entry for entry in entries if entry.get("manager") == names.KEEPING_MANAGER]
    fields = union(all_fields(earlier), at_risk)
    keeper = {"manager": names.KEEPING_MANAGER, "operation": "Update", "apiVersion": live["apiVersion"]}
    rest = at_its_version(live, [entry for entry in entries if entry not in earlier])
    return [*rest, {**keeper, "fieldsType": "FieldsV1", "fieldsV1": fields}]


def _maps_with_others_keys(own: Json, lasting: Json, others: Json, content: Any) -> Json:
    """The maps that `own` holds and `content` gives up, and of which `lasting` holds only keys."""
    found = {}
    for key in own.keys() & lasting.keys() - {"."}:
        kept, is_map = member_at(content, key), key.startswith("f:")
        if not (is_map or kept or _holds_itself(others[key])):
            continue  # a list item that goes whole
        inner = _maps_with_others_keys(own[key], lasting[key], others[key], kept)
        if is_map and kept is None and _holds_itself(own[key]) and not _holds_itself(lasting[key]):
            inner["."] = {}
        if inner:
            found[key] = inner
    return found


def _holds_itself(fields: Json) -> bool:
    return "." in fields or not fields


def after_emptying(apply: Action, live: Json) -> Action:
    """Precedes it with a merge patch for the collections whose last members it gives up, and that stay held.

    The apply would leave a null there, which a CRD's schema refuses.
    """
    if apply.subresource or apply.resource.ref.built_in:
        return apply
    own = without(_applied_by(live, apply.manager), "f:metadata", "f:status")
    if not (patch := _emptying(own, _held_by_others(live, apply.manager), apply.body, live)):
        return apply
    assert apply.live
    patch["metadata"] = {"resourceVersion": str(apply.live.version)}
    # Under the apply's own manager, a default that the server fills in would pass for one of its fields.
    return replace(apply, how=How.MERGE_PATCH, body=patch, manager=names.KEEPING_MANAGER, force=False, then=apply)


def _emptying(own: Json, others: Json, content: Any, live: Json) -> Json:
    patch: Json = {}
    for key in (key for key in own if key.startswith("f:") and (key in others or dig(content, key[2:]) is not None)):
        name, members, theirs = key[2:], without(own[key], "."), others.get(key, {})
        value, kept = live.get(name), dig(content, name)
        is_only_ours = members and not kept and not without(held_in(value, theirs), ".")
        if isinstance(value, dict):
            ours = {member[2:]: None for member in members if member[2:] in value}
            inner = ours if is_only_ours else _emptying(own[key], theirs, kept, value)
            patch |= {name: inner} if inner else {}
        elif isinstance(value, list) and is_only_ours and (key in others or not any(content.values())):
            patch |= {name: []} if value and len(extract(value, members)) == len(value) else {}
    return patch


def _held_by_others(live: Json, manager: str) -> Json:
    return all_fields(entry for entry in entries_of(live) if manager_of(entry) != manager)


def _applied_by(live: Json, manager: str) -> Json:
    return all_fields(applies_of(entries_of(live), manager))
