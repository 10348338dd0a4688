"""Getting to a complete observation: observe, fetch what was missing or put the parent in order, and observe again."""

from broker.model.actions import Verb
from broker.model.errors import ApiError, ClusterError
from broker.model.keys import REVISIONS, Resource
from broker.model.record import Found, SyncRecord, Wait
from broker.model.stored import Stored
from broker.model.table import Absence, Table
from broker.plan.gate import PARENT_CHANGED, Gated, withhold_unsafe
from broker.plan.intent import has_same_intent, needs_unchanged_parent
from broker.plan.marker import MARKERS, is_orphaned
from broker.plan.stages import Plan
from broker.reconcile import evidence
from broker.reconcile.apply import Applier
from broker.reconcile.ask import ask_for_rules
from broker.reconcile.handover import wait_for_predecessors
from broker.reconcile.lookup import Fetched, Missing
from broker.reconcile.observe import observe, observe_for_hooks
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.owed import forget_after_deselection
from broker.reconcile.planning import plan_freeing_claims, plan_preparation
from broker.reconcile.remember import remember_ledger, remember_outcomes
from broker.reconcile.seams import Context, Reader
from broker.reconcile.state import ParentState
from broker.util.tasks import for_each

POLL_SECONDS = 2  # for what a finalizer waits for and no watch reports
_UNSERVED_SECONDS = 60  # no watch reports that the CRD of a kind which is not served has gone
_MOST_ROUNDS = 40  # each level of `follow` may take four


async def load(context: Context, state: ParentState, record: SyncRecord, *, finalized: bool = False) -> Observed | None:
    """None when there is nothing to do now; the record says why."""
    fetched, marks, frees = Fetched(finalized=finalized), True, True
    unread = await _catch_up(context.reader)
    for _ in range(_MOST_ROUNDS):
        parent = _find_parent(context, state, record, fetched)
        if parent is None or record.resource is None:
            return None
        if parent.finalizers and (waits := wait_for_predecessors(context, record.resource.ref, parent)):
            record.waits += waits
            record.resync_in(POLL_SECONDS)
            return None
        observed = observe(context, record.resource, parent, record.subject.part, state, fetched)
        if isinstance(observed, Observed):
            remember_ledger(state, observed)
            if observed.unserved:
                record.resync_in(_UNSERVED_SECONDS)
            if observed.unavailable and (parent.deleting or observed.phase is Phase.FINALIZING):
                record.resync_in(POLL_SECONDS)
            plan = plan_preparation(observed, state)
            if not marks:  # one has failed, and would again in every round
                plan.actions = [action for action in plan.actions if action.verb is not Verb.MARK]
            if plan.hold or plan.actions:
                goes_on, has_marked = await _prepare(plan, observed, context, state, record, fetched)
                marks &= has_marked
                if goes_on:
                    continue
                return None
            if failure := unread or observed.failure:
                raise failure
            if updates := forget_after_deselection(observed):
                record.add(await Applier(observed, context).update_parent(updates, evidence.for_cleanup(observed)))
                if observed.writes_pending:
                    record.resync_in(POLL_SECONDS)
            if observed.phase is Phase.IDLE or (observed.unavailable and observed.phase is not Phase.CLEANING):
                record.waits += observed.unavailable
                return None
            if frees and observed.foreign_claims:  # it needs no hook, so it must not wait for what only hooks need
                await _free_claims(observed, context, record)
                frees = False
                continue
            if observed.phase is not Phase.CLEANING:
                observed = observe_for_hooks(context, observed, state, fetched)
        if isinstance(observed, Observed):
            context.reader.saw_everything()
            _note(record, observed)
            return observed
        if not await _fetch(observed, parent, context, state, record, fetched):
            return None
    raise ClusterError("the parent or its objects kept changing while they were read")


async def _catch_up(reader: Reader) -> ApiError | None:
    """A failure ends the sync only after the marks that need no hook, since it may be another cluster's."""
    try:
        await reader.catch_up()
    except ApiError as error:
        return error
    return None


async def confirm_parent(plan: Plan, observed: Observed, reader: Reader) -> bool:
    """Whether a live read shows the parent as the sync saw it, and alive. It is made only if the gate will ask."""
    if not any(needs_unchanged_parent(each, observed.parent, each.key in observed.retained) for each in plan.actions):
        return False
    parent = await reader.reread(observed.resource, observed.parent.namespace, observed.parent.name)
    if parent is None or parent.uid != observed.parent.uid or parent.deleting:
        return False
    return has_same_intent(observed.parent, parent, observed.definition.parents[observed.resource.ref])


def retry_if_parent_changed(gated: Gated, record: SyncRecord) -> None:
    """Not every change causes a sync: `ignoreStatusChanges` ignores owners, and an undone one wakes no map's input."""
    if record.barred == PARENT_CHANGED or any(each.reason == PARENT_CHANGED for each in gated.withheld):
        record.resync_in(POLL_SECONDS)


def _find_parent(context: Context, state: ParentState, record: SyncRecord, fetched: Fetched) -> Stored | None:
    (ref, namespace, name), part = record.subject
    table = context.reader.table(ref)
    if not isinstance(table, Table):
        record.waits.append(Wait("the sync", table.message))
        return None
    stored = table.get(namespace, name)
    if stored is None or stored.uid != state.uid or not context.definition.concerns(ref, stored):
        record.finished = True
        return None
    record.resource = table.resource
    record.parent = parent = fetched.latest(stored)
    context.writer.begin(parent)
    record.finished = bool(part) and parent.deleting  # the parent's own sync cleans up after all of its parts
    return None if record.finished else parent


async def _prepare(
    plan: Plan, observed: Observed, context: Context, state: ParentState, record: SyncRecord, fetched: Fetched
) -> tuple[bool, bool]:
    """Gives whether the sync goes on, and whether no mark has failed. Hooks see the same children without a mark."""
    known = evidence.before_hooks(observed, await confirm_parent(plan, observed, context.reader))
    gated = withhold_unsafe(plan.actions, known)
    report = await Applier(observed, context).apply(plan, gated)
    report.conflicts.clear()  # the next round sees those objects anew
    record.add(report)
    retry_if_parent_changed(gated, record)
    remember_outcomes(state, report)
    fetched.written |= {change.result.uid: change.result for change in report.changes if change.result}
    failed = sum(bool(change.error) and change.action.verb is Verb.MARK for change in report.changes)
    return not report.waits and len(report.problems) == failed, not failed


async def _free_claims(observed: Observed, context: Context, record: SyncRecord) -> None:
    plan = plan_freeing_claims(observed)
    gated = withhold_unsafe(plan.actions, evidence.for_cleanup(observed))
    record.add(await Applier(observed, context).apply(plan, gated))


async def _fetch(
    missing: Missing, parent: Stored, context: Context, state: ParentState, record: SyncRecord, fetched: Fetched
) -> bool:
    """Gives whether the sync goes on."""
    reader = context.reader
    if missing.waits:
        record.waits += missing.waits
        return False
    if missing.reviews:  # nothing else, since the next round may find that no hook is to see these objects
        await for_each(list(missing.reviews), lambda review: reader.review(*review))
        return True
    if missing.rules:
        record.add(report := await ask_for_rules(missing.rules, context, state))
        if report.problems or report.waits:
            return False
    await for_each(list(missing.bodies.items()), lambda lacking: _fetch_bodies(reader, *lacking, fetched))
    for ref in missing.locations:
        fetched.locations[ref] = await reader.locate(ref)
    if missing.marker:
        marker, fetched.marker_is_gone = await _read_marker(missing, reader)
        fetched.marker_is_orphaned = is_orphaned(marker, parent) if parent.deleting else None
    return True


async def _fetch_bodies(reader: Reader, resource: Resource, lacking: list[Stored], fetched: Fetched) -> None:
    """The store keeps a fetched body only if an event handler needs it, and one that was read live in any case."""
    if dropped := [stored for stored in lacking if stored.uid in fetched.bodies]:
        await for_each(dropped, lambda stored: reader.reread(resource, stored.namespace, stored.name))
    if new := [stored for stored in lacking if stored.uid not in fetched.bodies]:
        fetched.bodies.update(stored.uid for stored in new)
        await reader.fetch_bodies(resource, new)


async def _read_marker(missing: Missing, reader: Reader) -> tuple[Stored | None, bool]:
    """Gives the marker, and whether it is known to be gone."""
    namespace, _, name = missing.marker.partition("/")
    try:
        marker = await reader.reread(MARKERS, namespace, name)
    except ApiError as error:
        if error.refused and not missing.marker_is_required:
            return None, False
        if error.code == 404 and await reader.locate(REVISIONS) is Absence.GONE:
            return None, True
        raise ClusterError(
            f"cannot read {MARKERS.describe(namespace, name)}, which shows how the parent was deleted: {error}"
        ) from None
    return marker, marker is None


def _note(record: SyncRecord, observed: Observed) -> None:
    related = observed.related
    of_groups = [match for found in related.by_group.values() if isinstance(found, list) for match in found]
    record.observed = True
    record.related = [Found(match.rule.place, *match[1:]) for match in (*related.matches, *of_groups)]
    record.children = list(observed.children.values())
    record.clusters = {name: view.ready for name, view in observed.clusters.items()}
    record.input = observed.inputs.input
    record.part_title, record.wake_parts = observed.inputs.title, list(observed.inputs.wake_parts)
    record.finished = bool(observed.part) and observed.inputs.input is None and not observed.children
    record.waits += observed.waits
    record.problems += related.problems
