"""Which children are retained: by their rule, by their mark, or because deleting them would delete one that is.

`is_retained` says it of a live child, and `find_holders` adds those that hold one. `with_holders_retained` says it of
an answer's children, and `after_answers` puts the two together for the gate.
"""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from broker.definition.controller import Definition
from broker.definition.selections import Interest, Selection
from broker.definition.selectors import EVERYTHING, Requirement, Selector
from broker.model import names
from broker.model.keys import CRDS, NAMESPACES, Key, Resource, ResourceRef
from broker.model.stored import Stored
from broker.model.table import Table
from broker.plan.children import LiveObjects
from broker.plan.desired import DesiredChild
from broker.plan.ownership import Marks, has_copied_marks, owner_uids


def _has(key: str, wanted: bool = True) -> Selector:
    return Selector(requirements=(Requirement(key, wanted, values=None),))


# The labels and annotations of a retained object and of a released one, as in `is_kept`.
_KEPT = ((EVERYTHING, _has(names.RETAIN)), (_has(names.PARENT_UID, wanted=False), _has(names.TRACKED_BY)))


class Retention(NamedTuple):
    retained: frozenset[Key]
    unretained: frozenset[Key] = frozenset()  # those of them whose protection the answers end


def is_retained(definition: Definition, resource: Resource, child: Stored) -> bool:
    return names.RETAIN in child.annotations or definition.rule_for(resource.ref, child.group).retain


def is_kept(resource: Resource, stored: Stored) -> bool:
    """Whether any parent retains this object, or has retained and then released it."""
    annotations = stored.annotations
    is_released = names.TRACKED_BY in annotations and names.PARENT_UID not in stored.labels
    return (names.RETAIN in annotations or is_released) and not has_copied_marks(resource, stored)


def with_holders_retained(
    desired: Sequence[DesiredChild], holders: Container[Key], beside: Sequence[DesiredChild] = ()
) -> list[DesiredChild]:
    """A Namespace or CRD is out of the garbage collector's reach before the retained child in it is created."""
    kept = [child.key for child in beside or desired if child.rule.retain]
    containers = containers_of(kept, (child.key for child in desired)) if kept else ()
    return [
        replace(child, marks=_retaining(child)) if child.key in holders or child.key in containers else child
        for child in desired
    ]


def marks_until_shown(desired: DesiredChild, live: Stored) -> Marks:
    """An answer that was not shown the child does not end its protection. Nor is it known yet what the child holds."""
    was_retained = names.RETAIN in live.annotations or is_kept(desired.resource, live)
    lost_its_marks = names.PARENT_UID in live.labels and names.TRACKED_BY not in live.annotations
    return _retaining(desired) if was_retained or lost_its_marks else desired.marks


def after_answers(
    desired: Sequence[DesiredChild], children: LiveObjects, retained: frozenset[Key], holders: Collection[Key]
) -> Retention:
    """`retained` and `holders` are as observed. What the answers add to them, the next sync observes."""
    asked = {child.key for child in desired if child.rule.retain}
    if not (asked or retained):
        return Retention(retained)
    ending = retained.intersection(child.key for child in desired if not child.marks.retain).difference(holders)
    # A child that does not exist holds nothing back: its group may be waiting for the one of its Namespace.
    given = {child.key: uids for child in desired if child.key in children and (uids := child.owner_uids)}
    new = (asked | retained) - ending if given else asked - retained
    return Retention(
        retained.union(new, holders_of(new, children, given)) if new else retained,
        ending - holders_of((asked | new) & children.keys(), children, given) if ending else ending,
    )


def is_container(ref: ResourceRef) -> bool:
    """Whether deleting such an object deletes others with no owner reference to it."""
    return ref.group_resource in (NAMESPACES.group_resource, CRDS.group_resource)


def contains(container: Key, ref: ResourceRef, namespace: str) -> bool:
    """Whether deleting that Namespace or CRD deletes the objects of `ref` in `namespace`."""
    if container.ref.cluster != ref.cluster:
        return False
    return container.name == (
        namespace if container.ref.group_resource == NAMESPACES.group_resource else f"{ref.plural}.{ref.group}"
    )


def containers_of(retained: Iterable[Key], children: Iterable[Key]) -> set[Key]:
    places = {(key.ref, key.namespace) for key in retained}
    containers = [key for key in children if is_container(key.ref)] if places else []
    return {key for key in containers if any(contains(key, *place) for place in places)}


def holders_of(retained: Collection[Key], children: LiveObjects, given: Mapping[Key, Collection[str]] = {}) -> set[Key]:
    """The children whose deletion would take one of those with it, however indirectly.

    `given` has the owners that a response is about to give a child.
    """
    by_uid = {stored.uid: key for key, (_, stored) in children.items()}
    holders, found = set[Key](), set(retained)
    while found:
        uids = (uid for key in found & children.keys() for uid in (*owner_uids(children[key][1]), *given.get(key, ())))
        found = ({by_uid[uid] for uid in uids if uid in by_uid} | containers_of(found, children)) - holders
        holders |= found
    return holders


def find_holders(
    children: LiveObjects,
    retained: Collection[Key],
    tables: Sequence[Table],
    searched: Collection[tuple[str, str, str]],
) -> dict[Key, frozenset[str]]:
    """With the kinds that each holds. A holder stores those, and stays one until they are searched and empty."""
    held = _holding_kept(children, tables, searched)
    # A holder's own holders do not wait for its mark.
    protected = holders_of([*retained, *held], children).union(retained, held)
    by_uid = {stored.uid: key for key, (_, stored) in children.items()} if protected else {}
    containers = [key for key in children if is_container(key.ref)] if protected else []
    for key in protected:
        owners = filter(None, map(by_uid.get, owner_uids(children[key][1])))
        for holder in (*owners, *(each for each in containers if contains(each, key.ref, key.namespace))):
            held.setdefault(holder, set()).add(_name(key.ref))
    return {key: frozenset(kinds) for key, kinds in held.items()}


def _holding_kept(
    children: LiveObjects, tables: Sequence[Table], searched: Collection[tuple[str, str, str]]
) -> dict[Key, set[str]]:
    """What a child holds may be released, or the child of another parent or input."""
    held: dict[Key, set[str]] = {}
    owning = [(table, by_owner) for table in tables if (by_owner := table.tracked_by_owner())]
    for holder, (_, stored) in children.items():
        kinds = {
            _name(table.resource.ref)
            for table, by_owner in owning
            if table.resource.ref.cluster == holder.ref.cluster
            and _any_kept(table, by_owner.get(stored.uid, {}).values())
        }
        recorded = held_kinds(stored)
        if recorded or is_container(holder.ref):
            known = {f"{plural}.{group}" for group, plural, cluster in searched if cluster == holder.ref.cluster}
            known -= {_name(table.resource.ref) for table in tables if not _shows_all_inside(holder, table)}
            kinds |= {_name(table.resource.ref) for table in tables if _any_kept(table, _inside(holder, table))}
            kinds |= recorded - known
        if kinds:
            held[holder] = kinds
    return held


def kept_inside(children: Iterable[Key], tables: Sequence[Table]) -> list[Selection]:
    """Of the kept objects in those that are Namespaces or CRDs. One that comes or goes must cause a sync."""
    return [
        Selection(table.resource.ref, namespace, labels=labels, annotations=annotations, interest=Interest.MEMBERSHIP)
        for key in children
        if is_container(key.ref)
        for table in tables
        if (namespace := _place_inside(key, table)) is not None
        for labels, annotations in _KEPT
    ]


def in_unmarked_holders(children: LiveObjects, retained: Iterable[Key], holders: Iterable[Key]) -> set[Key]:
    """The retained children that are the only sign of a holder's being one, because its mark has not been written."""
    live = {key: children[key][1] for key in holders}
    unmarked = {key for key, stored in live.items() if not (stored.deleting or names.RETAIN in stored.annotations)}
    return {key for key in retained if unmarked & holders_of([key], children) - {key}} if unmarked else set()


def held_kinds(stored: Stored) -> frozenset[str]:
    text = stored.annotations.get(names.HOLDS) if names.RETAIN in stored.annotations else None
    return frozenset(text.split(",") if text else ())


def _any_kept(table: Table, objects: Iterable[Stored]) -> bool:
    return any(is_kept(table.resource, stored) for stored in objects)


def _retaining(child: DesiredChild) -> Marks:
    return child.ownership.retaining(child.resource, child.key.namespace, child.key.name, child.marks)


def _shows_all_inside(holder: Key, table: Table) -> bool:
    """Under --namespaces, a table says nothing about the others."""
    if table.resource.ref.cluster != holder.ref.cluster or not (table.resource.namespaced and table.watched_namespaces):
        return True
    is_namespace = holder.ref.group_resource == NAMESPACES.group_resource
    return (holder.name if is_namespace else holder.namespace) in table.watched_namespaces


def _inside(holder: Key, table: Table) -> Collection[Stored]:
    """The objects of that table that would go with a Namespace or CRD."""
    namespace = _place_inside(holder, table) if is_container(holder.ref) else None
    return () if namespace is None else table.within(namespace)


def _place_inside(container: Key, table: Table) -> str | None:
    """The namespace of those objects, "" for all, and None if there can be none."""
    namespace = "" if container.ref.group else container.name
    may_be_inside = table.resource.namespaced or not namespace
    return namespace if may_be_inside and contains(container, table.resource.ref, namespace) else None


def _name(ref: ResourceRef) -> str:
    return f"{ref.plural}.{ref.group}"
