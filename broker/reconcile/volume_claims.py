"""Finding the volume claims that are bound only once a Pod uses them, and those that a child's removal waits for."""

from broker.definition.selections import Interest, Selection
from broker.model import names
from broker.model.keys import CLAIMS, STORAGE_CLASSES, Key
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Table, Why
from broker.plan.children import LiveObjects
from broker.plan.ownership import Ownership, claimants
from broker.plan.volumes import may_mount, protected_volumes, waits_for_parent
from broker.reconcile.lookup import Lookup
from broker.util.jsontext import dig

_CLASS_ANNOTATION = "volume.beta.kubernetes.io/storage-class"  # deprecated, but it still wins over the field


def awaiting_consumer(children: LiveObjects, lookup: Lookup, waits: list[Wait]) -> frozenset[Key]:
    """The groups' pending claims of a WaitForFirstConsumer class. Classes are watched only while a claim is pending."""
    awaiting = set()
    for key, (resource, claim) in children.items():
        if key.ref.plural != "persistentvolumeclaims" or key.ref.group or not claim.group:
            continue
        content = claim.decoded()
        name = claim.annotations.get(_CLASS_ANNOTATION) or dig(content, "spec", "storageClassName")
        if not name or dig(content, "status", "phase") != "Pending" or dig(content, "spec", "volumeName"):
            continue
        selection = Selection(STORAGE_CLASSES.at(key.ref.cluster), names=frozenset([name]))
        lookup.reader.follow(selection)
        classes = lookup.reader.table(selection.ref)
        if not isinstance(classes, Table):
            wait = Wait(f"the class of {resource.describe(key.namespace, key.name)}", classes.message)
            # A sync that went on while the classes load would make a ready group unready at each restart.
            (lookup.missing.waits if classes.why is Why.LOADING else waits).append(wait)
        elif (
            (found := classes.get("", name))
            and lookup.has_body(classes.resource, found)
            and found.decoded().get("volumeBindingMode") == "WaitForFirstConsumer"
        ):
            awaiting.add(key)
    return frozenset(awaiting)


def nested_claims(
    ownership: Ownership, children: LiveObjects, lookup: Lookup, *, awaits_all: bool
) -> list[tuple[Key, Stored]]:
    """The claims in use that awaited children wait for in turn. Claims are watched only if a child may mount one."""
    if not (deleted := [child for _, child in children.values() if child.deleting]):
        return []
    awaited = (child for child in deleted if awaits_all or _is_awaited(ownership, child))
    return _claims_in_use({child.uid for child in awaited if _waits(child)}, children, lookup)


def claims_of_other_controllers(
    ownership: Ownership, children: LiveObjects, lookup: Lookup
) -> list[tuple[Key, Stored]]:
    """The claims in use that a deleted parent waits for under others' cleanup finalizers, after all hooks."""
    if not ownership.parent.deleting:
        return []
    parent, own = ownership.parent, ownership.controller.cleanup_finalizer
    others = [name for name in parent.finalizers if name != own and names.is_parent_finalizer(name)]
    if not others or any(name.startswith(names.HOOK_FINALIZERS) for name in others):
        return []
    claims = _claims_in_use({parent.uid}, children, lookup)
    others_claims = ((key, claim) for key, claim in claims if key not in children and _is_awaited(ownership, claim))
    return [each for each in others_claims if not waits_for_parent(*each, ownership.resource, parent)]


def _claims_in_use(leaving: set[str], children: LiveObjects, lookup: Lookup) -> list[tuple[Key, Stored]]:
    """The deleted claims that those objects own or track, where a child may mount one."""
    places = {
        (CLAIMS.at(key.ref.cluster), key.namespace)
        for key, (_, stored) in (children.items() if leaving else ())
        if key.namespace and not stored.deleting and may_mount(stored)
    }
    claims = {}
    for ref, namespace in places:
        lookup.reader.follow(Selection(ref, namespace, interest=Interest.METADATA))
        if isinstance(table := lookup.reader.table(ref), Table):
            for claim in table.within(namespace):
                if claim.deleting and lookup.has_body(table.resource, claim):
                    claims[Key(ref, namespace, claim.name)] = (table.resource, claim)
    return [(key, claim) for key, claim in protected_volumes(claims) if leaving & claimants(claim)]


def _is_awaited(ownership: Ownership, child: Stored) -> bool:
    """Whether the clean-up waits for it to be gone. The others are the garbage collector's."""
    return bool(child.group) or ownership.tracks(child)


def _waits(stored: Stored) -> bool:
    """Whether a deleted object stays until those that it owns are gone."""
    return any(name == "foregroundDeletion" or names.is_parent_finalizer(name) for name in stored.finalizers)
