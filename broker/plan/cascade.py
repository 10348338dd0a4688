"""The children that Kubernetes would delete along with another: those in a Namespace or CRD, and those that it owns."""

from collections.abc import Collection, Container, Iterable

from broker.model.keys import Key
from broker.plan.children import LiveObjects
from broker.plan.retention import containers_of


def holding(
    staying: Iterable[Key], children: LiveObjects, updated: Container[Key] = (), asked: Iterable[Collection[str]] = ()
) -> set[Key]:
    """The children that cannot go without one of those that stay, however indirectly.

    A tracked child's owners count unless one of them stays itself. Any other reference may be to one that is gone,
    and a child that is being `updated` may lose any. `asked` has the owners that a response gives each tracked child.
    """
    found = set(staying)
    leaving = {children[key][1].uid: key for key in children.keys() - found}
    lasting = {stored.uid for _, stored in children.values() if not stored.deleting} - leaving.keys()
    holders = {leaving[uid] for uids in asked if lasting.isdisjoint(uids) for uid in uids if uid in leaving}
    found |= holders
    while found:
        owners = ((key, children[key][1].owners_if_tracked) for key in found & children.keys()) if leaving else ()
        needed = (uid for key, uids in owners if key in updated or lasting.isdisjoint(uids) for uid in uids)
        last = {leaving[uid] for uid in needed if uid in leaving}
        found = (last | containers_of(found, children)) - holders
        holders |= found
    return holders
