"""What a hook last asked for, worked out from the live child."""

from typing import Any

from broker.model import names
from broker.plan.list_items import counterparts, merge_key
from broker.plan.managed_fields import applied_fields
from broker.plan.manifests import TIES, comparable, last_applied, with_live_values, with_metadata, without_lost_ties
from broker.util.jsontext import Json, dig


def as_asked(child: Json) -> Json:
    """A live child without what others have added, which a hook that returned it would own and could later remove."""
    recorded = last_applied(child)
    is_echo = recorded is None or _is_outdated(recorded, child)
    if recorded and is_echo:
        recorded = _with_present_values(recorded, child)
    asked = recorded or applied_fields(child, names.CHILD_MANAGER) or child
    kept = comparable(asked, parent_uid="")  # the broker takes its own owner reference out
    if child["kind"] == "Secret" and kept.get("data"):  # the broker records a Secret's keys, and not its values
        kept["data"] = with_live_values(kept, child)
    labels = kept["metadata"].get("labels") or {}
    if names.CONTROLLER_UID in labels and (uid := dig(child, "metadata", "labels", names.CONTROLLER_UID)):
        kept = with_metadata(kept, labels=labels | {names.CONTROLLER_UID: uid})  # it was asked for by a former parent
    identity = {field: dig(child, "metadata", field) for field in ("name", "namespace")}
    if is_echo:  # the UID tells the broker that these are live values
        identity["uid"] = dig(child, "metadata", "uid")
    return with_metadata({"apiVersion": child["apiVersion"], "kind": child["kind"]} | kept, **identity)


def _is_outdated(recorded: Json, live: Json) -> bool:
    """An echo has others' fields, which they may have changed since. An owner that the child has lost may be gone."""
    whole = with_metadata(recorded, **{field: recorded["metadata"].get(field) for field in TIES})
    return bool(recorded["metadata"].get("uid")) or without_lost_ties(recorded, live) != whole


def _with_present_values(recorded: Json, live: Json) -> Json:
    ties = without_lost_ties(recorded, live)["metadata"]
    return with_metadata(_present(recorded, live), **{field: ties.get(field) for field in TIES})


def _present(recorded: Any, live: Any) -> Any:
    """An empty value stays empty, since whatever has filled it in is not the hook's."""
    if isinstance(recorded, dict) and isinstance(live, dict):
        return {key: _present(value, live[key]) for key, value in recorded.items() if key in live}
    if isinstance(recorded, list) and isinstance(live, list) and merge_key(recorded, live):
        pairs = zip(counterparts(live, recorded), live, strict=True)
        return [_present(before, now) for before, now in pairs if before is not None]
    return recorded if recorded in (None, "") else live
