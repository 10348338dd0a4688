"""Judges from a sync's record how its parent is doing. Only with standardConditions does it look at every child."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

from msgspec.structs import replace

from broker.definition.controller import Definition
from broker.model.actions import Verb
from broker.model.conditions import find_condition
from broker.model.errors import DeclaredError
from broker.model.health import HEALTHY, Cause, Health, Reason
from broker.model.record import SyncRecord
from broker.plan.children import ChildState, Group
from broker.plan.conditions import hooks_own
from broker.plan.groups import failed_child
from broker.reconcile.responses import Response
from broker.util.jsontext import Json

_LONGEST_MESSAGE = 2048


class _Obstacle(NamedTuple):
    cause: Cause
    is_final: bool = False


def judge_health(
    definition: Definition,
    record: SyncRecord,
    previous: Health | None,
    groups: Collection[Group] = (),
    response: Response | None = None,
) -> Health:
    """`groups` and `response` are those of a sync that got as far as its writes."""
    parent, resource = record.parent, record.resource
    if not (parent and resource and (definition.standard_conditions or record.problems or record.waits)):
        return HEALTHY
    # Without the subresource, each write of the status makes a new generation.
    generation = parent.generation if resource.has_status else 0
    obstacles = _obstacles(definition, record, groups, response)
    if not (obstacles or record.problems):
        return Health(generation)

    previous = previous or _as_stored(definition, record)
    is_same_spec = previous.cause is not None and previous.generation == generation
    failure = _failure(record, previous if is_same_spec else HEALTHY)
    stall = next((each.cause for each in obstacles if each.is_final), None)
    if failure and record.failed_for_good:
        stall = failure
    # A failure hides the children, and is no progress.
    digest = previous.obstacles if failure and not groups else hash(tuple(obstacles))
    stood_still = is_same_spec and previous.obstacles in (0, digest)
    health = Health(
        generation=generation,
        failure=failure,
        waiting=_about_part(record, obstacles[0].cause) if obstacles else None,
        stall=stall if stall is failure else stall and _about_part(record, stall),
        since=previous.since or record.started,
        obstacles=digest,
        progressed=previous.progressed if stood_still else record.started,
    )
    return _against_deadline(health, definition, record.started)


def seconds_to_deadline(definition: Definition, health: Health, now: float) -> float | None:
    if definition.progress_deadline is None or health.cause is None or health.stall:
        return None
    return health.progressed + definition.progress_deadline.seconds - now


def _against_deadline(health: Health, definition: Definition, now: float) -> Health:
    left, deadline, cause = seconds_to_deadline(definition, health, now), definition.progress_deadline, health.cause
    if left is None or left > 0 or deadline is None or cause is None:
        return health
    return health._replace(stall=Cause(Reason.NO_PROGRESS, f"no progress for {deadline.text}: {cause.message}"))


def _failure(record: SyncRecord, previous: Health) -> Cause | None:
    if not record.problems:
        return None
    problem = min(record.problems, key=str)  # writes end in any order
    reason = problem.reason if isinstance(problem, DeclaredError) else problem.condition_reason
    # Writing a message wakes the parent. If the hook words each failure anew, that must not go round and round.
    woke_itself = all(trigger.cause == "parent" for trigger in record.triggers)
    if woke_itself and previous.failure and previous.failure.reason == reason:
        return previous.failure
    return _about_part(record, Cause(reason, str(problem)))


def _about_part(record: SyncRecord, cause: Cause) -> Cause:
    about = f"for {record.part_title}: " if record.part_title else ""
    return Cause(cause.reason, f"{about}{cause.message}"[:_LONGEST_MESSAGE])


def _obstacles(
    definition: Definition, record: SyncRecord, groups: Collection[Group], response: Response | None
) -> list[_Obstacle]:
    assert record.parent and record.resource
    if record.parent.deleting and record.held_because and definition.holds_back(record.resource.ref, record.parent):
        return [_Obstacle(Cause(Reason.FINALIZER_HELD, f"its finalizer stays for now: {record.held_because}"))]
    own: dict[str, Json] = {}
    if definition.standard_conditions and response and not response.error and response.status:
        own = hooks_own(response.status, record.parent.decoded().get("status"))
    said = [
        _Obstacle(Cause(Reason.HOOK_NOT_READY, _wording(own[type_])), is_final=type_ == "Stalled")
        for type_, good in (("Stalled", "False"), ("Synced", "True"), ("Ready", "True"), ("Reconciling", "False"))
        if type_ in own and own[type_].get("status") != good
    ]
    if own.get("Ready", {}).get("status") == "True":
        return said
    found = [
        _Obstacle(Cause(Reason.CHILD_FAILED, why), is_final=True)
        for group in groups
        if (group.name or definition.standard_conditions) and (why := failed_child(group))
    ]
    # A group that waits for another is never the cause.
    waits = sorted(record.waits, key=lambda wait: wait.why.startswith("waiting for group"))
    messages = [f"{wait.what}: {wait.why}" for wait in waits]
    if definition.standard_conditions:
        messages = [*_unready_children(record, groups), *messages]
    return [*found, *(_Obstacle(Cause(Reason.CHILDREN_NOT_READY, message)) for message in messages), *said]


def _unready_children(record: SyncRecord, groups: Collection[Group]) -> Iterator[str]:
    """The plain ones, as this sync's writes have left them. Groups are among the waits."""
    written = {change.action: change.result for change in record.changes}
    for child in (child for group in groups if not group.name for child in group.children):
        write = child.write or child.mark
        result = write and write.verb in (Verb.CREATE, Verb.UPDATE, Verb.MARK) and written.get(write.last)
        if result:
            child = replace(child, live=result, mark=None, state=ChildState.SETTLED if child.write else child.state)
        if why := child.obstacle(by_its_own_status=True):
            yield f"waiting for {child.desired.title}: {why}"


def _wording(condition: Json) -> str:
    why = condition.get("message") or condition.get("reason")
    return f"its hook says {condition['type']}={condition.get('status')}" + (f": {why}" if why else "")


def _as_stored(definition: Definition, record: SyncRecord) -> Health:
    """What an earlier process wrote, so that a restart neither resets the wait nor ends a stall."""
    status = record.parent.decoded().get("status") if record.parent and record.parent.body else None
    ready = find_condition(status, "Ready")
    if not definition.standard_conditions or ready.get("status") != "False":
        return HEALTHY
    since = record.started
    with suppress(TypeError, ValueError):
        since = min(since, datetime.fromisoformat(ready.get("lastTransitionTime", "")).timestamp())
    return Health(
        generation=ready.get("observedGeneration", 0),
        waiting=Cause(Reason.CHILDREN_NOT_READY, ""),
        since=since,
        progressed=0 if ready.get("reason") == Reason.NO_PROGRESS else record.started,
    )
