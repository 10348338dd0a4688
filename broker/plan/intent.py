"""The writes that may be made only while a living parent still asks for what it did when they were planned."""

from broker.definition.resources import ParentRule
from broker.model.actions import Action, Verb
from broker.model.stored import Stored
from broker.plan.ownership import owner_uids
from broker.util.jsontext import without


def needs_unchanged_parent(action: Action, parent: Stored, is_retained: bool) -> bool:
    if parent.deleting:
        return False
    return action.verb in (Verb.ADOPT, Verb.DELETE, Verb.RECREATE) or (is_retained and action.unprotects(parent.uid))


def has_same_intent(seen: Stored, now: Stored, rule: ParentRule) -> bool:
    return now.version == seen.version or _intent(now, rule) == _intent(seen, rule)


def _intent(parent: Stored, rule: ParentRule) -> object:
    """Not its status or annotations, which others may rewrite faster than any hook answers."""
    return rule.selects(parent), parent.labels, owner_uids(parent), without(parent.decoded(), "metadata", "status")
