"""The one gate before everything that destroys. `docs/guarantees.md` mirrors `RULES` line by line.

An object is desired, undesired or unknown, and only the undesired is destroyed. Each rule gives the reason to withhold
an action, or None. The gate does not trust the planner: it goes by the evidence alone, which by default allows nothing.
"""

from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec

from broker.definition.controller import ControllerName
from broker.model import names
from broker.model.actions import Action, Verb
from broker.model.approval import GATE_SEAL, Approved  # noqa: TID251
from broker.model.keys import Key, Resource, ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.plan.ownership import Ownership

BRAKED = f"deleteLimit has stopped all deleting, until the controller's {names.RESYNC} annotation changes"
WRITES_PENDING = "a write for this parent is still under way, or its reply was lost"
PARENT_CHANGED = "the parent has changed, or is being deleted"


class DeleteBudget(NamedTuple):
    """What is left of the controller's deleteLimit."""

    remaining: float = float("inf")  # below 0 once the brake has tripped
    exempt: Container[str] = ()  # the UIDs of objects that were counted before, or that a person has let through


class Evidence(msgspec.Struct, frozen=True, kw_only=True):
    controller: ControllerName
    ownership: Ownership | None = None

    desired: Collection[Key] = ()
    desired_uids: Container[str] = ()  # of the objects with a desired name; two clusters or API groups may serve one
    answered: bool = False  # the hooks were asked, or the parent is deleted and needs none any more
    silent: Mapping[ResourceRef, str] = {}  # by kind, a hook that may claim such objects and has not answered
    silent_groups: Collection[str] = ()
    waiting_groups: Collection[str] = ()  # they keep the children that they no longer list
    holding: Container[Key] = ()  # Kubernetes would delete a child with these that is desired, or may be
    misread: Collection[str] = ()  # the names of objects in an answer whose kind was not recognised
    desired_patches: Collection[Key] | None = None  # None while the hook that sends them has not answered
    incomplete: str = ""  # why what was observed, and shown to the hooks, may not be all that exists
    informed: Container[Key] = ()  # children whose own hook saw everything, and for which what is unseen waits

    retained: Collection[Key] = ()
    unretained: Container[Key] = ()  # an answer has them and does not retain them, and they hold nothing retained
    in_unmarked_holders: Container[Key] = ()  # were these released, nothing would show that their holders must stay
    orphaning: bool = False
    budget: DeleteBudget = DeleteBudget()

    manages_children: bool = False  # the controller has a hook for the children of a living parent
    parent_confirmed: bool = False  # a live read has just shown that the parent is unchanged, and not being deleted

    finalized: bool = False  # the finalize hook has said so, or there is none
    unfinished: Sequence[str] = ()  # what this sync should have written, and has not
    remaining: Sequence[str] | None = None  # what the clean-up still waits for; None when that is not known
    writes_pending: bool = False
    uninstalling: bool = False  # the controller is being deleted under `finalizerPolicy: Remove`

    controller_uid: str = ""
    needed_configurations: Container[Resource] | None = None  # None unless the controller's latest spec has compiled


class Withheld(NamedTuple):
    action: Action
    reason: str

    def as_wait(self) -> Wait:
        action = self.action
        what = f"removing {', '.join(action.removed_finalizers)}" if action.removed_finalizers else ""
        return Wait(what or f"{action.verb} {action.target}", self.reason)


class Gated(NamedTuple):
    approved: list[Approved]
    withheld: list[Withheld]


def _is_ours(action: Action, evidence: Evidence) -> str | None:
    ownership, live = evidence.ownership, action.live
    return None if ownership and live and ownership.owns(action.resource, live) else "it is not this parent's"


def why_it_may_be_desired(key: Key, live: Stored | None, evidence: Evidence) -> str | None:
    if key in evidence.desired:
        return "a hook asks for it"
    if live and live.uid in evidence.desired_uids:
        return "a hook asks for it under another name of its cluster or kind"
    if not evidence.answered:
        return "no hook has answered for it"
    if live and live.group in evidence.silent_groups:
        return f"the hook of its group {live.group} has not answered"
    if live and live.group in evidence.waiting_groups:
        return f"its group {live.group} waits, and keeps it until then"
    if hook := evidence.silent.get(key.ref):
        return f"the {hook} has not answered, and may ask for it"
    if key.name in evidence.misread:
        return "the answer has an object of this name, of a kind that is not known"
    return None


def _is_undesired(action: Action, evidence: Evidence) -> str | None:
    return why_it_may_be_desired(action.key, action.live, evidence)


def _holds_nothing_desired(action: Action, evidence: Evidence) -> str | None:
    if action.key in evidence.holding:
        return "that would delete a child which a hook asks for, or may ask for"
    return None


def _has_strayed_or_is_undesired(action: Action, evidence: Evidence) -> str | None:
    ownership, live = evidence.ownership, action.live
    if evidence.manages_children and ownership and live and ownership.releases_as_stray(live):
        return None
    return _is_undesired(action, evidence)


def _is_known_to_differ(action: Action, evidence: Evidence) -> str | None:
    if action.key in evidence.desired and action.difference:
        return None
    return "it may differ, but the answer has not changed and no edit is known; the dry runs do not tell"


def _saw_everything(action: Action, evidence: Evidence) -> str | None:
    return evidence.incomplete if evidence.incomplete and action.key not in evidence.informed else None


def _is_unprotected(action: Action, evidence: Evidence) -> str | None:
    if _is_retained(action, evidence):
        return "it is retained, or holds a child that is"
    return "its parent was deleted with --cascade=orphan" if evidence.orphaning else None


def _holders_are_marked(action: Action, evidence: Evidence) -> str | None:
    if action.key in evidence.in_unmarked_holders:
        return "a child whose deletion would delete it is yet to be marked as retained"
    return None


def _is_no_longer_retained(action: Action, evidence: Evidence) -> str | None:
    return None if action.key in evidence.unretained else "it would lose its protection, and may still be retained"


def _parent_is_as_seen(action: Action, evidence: Evidence) -> str | None:
    """An orphaning delete changes an owned child's version late and a tracked one's never, so that stops no write."""
    was_seen_deleted = evidence.ownership and evidence.ownership.parent.deleting
    return None if evidence.parent_confirmed or was_seen_deleted else PARENT_CHANGED


def _may_be_adopted(action: Action, evidence: Evidence) -> str | None:
    if not (evidence.ownership and action.live and evidence.ownership.may_adopt(action.live)):
        return "it has another controller"
    # The garbage collector would take an object that a parent adopts just as it goes.
    return None if evidence.parent_confirmed else PARENT_CHANGED


def _patch_is_answered(action: Action, evidence: Evidence) -> str | None:
    if evidence.ownership is None or action.last.manager != evidence.ownership.patch_manager:
        return "it is not this parent's patch"
    return "no hook has answered for it" if evidence.desired_patches is None else None


def _patch_is_undesired(action: Action, evidence: Evidence) -> str | None:
    is_desired = action.key in (evidence.desired_patches or ())
    return _patch_is_answered(action, evidence) or ("the hook asks for it" if is_desired else None)


def _revision_is_spent(action: Action, evidence: Evidence) -> str | None:
    if not (evidence.ownership and action.live and action.live.owner == evidence.ownership.parent.uid):
        return "it is not this parent's"
    return None if evidence.answered and evidence.desired_patches is not None else "the sync hook has not answered"


def _is_deleted_already(action: Action, evidence: Evidence) -> str | None:
    ownership, live = evidence.ownership, action.live
    if not (ownership and live and live.uid == ownership.parent.uid and live.deleting):
        return "it is not the deleted parent"
    return "it was deleted with --cascade=orphan" if evidence.orphaning or "orphan" in live.finalizers else None


def _no_write_is_pending(action: Action, evidence: Evidence) -> str | None:
    return WRITES_PENDING if evidence.writes_pending else None


def _is_finalized(action: Action, evidence: Evidence) -> str | None:
    if not evidence.finalized:
        return "the finalize hook has not answered finalized: true"
    return next(iter(evidence.unfinished), None)


def _knows_what_remains(action: Action, evidence: Evidence) -> str | None:
    return "it is not known what is left" if evidence.remaining is None else None


def _nothing_remains(action: Action, evidence: Evidence) -> str | None:
    return _knows_what_remains(action, evidence) or next(iter(evidence.remaining or ()), None)


def _configuration_is_unneeded(action: Action, evidence: Evidence) -> str | None:
    if not (action.live and evidence.controller_uid and action.live.owner == evidence.controller_uid):
        return "it is not this controller's"
    needed = evidence.needed_configurations
    return "the controller may need it" if needed is None or action.resource in needed else None


Rule = Callable[[Action, Evidence], str | None]

_OF_EVERY_DELETE = (_holds_nothing_desired, _saw_everything, _is_unprotected, _parent_is_as_seen)

RULES: dict[str, tuple[Rule, ...]] = {
    Verb.DELETE: (_is_ours, _is_undesired, *_OF_EVERY_DELETE),
    Verb.RECREATE: (_is_ours, _is_known_to_differ, *_OF_EVERY_DELETE),
    Verb.RELEASE: (_is_ours, _has_strayed_or_is_undesired, _saw_everything, _holders_are_marked),
    "unprotect": (_is_no_longer_retained, _parent_is_as_seen, _saw_everything),
    Verb.ADOPT: (_may_be_adopted,),
    Verb.WITHDRAW: (_patch_is_undesired, _saw_everything),
    "narrow": (_patch_is_answered, _saw_everything),
    Verb.REVISION: (_revision_is_spent, _saw_everything),
    Verb.FORGET: (_saw_everything, _knows_what_remains, _no_write_is_pending),
    Verb.MARKER: (_saw_everything, _nothing_remains, _no_write_is_pending),
    Verb.COLLECT: (_is_deleted_already, _saw_everything),
    Verb.UNREGISTER: (_configuration_is_unneeded,),
    "hook finalizer": (_is_finalized, _saw_everything),
    "cleanup finalizer": (_saw_everything, _nothing_remains, _no_write_is_pending),
    "controller finalizer": (_nothing_remains,),
}


def withhold_unsafe(actions: Iterable[Action], evidence: Evidence) -> Gated:
    allowed, withheld = [], []
    for action in actions:
        if (evidence.retained or action.destroys) and (reason := _objection(action, evidence)):
            withheld.append(Withheld(action, reason))
        else:
            allowed.append(action)
    if not allowed:
        return Gated([], withheld)
    deletes = counted_deletes(allowed)
    if deletes and sum(uid not in evidence.budget.exempt for uid in deletes.values()) > evidence.budget.remaining:
        withheld += [Withheld(action, BRAKED) for action in deletes]
        allowed = [action for action in allowed if action not in deletes]
    return Gated([Approved(action, GATE_SEAL) for action in allowed], withheld)


def counted_deletes(actions: Iterable[Action]) -> dict[Action, str]:
    """The actions that count against deleteLimit, with the UIDs of their objects."""
    return {
        action: action.live.uid for action in actions if action.verb in (Verb.DELETE, Verb.RECREATE) and action.live
    }


def _objection(action: Action, evidence: Evidence) -> str | None:
    if action.then and (reason := _objection(action.then, evidence)):
        return reason
    subjects = [_finalizer_role(name, evidence) for name in action.removed_finalizers]
    if not subjects and (action.is_destructive or (action.then and action.then.is_destructive)):
        subjects.append(action.verb)
    if action.narrows:
        subjects.append("narrow")
    parent_uid = evidence.ownership.parent.uid if evidence.ownership else ""
    if _is_retained(action, evidence) and action.unprotects(parent_uid):
        subjects.append("unprotect")
    for subject in subjects:
        if subject in ("hook finalizer", "cleanup finalizer") and evidence.uninstalling:
            continue
        if subject not in RULES:
            return "no rule allows it"
        if reason := next(filter(None, (rule(action, evidence) for rule in RULES[subject])), None):
            return reason
    return None


def _is_retained(action: Action, evidence: Evidence) -> bool:
    return action.key in evidence.retained or bool(action.live and names.RETAIN in action.live.annotations)


def _finalizer_role(finalizer: str, evidence: Evidence) -> str:
    roles = {
        evidence.controller.hook_finalizer: "hook finalizer",
        evidence.controller.cleanup_finalizer: "cleanup finalizer",
        names.CONTROLLER_FINALIZER: "controller finalizer",
    }
    return roles.get(finalizer, "somebody else's finalizer")
