"""What a sync knows, in the terms that the gate asks for."""

from collections.abc import Container
from itertools import islice

import msgspec

from broker.model.actions import How, Verb
from broker.model.keys import HOME, Key, ResourceRef
from broker.model.record import StageReport
from broker.plan.cascade import holding
from broker.plan.children import ChildState, State
from broker.plan.gate import WRITES_PENDING, DeleteBudget, Evidence, Gated, why_it_may_be_desired
from broker.plan.retention import after_answers, in_unmarked_holders
from broker.plan.stages import Plan
from broker.reconcile.compare import Desired
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.planning import uncollected
from broker.reconcile.responses import Responses, silent_groups


def before_hooks(observed: Observed, parent_confirmed: bool) -> Evidence:
    """No hook has a say in these writes, so what hooks cannot be shown does not matter to them."""
    definition = observed.definition
    return Evidence(
        controller=definition.id,
        ownership=observed.ownership,
        answered=observed.orphaning,
        orphaning=observed.orphaning,
        incomplete=observed.unavailable[0].why if observed.unavailable else "",
        retained=observed.retained,
        manages_children=definition.manages_children,
        parent_confirmed=parent_confirmed,
        finalized="finalize" not in definition.hooks,
    )


def for_plan(
    observed: Observed, responses: Responses, desired: Desired, plan: Plan, budget: DeleteBudget, parent_confirmed: bool
) -> Evidence:
    if not (plan.actions or observed.parent.finalizers or observed.phase is Phase.FINALIZING):
        return Evidence(controller=observed.definition.id)  # there is nothing to judge, and this allows nothing
    known = _from_responses(observed, responses, desired, budget, parent_confirmed)
    if not any(action.how is How.DELETE for action in plan.actions):
        return known
    updated = {action.key for action in plan.actions if action.verb is Verb.UPDATE}
    asked = (child.owner_uids for child in desired.tracked)
    return msgspec.structs.replace(known, holding=holding(_staying(observed, known), observed.children, updated, asked))


def _from_responses(
    observed: Observed, responses: Responses, desired: Desired, budget: DeleteBudget, parent_confirmed: bool
) -> Evidence:
    definition, own, silent = observed.definition, responses.own, silent_groups(observed, desired.groups)
    claimants: dict[ResourceRef, str] = {}
    # The groups of a parent that is being finalized are never asked again, and so claim only what they have.
    for group in (definition.groups[name] for name in silent if observed.phase is Phase.SYNCING):
        claimants |= {
            ref.at(name): group.hook.title for name in observed.names_of(group.cluster) for ref in group.children
        }
    if own is None or own.error:
        claimants |= {ref.at(name): "sync hook" for ref in definition.children for name in (HOME, *observed.clusters)}
    uninstalled = (child for group in desired.groups.values() for child in group.uninstalled)
    retention = after_answers(desired.children, observed.children, observed.retained, observed.holders)
    return Evidence(
        controller=definition.id,
        ownership=observed.ownership,
        desired={child.key for child in desired.children},
        desired_uids=_name_holders(desired),
        answered=bool(desired.groups),
        silent=claimants,
        silent_groups=silent,
        waiting_groups=[name for name, group in desired.groups.items() if not group.answered],
        misread={child.name for child in uninstalled if not child.recognised},
        desired_patches=desired.patch_targets,
        incomplete=observed.incomplete or desired.unshown,
        informed=_awaited_by_moves(observed, desired) if desired.unshown and not observed.incomplete else (),
        retained=retention.retained,
        unretained=retention.unretained,
        in_unmarked_holders=_in_unmarked_holders(observed),
        orphaning=observed.orphaning,
        budget=DeleteBudget() if observed.parent.deleting else budget,
        parent_confirmed=parent_confirmed,
        finalized=bool(own and own.finalized and observed.phase is Phase.FINALIZING),
        remaining=_remaining(observed) if observed.holds_cleanup_finalizer else None,
        writes_pending=observed.writes_pending,
    )


def for_cleanup(observed: Observed) -> Evidence:
    return Evidence(
        controller=observed.definition.id,
        ownership=observed.ownership,
        answered=True,
        desired_patches=(),
        incomplete=observed.incomplete,
        retained=observed.retained,
        in_unmarked_holders=_in_unmarked_holders(observed),
        orphaning=observed.orphaning,
        remaining=_remaining(observed),
        writes_pending=observed.writes_pending,
    )


def unfinished(observed: Observed, desired: Desired, plan: Plan, gated: Gated, report: StageReport) -> list[str]:
    """What the finalize hook's last answer still lacks. A parent that stays needs all of it, since no sync follows."""
    if observed.phase is not Phase.FINALIZING:
        return []
    lacking = _failures(report)
    lacking += [f"{action.target} is being retained" for action in plan.protections[:1]]
    if observed.orphaning:  # the garbage collector passes over a child that came after it had begun
        owned = (kind.describe(*key[1:]) for key, (kind, stored) in observed.children.items() if not stored.deleting)
        lacking += [f"{title} is yet to be orphaned" for title in islice(owned, 1)]
        lacking += [WRITES_PENDING] if observed.writes_pending else []
    # Where the parent has written nothing yet, the hook was shown none of its children.
    for name in observed.replaced_clusters:
        if not any(owed.name == name and owed.is_behind(observed.clusters[name]) for owed in observed.owed.clusters):
            lacking.append(_replaced(name))
    if not observed.parent.deleting:
        lacking += _withheld(gated) + ([WRITES_PENDING] if observed.writes_pending else [])
        lacking += [group.message for group in plan.groups.values() if group.name not in desired.groups]
        made = {write.action for write in gated.approved if write.action.verb in (Verb.CREATE, Verb.UPDATE)}
        for group in (group for name, group in desired.groups.items() if name not in observed.definition.groups):
            lacking += [] if group.proceeds else [group.message]
            for child in group.children:
                if child.state is ChildState.TERMINATING or (child.write and child.write not in made):
                    lacking.append(f"{child.desired.title}: {child.state.value}")
                elif child.write and not child.live and child.desired.rule.retain:
                    # Only the next sync sees what holds it.
                    lacking.append(f"{child.desired.title} is being retained")
    return lacking


def for_hook_finalizer(known: Evidence, observed: Observed, lacking: list[str], parent_writes: StageReport) -> Evidence:
    """What is written on a parent matters only if it stays."""
    return msgspec.structs.replace(
        known, unfinished=lacking + ([] if observed.parent.deleting else _failures(parent_writes))
    )


def after_cleanup_at_once(known: Evidence, observed: Observed, gated: Gated, report: StageReport) -> Evidence:
    """The hook finalizer goes once every write of the clean-up is made. It waits for no child to be gone."""
    lacking = _withheld(gated)
    lacking += [WRITES_PENDING] if known.writes_pending else []
    lacking += _failures(report) + _out_of_reach(observed)
    return msgspec.structs.replace(known, finalized=True, unfinished=lacking, remaining=lacking)


def _staying(observed: Observed, known: Evidence) -> list[Key]:
    """All that is not known to be undesired."""
    if observed.parent.deleting:  # its groups go only after a finalize hook, which may wait for their holder
        known = msgspec.structs.replace(known, silent_groups=(), waiting_groups=())
    unknown = (key for key, (_, stored) in observed.children.items() if why_it_may_be_desired(key, stored, known))
    return [*known.desired, *unknown]


def _in_unmarked_holders(observed: Observed) -> Container[Key]:
    return in_unmarked_holders(observed.children, observed.retained, observed.holders) if observed.holders else ()


def _awaited_by_moves(observed: Observed, desired: Desired) -> set[Key]:
    """A child leaves a declared group only once that proceeds, so its move must not hold up what that waits for."""
    groups, declared = desired.groups, observed.definition.groups.keys()
    unshown = [child.desired for group in groups.values() for child in group.children if child.is_unshown]
    if any(child.key not in observed.children for child in unshown):
        return set()  # it is being taken back, which waits for no group
    leaving = {observed.children[child.key][1].group for child in unshown} & declared & groups.keys()
    awaited = {other for name in leaving if groups[name].state is State.WAITING for other in groups[name].after}
    informed = (awaited & declared) - {child.group for child in unshown}  # each declared group has a hook of its own
    return {key for key, (_, stored) in observed.children.items() if stored.group in informed}


def _name_holders(desired: Desired) -> set[str]:
    return {child.live.uid for group in desired.groups.values() for child in group.children if child.live}


def _withheld(gated: Gated) -> list[str]:
    return [f"{each.action.verb} {each.action.target}: {each.reason}" for each in gated.withheld]


def _failures(report: StageReport) -> list[str]:
    return [
        *(problem.line for problem in report.problems),
        *(f"{title} has changed meanwhile" for title in report.conflicts),
        *([report.barred] if report.barred else ()),  # the bar may be lifted by the time a finalizer goes
    ]


def _remaining(observed: Observed) -> list[str]:
    """What the cleanup finalizer still waits for. Only the first of each sort is named."""
    awaited = observed.children if observed.orphaning else observed.grouped or uncollected(observed)
    remaining = [
        f"waiting for {observed.children[key][0].describe(*key[1:])} to be gone"
        for key in sorted(awaited, key=lambda key: not observed.children[key][1].deleting)[:1]
    ]
    patched = [key for key in observed.patched if key not in observed.unwithdrawable]
    remaining += [
        f"waiting to withdraw the patch from {observed.patched[key][0].describe(*key[1:])}" for key in patched[:1]
    ]
    return remaining + _out_of_reach(observed)


def _out_of_reach(observed: Observed) -> list[str]:
    unwatched = [f"namespace {name} is not watched (--namespaces)" for name in observed.unwatched_namespaces[:1]]
    return [*map(_replaced, observed.replaced_clusters[:1]), *unwatched]


def _replaced(cluster: str) -> str:
    return (
        f"cluster {cluster} now leads to another cluster than the one with this parent's children:"
        " restore its Secret, or delete the RemoteCluster to give them up"
    )
