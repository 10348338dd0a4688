"""A parent can move between composite controllers, and its owned children do not say which one they are from."""

from collections.abc import Iterable

from broker.definition.controller import Definition
from broker.model.keys import ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored


def wait_for_predecessors(
    own: Definition, installed: Iterable[Definition], ref: ResourceRef, parent: Stored
) -> list[Wait]:
    """Each would delete the other's children, so a controller that is finalizing the parent goes first."""
    return [
        Wait("the sync", f"{other.id} has children of the same kind, and is still finalizing this parent")
        for other in installed
        if other.id.kind == own.id.kind and _has_let_go(other, ref, parent) and own.parents[ref].selects(parent)
        if any(map(own.as_declared, other.all_children))
    ]


def _has_let_go(definition: Definition, ref: ResourceRef, parent: Stored) -> bool:
    """Not a parent of a kind that was taken out of the controller, which is finalized only once it is deleted."""
    rules = (rule for each, rule in definition.parents.items() if each.group_resource == ref.group_resource)
    is_deselected = any(not (rule.former or rule.selects(parent)) for rule in rules)
    return is_deselected and definition.hook_finalizer in parent.finalizers
