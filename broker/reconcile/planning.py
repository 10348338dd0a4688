"""The fourth stage: from what exists and what is desired to the writes. It is pure, and only proposes."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from itertools import starmap

from broker.model import names
from broker.model.actions import Action, Verb, remove_finalizers
from broker.model.keys import REVISIONS, Key
from broker.model.record import Event, Wait
from broker.plan.children import Child, ChildState, Group, State, stays_in_its_group
from broker.plan.desired import DesiredChild, marked_like
from broker.plan.groups import is_awaited
from broker.plan.patches import withdraw_patch
from broker.plan.restore import adopt_revision
from broker.plan.retention import is_container, is_retained
from broker.plan.revisions import claim_of, revision_namespace, save_revisions
from broker.plan.rollout import roll
from broker.plan.run_once import Runs
from broker.plan.stages import Plan, Pruning, keep_in_order, write_children
from broker.plan.volumes import users_of_claims, users_of_deleted_volumes
from broker.plan.writes import writes_for
from broker.reconcile.compare import Desired
from broker.reconcile.observed import Observed, Phase
from broker.reconcile.owed import owed_children, plan_hold
from broker.reconcile.responses import Responses, silent_groups
from broker.reconcile.state import ParentState


def plan_preparation(observed: Observed, state: ParentState) -> Plan:
    """What comes before any hook is called, and so also happens while hooks are down."""
    definition, ownership, parent = observed.definition, observed.ownership, observed.parent
    plan, tracked = Plan(), dict[Key, bool]()
    if definition.manages_children or parent.deleting:
        is_deselected = observed.phase is Phase.FINALIZING and not parent.deleting
        # The garbage collector has done its orphaning, and would delete a child that came after that.
        releases_owned = (
            observed.orphaning and "orphan" not in parent.finalizers and observed.phase is not Phase.CLEANING
        )
        for key, (resource, stored) in observed.children.items():
            if stored.deleting or (is_deselected and not (ownership.names_controller or key in observed.holders)):
                continue  # a deselected parent's owned objects may be its next controller's
            if key in observed.retained and (
                mark := ownership.protect(resource, stored, observed.holders.get(key, ()))
            ):
                tracked[key] = True
                plan.actions.append(mark)
            elif releases_owned and key not in observed.retained:
                plan.actions.append(ownership.release(resource, stored))
            elif mark := ownership.renew_reference(resource, stored):
                plan.actions.append(mark)
        for stored in observed.stored_revisions if observed.phase is Phase.SYNCING or parent.deleting else ():
            plan.actions += filter(None, [ownership.renew_reference(observed.kinds[REVISIONS].resource, stored)])
    if definition.manages_children and not (parent.deleting or observed.unavailable or observed.phase is Phase.IDLE):
        plan.actions += starmap(ownership.release, observed.strays.values())
        for key, (resource, stored) in observed.orphans.items():
            retain = definition.children[key.ref].retain or is_retained(definition, resource, stored)
            after = stored.annotations.get(names.DEPENDS_ON, "").split(",")
            marks = ownership.marks(resource, *key[1:], retain=retain, group=stored.group, after=after)
            tracked |= {} if marks.owner else {key: retain}
            plan.actions.append(ownership.adopt(resource, stored, marks))
        for stored in observed.restored_revisions:
            plan.actions.append(adopt_revision(ownership, observed.kinds[REVISIONS].resource, stored))
    run_once = [stored for _, stored in observed.children.values() if names.RUN_ONCE in stored.annotations]
    if run_once and observed.phase is not Phase.CLEANING:
        runs = Runs(definition, parent)
        plan.actions += filter(None, [runs.record(observed.resource, observed.children)])
    plan.hold = plan_hold(observed, state, tracked)
    is_needed = "finalize" in definition.hooks or observed.cleans_up_at_once
    if parent.finalizers and not (is_needed or plan.actions or plan.hold or observed.part):
        plan.actions += filter(None, [remove_finalizers(observed.resource, parent, definition.hook_finalizer)])
    return plan


def build_plan(observed: Observed, responses: Responses, desired: Desired, state: ParentState) -> Plan:
    plan, groups, tracked = Plan(), desired.groups, desired.tracked
    children = [child for group in groups.values() for child in group.children]
    held, silent = set[Child](), () if observed.phase is Phase.FINALIZING else silent_groups(observed, groups)
    for child in children:
        if silent and stays_in_its_group(child, groups, silent):
            child.mark = None
            held.add(child)
        elif child.state is ChildState.MISSING and _was_collected(observed, child.desired):
            plan.waits.append(Wait(child.desired.title, "it went with the parent's foreground deletion"))
            held.add(child)
    if responses.own and observed.revisions:
        held.update(_plan_rollout(plan, observed, responses, desired))
    write_children(plan, groups.values(), held)
    plan.actions += [repair.write for repair in desired.kept]
    if tracked and (retaining := _newly_retained(observed, tracked)):
        # A response protects a child that it may not write, such as a tombstone's or one that is yet to change groups.
        written = {action.key for action in plan.actions}
        plan.actions += _protections(observed, retaining - written)
        plan.protections = [action for action in plan.actions if action.key in retaining]
    plan.rolling.update(child.write for child in children if child.write and child.desired.rule.rolling)

    pruning = Pruning(
        ownership=observed.ownership,
        children=observed.children,
        retained=observed.retained,
        is_awaited=observed.parent.deleting and is_awaited(observed.parent),
    )
    removing = pruning.add_to(plan, groups, keys := {child.key for child in desired.children})
    if removing:
        _remove_volume_users(plan, observed, pruning, pruning.due, keys)
    if any(groups):
        is_asked = observed.phase is Phase.SYNCING  # otherwise it is not known which declared groups are enabled
        known = {name: group for name, group in groups.items() if is_asked or name not in responses.declared}
        keep_in_order(plan, known, observed.children, sees_all=not observed.incomplete)
    plan.actions += desired.patch_writes
    if desired.patch_targets is not None and observed.patched:
        plan.actions += withdrawals(observed, desired.patch_targets)
    plan.groups = {name: group for name, group in {**groups, **removing}.items() if name}
    plan.hold = plan_hold(
        observed,
        state,
        owed_children(observed, desired, plan),
        [patch.key for patch in desired.patches],
        has_groups=bool(plan.groups),
    )
    _tell_of_holders(plan, observed)
    return plan


def plan_retaining(observed: Observed, listed: Iterable[DesiredChild], state: ParentState) -> Plan:
    """Of an answer that is not applied to a deleted parent's children, nothing is written but what it retains."""
    new = _newly_retained(observed, listed)
    actions = _protections(observed, new)
    hold = plan_hold(observed, state, dict.fromkeys(new, True)) if actions else None
    return Plan(hold=hold, actions=actions, protections=actions)


def plan_cleanup(observed: Observed) -> Plan:
    """What follows a parent's deletion under the cleanup finalizer. It works from the ledger, and needs no hook."""
    plan, children, ownership = Plan(), observed.children, observed.ownership
    grouped = {key: children[key] for key in observed.grouped}
    in_steps = observed.holds_cleanup_finalizer  # without it, no sync follows
    # Plain children go after the groups, as those do that are left to the garbage collector.
    groups_first = grouped and in_steps and not observed.orphaning
    leaving = grouped if groups_first else {key: children[key] for key in uncollected(observed)}
    pruning = Pruning(
        ownership=ownership,
        children=leaving,
        retained=children if observed.orphaning else observed.retained,
        in_order=in_steps and "foregroundDeletion" not in observed.parent.finalizers,
        is_awaited=is_awaited(observed.parent),
    )
    plan.groups = pruning.add_to(plan, {"": Group("")}, ())
    if not observed.orphaning:
        _remove_volume_users(plan, observed, pruning, pruning.due if groups_first else leaving, ())
    plan.actions += withdrawals(observed, ())
    stuck = dict.fromkeys(observed.unreachable, "is unreachable")
    stuck |= dict.fromkeys(observed.replaced_clusters, "now leads to another cluster")
    for name, why in stuck.items():
        plan.groups[f"cluster/{name}"] = Group(name).stop(State.REMOVING, f"waiting for cluster {name}, which {why}")
    _tell_of_holders(plan, observed)
    return plan


def plan_freeing_claims(observed: Observed) -> Plan:
    """The garbage collector takes these children only after the parent, which waits for a claim that they mount."""
    plan, pruning = Plan(), Pruning(ownership=observed.ownership, children=observed.children)
    left = uncollected(observed)
    for key, (resource, stored) in users_of_claims(observed.children, observed.foreign_claims).items():
        if not (stored.group or key in left or observed.orphaning):
            plan.actions += pruning.removal(resource, stored)
    return plan


def uncollected(observed: Observed) -> list[Key]:
    """The children that the garbage collector would not remove, or must not."""
    if observed.orphaning and "orphan" not in observed.parent.finalizers:
        return list(observed.children)  # one that is still owned got its reference after the others lost theirs
    children = observed.children.items()
    return [key for key, (_, stored) in children if observed.ownership.tracks(stored) or key in observed.retained]


def _was_collected(observed: Observed, child: DesiredChild) -> bool:
    """The ledger's record names no cluster, and includes children that were never created."""
    is_owned = observed.ownership.reaches(child.resource, child.key.namespace)
    return is_owned and observed.ledger.was_collected(child.key)


def _newly_retained(observed: Observed, listed: Iterable[DesiredChild]) -> set[Key]:
    return {child.key for child in listed if child.rule.retain and child.key in observed.children} - observed.retained


def _protections(observed: Observed, keys: Iterable[Key]) -> list[Action]:
    marks = (observed.ownership.protect(*observed.children[key]) for key in keys)
    return [mark for mark in marks if mark]


def _plan_rollout(plan: Plan, observed: Observed, responses: Responses, desired: Desired) -> list[Child]:
    """Gives the children that are not written from the newest answer in this sync."""
    children: list[Child] = []
    waiting: dict[Child, frozenset[str]] = {}
    assert responses.own
    for group in (desired.groups[name] for name in ("", *(returned.name for returned in responses.own.groups))):
        rolling = [child for child in group.children if child.desired.rule.rolling]
        children += rolling
        waiting |= {} if group.proceeds else dict.fromkeys(rolling, group.after)
    revisions = [replace(each, claims=[], desired=responses.older.get(each, {})) for each in observed.revisions]
    rollout = roll(children, waiting, revisions)
    plan.conditions.append(rollout.condition)
    if desired.unshown or any(child.mark and child.mark.verb is Verb.ADOPT for child in children):
        return children  # the next sync takes back their revisions too
    if observed.incomplete:  # saving the revisions would strike the unseen children off them
        rollout.held += [child for child in children if child.live and child.write]
    else:
        namespace = revision_namespace(observed.definition, observed.parent)
        plan.actions += save_revisions(revisions, observed.ownership, observed.kinds[REVISIONS].resource, namespace)
    restored = [child for child in rollout.restored if not _was_collected(observed, child)]
    writes = [
        writes_for(observed.definition, child, None).create() for child in marked_like(restored, desired.children)
    ]
    repairs = (
        desired.repairs.get(claim_of(child.desired)) for child in dict.fromkeys(rollout.held) if child not in waiting
    )
    writes += [repair.write for repair in repairs if repair and repair.write]
    plan.actions += writes
    plan.rolling.update(writes)
    return rollout.held


def _remove_volume_users(
    plan: Plan, observed: Observed, pruning: Pruning, due: Iterable[Key], desired: Collection[Key]
) -> None:
    """Only for what is `due`: a claim that was deleted before its turn holds nothing up."""
    planned = {action.key for action in plan.actions}
    awaited = (key for key in due if key not in pruning.retained)
    for key, (resource, stored) in users_of_deleted_volumes(observed.children, observed.nested_claims, awaited).items():
        if key not in planned and key not in desired and (observed.parent.deleting or key in pruning.children):
            plan.actions += pruning.removal(resource, stored)


def withdrawals(observed: Observed, desired: Collection[Key]) -> list[Action]:
    manager, kept = observed.ownership.patch_manager, {*desired, *observed.unwithdrawable}
    actions = (withdraw_patch(*target, manager) for key, target in observed.patched.items() if key not in kept)
    return [action for action in actions if action]


def _tell_of_holders(plan: Plan, observed: Observed) -> None:
    for action in plan.actions if observed.retained else ():
        is_by_rule = action.live and observed.definition.rule_for(action.resource.ref, action.live.group).retain
        is_holder = action.key in observed.holders or (is_container(action.resource.ref) and not is_by_rule)
        if action.verb is Verb.RELEASE and action.key in observed.retained and is_holder:
            message = f"{action.target} is released and stays, since deleting it would delete a retained child"
            plan.notices.append(Event("Warning", "HoldsRetainedChild", message))
