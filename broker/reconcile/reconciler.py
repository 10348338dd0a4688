"""One parent's sync, from first to last. Each stage takes values and returns one."""

from time import monotonic, time

from broker.model.actions import Verb
from broker.model.errors import BrokerError
from broker.model.record import Event, StageReport, SyncRecord
from broker.plan.gate import Evidence, withhold_unsafe
from broker.plan.groups import fail_where_refused, failure_notices, group_reports
from broker.plan.parent_updates import DropFinalizer
from broker.plan.stages import Plan
from broker.plan.volumes import protected_volumes
from broker.reconcile import evidence
from broker.reconcile.apply import Applier, ParentUpdater
from broker.reconcile.ask import ask_hooks
from broker.reconcile.compare import Desired, compare
from broker.reconcile.compare_patches import with_current_targets
from broker.reconcile.health import judge_health, seconds_to_deadline
from broker.reconcile.load import POLL_SECONDS, confirm_parent, load, retry_if_parent_changed
from broker.reconcile.masking import hide_secret_values
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.owed import forget_after_cleanup, forget_after_cleanup_at_once, forget_after_sync
from broker.reconcile.planning import build_plan, plan_cleanup, plan_retaining, withdrawals
from broker.reconcile.pruned_status import recheck_pruned_status
from broker.reconcile.remarks import children_left_outdated, server_warnings
from broker.reconcile.remember import apply_errors, remember_children, remember_outcomes
from broker.reconcile.responses import Outcome, Responses, read_patch_targets, read_retaining
from broker.reconcile.seams import Context
from broker.reconcile.state import ParentState


async def reconcile(context: Context, state: ParentState, record: SyncRecord) -> Desired | None:
    """Fills in the record, and gives what the hooks asked for. Only a bug of ours is raised."""
    started, desired = monotonic(), None
    try:
        if observed := await load(context, state, record):
            _tell_what_is_unseen(observed, record)
            if observed.phase is Phase.CLEANING:
                await _clean_up(observed, context, state, record)
            else:
                desired = await _sync(observed, context, state, record)
    except BrokerError as error:
        record.add_error(error)
    if record.changes:
        record.notices += server_warnings(change.action for change in record.changes)
    await hide_secret_values(record)
    await _report_health(context, state, record)
    remember_outcomes(state, record)
    record.seconds = monotonic() - started
    return desired


async def _sync(observed: Observed, context: Context, state: ParentState, record: SyncRecord) -> Desired | None:
    responses = await ask_hooks(observed, context, state)
    record.add(responses.report)
    if responses.failed:
        return None
    if observed.patched:
        observed = with_current_targets(observed, context.reader)

    desired, plan = Desired(StageReport()), Plan()
    if _speaks_for_children(observed, responses):
        desired = await compare(observed, responses, context, state)
        record.add(desired.report)
        if desired.failed:
            return None
        plan = build_plan(observed, responses, desired, state)
    elif _may_only_retain(observed, responses):
        listed = read_retaining(observed, responses, context.kind.vocabulary.children)
        plan = plan_retaining(observed, listed, state)
    if observed.patched and _may_only_withdraw(observed, responses):
        targets = read_patch_targets(observed, responses)
        desired = Desired(StageReport(), patch_targets=targets)
        plan.actions += withdrawals(observed, targets)

    confirmed = bool(plan.actions) and await confirm_parent(plan, observed, context.reader)
    known = evidence.for_plan(observed, responses, desired, plan, context.writer.delete_budget(), confirmed)
    gated = withhold_unsafe(plan.actions, known)

    applier = Applier(observed, context)
    record.add(await applier.apply(plan, gated))
    if gated.withheld or record.barred:
        retry_if_parent_changed(gated, record)
    record.repeats = bool(desired.groups) and remember_children(state, observed, desired, record)
    if plan.groups:
        fail_where_refused(plan.groups.values(), record.changes)
        record.groups = group_reports(plan.groups)
        record.notices += failure_notices(plan.groups)
    record.outdated = children_left_outdated(observed, desired, state)
    await hide_secret_values(record)  # the status is made from it
    if not observed.parent.deleting:  # what holds a deleted parent is known only at the end
        record.health = judge_health(context.definition, record, state.health, desired.groups.values(), responses.own)
    unfinished = evidence.unfinished(observed, desired, plan, gated, record)

    outcome = Outcome(
        responses.own, record.groups, bool(responses.own and desired.groups), plan.conditions, record.health
    )
    await recheck_pruned_status(observed, context.writer, state)
    updates = context.kind.parent_updates(observed, outcome, state)
    updates += forget_after_sync(observed, desired, plan) if outcome.all_groups else ()
    record.add(updated := await applier.update_parent(updates, known))
    if observed.phase is Phase.FINALIZING:
        if observed.writes_pending and known.finalized and (observed.orphaning or not observed.parent.deleting):
            record.resync_in(POLL_SECONDS)
        known = evidence.for_hook_finalizer(known, observed, unfinished, updated)
        if not (observed.cleans_up_at_once and known.finalized and not (known.unfinished or known.incomplete)):
            record.add(await applier.update_parent([DropFinalizer(observed.definition.hook_finalizer)], known))
        # The hook's view lacks orphaned children, and the kinds that only the ledger names.
        elif (anew := await load(context, state, record, finalized=True)) and anew.phase is Phase.CLEANING:
            await _clean_up(anew, context, state, record)

    if observed.definition.send_apply_errors:
        state.apply_errors = apply_errors(record.changes)
    return desired


async def _clean_up(observed: Observed, context: Context, state: ParentState, record: SyncRecord) -> None:
    if observed.cleans_up_at_once:
        await _clean_up_at_once(observed, context, record)
        return
    known, applier = evidence.for_cleanup(observed), Applier(observed, context)
    plan = plan_cleanup(observed)
    record.add(await applier.apply(plan, withhold_unsafe(plan.actions, known)))
    record.groups = group_reports(plan.groups)

    outcome, waits = Outcome(groups=record.groups, all_groups=True), known.remaining or known.incomplete
    updates = context.kind.parent_updates(observed, outcome, state) if waits else []
    record.add(await applier.update_parent([*updates, *forget_after_cleanup(observed, is_done=not waits)], known))
    waits_for_volumes = observed.nested_claims or protected_volumes(observed.children)
    if observed.writes_pending or waits_for_volumes:
        record.resync_in(POLL_SECONDS)


async def _clean_up_at_once(observed: Observed, context: Context, record: SyncRecord) -> None:
    """For a parent without the cleanup finalizer, which only the hook's finalizer holds meanwhile."""
    known, applier = evidence.for_cleanup(observed), Applier(observed, context)
    is_whole = not (observed.writes_pending or observed.incomplete)
    plan = plan_cleanup(observed) if is_whole else Plan()
    gated = withhold_unsafe(plan.actions, known)
    record.add(report := await applier.apply(plan, gated))
    known = evidence.after_cleanup_at_once(known, observed, gated, report)
    record.add(await applier.update_parent(forget_after_cleanup_at_once(observed), known))
    if not is_whole:
        record.resync_in(POLL_SECONDS)


async def _report_health(context: Context, state: ParentState, record: SyncRecord) -> None:
    """Tells what the status could not: the sync ended early, the parent is deleted, or its status was refused."""
    definition, resource, parent, part = context.definition, record.resource, record.parent, record.subject.part
    if record.health is None or any(change.error and change.action.verb is Verb.STATUS for change in record.changes):
        record.health = health = judge_health(definition, record, state.health)
        # A sync that only waits for a watch has learnt nothing about the parent.
        if resource and parent and not part and (health.failure or (parent.deleting and health.waiting)):
            updates, known = context.kind.health_updates(health, state), Evidence(controller=definition.id)
            record.add(await ParentUpdater(resource, parent, context).update_parent(updates, known))
    state.health = record.health
    if (seconds := seconds_to_deadline(definition, record.health, time())) is not None:
        record.resync_in(max(seconds, 0.001))
    if part and parent and context.kind.note_part(parent, part, None if record.finished else record.health):
        record.wake_parts.append("")


def _speaks_for_children(observed: Observed, responses: Responses) -> bool:
    """Whether the answers are applied to the children. Otherwise only the parent's status is written."""
    own = responses.own
    if not observed.writes_children or (own and own.error):
        return False
    is_done = own and own.finalized and observed.phase is Phase.FINALIZING and observed.parent.deleting
    return bool(own or responses.declared) and not is_done


def _may_only_retain(observed: Observed, responses: Responses) -> bool:
    """The finalize hook's last answer is not applied, and neither is any during a foreground deletion."""
    own, parent = responses.own, observed.parent
    if own is None or not parent.deleting or observed.orphaning:
        return False
    return own.finalized or (not own.error and observed.definition.hook_finalizer in parent.finalizers)


def _may_only_withdraw(observed: Observed, responses: Responses) -> bool:
    """A finalize hook or the garbage collector may wait for a patch to go, though no child is written any more."""
    own, is_held = responses.own, observed.definition.hook_finalizer in observed.parent.finalizers
    is_at_work = own is not None and not (own.error or own.finalized) and observed.phase is Phase.FINALIZING
    return is_at_work and is_held and not observed.writes_children


def _tell_what_is_unseen(observed: Observed, record: SyncRecord) -> None:
    if observed.related.unseen:
        record.notices.append(Event("Warning", "KindNotServed", f"nothing is deleted: {observed.related.unseen}"))
    if observed.used_clusters and observed.unreachable:
        prefix = "finalizing waits, since " if observed.phase is Phase.FINALIZING else ""
        record.notices.append(Event("Warning", "ClusterUnreachable", prefix + observed.incomplete))
