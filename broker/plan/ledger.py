"""The ledger: an annotation on the parent that says where its clean-up must look.

It is written before any object that the garbage collector would not remove, and the clean-up works from it and not from
the controller's spec, which may have changed since. A parent with plain children has none.
"""

from collections.abc import Collection, Container, Iterable, Mapping
from contextlib import suppress
from typing import Annotated, Literal, NamedTuple
from zlib import crc32

import msgspec

from broker.api.rules import ResourceRule
from broker.definition.controller import Definition
from broker.definition.resources import resource_ref
from broker.model.clusters import RemoteView
from broker.model.errors import DefinitionError, ParentError
from broker.model.keys import HOME, Key, ResourceRef
from broker.model.stored import Stored

MOST_NAMESPACES = 200
_MOST_KINDS = 1000
_MOST_COLLECTED = 2000


class OwedKind(NamedTuple):
    ref: ResourceRef
    outside: bool = False  # some are outside the parent's namespace

    @property
    def cluster(self) -> str:
        return self.ref.cluster


class OwedCluster(msgspec.Struct, frozen=True, order=True, omit_defaults=True):
    name: str
    identity: str = ""  # empty where format 1 did not store it, which matches any
    registration: str = ""

    @classmethod
    def of(cls, name: str, view: RemoteView) -> "OwedCluster":
        return cls(name, view.identity, view.registration)

    def is_behind(self, view: RemoteView) -> bool:
        """Whether the RemoteCluster still leads to this cluster."""
        return self.identity in ("", view.identity, view.address)


class Ledger(NamedTuple):
    children: frozenset[OwedKind] = frozenset()  # the kinds of tracked children
    patches: frozenset[OwedKind] = frozenset()
    clusters: frozenset[OwedCluster] = frozenset()
    namespaces: frozenset[str] = frozenset()  # of those at home, beside the parent's; the first MOST_NAMESPACES of them
    marker: str = ""  # namespace/name of the deletion marker, once that exists
    collected: tuple[int, ...] | None = None  # see `with_collected`

    @property
    def has_entries(self) -> bool:
        return bool(self.children or self.patches or self.clusters)

    @property
    def kinds_outside(self) -> set[tuple[str, str]]:
        return {kind.ref.group_resource for kind in self.children if kind.outside}

    def children_in(self, cluster: str) -> list[OwedKind]:
        return [kind for kind in self.children if kind.cluster == cluster]

    def as_registered(self, views: Mapping[str, RemoteView], occupied: Container[str]) -> "Ledger":
        """Less the clusters whose RemoteCluster was deleted. `occupied` are those in which children were seen."""
        if not self.clusters:
            return self
        known = {
            cluster.name
            for cluster in self.clusters
            if cluster.name in views and cluster.is_behind(views[cluster.name])
        }
        clusters = set()
        for cluster in (cluster for cluster in self.clusters if cluster.name in views):
            view = views[cluster.name]
            # Children where we never wrote any show that it is the same cluster under a new identity.
            is_the_same = cluster.is_behind(view) or (cluster.name in occupied and cluster.name not in known)
            if view.ready and is_the_same:
                clusters.add(OwedCluster.of(cluster.name, view))
            elif not view.ready or cluster.registration == view.registration:
                clusters.add(cluster)
        places = {HOME, *(cluster.name for cluster in clusters)}
        children = frozenset(kind for kind in self.children if kind.cluster in places)
        return self._replace(children=children, clusters=frozenset(clusters))

    def plus(self, other: "Ledger") -> "Ledger":
        if not other.has_entries:
            return self
        return self._replace(
            children=self.children | other.children,
            patches=self.patches | other.patches,
            clusters=self.clusters | other.clusters,
            namespaces=self.namespaces.union(
                sorted(other.namespaces - self.namespaces)[: max(MOST_NAMESPACES - len(self.namespaces), 0)]
            ),
        )

    def changed_like(self, before: "Ledger", after: "Ledger") -> "Ledger":
        """This ledger with the same change applied. The inputs of a map change one ledger side by side."""
        return Ledger(
            children=self.children - (before.children - after.children) | after.children,
            patches=self.patches - (before.patches - after.patches) | after.patches,
            clusters=self.clusters - (before.clusters - after.clusters) | after.clusters,
            namespaces=self.namespaces - (before.namespaces - after.namespaces) | after.namespaces,
            marker=self.marker if before.marker == after.marker else after.marker,
            collected=self.collected if before.collected == after.collected else after.collected,
        )

    def with_collected(self, children: Iterable[Key]) -> "Ledger":
        """Notes a foreground deletion, with checksums of the children that it removes. Empty stands for all."""
        checksums = sorted({_checksum(key) for key in children}) or [0]
        return self._replace(collected=tuple(checksums) if len(checksums) <= _MOST_COLLECTED else ())

    def was_collected(self, child: Key) -> bool:
        return self.collected is not None and (not self.collected or _checksum(child) in self.collected)

    def as_text(self, kind: str) -> str:
        stored = _Format2(
            version=2,
            kind=kind,
            children=_as_stored(self.children),
            patches=_as_stored(self.patches),
            clusters=sorted(self.clusters),
            namespaces=sorted(self.namespaces),
            marker=self.marker,
            collected=self.collected,
        )
        return msgspec.json.encode(stored).decode()


EMPTY = Ledger()


class _Version(msgspec.Struct):
    version: Literal[1, 2]
    kind: str = ""


class _Format1(msgspec.Struct):
    clusters: list[str] = []


class _StoredKind(msgspec.Struct, rename="camel", omit_defaults=True):
    api_version: str
    resource: str
    outside: bool = False
    clusters: tuple[str, ...] = (HOME,)


class _Format2(msgspec.Struct, omit_defaults=True):
    version: int
    kind: str  # the parent's
    children: Annotated[list[_StoredKind], msgspec.Meta(max_length=_MOST_KINDS)] = []
    patches: Annotated[list[_StoredKind], msgspec.Meta(max_length=_MOST_KINDS)] = []
    clusters: list[OwedCluster] = []
    namespaces: list[str] = []
    marker: str = ""
    collected: tuple[int, ...] | None = None


def ledger_key(definition: Definition, kind: str, parent: Stored) -> str:
    """The annotation that holds this parent's ledger.

    Kubernetes keeps copying a Deployment's annotations to its ReplicaSets. Where the usual one holds the ledger of
    another kind of parent, this one's has the kind in its key.
    """
    key = definition.cleanup_finalizer
    with_kind = f"{key}.{kind.lower()[:50]}"
    if with_kind in parent.annotations:
        return with_kind
    with suppress(KeyError, msgspec.DecodeError, RecursionError):
        if msgspec.json.decode(parent.annotations[key], type=_Version).kind not in ("", kind):
            return with_kind
    return key


def read_ledger(definition: Definition, kind: str, parent: Stored) -> Ledger:
    key = ledger_key(definition, kind, parent) if parent.annotations else ""
    text = parent.annotations.get(key)
    if text is None:
        return _from_format_1(definition, ()) if definition.cleanup_finalizer in parent.finalizers else EMPTY
    try:
        if msgspec.json.decode(text, type=_Version).version == 1:
            return _from_format_1(definition, msgspec.json.decode(text, type=_Format1).clusters)
        stored = msgspec.json.decode(text, type=_Format2)
        children, patches = _from_stored(stored.children), _from_stored(stored.patches)
    except (msgspec.DecodeError, DefinitionError, RecursionError):
        raise ParentError(f"the annotation {key} cannot be read; correct or remove it") from None
    # A parent that was restored from a backup has a new UID, and so no marker yet.
    is_own_marker = stored.marker.rpartition("/")[2] == marker_name(definition, parent)
    return Ledger(
        children=children,
        patches=patches,
        clusters=frozenset(stored.clusters),
        namespaces=frozenset(stored.namespaces),
        marker=stored.marker if is_own_marker else "",
        collected=stored.collected if parent.deleting else None,
    )


def is_removed(definition: Definition, kind: str, parent: Stored) -> bool:
    """Whether the parent lacks its ledger and can still be held for one. A deleted parent gains no finalizer."""
    can_be_held = not parent.deleting or definition.cleanup_finalizer in parent.finalizers
    return can_be_held and ledger_key(definition, kind, parent) not in parent.annotations


def marker_name(definition: Definition, parent: Stored) -> str:
    return f"hookbroker-{definition.cleanup_finalizer.rpartition('/')[2]}-{parent.uid}"


def _from_format_1(definition: Definition, clusters: Collection[str]) -> Ledger:
    """Format 1 stored only the names of clusters, so anything that the controller declares may be owed."""
    refs = (ref.at(cluster) for ref in definition.all_children for cluster in (HOME, *clusters))
    return Ledger(
        children=frozenset(OwedKind(ref, outside=ref.group_resource in definition.cluster_scoped) for ref in refs),
        patches=frozenset(OwedKind(rule.ref, outside=rule.cluster_scope) for rule in definition.patches),
        clusters=frozenset(map(OwedCluster, clusters)),
    )


def _as_stored(kinds: Iterable[OwedKind]) -> list[_StoredKind]:
    clusters: dict[tuple[str, str, bool], list[str]] = {}
    for ref, outside in sorted(kinds):
        clusters.setdefault((ref.api_version, ref.plural, outside), []).append(ref.cluster)
    return [
        _StoredKind(*kind) if names == [HOME] else _StoredKind(*kind, tuple(names)) for kind, names in clusters.items()
    ]


def _from_stored(kinds: Iterable[_StoredKind]) -> frozenset[OwedKind]:
    owed = set()
    for kind in kinds:
        ref = resource_ref(ResourceRule(api_version=kind.api_version, resource=kind.resource), "")  # it goes into URLs
        owed |= {OwedKind(ref.at(cluster), kind.outside) for cluster in kind.clusters}
    return frozenset(owed)


def _checksum(key: Key) -> int:
    return crc32("/".join((*key.ref.group_resource, key.namespace, key.name)).encode())
