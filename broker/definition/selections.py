"""Selections of objects that a parent depends on, and the index that finds the selections matching an object."""

from collections.abc import Collection, Hashable
from enum import StrEnum
from typing import NamedTuple

from broker.definition.lenses import Lens
from broker.definition.selectors import EVERYTHING, Selector
from broker.model.keys import ResourceRef
from broker.model.stored import Stored
from broker.model.table import Table

# A selector may come from a parent, so how deep it makes the index is bounded.
_MOST_TRAITS = 16
_NO_BRANCHES: dict[Hashable, "SelectionIndex"] = {}  # shared by the leaves, of which each parent has some


class Interest(StrEnum):
    """Which changes of a selected object matter."""

    CONTENT = "content"  # any change, or with a lens any change of the object's view
    MEMBERSHIP = "membership"  # only entering or leaving the selection
    METADATA = "metadata"  # any change, but the object's body is not needed
    PATCHES = "patches"  # entering or leaving, and a change in the fields that parents' patches manage
    ORPHANS = "orphans"  # any change, and only objects with no controller reference are selected


class Selection(NamedTuple):
    ref: ResourceRef
    namespace: str = ""  # "": all
    names: frozenset[str] | None = None
    labels: Selector = EVERYTHING
    annotations: Selector = EVERYTHING
    interest: Interest = Interest.CONTENT
    lens: Lens | None = None
    parent: bytes = b""  # as JSON, when the lens needs it

    def matches(self, stored: Stored) -> bool:
        return (
            self.namespace in ("", stored.namespace)
            and (self.names is None or stored.name in self.names)
            and self.labels.matches(stored.labels)
            and self.annotations.matches(stored.annotations)
            and not (stored.owner and self.interest is Interest.ORPHANS)
        )

    def find(self, table: Table) -> list[Stored]:
        namespace, labels, unowned = self.namespace, self.labels, self.interest is Interest.ORPHANS
        candidates: Collection[Stored]
        if self.names is not None and (namespace or not self.names or not table.resource.namespaced):
            candidates = [found for name in sorted(self.names) if (found := table.get(namespace, name))]
        elif labels.equal:
            candidates = min((table.labelled(namespace, key, value, unowned) for key, value in labels.equal), key=len)
        elif one_of := _one_of(labels):
            key, values = one_of
            candidates = [found for value in values for found in table.labelled(namespace, key, value, unowned)]
        else:
            candidates = table.within(namespace)
        index_was_exact = len(labels.equal) <= 1 and not labels.requirements and self.annotations.empty
        if not candidates or (self.names is None and index_was_exact and not unowned):
            return list(candidates)
        return [stored for stored in candidates if self.matches(stored)]


def nothing_of(ref: ResourceRef) -> Selection:
    """Selects nothing, and keeps the resource watched."""
    return Selection(ref, names=frozenset())


def _one_of(selector: Selector) -> tuple[str, frozenset[str]] | None:
    return next(((key, values) for key, wanted, values in selector.requirements if wanted and values), None)


def _paths(selection: Selection) -> list[list[Hashable]]:
    """The selection's paths in the index. A matching object has every trait of exactly one path."""
    shared: list[Hashable] = [("namespace", selection.namespace)] if selection.namespace else []
    choices: list[Hashable] | None = None if selection.names is None else [("name", name) for name in selection.names]
    for field, selector in (("labels", selection.labels), ("annotations", selection.annotations)):
        shared += [(field, key, value) for key, value in selector.equal]
        shared += [(field, key) for key, wanted, values in selector.requirements if wanted and values is None]
        if choices is None and (one_of := _one_of(selector)):
            choices = [(field, one_of[0], value) for value in one_of[1]]
    del shared[_MOST_TRAITS:]
    return [shared] if choices is None else [[*shared, choice] for choice in choices]


def _traits(stored: Stored) -> set[Hashable]:
    traits: set[Hashable] = {("namespace", stored.namespace), ("name", stored.name)}
    for field, pairs in (("labels", stored.labels), ("annotations", stored.annotations)):
        for key, value in pairs.items():
            traits.add((field, key))
            traits.add((field, key, value))
    return traits


class SelectionIndex:
    """Finds the selections on one resource that an object matches, without testing each of them.

    It is a tree with a branch for each trait (namespace, name, label or annotation) that a selection requires.
    A lookup follows only the branches whose trait the object has.
    """

    __slots__ = ("_branches", "_selections")

    def __init__(self) -> None:
        self._branches = _NO_BRANCHES
        self._selections: tuple[Selection, ...] = ()

    def add(self, selection: Selection) -> None:
        for path in _paths(selection):
            node = self
            for trait in path:
                if trait not in node._branches:
                    node._branches = node._branches or {}
                    node._branches[trait] = SelectionIndex()
                node = node._branches[trait]
            node._selections += (selection,)

    def remove(self, selection: Selection) -> None:
        for path in _paths(selection):
            self._remove_at(path, selection)

    def __bool__(self) -> bool:
        return bool(self._branches or self._selections)

    def matching(self, stored: Stored) -> list[Selection]:
        if not self:
            return []
        traits = _traits(stored) if self._branches else set()
        reached = [self]
        for node in reached:
            reached += map(node._branches.__getitem__, node._branches.keys() & traits)
        return [selection for node in reached for selection in node._selections if selection.matches(stored)]

    def _remove_at(self, path: list[Hashable], selection: Selection) -> None:
        if not path:
            position = self._selections.index(selection)
            self._selections = self._selections[:position] + self._selections[position + 1 :]
            return
        branch = self._branches[path[0]]
        branch._remove_at(path[1:], selection)
        if not branch:
            del self._branches[path[0]]
