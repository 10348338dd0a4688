"""Rewriting `managedFields`, so that the next apply removes the right fields."""

from collections.abc import Container

from broker.model import names
from broker.plan.field_sets import has_paths, held_in, not_held_in
from broker.plan.managed_fields import all_fields, applies_of, entries_of, is_our_entry, manager_of
from broker.util.jsontext import Json, dig, union, without, without_nulls


def as_if_applied(live: Json, manager: str, recorded: Json) -> list[Json]:
    """`managedFields` with our updates turned into an apply, so that the next apply may remove their fields and record.

    Only what is `recorded` counts. An update also holds the defaults, which admission may have replaced. The tool that
    restored a child holds everybody's fields, and Metacontroller wrote the metadata of all its controllers as one.
    """
    others: list[Json] = []
    ours: Json = {"f:metadata": {"f:annotations": {f"f:{names.LAST_APPLIED}": {}}}}
    for entry in entries_of(live):
        if is_our_entry(entry, manager):
            ours = union(ours, held_in(without_nulls(recorded), entry.get("fieldsV1") or {}))
        else:
            others.append(entry)
    applied = {"manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"], "fieldsType": "FieldsV1"}
    return [*others, {**applied, "fieldsV1": ours}]


def taking_back(
    live: Json, manager: str, patch: Json, former: Container[str], parent_created: str
) -> list[Json] | None:
    """The `managedFields` with the patch's fields moved from the `former` managers to this one. None if they hold none.

    One that wrote after this parent was created does not count: it may be a new parent's that no watch has shown yet.
    """
    entries, taken = [], []
    for entry in entries_of(live):
        fields = entry.get("fieldsV1") or {}
        is_former = manager_of(entry) in former and (entry.get("time") or "") <= parent_created
        left = not_held_in(patch, fields) if is_former else fields
        if left == fields:
            entries.append(entry)
        else:
            entries += [entry | {"fieldsV1": left}] if left else []
            taken.append(entry | {"manager": manager, "fieldsV1": held_in(patch, fields)})
    own: dict[str, Json] = {}  # a manager has one entry for each subresource
    for entry in (*taken, *(entry for entry in entries if manager_of(entry) == manager)):
        subresource = entry.get("subresource", "")
        own[subresource] = entry | {"fieldsV1": union(dig(own, subresource, "fieldsV1") or {}, entry["fieldsV1"])}
    return [*(entry for entry in entries if manager_of(entry) != manager), *own.values()] if taken else None


def at_its_version(live: Json, entries: list[Json], peers: str = names.OURS) -> list[Json]:
    """The entries, moved to the version in which the object was read. Of patches, only those of `peers` move.

    Any entry of a version that the CRD has dropped fails an apply, and makes any other write erase all entries.
    One whose fields have other paths in this version is left for the server to convert.
    """

    def moves(entry: Json) -> bool:
        manager = manager_of(entry)
        is_free = manager.startswith(peers) or not manager.startswith(names.OURS)
        return is_free and entry.get("apiVersion") != live["apiVersion"] and has_paths(live, entry.get("fieldsV1"))

    merged: dict[tuple[object, ...], Json] = {}  # of two entries that differ only in their fields, the server keeps one
    for entry in entries:
        moved = entry | {"apiVersion": live["apiVersion"]} if moves(entry) else entry
        key = tuple(moved.get(field) or "" for field in ("manager", "operation", "apiVersion", "subresource"))
        if other := merged.get(key):
            later = max(other, moved, key=lambda each: each.get("time") or "")
            moved = later | {"fieldsV1": all_fields([other, moved])}
        merged[key] = moved
    return list(merged.values())


def following_the_kind(live: Json, manager: str, has_status: bool, peers: str = names.OURS) -> list[Json] | None:
    """The `managedFields` with this manager's entries as an apply would make them today. None when they are.

    An apply gives up only what its manager holds through the same subresource.
    """
    entries = at_its_version(live, entries_of(live), peers)
    own = applies_of(entries, manager)
    if any(
        "f:status" in (entry.get("fieldsV1") or {}) and has_status != bool(entry.get("subresource")) for entry in own
    ):
        fields = all_fields(own)
        parts = {"": without(fields, "f:status"), "status": {"f:status": fields["f:status"]}}
        entries = [entry for entry in entries if entry not in own] + [
            own[0] | {"subresource": subresource, "fieldsV1": part}
            for subresource, part in (parts if has_status else {"": fields}).items()
            if part
        ]
    is_unchanged = all(entry in entries_of(live) for entry in entries if manager_of(entry) == manager)
    return None if is_unchanged else entries
