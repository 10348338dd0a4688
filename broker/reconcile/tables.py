"""Where an observation looks: the parent's clusters, and the tables of its kinds. Each is loaded, gone or unknown."""

from collections.abc import Iterable

from broker.definition.controller import Definition
from broker.definition.selections import Interest, Selection
from broker.model.clusters import RemoteView
from broker.model.keys import HOME, REVISIONS, ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Absence, Table, Unknown, Why
from broker.plan.ledger import Ledger, OwedKind
from broker.reconcile.lookup import Lookup
from broker.reconcile.observed import Phase

_Kinds = set[tuple[str, str, str]]


class Tables:
    def __init__(self, definition: Definition, parent: Stored, phase: Phase, ledger: Ledger, lookup: Lookup) -> None:
        self.clusters: dict[str, RemoteView] = {}
        # Loaded or gone; see Observed. A kind that is searched for children is not searched for patches by that.
        self.searched: _Kinds = set()
        self.searched_for_patches: _Kinds = set()
        self.uninstalled: _Kinds = set()  # optional kinds with no CRD, and so with no objects
        self.moved: _Kinds = set()  # searched, and with no table here. Others' objects may exist at another version
        self.unavailable: list[Wait] = []
        self.unserved = ""
        self.waits: list[Wait] = []
        self._definition, self._parent, self._phase, self._lookup = definition, parent, phase, lookup

        self.knows_clusters = self._find_clusters(ledger)
        owed = ledger.children_in(HOME) if ledger.children else ()
        self.children = self._load_all(definition.optional_children, owed, self.searched)
        for cluster in list(self.clusters):
            if self.clusters[cluster].ready:
                declared = {ref.at(cluster): optional for ref, optional in definition.optional_children.items()}
                found = self._load_all(declared, ledger.children_in(cluster), self.searched)
                self.children += found if self.clusters[cluster].ready else ()
        self.patch_targets: list[Table] = []
        if definition.patches or ledger.patches:
            declared = {rule.ref: False for rule in definition.patches}
            self.patch_targets = self._load_all(declared, ledger.patches, self.searched_for_patches)
        self.revisions = self._load(REVISIONS, set()) if definition.rolls and phase is not Phase.CLEANING else None

    @property
    def loaded(self) -> list[Table]:
        return [*self.children, *self.patch_targets, *([self.revisions] if self.revisions else ())]

    def _find_clusters(self, ledger: Ledger) -> bool:
        """Whether it is known which are registered."""
        selector = self._definition.clusters
        if selector is None and not ledger.clusters:
            return True
        registered, owed = self._lookup.clusters(), {cluster.name for cluster in ledger.clusters}
        if isinstance(registered, Unknown):
            self.unavailable.append(Wait("clusters", registered.message))
            self.unserved = registered.message if registered.why is Why.ABSENT else ""
            return False
        for name, view in registered.items():
            if selector is not None and selector.matches(view.labels):
                self.clusters[name] = view
            elif name in owed:
                self.clusters[name] = view._replace(ready=False, connecting=False)
        return True

    def _load_all(self, declared: dict[ResourceRef, bool], owed: Iterable[OwedKind], searched: _Kinds) -> list[Table]:
        """`declared` says of each kind whether it is optional. A clean-up also looks wherever the ledger says."""
        if self._phase is Phase.CLEANING:
            required = {kind.ref.group_resource: kind.ref for kind in sorted(owed)}
            refs = required | {ref.group_resource: ref for ref in declared}
            declared = {ref: kind not in required for kind, ref in refs.items()}
        return [table for ref, optional in declared.items() if (table := self._load(ref, searched, optional))]

    def _load(self, ref: ResourceRef, searched: _Kinds, optional: bool = False) -> Table | None:
        table: Table | Unknown | None = self._lookup.reader.table(ref)
        if isinstance(table, Unknown) and table.why is Why.ABSENT:
            if optional and self._phase is not Phase.FINALIZING and not self._has_moved(ref):
                if self._phase is Phase.SYNCING and self._may_have_children_of(ref):
                    self.unserved = f"children of {ref} may exist, but the cluster does not serve that version"
                if self._phase is Phase.IDLE and self._lookup.locate(ref) is Absence.GONE:
                    searched.add((*ref.group_resource, ref.cluster))
                if self._lookup.fetched.locations.get(ref) is Absence.GONE:
                    self.uninstalled.add((*ref.group_resource, ref.cluster))
                    if ref.cluster:  # or an entry that it never needed would tie the parent to that cluster for good
                        searched.add((*ref.group_resource, ref.cluster))
                return None
            if self._phase is not Phase.SYNCING and ref != REVISIONS:
                table = self._at_another_version(ref, table)
        if isinstance(table, Table):
            table = table.for_writing()
        if not isinstance(table, Unknown):
            searched.add((*ref.group_resource, ref.cluster))
            return table
        if ref.cluster == HOME or table.why is Why.ABSENT:
            self.unavailable.append(Wait("the sync", table.message))
        elif self.clusters[ref.cluster].ready:
            self.clusters[ref.cluster] = self.clusters[ref.cluster].without(table)
            if table.why is Why.FAILED:
                self.waits.append(Wait(f"cluster {ref.cluster}", table.message))
        return None

    def _has_moved(self, absent: ResourceRef) -> bool:
        """A group's owned children are in no ledger, and the order of a clean-up must see them at any version."""
        if self._phase is not Phase.CLEANING or absent.cluster != HOME:
            return False
        return isinstance(self._lookup.locate(absent), ResourceRef)

    def _may_have_children_of(self, absent: ResourceRef) -> bool:
        """A hook takes a kind that is left out of its request for one that is not installed."""
        location, reader = self._lookup.locate(absent), self._lookup.reader
        if not isinstance(location, ResourceRef):
            return location is Absence.UNSERVED
        if not isinstance(table := reader.table(location), Table):
            return True
        for child in table.claimed_by(self._parent.uid):
            reader.follow(Selection(location, child.namespace, frozenset([child.name]), interest=Interest.METADATA))
            return True
        return False

    def _at_another_version(self, ref: ResourceRef, absent: Unknown) -> Table | Unknown | None:
        """Before a parent goes, "not served at this version" must not pass for "none exist". None: none exist."""
        location = self._lookup.locate(ref)
        if location is Absence.GONE:
            return None
        if not isinstance(location, ResourceRef):
            return Unknown(Why.ABSENT, f"no version of {ref} is served, though its CRD exists and may hold objects")
        table = self._lookup.reader.table(location)
        if self._phase is not Phase.CLEANING and isinstance(table, Table):  # a hook is shown only the version it knows
            uid = self._parent.uid  # a deleted parent's patches are left to the clean-up, which needs no hook
            has_patches = not self._parent.deleting and table.claimed_by(self._definition.id.patch_manager(uid))
            self.moved.add((*ref.group_resource, ref.cluster))
            return absent if has_patches or table.claimed_by(uid) else None
        return table
