"""The children that Kubernetes would delete along with another: those in a Namespace or CRD, and those that it owns."""

from collections.abc import Collection, Iterable

from broker.model import names
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.children import LiveObjects
from broker.plan.ownership import Ownership, has_copied_marks
from broker.plan.retention import containers_of, contains, is_container


def siblings_inside(children: LiveObjects, tables: Collection[Table], ownership: Ownership) -> list[Key]:
    """What the parent has in these children from another input or controller: one object of each kind and place."""
    containers = [key for key in children if is_container(key.ref)]
    own = {stored.uid for _, stored in children.values()}
    siblings = {
        (table.resource.ref, stored.namespace): stored.name
        for table in tables
        for stored in table.claimed_by(ownership.parent.uid)
        if stored.uid not in own and _is_a_child(ownership, table.resource, stored)
    }
    return [Key(*place, name) for place, name in siblings.items() if any(contains(key, *place) for key in containers)]


def _is_a_child(ownership: Ownership, resource: Resource, stored: Stored) -> bool:
    """Under any controller."""
    has_own_marks = names.TRACKED_BY in stored.annotations and not has_copied_marks(resource, stored)
    return stored.owner == ownership.parent.uid or (ownership.tracks(stored) and has_own_marks)


def holding(staying: Iterable[Key], children: LiveObjects) -> set[Key]:
    """The children that cannot go without one of those that stay, however indirectly.

    An owner counts only if it does not stay itself, and no other owner does. An owned child still has its parent.
    """
    found, holders = set(staying), set[Key]()
    leaving = {children[key][1].uid: key for key in children.keys() - found}
    while found:
        owners = (children[key][1].owners_if_tracked for key in found & children.keys()) if leaving else ()
        last = {leaving[uid] for uids in owners if leaving.keys() >= set(uids) for uid in uids}
        found = (last | containers_of(found, children)) - holders
        holders |= found
    return holders
