"""Reading `managedFields`: what a manager applied, and who holds a field."""

from collections.abc import Container
from functools import reduce
from typing import Any

from broker.model import names
from broker.plan.manifests import last_applied
from broker.plan.merge import counterparts, merge_key
from broker.util.jsontext import Json, decode, dig, same, union, without, without_nulls


def _entries(live: Json) -> list[Json]:
    return live["metadata"].get("managedFields") or []


def _manager_of(entry: Json) -> str:
    return entry.get("manager") or ""


def applied_fields(live: Json, manager: str, subresource: str = "") -> Json | None:
    """The part of the object that this manager's last apply holds. None when it holds nothing."""
    for entry in _entries(live):
        if (entry.get("manager"), entry.get("operation"), entry.get("subresource", "")) == (
            manager,
            "Apply",
            subresource,
        ):
            others = [other.get("fieldsV1") or {} for other in _entries(live) if other is not entry]
            extracted: Json = _extract(live, _without_members_of(others, entry.get("fieldsV1") or {}))
            return extracted
    return None


def _without_members_of(others: list[Json], fields: Json) -> Json:
    """A map that was applied empty or has lost every member reads as held whole. It is not, if others hold members."""
    others = [other for other in others if other.keys() - {"."}]
    if not (others and fields):
        return {".": {}} if others else fields
    return {
        key: _without_members_of([other[key] for other in others if key in other], inner)
        for key, inner in fields.items()
    }


def _extract(value: Any, fields: Json, with_keys: bool = False) -> Any:
    """`with_keys` gives list items their keys, also where the manager does not hold those."""
    held = {key: inner for key, inner in fields.items() if key != "."}
    if not held:
        return type(value)() if fields and isinstance(value, dict | list) else value
    if isinstance(value, dict):
        return {key[2:]: _extract(value[key[2:]], inner, with_keys) for key, inner in held.items() if key[2:] in value}
    if not isinstance(value, list):
        return value
    members = [(key[0], decode(key[2:]), inner) for key, inner in held.items()]
    extracted = []
    for item in value:
        for sort, identity, inner in members:
            if sort == "v" and identity == item:
                extracted.append(item)
            elif sort == "k" and all(dig(item, name) == part for name, part in identity.items()):
                extracted.append((identity if with_keys else {}) | _extract(item, inner, with_keys))
    return extracted


def _is_by_name(entry: Json, manager: str) -> bool:
    return entry.get("manager") in (manager, names.CHILD_MANAGER) and not entry.get("subresource")


def _is_ours(entry: Json, manager: str, records: tuple[str, ...] = (names.LAST_APPLIED,)) -> bool:
    """Also under another name, such as that of the tool which restored the object with one of our `records`."""
    annotations = dig(entry, "fieldsV1", "f:metadata", "f:annotations") or {}
    wrote_record = any(f"f:{record}" in annotations for record in records) and not entry.get("subresource")
    return wrote_record or _is_by_name(entry, manager)


def written_by_a_broker(live: Json, manager: str) -> bool:
    """Whether Hookbroker or Metacontroller made or adopted the object, as far as it shows."""
    # The digest counts only where the entries were erased, since operators copy annotations to their own objects.
    if not _entries(live) and dig(live, "metadata", "annotations", names.APPLIED_DIGEST) is not None:
        return True
    ours = [entry for entry in _entries(live) for name in (manager, names.MARK_MANAGER) if _is_by_name(entry, name)]
    # Only the tie to a parent counts, since the same managers decorate objects that are nobody's children.
    ties = (["f:ownerReferences"], ["f:labels", f"f:{names.PARENT_UID}"])
    has_tied = any(dig(entry, "fieldsV1", "f:metadata", *tie) is not None for entry in ours for tie in ties)
    return has_tied or last_applied(live) is not None


def _our_entries(live: Json, manager: str, or_restored: bool) -> list[Json]:
    records = (names.LAST_APPLIED, names.APPLIED_DIGEST) if or_restored else ()
    return [entry for entry in _entries(live) if _is_ours(entry, manager, records)]


def fields_still_ours(live: Json, manager: str, *, recreating: bool, asked: Json | None = None) -> Json:
    """The part of the object that nobody has edited since we wrote it. Admission's changes take no field from us.

    When `recreating`, the doubtful cases count as ours: what a restore wrote, and an item that lacks an `asked` field.
    """
    fields = _without_edited_items(_fields_of(live, _our_entries(live, manager, recreating)), asked, live, recreating)
    still_ours: Json = without_nulls(_extract(live, fields, with_keys=True)) if fields else {}
    return still_ours


def _without_edited_items(fields: Json, asked: Any, live: Any, may_lack: bool) -> Json:
    """A list for which we know no key is compared whole, so an item of which we have lost a field is not ours."""
    is_whole, kept = isinstance(asked, list) and not merge_key(asked), {}
    for key, inner in fields.items():
        wanted, found = (None, None) if key == "." else (_member(asked, key), _member(live, key))
        if not (is_whole and key.startswith("k:") and _has_lost(inner, wanted, found, may_lack)):
            kept[key] = _without_edited_items(inner, wanted, found, may_lack) if wanted else inner
    return kept or ({".": {}} if fields else {})


def _has_lost(fields: Json | None, asked: Any, live: Any, may_lack: bool) -> bool:
    """A field that the server has dropped looks just like one that an edit has removed."""
    if isinstance(asked, dict) and fields != {}:
        members = (((fields or {}).get(f"f:{name}"), value, dig(live, name)) for name, value in asked.items())
        return any(_has_lost(*member, may_lack) for member in members)
    if isinstance(asked, list) and fields:
        keys = ((_key_of(item, fields), item) for item in asked)
        return any(not key or _has_lost(fields[key], item, _member(live, key), may_lack) for key, item in keys)
    if fields is not None or asked in (None, "", []) or (may_lack and live is None):
        return False
    return bool((asked or None) != (live or None))


def _key_of(item: Any, fields: Json) -> str | None:
    return next((key for key in fields if key != "." and _member([item], key) is not None), None)


def _fields_of(live: Json, entries: list[Json]) -> Json:
    fields = reduce(union, (entry.get("fieldsV1") or {} for entry in entries), Json())
    others = [entry.get("fieldsV1") or {} for entry in _entries(live) if entry not in entries]
    return fields and _without_members_of(others, fields)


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
        key = _key_of(item, fields)
        left = _without_removed(item, before, _member(live, key), fields[key]) if key else item
        items += [] if left is None else [left]
    return items


def labels_held_only_by(live: Json, managers: Container[str]) -> set[str]:
    ours = [entry for entry in _entries(live) if entry.get("manager") in managers]
    others = [entry for entry in _entries(live) if entry not in ours]
    held, shared = (set(dig(_held_by(live, entries), "metadata", "labels") or ()) for entries in (ours, others))
    return held - shared


def fields_of_others(live: Json, manager: str) -> Json:
    return _held_by(live, [entry for entry in _entries(live) if not _is_ours(entry, manager)])


def fields_edited_later(live: Json, manager: str) -> Json:
    """The part of the object that other managers have written after it was created."""
    created = live["metadata"].get("creationTimestamp") or ""
    later = [entry for entry in _entries(live) if (entry.get("time") or "") > created]
    return _held_by(live, [entry for entry in later if not _is_ours(entry, manager)])


def _held_by(live: Json, entries: list[Json]) -> Json:
    fields = _fields_of(live, entries)
    return _extract(live, fields, with_keys=True) if fields else {}


def as_if_applied(live: Json, manager: str, recorded: Json) -> list[Json]:
    """`managedFields` with our updates turned into an apply, so that the next apply may remove their fields.

    Only what is `recorded` counts, with the defaults that our own writes were given. The tool that restored a child
    holds everybody's fields, and Metacontroller wrote the metadata of all its controllers under one name.
    An apply has no status, and so would remove one that it held.
    """
    others: list[Json] = []
    ours: Json = {}
    for entry in _entries(live):
        if _is_ours(entry, manager):
            fields = entry.get("fieldsV1") or {}
            ours = union(ours, _held_in(without_nulls(recorded), fields))
            ours = union(ours, without(fields, "f:metadata", "f:status") if _is_by_name(entry, manager) else {})
        else:
            others.append(entry)
    applied = {"manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    return [*others, {**applied, "fieldsV1": ours}]


def _held_in(value: Any, fields: Json) -> Json:
    """Those of `fields` that `value` has."""
    found: Json = {}
    for key, inner in fields.items():
        if key == ".":
            found[key] = inner
        elif _names(value, key) and ((held := _held_in(_member(value, key), inner)) or not inner):
            found[key] = held
    return found


def _not_held_in(value: Any, fields: Json) -> Json:
    """Those of `fields` that `value` lacks. A list item of which something is left keeps its keys."""
    left: Json = {}
    for key, inner in without(fields, ".").items():
        if not _names(value, key):
            left[key] = inner
        elif rest := _not_held_in(_member(value, key), inner):
            identity = decode(key[2:]) if key.startswith("k:") else {}
            left[key] = _held_in(identity, inner) | rest
    return left


def gives_up_a_field(live: Json, manager: str, content: Json) -> bool:
    """Whether applying `content` removes a field outside the status."""
    own = (entry.get("fieldsV1") or {} for entry in _entries(live) if _manager_of(entry) == manager)
    existing, sent = without_nulls(without(live, "status")), without_nulls(content)
    return any(_not_held_in(sent, _held_in(existing, fields)) for fields in own)


def taking_back(
    live: Json, manager: str, patch: Json, former: Container[str], parent_created: str
) -> list[Json] | None:
    """The `managedFields` with the patch's fields moved from the `former` managers to this one. None if they hold none.

    One that wrote after this parent was created does not count: it may be a new parent's that no watch has shown yet.
    """
    entries, taken = [], []
    for entry in _entries(live):
        fields = entry.get("fieldsV1") or {}
        is_former = _manager_of(entry) in former and (entry.get("time") or "") <= parent_created
        left = _not_held_in(patch, fields) if is_former else fields
        if left == fields:
            entries.append(entry)
        else:
            entries += [entry | {"fieldsV1": left}] if left else []
            taken.append(entry | {"manager": manager, "fieldsV1": _held_in(patch, fields)})
    own: dict[str, Json] = {}  # a manager has one entry for each subresource
    for entry in (*taken, *(entry for entry in entries if _manager_of(entry) == manager)):
        subresource = entry.get("subresource", "")
        own[subresource] = entry | {"fieldsV1": union(dig(own, subresource, "fieldsV1") or {}, entry["fieldsV1"])}
    return [*(entry for entry in entries if _manager_of(entry) != manager), *own.values()] if taken else None


def _names(value: Any, key: str) -> bool:
    """A manager also holds a field that it applied as null."""
    return isinstance(value, dict) and key[2:] in value if key.startswith("f:") else _member(value, key) is not None


def _member(value: Any, key: str) -> Any:
    """What a key of `fieldsV1` names. A list item may leave a part of its key to defaults."""
    if key.startswith("f:"):
        return dig(value, key[2:])
    identity = decode(key[2:])
    for item in value if isinstance(value, list) else ():
        if key.startswith("k:") and isinstance(item, dict):
            # A port's protocol is the one key whose default is known to tell two items apart.
            given = {"protocol": "TCP"} | item if identity.get("protocol") in ("UDP", "SCTP") else item
            if all(given.get(name) in (None, part) for name, part in identity.items()):
                return item
        elif item == identity:
            return item
    return None


def keeping_unheld(live: Json, manager: str, content: Json) -> list[Json] | None:
    """The `managedFields` that must be stored before `content` is applied. None when these will do.

    An apply that gives up the last held label takes all labels away, also those that admission added, which nobody
    holds. The same goes for the other collections in metadata. So another manager is given the collection itself.
    """
    entries, asked = _entries(live), content.get("metadata") or {}
    applied = dig(applied_fields(live, manager), "metadata") or {}

    def may_take_unheld(field: str) -> bool:
        """Other parents' patches do not count as holders, since they may be withdrawn at the same moment."""
        path = "fieldsV1", "f:metadata", f"f:{field}"
        holders = [entry for entry in entries if dig(entry, *path) is not None]
        if any(name != manager and not name.startswith(names.OURS) for name in map(_manager_of, holders)):
            return False
        holders = [entry for entry in holders if dig(entry, *path)]  # one that was applied empty holds no member
        return len(dig(_held_by(live, holders), "metadata", field) or ()) < len(live["metadata"][field])

    at_risk = {
        f"f:{field}": {".": Json()}
        for field in ("labels", "annotations", "finalizers", "ownerReferences")
        if applied.get(field) and not asked.get(field) and may_take_unheld(field)
    }
    if not at_risk:
        return None
    earlier = [entry for entry in entries if entry.get("manager") == names.KEEPING_MANAGER]
    fields = reduce(union, (entry.get("fieldsV1") or {} for entry in earlier), {"f:metadata": at_risk})
    keeper = {"manager": names.KEEPING_MANAGER, "operation": "Update", "apiVersion": live["apiVersion"]}
    others = at_its_version(live, [entry for entry in entries if entry not in earlier])
    return [*others, {**keeper, "fieldsType": "FieldsV1", "fieldsV1": fields}]


def at_its_version(live: Json, entries: list[Json], peers: str = names.OURS) -> list[Json]:
    """The entries, moved to the version in which the object was read. Of patches, only those of `peers` move.

    Any entry of a version that the CRD has dropped fails an apply, and makes any other write erase all entries.
    One whose fields have other paths in this version is left for the server to convert.
    """

    def moves(entry: Json) -> bool:
        manager = _manager_of(entry)
        is_free = manager.startswith(peers) or not manager.startswith(names.OURS)
        return is_free and entry.get("apiVersion") != live["apiVersion"] and _has_paths(live, entry.get("fieldsV1"))

    return [entry | {"apiVersion": live["apiVersion"]} if moves(entry) else entry for entry in entries]


def following_the_kind(live: Json, manager: str, has_status: bool, peers: str = names.OURS) -> list[Json] | None:
    """The `managedFields` with this manager's entries as an apply would make them today. None when they are.

    An apply gives up only what its manager holds through the same subresource.
    """
    entries = at_its_version(live, _entries(live), peers)
    own = [entry for entry in entries if (_manager_of(entry), entry.get("operation")) == (manager, "Apply")]
    if any(
        "f:status" in (entry.get("fieldsV1") or {}) and has_status != bool(entry.get("subresource")) for entry in own
    ):
        fields: Json = reduce(union, (entry.get("fieldsV1") or {} for entry in own), {})
        parts = {"": without(fields, "f:status"), "status": {"f:status": fields["f:status"]}}
        entries = [entry for entry in entries if entry not in own] + [
            own[0] | {"subresource": subresource, "fieldsV1": part}
            for subresource, part in (parts if has_status else {"": fields}).items()
            if part
        ]
    is_unchanged = all(entry in _entries(live) for entry in entries if _manager_of(entry) == manager)
    return None if is_unchanged else entries


def _has_paths(value: Any, fields: Json | None) -> bool:
    return all(
        isinstance(value, dict) and key[2:] in value and _has_paths(value[key[2:]], inner)
        if key.startswith("f:")
        else key == "." or (isinstance(value, list) and any(_has_paths(item, inner) for item in value))
        for key, inner in (fields or {}).items()
    )


def last_writer(live: Json, path: str, beside: str) -> str:
    """Who most likely wrote the field at a path like `spec.replicas`."""
    steps = [f"f:{step}" for step in path.partition("[")[0].split(".")]

    def closeness(entry: Json) -> tuple[bool, int, str]:
        depth = sum(dig(entry.get("fieldsV1"), *steps[: length + 1]) is not None for length in range(len(steps)))
        return entry.get("manager") != beside, depth, entry.get("time") or ""

    candidates = [entry for entry in _entries(live) if entry.get("subresource") != "status" or steps[0] == "f:status"]
    return str(max(candidates, key=closeness, default={}).get("manager") or "another writer")


def patched_fields(live: Json) -> list[tuple[str, Any]]:
    """The fields that parents' patches hold. Whoever else changes one takes it from them."""
    return [
        (entry["manager"], entry.get("fieldsV1"))
        for entry in _entries(live)
        if entry.get("manager", "").startswith(names.OURS)
    ]
