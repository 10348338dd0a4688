"""A Namespace or CRD may hold what another input or controller wants for the same parent, which no response shows."""

from collections.abc import Container
from time import monotonic
from typing import NamedTuple

from broker.definition.selections import Interest, Selection
from broker.model import names
from broker.model.actions import How
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.ownership import has_copied_marks
from broker.plan.retention import contains, is_container
from broker.plan.stages import Plan
from broker.reconcile.observed import Observed
from broker.reconcile.seams import Reader
from broker.reconcile.state import ParentState

_EMPTY_SECONDS = 10  # an object that has just gone may be about to come back


class Shared(NamedTuple):
    containers: frozenset[Key] = frozenset()  # not to be deleted yet
    recheck_in: float = 0


def shared_containers(
    plan: Plan, held: Container[Key], observed: Observed, reader: Reader, state: ParentState
) -> Shared:
    """Of those that the plan deletes and that are not `held` anyway. A restart only makes them wait longer."""
    deleted = (action.key for action in plan.actions if action.how is How.DELETE and is_container(action.resource.ref))
    before, now = state.empty_since or {}, monotonic()
    since: dict[Key, float | None] = {}
    for key in (key for key in deleted if key not in held and not observed.parent.deleting):
        if _follow_a_sibling(key, observed, reader):
            since[key] = None
        elif key in before or observed.part or _has_other_controllers(observed):
            since[key] = before.get(key) or now
    state.empty_since = since or None
    left = {key: start + _EMPTY_SECONDS - now for key, start in since.items() if start}
    waiting = frozenset(key for key in since if left.get(key, 1) > 0)
    return Shared(waiting, min((seconds for seconds in left.values() if seconds > 0), default=0))


def _has_other_controllers(observed: Observed) -> bool:
    own = (observed.definition.hook_finalizer, observed.definition.cleanup_finalizer)
    return any(names.is_parent_finalizer(name) and name not in own for name in observed.parent.finalizers)


def _follow_a_sibling(container: Key, observed: Observed, reader: Reader) -> bool:
    """Gives whether there is one."""
    own = {stored.uid for _, stored in observed.children.values()}
    for ref in observed.kinds:
        table = reader.table(ref)
        for stored in table.claimed_by(observed.parent.uid) if isinstance(table, Table) else ():
            is_inside = stored.uid not in own and contains(container, ref, stored.namespace)
            if is_inside and _is_the_parents(observed, observed.kinds[ref].resource, stored):
                reader.follow(Selection(ref, stored.namespace, frozenset([stored.name]), interest=Interest.METADATA))
                return True
    return False


def _is_the_parents(observed: Observed, resource: Resource, stored: Stored) -> bool:
    has_own_marks = names.TRACKED_BY in stored.annotations and not has_copied_marks(resource, stored)
    return stored.owner == observed.parent.uid or (observed.ownership.tracks(stored) and has_own_marks)
