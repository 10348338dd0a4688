"""A group that waits for its dependencies gets nothing new, and yet keeps what it had as that was last applied."""

from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from broker.model import names
from broker.model.actions import Action
from broker.model.keys import Key, Resource
from broker.model.record import Event, StageReport
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.accepted_edits import with_accepted_edits, with_fields_taken_over
from broker.plan.children import ChildState, Group, State
from broker.plan.desired import DesiredChild, marked_like
from broker.plan.diff import Diff
from broker.plan.ignored_fields import with_ignored
from broker.plan.managed_fields import applied_fields
from broker.plan.manifests import last_applied, with_live_values, with_metadata, without_lost_ties
from broker.plan.merge import first_difference
from broker.plan.writes import writes_for
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.responses import cluster_obstacle
from broker.reconcile.seams import Reader
from broker.reconcile.state import ParentState
from broker.util.jsontext import Json, dig, encode, without


class Repair(NamedTuple):
    desired: DesiredChild
    write: Action


def repair_waiting_groups(
    observed: Observed,
    groups: Mapping[str, Group],
    desired: Sequence[DesiredChild],
    reader: Reader,
    state: ParentState,
    report: StageReport,
) -> list[Repair]:
    waiting = {name: group for name, group in groups.items() if group.state is State.WAITING}
    is_first, before = state.kept is None, state.kept or {}
    # A hook that fails has not said whether its group still waits.
    state.kept = kept = {
        key: good
        for key, good in before.items()
        if (groups[good.group].state is State.FAILED if good.group in groups else "" not in groups)
    }
    if not waiting or observed.phase is not Phase.SYNCING:
        return []
    repairs, answered = [], {child.key: child for child in desired}
    compared = (child for group in waiting.values() for child in group.children)
    settled = {child.desired.key for child in compared if child.state is ChildState.SETTLED}
    for key, good in _as_last_known(observed, state, before, settled):
        group = waiting.get(good.group)
        if group is None or _runs_to_an_end(key, good):
            continue
        table = None if cluster_obstacle(observed, key.ref.cluster) else reader.table(key.ref)
        is_silent = group.name in observed.definition.groups or not isinstance(table, Table)
        if not (answered[key].group == group.name if key in answered else is_silent):
            continue
        kept[key] = good
        group.existing += 1
        if not isinstance(table, Table):
            continue
        live = observed.children[key][1] if key in observed.children else None
        if (live.deleting or live.version == good.version) if live else table.get(key.namespace, key.name):
            continue
        if child := _as_applied(observed, key, table.resource, good, live or good):
            (child,) = marked_like([child], [answered[key]] if key in answered else [])
            if not _may_repair(child, live):
                continue
            if live is None and not _has_wanted_owners(child, answered.get(key)):
                del kept[key]
                report.events.append(_not_repaired(child.title, group, "an owner that it had may be gone"))
            elif write := _write(observed, child, good, live, answered.get(key)):
                repairs.append(Repair(child, write))
            elif live:
                kept[key] = live  # with the edits that stay
        elif live is None:
            del kept[key]
            report.events.append(_not_repaired(table.resource.describe(*key[1:]), group))
    for group in waiting.values() if is_first and not observed.incomplete else ():
        had = dig(observed.content, "status", "groups", group.name, "existing")
        if isinstance(had, int) and had > group.existing:
            report.events.append(_not_repaired(f"{had - group.existing} of its {had} children", group))
    return repairs


def _as_last_known(
    observed: Observed, state: ParentState, kept: Mapping[Key, Stored], settled: Container[Key]
) -> Iterator[tuple[Key, Stored]]:
    """Each child as it was when it was last right, which the `settled` are now, or else as it was first seen."""
    for key in dict.fromkeys([*observed.children, *kept, *state.children]):
        live = observed.children[key][1] if key in observed.children else None
        baseline = state.children.get(key)
        written = baseline.stored if baseline and (baseline.diff is Diff.SAME or not live) else None
        present = None if live is None or live.deleting else live
        for good in (present if key in settled else None, kept.get(key), written, present):
            if good and (live is None or not _is_superseded(good, live)):
                yield key, good
                break


def _is_superseded(good: Stored, live: Stored) -> bool:
    """Only a broker writes a new record of what it applied, so such a change is no edit, however late it came."""
    if (live.uid, live.group) != (good.uid, good.group):
        return True
    if live.version == good.version:
        return False
    before, now = (last_applied(each.decoded()) or each.annotations.get(names.APPLIED_DIGEST) for each in (good, live))
    return bool(before and now and before != now)


def _runs_to_an_end(key: Key, stored: Stored) -> bool:
    """Putting such a child back would run it again."""
    return key.ref.group_resource == ("batch", "jobs") or names.RUN_ONCE in stored.annotations


def _as_applied(observed: Observed, key: Key, resource: Resource, good: Stored, marked: Stored) -> DesiredChild | None:
    """The marks are the latest, since those change also while a group waits."""
    definition, ownership, content = observed.definition, observed.ownership, good.decoded()
    manifest: Json | None = last_applied(content) or applied_fields(content, definition.defaults.field_manager)
    if manifest is None:
        return None
    if resource.is_secret and manifest.get("data"):  # the record has only the keys
        manifest["data"] = with_live_values(manifest, content)
    rule = definition.rule_for(key.ref, good.group)
    if rule.ignored and not last_applied(content):  # whoever changed one has taken it out of the applied fields
        manifest = with_ignored(manifest, rule.ignored, live=content, desired=content, held=content, last=content)
    manifest |= {"apiVersion": resource.ref.api_version, "kind": resource.kind}
    labels = without(manifest.get("metadata", {}).get("labels") or {}, *ownership.labels)  # a restore outdates them
    after, retain = marked.annotations.get(names.DEPENDS_ON, "").split(","), names.RETAIN in marked.annotations
    return DesiredChild(
        key=key,
        resource=resource,
        rule=rule,
        raw=encode(with_metadata(manifest, name=key.name, namespace=key.namespace, labels=labels)),
        place=f"what was last applied to {resource.describe(*key[1:])}",
        group=good.group,
        marks=ownership.marks(resource, *key[1:], retain=retain, group=good.group, after=after),
        ownership=ownership,
        applied_digest=good.annotations.get(names.APPLIED_DIGEST, ""),
    )


def _may_repair(child: DesiredChild, live: Stored | None) -> bool:
    """A child that would have to be recreated waits with its group."""
    if child.would_stray(child.manifest()["metadata"].get("labels") or {}):  # the selector has changed since
        return False
    return live is None or child.rule.method_in(child.group) == "InPlace"


def _has_wanted_owners(child: DesiredChild, answer: DesiredChild | None) -> bool:
    """The garbage collector would take a child again each time that it is put back with an owner that is gone."""
    return set(child.owner_uids) <= {child.marks.parent_uid, *(answer.owner_uids if answer else ())}


def _write(
    observed: Observed, child: DesiredChild, good: Stored, live: Stored | None, answer: DesiredChild | None
) -> Action | None:
    """None if there is nothing to undo."""
    before, manifest, asked = good.decoded(), child.manifest(), answer and answer.manifest()
    if live:
        now = live.decoded()
        if asked:
            before = with_accepted_edits(before, asked, now, as_stored=True)
            manifest = with_accepted_edits(manifest, asked, now)
        before, manifest = without_lost_ties(before, now), without_lost_ties(manifest, now)
    elif asked:
        manifest = with_accepted_edits(manifest, asked, before)
        if last_applied(before) is None:
            manifest = with_fields_taken_over(manifest, asked, before)
    writes = writes_for(observed.definition, msgspec.structs.replace(child, raw=encode(manifest)), live)
    if live is None:
        return writes.create()
    drift = first_difference(writes.asked, writes.comparable(before), writes.live_content)
    if drift is None:
        return None
    update = writes.update()
    update.drifted_field = drift
    return update


def _not_repaired(what: str, group: Group, reason: str = "what was last applied is no longer known") -> Event:
    return Event("Warning", "NotRepaired", f"group {group.name} lost {what} while it waits, and {reason}")
