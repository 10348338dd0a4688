"""A rolling update: which revision each child is on, and the one child that moves next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from broker.model.stored import Stored, same_beside_status
from broker.plan.children import Child, ChildState
from broker.plan.desired import DesiredChild
from broker.plan.readiness import failed_check, lagging
from broker.plan.revisions import Revision, claim_of
from broker.util.jsontext import Json, dig

_DOWN = (ChildState.MISSING, ChildState.TERMINATING)
_ABSENT = (ChildState.MISSING, ChildState.FOREIGN)


@dataclass(slots=True)
class Rollout:
    condition: Json
    held: list[Child] = field(default_factory=list)  # not written from the newest answer in this sync
    restored: list[DesiredChild] = field(default_factory=list)  # missing, and created from their own revision's answer


def roll(children: list[Child], waiting: Mapping[Child, Collection[str]], revisions: list[Revision]) -> Rollout:
    """Fills in the revisions' claims. `children` are the newest answer's of rolling kinds, in its order.

    `waiting` has those whose group waits, with the groups that it depends on. They do not move.
    """
    newest = revisions[0]
    stored = {claim: revision for revision in reversed(revisions) for claim in revision.stored_claims}
    children = [  # one that has never had its turn is on no revision
        child
        for child in children
        if not (child in waiting and child.state in _ABSENT) or claim_of(child.desired) in stored
    ]
    places = {
        child: newest if child.state is ChildState.SETTLED else stored.get(claim_of(child.desired), newest)
        for child in children
    }
    for child, revision in places.items():
        if child.state is ChildState.MISSING and claim_of(child.desired) not in revision.desired:
            places[child] = newest
    # A child on the newest revision differs too when a related object changed it, or when its move was cut short.
    behind = [child for child in children if places[child] is not newest or child.state is ChildState.DIFFERS]
    # One that is down anyway goes first, so that no second one is taken down beside it.
    movable = sorted((child for child in behind if child not in waiting), key=lambda child: child.state not in _DOWN)
    moved = set(children).difference(behind, waiting)
    obstacle = next(filter(None, (_obstacle(child) for child in children if child in moved)), None) if behind else None
    if behind and (failed := next((child for child in children if child.failed_meanwhile), None)):
        obstacle = obstacle or f"waiting for child {_short(failed)}: it has changed during the hook's call"
    if movable and (stalled := [child for child in children if child in waiting and _is_stalled(child)]):
        # Only the groups that they depend on go on, or they could wait for ever.
        awaited = {group for child in stalled for group in waiting[child]}
        movable = [child for child in movable if child.desired.group in awaited]
        obstacle = obstacle or (None if movable else _obstacle(stalled[0]))

    rollout = Rollout(_condition("True", "OnLatestRevision", "all children are on the latest revision"))
    if obstacle or (behind and not movable):
        rollout.condition = _condition("False", "RolloutWaiting", obstacle or "waiting for a group's dependencies")
    elif behind:
        # A healthy child waits for an unhealthy one that has moved, also when that differs again.
        unhealthy = (child for child in movable if places[child] is newest and not _is_healthy(child))
        mover = next(unhealthy, movable[0]) if _is_healthy(movable[0]) else movable[0]
        places[mover] = newest
        behind.remove(mover)
        rollout.condition = _condition("False", "RolloutProgressing", f"updating {_short(mover)}")
    rollout.held = behind
    for child, revision in places.items():
        claim = claim_of(child.desired)
        revision.claims.append(claim)
        if revision is not newest and child.state is ChildState.MISSING and child not in waiting:
            rollout.restored += [] if revision.desired[claim].token else [revision.desired[claim]]
    return rollout


def has_failed_since(seen: Stored, current: Stored | None, desired: DesiredChild) -> bool:
    if current is None or current.version <= seen.version:
        return current is None
    if current.uid != seen.uid or current.deleting or current.body is None:
        return True
    if current.generation != seen.generation and not same_beside_status(current, seen):
        return True  # others' labels and annotations do not count, since they may change during every call
    before, now = (failed_check(stored.decoded(), desired.rule.status_checks) for stored in (seen, current))
    return bool(now and not before)


def _is_healthy(child: Child) -> bool:
    if child.live is None or child.state in (*_DOWN, *_ABSENT):
        return False
    return not failed_check(child.live.decoded(), child.desired.rule.status_checks)


def _is_stalled(child: Child) -> bool:
    """Of one that waits for its group. That it differs again says nothing against what it has."""
    return not _is_healthy(child) if child.state is ChildState.DIFFERS else bool(_obstacle(child))


def _obstacle(child: Child) -> str | None:
    if child.has_run:
        return None
    if child.live is None:
        return f"missing child {_short(child)}"
    if child.state is not ChildState.SETTLED:
        return f"waiting for child {_short(child)}: {child.state.value}"
    content, rule = child.live.decoded(), child.desired.rule
    # An observedGeneration of 0 is a field that the child's controller does not keep.
    reports = rule.method == "InPlace" and dig(content, "status", "observedGeneration") != 0
    behind = lagging(child.desired.resource, content) if reports else None
    why = behind or failed_check(content, rule.status_checks)
    return f"waiting for child {_short(child)}: {why}" if why else None


def _short(child: Child) -> str:
    _, kind, name = claim_of(child.desired)
    return f"{kind} {name}"


def _condition(status: str, reason: str, message: str) -> Json:
    return {"type": "Updated", "status": status, "reason": reason, "message": message}
