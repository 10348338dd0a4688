"""What the parent's state keeps of one sync's writes, which spares later syncs their requests."""

from collections.abc import Iterable
from time import monotonic

from broker.model.actions import How, Verb
from broker.model.keys import Key
from broker.model.record import Change, StageReport
from broker.model.stored import same_beside_status
from broker.plan.diff import Baseline
from broker.plan.ledger import EMPTY
from broker.plan.merge import first_difference
from broker.plan.parent_updates import status_digests
from broker.plan.patches import withdrawal_digest
from broker.reconcile.compare import Desired
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.state import ParentState, PrunedStatus
from broker.util.jsontext import Json

_MOST_APPLY_ERRORS = 100
_MARKER_RETRY_SECONDS = 600


def remember_children(state: ParentState, observed: Observed, desired: Desired, applied: StageReport) -> bool:
    """Keeps what the server made of each answer. Gives whether an awaited child's write will cause no event."""
    for key in [key for key in state.children if key not in observed.children]:
        del state.children[key]
    if observed.phase is Phase.SYNCING and "finalize" in observed.definition.hooks:
        state.last_desired = tuple(child.key for child in desired.children)
    if not (applied.changes or applied.uncertain):
        return False
    results, repeats = {change.action: change.result for change in applied.changes}, False
    # A repair only brings back what is remembered.
    uncertain = {each.last for each in applied.uncertain if each.verb is Verb.UPDATE and not each.drifted_field}
    children = (child for group in desired.groups.values() for child in group.children)
    for child in (*children, *desired.repairs.values()):
        write = child.write
        if write and write.verb in (Verb.CREATE, Verb.UPDATE) and (result := results.get(write.last)):
            # A child that had to be replaced is looked at again, to be handed back to server-side apply.
            is_final = not (observed.definition.server_side and write.last.how is How.REPLACE)
            answer = hash(child.desired.raw) if is_final else 0
            state.children[child.desired.key] = Baseline(answer, child.digest, result)
            is_awaited = child.desired.group or child.desired.rule.rolling
            if child.desired.token and not is_awaited:  # it may be ready at once
                repeats = True
            if is_awaited and child.live and same_beside_status(result, child.live):
                repeats = True
        elif write and write.last in uncertain and child.desired.group:
            _forget_child(state, child.desired.key)
    for action in results:
        if action.verb is Verb.DELETE:  # or a group that waits next would put it back
            state.children.pop(action.key, None)
    for kept, write in desired.kept:
        if state.kept and (result := results.get(write.last)):
            state.kept[kept.key] = result
    # Of a patch that took two writes, the last counts, and only when it succeeded.
    patched = {
        action.key: result for action, result in results.items() if action.verb is Verb.PATCH and not action.then
    }
    for patch in desired.patches:
        if result := patched.get(patch.key):
            state.patches[patch.key] = Baseline(hash(patch.raw), hash(patch.raw), result)
    return repeats


def _forget_child(state: ParentState, key: Key) -> None:
    """Or a group that waits would put it back as it was."""
    state.children.pop(key, None)
    (state.kept or {}).pop(key, None)


def remember_ledger(state: ParentState, observed: Observed) -> None:
    """A map's input sees only its own outputs, and so cannot tell which entries still hold."""
    if not observed.part:
        state.last.ledger = observed.owed


def remember_outcomes(state: ParentState, applied: StageReport) -> None:
    for action in applied.uncertain:
        if action.verb is Verb.RELEASE:
            _forget_child(state, action.key)
    for change in applied.changes:
        action = change.action
        if action.verb is Verb.STATUS and change.result and isinstance(action.body, list):
            written, stored = action.body[-1]["value"], change.result.decoded().get("status")
            state.status = status_digests(written, stored)
            is_pruned = written != stored and first_difference(written, written, stored)
            state.pruned_status = PrunedStatus(written, monotonic()) if is_pruned else None
        elif action.verb is Verb.RELEASE and not change.error:
            _forget_child(state, action.key)
        elif action.verb is Verb.WITHDRAW and change.invalid and action.live:
            refused = {action.key: withdrawal_digest(action.live, action.last.manager)}
            state.refused_withdrawals = (state.refused_withdrawals or {}) | refused
        elif action.verb is Verb.MARKER and action.how is How.CREATE and change.error:
            state.marker_refused_until = monotonic() + _MARKER_RETRY_SECONDS
        elif action.verb is Verb.FINALIZER and action.removed_finalizers:
            state.last.ledger = EMPTY  # what the broker itself has removed is not put back


def apply_errors(changes: Iterable[Change]) -> tuple[Json, ...]:
    """The refused writes, as `sendApplyErrors` tells the hook of them."""
    refused = [change for change in changes if change.error and change.action.verb not in (Verb.REVISION, Verb.MARKER)]
    return tuple(
        {
            "apiVersion": change.action.resource.ref.api_version,
            "kind": change.action.resource.kind,
            "namespace": change.action.namespace,
            "name": change.action.name,
            "message": change.error,
        }
        for change in refused[:_MOST_APPLY_ERRORS]
    )
