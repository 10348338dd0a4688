"""After a restore from backup, objects have their labels and annotations, new UIDs and no owner references."""

import re
from collections.abc import Callable, Iterable

import msgspec

from broker.api import controllers
from broker.model import names
from broker.model.actions import Action
from broker.model.keys import Resource
from broker.model.stored import Stored
from broker.plan.children import LiveObjects
from broker.plan.managed_fields import applied_fields
from broker.plan.manifests import last_applied
from broker.plan.ownership import Marks, Ownership
from broker.plan.revisions import claim_on, listed_claims

Exists = Callable[[str], bool]  # takes a UID

_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_uid(text: str) -> bool:
    return bool(_UID.fullmatch(text))


def lost_its_parent(
    ownership: Ownership, resource: Resource, stored: Stored, exists: Exists, *, if_selected: bool
) -> bool:
    """Whether it bears the marks of an owned child, and they name no other parent or input that exists.

    With `if_selected`, it is enough that the parent's own selector could adopt it, as after a release.
    """
    # Our label alone is what `kubectl rollout undo` leaves of the marks of a Deployment that was retained since.
    claimant = stored.labels.get(names.PARENT_UID)
    is_tracked = names.TRACKED_BY in stored.annotations or claimant not in (None, ownership.parent.uid)
    is_near = ownership.may_adopt(stored) and ownership.reaches(resource, stored.namespace)
    if is_tracked or not (is_near and ownership.is_of_our_kind(stored)):
        return False
    if ownership.annotations or ownership.mark_annotations:  # of a decorator or a map
        return ownership.is_of_this_part(stored) or not exists(stored.labels.get(names.MAP_KEY, ""))
    if not ownership.labels:  # the parent's own selector adopts the others, but knows no kinds of declared groups
        is_orphan = if_selected and ownership.adopts_by_selector(stored)
        is_passed_over = is_orphan or stored.group or claimant or ownership.adopts_only_by_name(stored)
        return bool(is_passed_over and ownership.selector and ownership.selector.matches(stored.labels))
    # A label that is no UID was changed by hand, to take the child away from its parent.
    former = stored.labels.get(names.CONTROLLER_UID, "")
    return former == ownership.parent.uid or (is_uid(former) and not exists(former))


def was_a_child(ownership: Ownership, resource: Resource, whole: Stored, manager: str) -> bool:
    """Jobs label their Pods with a `controller-uid` too, so that label alone proves nothing."""
    if names.PARENT_UID in whole.labels:  # copied too, as from a Service to its Endpoints
        return ownership.wrote(whole)
    names_this_parent = whole.labels.get(names.CONTROLLER_UID) == ownership.parent.uid
    if not ownership.labels or names_this_parent or resource.is_secret or names.APPLIED_DIGEST in whole.annotations:
        return True
    content = whole.decoded()
    return bool(last_applied(content) or applied_fields(content, manager))


def is_of_such_a_parent(ownership: Ownership, revision: Stored) -> bool:
    parents, labels = ownership.resource.ref, revision.labels
    made_for = labels.get(names.REVISION_GROUP), labels.get(names.REVISION_RESOURCE)
    return made_for == (parents.group, parents.plural) and ownership.may_adopt(revision)


def naming_children(ownership: Ownership, revisions: Iterable[Stored], children: LiveObjects) -> list[Stored]:
    """The revisions that name one of the children."""
    claims = {claim_on(key, resource, ownership.parent) for key, (resource, _) in children.items()}
    found = []
    for stored in revisions:
        try:
            listed = listed_claims(msgspec.convert(stored.decoded(), controllers.Revision))
        except msgspec.ValidationError:
            continue  # a corrupt one must not fail the parents beside it
        found += [] if claims.isdisjoint(listed) else [stored]
    return found


def adopt_revision(ownership: Ownership, resource: Resource, revision: Stored) -> Action:
    return ownership.adopt(resource, revision, Marks(ownership.parent.uid, ownership.reference(), {}, {}))
