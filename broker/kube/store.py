"""One resource's objects, fed by watches and by the replies to our own requests. Newer always wins."""

from typing import NamedTuple, Protocol

import structlog
from msgspec.structs import replace

from broker.model.errors import ClusterError
from broker.model.keys import Resource, ResourceRef
from broker.model.stored import Stored
from broker.model.table import Table, Unknown, Why

_Key = tuple[str, str]  # namespace and name

log = structlog.get_logger()


class Listener(Protocol):
    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        """Handles a change, and returns whether the store must keep the body of `new`.

        When `old` and `new` have the same version nothing has changed, and the store only asks about the body.
        """

    def availability_changed(self) -> None: ...


class Feed(NamedTuple):
    """The scope of one watch. An empty namespace or name means all."""

    namespace: str = ""
    name: str = ""

    def covers(self, namespace: str, name: str) -> bool:
        return self.namespace in ("", namespace) and self.name in ("", name)


class Store:
    def __init__(self, ref: ResourceRef, small_body: int) -> None:
        self.ref = ref
        self.listeners: list[Listener] = []
        self.unknown: Unknown | None = loading(ref)
        self.table: Table | None = None
        self.polled = False  # it keeps every body, since such a kind may have no `get`
        self._small_body = small_body
        self._watched_to: dict[str, int] = {}  # by the feed's namespace
        # Versions from replies that the watch has not reached. By name, since a late event may be of an older UID.
        self._ahead: dict[_Key, int] = {}
        self._deleted: dict[str, _Key] = {}  # by UID

    @property
    def current(self) -> Table | Unknown:
        return self.unknown or self.table or loading(self.ref)

    def set_unknown(self, unknown: Unknown | None) -> None:
        if unknown != self.unknown:
            self.unknown = unknown
            for listener in list(self.listeners):
                listener.availability_changed()

    def reset(self, table: Table | None) -> None:
        """Starts afresh, for a resource or a server whose versions cannot be compared with the old ones."""
        if self.table:
            for stored in list(self.table):
                self._remove(stored)
        self.table = table
        self._watched_to.clear()
        self._ahead.clear()
        self._deleted.clear()

    def list_begins(self, feed: Feed) -> None:
        """Forgets the versions seen so far, so that the list wins even if etcd was restored to older ones."""
        self._watched_to.pop(feed.namespace, None)
        self._ahead = {key: version for key, version in self._ahead.items() if not feed.covers(*key)}
        self._deleted = {uid: key for uid, key in self._deleted.items() if not feed.covers(*key)}

    def listed(self, stored: Stored) -> None:
        if self._is_outdated(stored):
            return
        old = self._get(stored)
        if old and old.version == stored.version and not self.ref.built_in and _may_differ(old, stored):
            old = replace(old, version=0, generation=0)  # so that listeners take it for an edit
        self._put(old, stored)

    def list_ends(self, feed: Feed, version: int, seen: set[str]) -> None:
        self._ahead = {key: newer for key, newer in self._ahead.items() if newer > version or not feed.covers(*key)}
        for stored in list(self.table or ()):
            if stored.uid not in seen and feed.covers(*_key(stored)) and _key(stored) not in self._ahead:
                self._remove(stored)
        self._watched_to[feed.namespace] = version

    def watched(self, feed: Feed, stored: Stored, deleted: bool) -> None:
        self._watched_to[feed.namespace] = stored.version
        old = self._get(stored)
        if self._ahead and self._ahead.get(_key(stored), 0) <= stored.version:
            self._ahead.pop(_key(stored), None)
        if deleted:
            self._deleted.pop(stored.uid, None)
            if old and old.uid == stored.uid:
                self._remove(old)
        elif (old is None or old.version < stored.version) and not self._is_outdated(stored):
            self._put(old, stored)

    def replied(self, stored: Stored, keep: bool) -> None:
        """Stores the result of a write or a live read. With `keep`, its body stays even if no listener needs it."""
        if self.table is None:
            return
        old = self._get(stored)
        watched_to = self._watched_to.get(stored.namespace) or self._watched_to.get("", 0)
        if stored.gone:
            self.vanished(stored)
        elif old and old.version == stored.version:
            if old.body is None:
                self._put(old, stored, keep)
        elif stored.version > max(watched_to, old.version if old else 0) and not self._is_outdated(stored):
            self._ahead[_key(stored)] = stored.version
            self._put(old, stored, keep)

    def shared(self, stored: Stored) -> Stored:
        """The store's own copy, if the watch brought that version first. Whoever keeps it then keeps no second one."""
        own = self._get(stored)
        return own if own and own.body and (own.uid, own.version) == (stored.uid, stored.version) else stored

    def vanished(self, stored: Stored) -> None:
        """Removes an object that a reply showed to be gone, before the watch reports it."""
        old = self._get(stored)
        if old and old.uid == stored.uid:
            self._deleted[stored.uid] = _key(stored)
            self._remove(old)

    def shed_bodies(self) -> None:
        """Drops the large bodies that no listener needs any more. A running sync keeps its own copy."""
        table = self.table
        for stored in list(table or ()):
            is_large = stored.body is not None and self._is_large(stored.body)
            if table and is_large and not self._notify(table.resource, stored, stored):
                table.put(replace(stored, body=None))

    def _is_large(self, body: bytes) -> bool:
        return len(body) > self._small_body and not self.polled

    def _is_outdated(self, stored: Stored) -> bool:
        return stored.uid in self._deleted or stored.version < self._ahead.get(_key(stored), stored.version)

    def _get(self, stored: Stored) -> Stored | None:
        return self.table.get(stored.namespace, stored.name) if self.table else None

    def _put(self, old: Stored | None, new: Stored, keep: bool = False) -> None:
        assert self.table and new.body
        if old and old.uid != new.uid:
            self._remove(old)
            old = None
        elif old and old.version == new.version:
            new.views = old.views
            keep = keep or old.body is not None
        self.table.put(new)
        keep = self._notify(self.table.resource, old, new) or keep
        if not keep and self._is_large(new.body):
            new.body = None

    def _remove(self, old: Stored) -> None:
        assert self.table
        self.table.remove(old)
        self._notify(self.table.resource, old, None)

    def _notify(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        needed = False
        for listener in tuple(self.listeners):  # a copy, since a listener may unsubscribe during the loop
            try:
                needed = listener.changed(resource, old, new) or needed
            except (ClusterError, RecursionError) as error:  # one unreadable object must not stop the watch
                log.warning("a change was passed over", resource=str(self.ref), error=str(error))
        return needed


def _may_differ(old: Stored, new: Stored) -> bool:
    """One version of a custom resource reads differently once its CRD has gained or lost a field."""
    return old.body.strip() != new.body.strip() if old.body and new.body else bool(old.views)


def _key(stored: Stored) -> _Key:
    return stored.namespace, stored.name


def loading(ref: ResourceRef) -> Unknown:
    return Unknown(Why.LOADING, f"waiting for the list of {ref}")
