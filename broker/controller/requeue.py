"""When a subject is synced next, going by how its last sync went."""

import asyncio
from time import monotonic, time

from broker.controller.loops import Loops
from broker.controller.parent_index import ParentIndex, WorkItem
from broker.model.actions import Verb
from broker.model.keys import Subject
from broker.model.record import Event, SyncRecord, Trigger
from broker.plan.managed_fields import last_writer
from broker.queue.pacing import Window, backoff
from broker.queue.work import WorkQueue

_LONGEST_TIMER = 30 * 24 * 3600.0
_MADE = (Verb.CREATE, Verb.UPDATE)
_SLOW_SECONDS = 0.5
_FIGHT_SECONDS = 30
_FIGHT_FROM = 3  # repairs in that time


def schedule_next(
    queue: WorkQueue[Subject], parent_index: ParentIndex, loops: Loops, work: WorkItem, record: SyncRecord
) -> None:
    if pause := max(_pause_in_fight(work, record), loops.pause_after(record, monotonic())):
        queue.hold(work.subject, pause)
    queue.set_failing(work.subject, bool(record.problems) and record.seconds > _SLOW_SECONDS)
    if record.resync_after:
        _set_timer(parent_index, work, min(record.resync_after, _LONGEST_TIMER))
    record.next_try = work.timer_due if work.timer else None

    if work.retry:
        work.retry.cancel()
    work.retry = None
    if not (record.problems or record.is_unsettled):
        work.failures = 0
    elif not work.failures or Trigger("retry") in record.triggers:  # a burst of changes must not lengthen the wait
        work.failures += 1
    if record.is_unsettled or (record.problems and not record.failed_for_good):
        demanded = min((problem.retry_after or 0 for problem in record.problems), default=0)
        delay = (0 if record.is_unsettled else demanded) or backoff(work.failures)
        work.retry = asyncio.get_running_loop().call_later(delay, parent_index.wake_work, work, Trigger("retry"))
        record.next_try = min(time() + delay, record.next_try or float("inf"))


def merge_echoes(queue: WorkQueue[Subject], parent_index: ParentIndex, work: WorkItem, record: SyncRecord) -> None:
    """The hook is shown its own writes. Where the children's statuses are about to change, it is shown both at once."""
    if not work.causes:
        return
    if not work.causes <= {(change.result.name, change.result.version) for change in record.changes if change.result}:
        work.fresh = True
    elif not (record.groups or record.waits or record.parent is None or record.parent.deleting) and (
        work.unready
        or any(change.action.resource.has_status for change in record.changes if change.action.verb in _MADE)
    ):
        queue.absorb(work.subject)
        parent_index.follow_up(work)


def _set_timer(parent_index: ParentIndex, work: WorkItem, seconds: float) -> None:
    """The earliest that any answer asked for stands."""

    def ring() -> None:
        work.timer = None
        parent_index.wake_work(work, Trigger("timer"))

    if work.timer is None or time() + seconds < work.timer_due:
        if work.timer:
            work.timer.cancel()
        work.timer, work.timer_due = asyncio.get_running_loop().call_later(seconds, ring), time() + seconds


def _pause_in_fight(work: WorkItem, record: SyncRecord) -> float:
    if not record.changes:
        return 0
    repair = next((change.action for change in record.changes if change.action.drifted_field), None)
    if repair is None or repair.live is None:
        return 0
    work.repairs = work.repairs or Window(_FIGHT_SECONDS)
    work.repairs.add(monotonic())
    beyond = work.repairs.count(monotonic()) - _FIGHT_FROM
    if beyond < 0:
        return 0
    rival = last_writer(repair.live.decoded(), repair.drifted_field, repair.manager)
    message = f"{rival} keeps changing {repair.drifted_field} of {repair.target}, so it is repaired more slowly"
    record.notices.append(Event("Warning", "FieldFight", message))
    return backoff(beyond + 1, first=0.25, longest=5)
