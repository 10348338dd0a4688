"""When a group may proceed, when it is ready, and in which order groups go."""

from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from broker.model import names
from broker.model.conditions import find_condition, ready_condition, with_condition
from broker.model.health import Reason
from broker.model.record import Change, Event
from broker.model.stored import Stored
from broker.plan.children import ChildState, Group, State
from broker.plan.readiness import failure
from broker.util.jsontext import Json, dig

_READY_REASONS = (Reason.GROUPS_READY.value, Reason.GROUPS_NOT_READY.value)


def new_group(name: str, depends_on: Iterable[str], earlier: Mapping[str, Group]) -> Group:
    """`earlier` has all that it depends on. A disabled dependency stands for its own dependencies."""
    enabled: dict[str, None] = {}
    for dependency in (earlier[other] for other in depends_on):
        enabled |= dict.fromkeys(dependency.depends_on if dependency.state is State.DISABLED else [dependency.name])
    after = frozenset(enabled).union(*(earlier[other].after for other in enabled))
    return Group(name, tuple(enabled), after)


def awaited_dependencies(group: Group, groups: Mapping[str, Group]) -> str | None:
    unready = [name for name in group.depends_on if groups[name].state is not State.READY]
    return f"waiting for group {', '.join(unready[:5])}" if unready else None


def assess(group: Group, groups: Mapping[str, Group]) -> None:
    """Sets the state of a group whose children are compared and whose dependencies are assessed."""
    by_own_status = group.declared_ready is None
    obstacles = [(child.desired.title, why) for child in group.children if (why := child.obstacle(by_own_status))]
    obstacles += [(child.title, "its kind is not installed") for child in group.uninstalled]
    group.total = len(group.children) + len(group.uninstalled)
    group.ready = group.total - len(obstacles)
    if waiting := awaited_dependencies(group, groups):
        group.stop(State.WAITING, waiting)
    elif obstacles:
        group.stop(State.PROGRESSING, "waiting for {}: {}".format(*obstacles[0]))
    elif group.declared_ready is False:
        group.stop(State.PROGRESSING, "its hook says that it is not ready")
    else:
        group.state = State.READY


def fail_where_refused(groups: Iterable[Group], changes: Iterable[Change]) -> None:
    refusals = {change.action.key: change for change in changes if change.error}
    for group in groups if refusals else ():
        if refused := next(filter(None, (refusals.get(child.desired.key) for child in group.children)), None):
            group.stop(State.FAILED, f"cannot {refused.action.verb} {refused.action.target}: {refused.error[:1000]}")


def failed_child(group: Group) -> str | None:
    """Names a child that is as its hook wants it, and that no waiting will make ready."""
    if group.state is not State.PROGRESSING or group.declared_ready is not None:
        return None
    for child in group.children:
        if child.live and child.state is ChildState.SETTLED and child.desired.resource.has_status:
            why = failure(child.desired.resource, child.live.decoded())
            if why and child.obstacle(by_its_own_status=True):
                return f"{child.desired.title}: {why}"
    return None


def group_reports(groups: Mapping[str, Group]) -> dict[str, Json]:
    """A group with a failed child reads Failed, and yet proceeds, so that its hook can replace the child."""
    return {
        name: group.report() | ({"state": State.FAILED.value, "message": why} if (why := failed_child(group)) else {})
        for name, group in groups.items()
    }


def failure_notices(groups: Mapping[str, Group]) -> list[Event]:
    failed = ((name, failed_child(group)) for name, group in groups.items())
    return [Event("Warning", "GroupFailed", f"group {name}: {why}") for name, why in failed if why]


def is_awaited(parent: Stored) -> bool:
    """Whether it is in another parent's group, whose dependencies must outlast it. An orphan only has the marks."""
    is_child = bool(parent.owner) or names.PARENT_UID in parent.labels
    return is_child and names.DEPENDS_ON in parent.annotations


def removal_blockers(leaving: Mapping[str, Collection[Stored]]) -> dict[str, list[str]]:
    """For each group that goes, the others among them that must be gone first. Read from their children alone."""
    after = {name: stored_dependencies(children) for name, children in leaving.items()}
    blockers: dict[str, list[str]] = {name: [] for name in leaving}
    for name in sorted(after):
        for dependency in after[name] & after.keys():
            if name not in after[dependency]:
                blockers[dependency].append(name)
    # Marks that were written at different times can form a cycle, which must not hold a parent for ever.
    while cycle := _cycle(blockers):
        for blocker, blocked in pairwise(cycle):
            blockers[blocked].remove(blocker)
    return blockers


def stored_dependencies(members: Collection[Stored]) -> set[str]:
    """A child that is being deleted gets no new mark, so it speaks for its group only once all of them are."""
    speaking = [child for child in members if not child.deleting] or members
    return {name for child in speaking for name in child.annotations.get(names.DEPENDS_ON, "").split(",") if name}


def _cycle(blockers: Mapping[str, list[str]]) -> list[str]:
    try:
        TopologicalSorter(blockers).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def with_group_status(status: Json, groups: Mapping[str, Json], previous: Json | None, generation: int) -> Json:
    """`status.groups`, and a Ready condition unless the hook set its own. One that it merely echoes is ours."""
    status = {**status, "groups": dict(groups)}
    own = find_condition(status, "Ready")
    if own and own.get("reason") not in _READY_REASONS:
        return status
    unready = [(name, group) for name, group in groups.items() if group["state"] not in (State.READY, State.DISABLED)]
    causes = [item for item in unready if item[1]["state"] != State.WAITING] or unready
    message = "; ".join(f"{name}: {group.get('message') or group['state']}" for name, group in causes[:3])
    reason = _READY_REASONS[bool(unready)]
    return with_condition(
        status, ready_condition(previous, not unready, reason, message or "all groups are ready", generation)
    )


def with_groups_in_doubt(status: Json, previous: Json, why: str, generation: int) -> Json:
    """After a failed sync, our Ready condition must not go on saying that all groups are ready."""
    if find_condition(status, "Ready").get("reason") != Reason.GROUPS_READY:
        return status
    message = f"the last sync failed: {why}"
    return with_condition(status, ready_condition(previous, False, _READY_REASONS[True], message, generation))


def holds_group_reports(status: Json) -> bool:
    """Whether `status.groups` is ours, and not a field of the hook's that has the same name."""
    groups = status.get("groups")
    return isinstance(groups, dict) and all(dig(report, "state") in tuple(State) for report in groups.values())


def without_group_status(status: Json) -> Json:
    """For a parent that has no groups any more, whose hook may echo what we wrote."""
    if find_condition(status, "Ready").get("reason") not in _READY_REASONS:
        return status
    kept = [item for item in status["conditions"] if not (isinstance(item, dict) and item.get("type") == "Ready")]
    return {key: value for key, value in {**status, "conditions": kept}.items() if key != "groups"}
