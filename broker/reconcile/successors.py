"""A parent can move between composite controllers, and its owned children do not say which one they are from."""

from collections.abc import Collection, Iterable

from broker.definition.controller import Definition
from broker.model.keys import ResourceRef
from broker.model.stored import Stored


def kinds_of_successors(
    own: Definition, installed: Iterable[Definition], ref: ResourceRef, parent: Stored
) -> Collection[tuple[str, str]]:
    """The child kinds that other controllers now prune, for a parent that `own` no longer selects."""
    if own.parents[ref].selects(parent):
        return ()
    others = (other for other in installed if other.id.kind == own.id.kind and other.id != own.id)
    return {kind.group_resource for other in others if _prunes_for(other, ref, parent) for kind in other.children}


def _prunes_for(definition: Definition, ref: ResourceRef, parent: Stored) -> bool:
    is_at_work = definition.hook_finalizer in parent.finalizers if parent.deleting else definition.manages_children
    rules = (rule for each, rule in definition.parents.items() if each.group_resource == ref.group_resource)
    return is_at_work and any(rule.selects(parent) for rule in rules)
