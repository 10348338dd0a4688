"""A parent can move between composite controllers, and its owned children do not say which one they are from."""

from broker.definition.controller import Definition
from broker.model.keys import ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.reconcile.seams import Context

_COMPOSITE = "CompositeController"


def wait_for_predecessors(context: Context, ref: ResourceRef, parent: Stored) -> list[Wait]:
    """Each would delete the other's children, so the next controller writes nothing until the former has finalized."""
    own = context.definition
    if own.id.kind != _COMPOSITE or not own.parents[ref].selects(parent):
        return []
    return [
        Wait("the sync", f"{other.id} has children of the same kind, and is still finalizing this parent")
        for other in context.installed.values()
        if other.id.kind == _COMPOSITE and other.id != own.id and _has_let_go(other, ref, parent)
        if any(map(own.as_declared, other.all_children))
    ]


def _has_let_go(definition: Definition, ref: ResourceRef, parent: Stored) -> bool:
    """Not a parent of a kind that was taken out of the controller, which is finalized only once it is deleted."""
    if definition.hook_finalizer not in parent.finalizers:
        return False
    rules = (rule for each, rule in definition.parents.items() if each.group_resource == ref.group_resource)
    return any(not (rule.former or rule.selects(parent)) for rule in rules)
