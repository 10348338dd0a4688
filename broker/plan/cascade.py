"""The children that Kubernetes would delete along with another: those in a Namespace or CRD, and those that it owns."""

from collections.abc import Collection, Iterable

from broker.model import names
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.children import LiveObjects
from broker.plan.ownership import Ownership, has_copied_marks
from broker.plan.retention import contains, is_container


def siblings_inside(children: LiveObjects, tables: Collection[Table], ownership: Ownership) -> list[Key]:
    """What the parent has in these children from another input or controller: one object of each kind and place."""
    containers = [key for key in children if is_container(key.ref)]
    own = {stored.uid for _, stored in children.values()}
    siblings = {
        (table.resource.ref, stored.namespace): stored.name
        for table in tables
        for stored in table.claimed_by(ownership.parent.uid)
        if not stored.deleting and stored.uid not in own and _is_a_child(ownership, table.resource, stored)
    }
    return [Key(*place, name) for place, name in siblings.items() if any(contains(key, *place) for key in containers)]


def _is_a_child(ownership: Ownership, resource: Resource, stored: Stored) -> bool:
    """Under any controller."""
    has_own_marks = names.TRACKED_BY in stored.annotations and not has_copied_marks(resource, stored)
    return stored.owner == ownership.parent.uid or (ownership.tracks(stored) and has_own_marks)


def last_owners(staying: Iterable[Key], children: LiveObjects) -> set[Key]:
    """The other children without which one that stays would have no owner left. An owned one still has its parent."""
    found, needed = children.keys() & staying, set[Key]()
    leaving = {children[key][1].uid: key for key in children.keys() - found}
    while found and leaving:
        owners = (children[key][1].owners_if_tracked for key in found)
        found = {leaving[uid] for uids in owners if leaving.keys() >= set(uids) for uid in uids} - needed
        needed |= found
    return needed
