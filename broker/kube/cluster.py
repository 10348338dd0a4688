"""One cluster: its connection, and the watches that its users share."""

import asyncio
import sys
from time import monotonic

from broker.kube.connection import Connection
from broker.kube.discovery import locate
from broker.kube.informer import Informer, WatchSettings
from broker.kube.store import Feed, Listener, Store
from broker.model.errors import ApiError
from broker.model.keys import ResourceRef
from broker.model.table import Absence, Unknown, Why

# An unused watch stays this long, so that editing a controller does not list everything again.
_LINGER_SECONDS = 2
_GONE_SECONDS = 60

_WatchKey = tuple[ResourceRef, Feed | None]


class Cluster:
    def __init__(self, settings: WatchSettings, connection: Connection | None = None) -> None:
        self._settings = settings
        self._connection = connection
        self.stores: dict[_WatchKey, Store] = {}
        self._informers: dict[_WatchKey, Informer] = {}
        self._gone: dict[ResourceRef, tuple[Unknown, float]] = {}
        self._lingering: dict[_WatchKey, asyncio.TimerHandle] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def connection(self) -> Connection:
        if self._connection is None:
            raise ApiError("the cluster is unreachable")
        return self._connection

    def store(self, ref: ResourceRef) -> Store | None:
        return self.stores.get((ref, None))

    def has_object(self, uid: str) -> bool:
        """A kind that is being listed again, or cannot be, has the objects that it last had."""
        return any(store.table.with_uid(uid) for store in self.stores.values() if store.table)

    def watch(self, ref: ResourceRef, listener: Listener, only: Feed | None = None) -> Store:
        """Adds a listener to the resource's shared store. It gets no calls for objects that are already there."""
        key = (ref, only)
        if key in self._lingering:
            self._lingering.pop(key).cancel()
        if key not in self.stores:
            # A single object's body is always kept, since whoever asks for it next cannot fetch it.
            self.stores[key] = Store(ref, sys.maxsize if only else self._settings.small_body)
            self._start(key)
        elif not (only or self.stores[key].unknown) and self._is_at_another_version_too(ref):
            self._start(key)  # the listener may have written at that one, and only that store got the replies
        self.stores[key].listeners.append(listener)
        return self.stores[key]

    def unwatch(self, ref: ResourceRef, listener: Listener, only: Feed | None = None) -> None:
        key = (ref, only)
        listeners = self.stores[key].listeners
        listeners.remove(listener)
        if not listeners:
            self._lingering[key] = asyncio.get_running_loop().call_later(_LINGER_SECONDS, self._drop, key)

    async def locate(self, ref: ResourceRef) -> ResourceRef | Absence:
        """A kind found gone counts as gone for a minute while its watch stays absent, so few syncs cost a request."""
        store = self.store(ref)
        absence = store.unknown if store and store.unknown and store.unknown.why is Why.ABSENT else None
        known, until = self._gone.get(ref, (None, 0))
        if absence and absence is known and monotonic() < until:
            return Absence.GONE
        found = await locate(self.connection, ref)
        if absence and found is Absence.GONE:
            self._gone[ref] = (absence, monotonic() + _GONE_SECONDS)
        return found if isinstance(found, Absence) else found.ref

    def relist(self) -> None:
        """Restarts every informer. Each store's contents count as unknown until its new list has finished."""
        for key in list(self.stores):
            self._start(key)

    async def switch_to(self, connection: Connection | None) -> None:
        """Replaces the connection and empties the stores, since the new connection may lead to another server."""
        old, self._connection = self._connection, connection
        self.relist()
        for store in list(self.stores.values()):
            store.reset(None)
        if old:
            await old.close()

    async def close(self) -> None:
        await self.switch_to(None)
        for timer in self._lingering.values():
            timer.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _is_at_another_version_too(self, ref: ResourceRef) -> bool:
        return any(other != ref and other.group_resource == ref.group_resource for other, _ in self.stores)

    def _start(self, key: _WatchKey) -> None:
        self._stop(key)
        store = self.stores[key]
        if self._connection is None:
            store.set_unknown(Unknown(Why.FAILED, f"cluster {store.ref.cluster} is unreachable"))
            return
        informer = Informer(self._connection, store, self._settings, key[1])
        self._informers[key] = informer
        self._tasks.add(informer.task)
        informer.task.add_done_callback(self._tasks.discard)

    def _stop(self, key: _WatchKey) -> None:
        if key in self._informers:
            self._informers.pop(key).stop()

    def _drop(self, key: _WatchKey) -> None:
        self._stop(key)
        del self.stores[key], self._lingering[key]
