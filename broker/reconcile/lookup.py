"""Observing never waits. What it lacks, it notes as missing; the reconciler fetches that, and observes again."""

from collections.abc import Mapping

import msgspec

from broker.definition.controller import Definition
from broker.model.clusters import RemoteView
from broker.model.errors import DefinitionError
from broker.model.keys import HOME, REMOTE_CLUSTERS, Resource, ResourceRef
from broker.model.record import Wait
from broker.model.stored import Stored
from broker.model.table import Absence, Unknown, Why
from broker.reconcile.seams import Reader
from broker.util.jsontext import Json


class Missing(msgspec.Struct):
    waits: list[Wait] = []  # nothing can be fetched: the sync ends until it is woken
    bodies: dict[Resource, list[Stored]] = {}
    reviews: set[tuple[ResourceRef, str]] = set()
    locations: set[ResourceRef] = set()
    marker: str = ""  # namespace/name
    marker_is_required: bool = True  # otherwise the sync goes on if the broker may not read it
    rules: dict[int, tuple[Json, str]] = {}  # by fingerprint: a parent for the related hook, and its older revision

    def __bool__(self) -> bool:
        return bool(self.waits or self.bodies or self.reviews or self.locations or self.marker or self.rules)


class Fetched(msgspec.Struct):
    """What one sync has learnt that no table holds."""

    locations: dict[ResourceRef, ResourceRef | Absence] = {}
    bodies: set[str] = set()  # the UIDs of the objects whose bodies it has asked for
    marker_is_gone: bool | None = None  # None: it has not been read
    marker_is_orphaned: bool | None = None  # None: it has not been read since the parent was deleted
    finalized: bool = False  # the finalize hook has said so, and nothing of its answer is left to write
    written: dict[str, Stored] = {}  # by UID; a dry run's results reach no table

    def latest(self, stored: Stored) -> Stored:
        written = self.written.get(stored.uid)
        return written if written and written.version >= stored.version else stored


class Lookup:
    """The reads of one observation, with the rule that hooks see only what serviceAccountRef may list."""

    def __init__(self, definition: Definition, reader: Reader, fetched: Fetched) -> None:
        self.reader = reader
        self.fetched = fetched
        self.missing = Missing()
        self._account = definition.service_account

    def has_body(self, resource: Resource, stored: Stored) -> bool:
        if stored.body is None:
            self.missing.bodies.setdefault(resource, []).append(stored)
        return stored.body is not None

    def locate(self, ref: ResourceRef) -> ResourceRef | Absence | None:
        """None until it has been fetched."""
        if ref not in self.fetched.locations:
            self.missing.locations.add(ref)
        return self.fetched.locations.get(ref)

    def clusters(self) -> Mapping[str, RemoteView] | Unknown:
        """Without their CRD there are no RemoteClusters. While it is only not served, there may be."""
        registered = self.reader.clusters()
        is_absent = isinstance(registered, Unknown) and registered.why is Why.ABSENT
        return {} if is_absent and self.locate(REMOTE_CLUSTERS) is Absence.GONE else registered

    def require_access(self, resource: Resource, namespace: str) -> None:
        if self._may_list(resource, namespace) is False:
            raise self._denied(resource, namespace)

    def listable(self, resource: Resource, namespace: str, objects: list[Stored]) -> list[Stored]:
        """Filters objects that were found in that namespace, or for "" in any. A refusal never becomes an empty set."""
        if self._may_list(resource, namespace) is not False:
            return objects
        if namespace or not resource.namespaced:
            raise self._denied(resource, namespace)
        shown = [stored for stored in objects if self._may_list(resource, stored.namespace) is not False]
        if objects and not shown:
            raise self._denied(resource, namespace)
        return shown

    def _may_list(self, resource: Resource, namespace: str) -> bool | None:
        if self._account is None or resource.ref.cluster != HOME:
            return True
        for scope in dict.fromkeys(("", namespace if resource.namespaced else "")):
            allowed = self.reader.may_list(resource.ref, scope)
            if allowed is None:
                self.missing.reviews.add((resource.ref, scope))
            if allowed is not False:
                return allowed
        return False

    def _denied(self, resource: Resource, namespace: str) -> DefinitionError:
        where = f" in namespace {namespace}" if namespace and resource.namespaced else ""
        return DefinitionError(f"ServiceAccount {'/'.join(self._account or ())} may not list {resource.ref}{where}")
