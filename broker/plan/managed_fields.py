"""Reading `managedFields`: what a manager applied, and who holds a field."""

from collections.abc import Container, Iterable
from functools import reduce
from typing import Any

from broker.model import names
from broker.plan.field_sets import (
    extract,
    held_in,
    key_of,
    member_at,
    not_held_in,
    whole_if_replaced,
    without_members_of,
)
from broker.plan.list_items import counterparts, merge_key
from broker.plan.manifests import last_applied
from broker.util.jsontext import Json, canonical, dig, same, union, without, without_nulls


def entries_of(live: Json) -> list[Json]:
    return live["metadata"].get("managedFields") or []


def field_holders(live: Json) -> list[bytes]:
    """Who holds which fields, subresources aside. It ignores when they wrote, by which the entries are ordered."""
    entries = (entry for entry in entries_of(live) if not entry.get("subresource"))
    return sorted(canonical([entry.get("manager"), entry.get("fieldsV1")]) for entry in entries)


def manager_of(entry: Json) -> str:
    return entry.get("manager") or ""


def applies_of(entries: Iterable[Json], manager: str) -> list[Json]:
    return [entry for entry in entries if (manager_of(entry), entry.get("operation")) == (manager, "Apply")]


def all_fields(entries: Iterable[Json]) -> Json:
    return reduce(union, (entry.get("fieldsV1") or {} for entry in entries), Json())


def applied_fields(live: Json, manager: str, subresource: str = "") -> Json | None:
    """The part of the object that this manager's last apply holds. None when it holds nothing."""
    for entry in entries_of(live):
        if (entry.get("manager"), entry.get("operation"), entry.get("subresource", "")) == (
            manager,
            "Apply",
            subresource,
        ):
            others = [other.get("fieldsV1") or {} for other in entries_of(live) if other is not entry]
            extracted: Json = extract(live, without_members_of(others, entry.get("fieldsV1") or {}))
            return extracted
    return None


def fields_at_stake(live: Json, manager: str, content: Json) -> Json:
    """The part of the object that an apply of `content` sets or removes. Some maps are only ever set whole."""
    entries = entries_of(live)
    own = [entry for entry in applies_of(entries, manager) if not entry.get("subresource")]
    others = [entry.get("fieldsV1") or {} for entry in entries if entry not in own]
    fields = reduce(union, (held_in(content, other) for other in others), all_fields(own))
    return extract(live, without_members_of(others, whole_if_replaced(live, fields)), with_keys=True) if fields else {}


def is_by_name(entry: Json, manager: str) -> bool:
    return entry.get("manager") in (manager, names.CHILD_MANAGER) and not entry.get("subresource")


def is_our_entry(entry: Json, manager: str, records: tuple[str, ...] = (names.LAST_APPLIED,)) -> bool:
    """Also under another name, such as that of the tool which restored the object with one of our `records`."""
    annotations = dig(entry, "fieldsV1", "f:metadata", "f:annotations") or {}
    wrote_record = any(f"f:{record}" in annotations for record in records) and not entry.get("subresource")
    return wrote_record or is_by_name(entry, manager)


def written_by_a_broker(live: Json, manager: str) -> bool:
    """Whether Hookbroker or Metacontroller made or adopted the object, as far as it shows."""
    # The digest counts only where the entries were erased, since operators copy annotations to their own objects.
    if dig(live, "metadata", "annotations", names.APPLIED_DIGEST) is not None and _entries_were_erased(live):
        return True
    ours = [entry for entry in entries_of(live) for name in (manager, names.MARK_MANAGER) if is_by_name(entry, name)]
    # Only the tie to a parent counts, since the same managers decorate objects that are nobody's children.
    ties = (["f:ownerReferences"], ["f:labels", f"f:{names.PARENT_UID}"])
    has_tied = any(dig(entry, "fieldsV1", "f:metadata", *tie) is not None for entry in ours for tie in ties)
    return has_tied or last_applied(live) is not None


def _entries_were_erased(live: Json) -> bool:
    """An apply begins them anew, and the API server then gives all that was there to this manager."""
    return not entries_of(live) or "before-first-apply" in map(manager_of, entries_of(live))


def _our_entries(live: Json, manager: str, or_restored: bool) -> list[Json]:
    records = (names.LAST_APPLIED, names.APPLIED_DIGEST) if or_restored else ()
    return [entry for entry in entries_of(live) if is_our_entry(entry, manager, records)]


def fields_still_ours(live: Json, manager: str, *, recreating: bool, asked: Json | None = None) -> Json:
    """The part of the object that nobody has edited since we wrote it. Admission's changes take no field from us.

    When `recreating`, the doubtful cases count as ours: what a restore wrote, and an item that lacks an `asked` field.
    """
    fields = _without_edited_items(_fields_of(live, _our_entries(live, manager, recreating)), asked, live, recreating)
    still_ours: Json = without_nulls(extract(live, fields, with_keys=True)) if fields else {}
    return still_ours


def _without_edited_items(fields: Json, asked: Any, live: Any, may_lack: bool) -> Json:
    """A list for which we know no key is compared whole, so an item of which we have lost a field is not ours."""
    is_whole, kept = isinstance(asked, list) and not merge_key(asked), {}
    for key, inner in fields.items():
        wanted, found = (None, None) if key == "." else (member_at(asked, key), member_at(live, key))
        if not (is_whole and key.startswith("k:") and _has_lost(inner, wanted, found, may_lack)):
            kept[key] = _without_edited_items(inner, wanted, found, may_lack) if wanted else inner
    return kept or ({".": {}} if fields else {})


def _has_lost(fields: Json | None, asked: Any, live: Any, may_lack: bool) -> bool:
    """A field that the server has dropped looks just like one that an edit has removed."""
    if isinstance(asked, dict) and fields != {}:
        members = (((fields or {}).get(f"f:{name}"), value, dig(live, name)) for name, value in asked.items())
        return any(_has_lost(*member, may_lack) for member in members)
    if isinstance(asked, list) and fields:
        keys = ((key_of(item, fields), item) for item in asked)
        return any(not key or _has_lost(fields[key], item, member_at(live, key), may_lack) for key, item in keys)
    if fields is not None or asked in (None, "", []) or (may_lack and live is None):
        return False
    return bool((asked or None) != (live or None))


def _fields_of(live: Json, entries: list[Json]) -> Json:
    fields = all_fields(entries)
    others = [entry.get("fieldsV1") or {} for entry in entries_of(live) if entry not in entries]
    return fields and without_members_of(others, fields)


def without_removed(asked: Json, last: Json, live: Json, manager: str) -> Json:
    """`asked` less what admission took out of `last`. Our entry still lists that, but not what an edit took out."""
    fields = _fields_of(live, _our_entries(live, manager, True))
    kept: Json = _without_removed(asked, last, live, fields) if fields else asked
    return kept


def _without_removed(asked: Any, last: Any, live: Any, fields: Json | None) -> Any:
    if fields is None:
        return asked
    if live is None:
        return None if same(asked, last) else asked
    if not fields:  # held whole, unless edits have taken every member
        have_members = isinstance(asked, dict | list) and type(live) is type(asked) and asked and live
        return live if have_members and same(asked, last) else asked
    if isinstance(asked, dict):
        kept = {}
        for name, value in asked.items():
            left = _without_removed(value, dig(last, name), dig(live, name), fields.get(f"f:{name}"))
            if left is not None or value is None:
                kept[name] = left
        return kept
    if not (isinstance(asked, list) and any(key.startswith("k:") for key in fields)):
        return asked
    items = []
    for item, before in zip(asked, counterparts(asked, last), strict=True):
        key = key_of(item, fields)
        left = _without_removed(item, before, member_at(live, key), fields[key]) if key else item
        items += [] if left is None else [left]
    return items


def labels_held_only_by(live: Json, managers: Container[str]) -> set[str]:
    ours = [entry for entry in entries_of(live) if entry.get("manager") in managers]
    others = [entry for entry in entries_of(live) if entry not in ours]
    held, shared = (set(dig(held_by(live, entries), "metadata", "labels") or ()) for entries in (ours, others))
    return held - shared


def fields_of_others(live: Json, manager: str) -> Json:
    return held_by(live, [entry for entry in entries_of(live) if not is_our_entry(entry, manager)])


def fields_edited_later(live: Json, manager: str) -> Json:
    """The part of the object that other managers have written after it was created."""
    created = live["metadata"].get("creationTimestamp") or ""
    later = [entry for entry in entries_of(live) if (entry.get("time") or "") > created]
    return held_by(live, [entry for entry in later if not is_our_entry(entry, manager)])


def held_by(live: Json, entries: list[Json]) -> Json:
    fields = _fields_of(live, entries)
    return extract(live, fields, with_keys=True) if fields else {}


def gives_up_a_field(live: Json, manager: str, content: Json) -> bool:
    """Whether applying `content` removes a field outside the status."""
    own = (entry.get("fieldsV1") or {} for entry in entries_of(live) if manager_of(entry) == manager)
    existing, sent = without_nulls(without(live, "status")), without_nulls(content)
    return any(not_held_in(sent, held_in(existing, fields)) for fields in own)


def last_writer(live: Json, path: str, beside: str) -> str:
    """Who most likely wrote the field at a path like `spec.replicas`."""
    steps = [f"f:{step}" for step in path.partition("[")[0].split(".")]

    def closeness(entry: Json) -> tuple[bool, int, str]:
        depth = sum(dig(entry.get("fieldsV1"), *steps[: length + 1]) is not None for length in range(len(steps)))
        return entry.get("manager") != beside, depth, entry.get("time") or ""

    candidates = [entry for entry in entries_of(live) if entry.get("subresource") != "status" or steps[0] == "f:status"]
    return str(max(candidates, key=closeness, default={}).get("manager") or "another writer")


def patched_fields(live: Json) -> list[tuple[str, Any]]:
    """The fields that parents' patches hold. Whoever else changes one takes it from them."""
    return [
        (entry["manager"], entry.get("fieldsV1"))
        for entry in entries_of(live)
        if entry.get("manager", "").startswith(names.OURS)
    ]
