"""Keeps a store up to date: discover, list, watch or poll, and begin again wherever that broke."""

import asyncio
import math
import random
from contextlib import aclosing
from time import monotonic
from typing import Literal, NamedTuple

import msgspec
import structlog

from broker.kube.connection import Connection, StreamCut, object_path, status_error
from broker.kube.discovery import discover
from broker.kube.listing import feed_query, latest_version, pages, read_listed
from broker.kube.store import Feed, Store, loading
from broker.model.errors import ApiError
from broker.model.keys import Resource
from broker.model.stored import read_stored
from broker.model.table import Table, Unknown, Why
from broker.util.outline import decode_outline
from broker.util.tasks import cancel

WATCH_SECONDS = 60
_DEAD_AFTER_SECONDS = 75
_LONGEST_PAUSE = 4.0
_REMOTE_LIST_SECONDS = 5
_SOUND_WATCH_SECONDS = 1  # a watch that lasted so long worked, however it ended
_QUICK_CUTS = 2  # so many watches in a row may be cut sooner before that counts as a failure
_OLD_SCHEMA_SECONDS = 10  # ample for how long the API server keeps a watch open after its CRD has changed

log = structlog.get_logger()


class WatchSettings(NamedTuple):
    namespaces: frozenset[str] = frozenset()  # empty: all
    discovery_seconds: float = 1.0  # the interval between discovery requests for a kind that is not served
    poll_seconds: float = 15.0  # the interval between lists of a kind that cannot be watched
    small_body: int = 4096  # bodies up to this size are always kept, which saves fetching them later


class _WatchEvent(msgspec.Struct, gc=False):
    type: Literal["ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR"]
    object: msgspec.Raw


_decode_event = msgspec.json.Decoder(_WatchEvent).decode


class Informer:
    def __init__(self, connection: Connection, store: Store, settings: WatchSettings, only: Feed | None) -> None:
        self._connection = connection
        self._store = store
        self._settings = settings
        self._only = only
        self._versions: dict[Feed, int] = {}  # where each watch resumes
        self._unopened: set[Feed] = set()
        self._last_change = -math.inf  # when a watch last brought one
        self._failures = 0
        self._refuses_watches = False  # whatever its discovery document says
        self._feeds: list[asyncio.Task[None]] = []
        self._list_timeout: asyncio.TimerHandle | None = None
        self._begin_loading()
        self.task = asyncio.create_task(self._run(), name=f"informer {store.ref}")

    def stop(self) -> None:
        """Nothing more reaches the store once this returns."""
        for task in (self.task, *self._feeds):
            task.cancel()
        if self._list_timeout:
            self._list_timeout.cancel()

    def _begin_loading(self) -> None:
        """Makes syncs wait for the list. A remote cluster's list times out, and syncs then go on without it."""
        store = self._store

        def time_out() -> None:
            if store.unknown == loading(store.ref):
                store.set_unknown(Unknown(Why.FAILED, f"the list of {store.ref} has not come yet", transient=True))

        store.set_unknown(loading(store.ref))
        if self._list_timeout:
            self._list_timeout.cancel()
        if store.ref.cluster:
            self._list_timeout = asyncio.get_running_loop().call_later(_REMOTE_LIST_SECONDS, time_out)

    async def _run(self) -> None:
        store = self._store
        while True:
            pause = self._settings.discovery_seconds
            try:
                resource = await discover(self._connection, store.ref)
                if resource is None:
                    self._absent()
                else:
                    await self._follow(resource)
                    pause = self._next_pause()  # backs off while watches keep ending early
            except (ApiError, msgspec.DecodeError, UnicodeDecodeError) as error:
                pause = self._failed(error)
            except Exception as error:
                log.exception("a watch failed on a bug in the broker", resource=str(store.ref))
                self._versions.clear()
                pause = self._failed(error)
            await asyncio.sleep(pause)

    def _absent(self) -> None:
        store = self._store
        store.set_unknown(Unknown(Why.ABSENT, f"unknown resource {store.ref}: the cluster does not serve it"))
        store.reset(None)
        self._versions.clear()

    def _failed(self, error: Exception) -> float:
        if isinstance(error, ApiError) and error.code == 410:
            self._versions.clear()
            self._begin_loading()
        else:
            # Relist: a resumed watch would fail again on an unreadable event, and a server that was away may be back
            # from a backup, with other changes under the versions that we have seen.
            if not isinstance(error, ApiError) or (error.outcome_unknown and error.code != 429):
                self._versions.clear()
            problem = str(error) if isinstance(error, ApiError) else f"unreadable reply ({type(error).__name__})"
            is_refused = isinstance(error, ApiError) and error.refused
            unknown = Unknown(Why.FAILED, f"cannot watch {self._store.ref}: {problem}", transient=not is_refused)
            if unknown != self._store.unknown:
                log.warning(unknown.message)
            self._store.set_unknown(unknown)
        return max(self._next_pause(), (error.retry_after or 0) if isinstance(error, ApiError) else 0)

    def _next_pause(self) -> float:
        self._failures += 1
        return min(0.05 * 2.0 ** min(self._failures, 10), _LONGEST_PAUSE) * random.uniform(0.5, 1)

    async def _follow(self, resource: Resource) -> None:
        """Returns when a watch ends early: the resource's definition has changed, or a load balancer has cut it."""
        store = self._store
        namespaces = self._settings.namespaces if resource.namespaced else frozenset()
        if store.table is None or store.table.resource != resource:
            self._begin_loading()
            store.reset(Table(resource, namespaces))
            self._versions.clear()
        feeds = [self._only] if self._only else [Feed(namespace) for namespace in sorted(namespaces) or [""]]
        self._unopened = set(feeds)
        self._feeds = [asyncio.create_task(self._feed(resource, feed), name=f"watch {store.ref}") for feed in feeds]
        try:
            done, _ = await asyncio.wait(self._feeds, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            await cancel(self._feeds)

    async def _feed(self, resource: Resource, feed: Feed) -> None:
        if feed in self._versions:
            await self._check_not_restored(resource, feed)
        else:
            await self._list(resource, feed)
        while feed not in self._versions:  # there is nothing to watch from
            self._opened(feed)
            self._failures = 0
            await asyncio.sleep(self._settings.poll_seconds)
            await self._list(resource, feed)
        while True:
            started, resumed_from = monotonic(), self._versions[feed]
            try:
                await self._watch(resource, feed)
            except StreamCut:
                if monotonic() - started < _SOUND_WATCH_SECONDS and self._failures >= _QUICK_CUTS:
                    raise
                return
            except ApiError as error:
                if error.code != 405 or error.reason != "MethodNotAllowed":
                    raise
                self._refuses_watches = True
                self._versions.clear()
                return
            finally:
                if monotonic() - started >= _SOUND_WATCH_SECONDS and not self._store.unknown:
                    self._failures = 0
            self._check_not_pruned(resource, started)
            if monotonic() - started < WATCH_SECONDS / 2:
                return
            if self._versions[feed] == resumed_from:
                await self._check_not_restored(resource, feed)

    def _check_not_pruned(self, resource: Resource, started: float) -> None:
        """The server ends a watch early once its CRD has changed. Until then, events lack the CRD's new fields."""
        now = monotonic()
        is_early = now - started < WATCH_SECONDS
        if is_early and not resource.ref.built_in and self._last_change > max(started, now - _OLD_SCHEMA_SECONDS):
            raise ApiError("the last events may have been pruned by an old schema", 410, "Expired")

    async def _check_not_restored(self, resource: Resource, feed: Feed) -> None:
        """A watch from a version that the server has not reached does not fail. It is silent until the server has."""
        if await latest_version(self._connection, resource, feed) < self._versions[feed]:
            log.warning("the cluster has gone back to an older version, as after a restore", resource=str(resource.ref))
            raise ApiError("the version to resume from is in the future", 410, "Expired")

    async def _list(self, resource: Resource, feed: Feed) -> None:
        store, version = self._store, 0
        assert store.table
        seen: set[str] = set()
        store.list_begins(feed)
        async for page in pages(self._connection, resource, feed):
            version = page.version
            store.table.versioned = bool(version)
            store.polled = not (version and resource.watchable) or self._refuses_watches
            for item in page.items or ():
                stored = read_listed(item, resource)
                seen.add(stored.uid)
                store.listed(stored)
        store.list_ends(feed, version, seen)
        if not store.polled:
            self._versions[feed] = version

    def _opened(self, feed: Feed) -> None:
        if self._unopened:
            self._unopened.discard(feed)
            if not self._unopened:
                self._store.set_unknown(None)

    async def _watch(self, resource: Resource, feed: Feed) -> None:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
            "resourceVersion": str(self._versions[feed]),
            **feed_query(feed),
        }
        stream = self._connection.lines(object_path(resource.ref, feed.namespace), query, _DEAD_AFTER_SECONDS)
        async with aclosing(stream):
            async for lines in stream:
                for line in filter(bytes.strip, lines):
                    self._apply(resource, feed, line)
                self._opened(feed)

    def _apply(self, resource: Resource, feed: Feed, line: bytes) -> None:
        event, _ = decode_outline(_decode_event, line)
        if event.type == "ERROR":
            raise status_error(event.object)
        stored = read_stored(bytes(event.object), resource)
        # To resume from version 0 would be to miss deletions.
        if not stored.version or not (stored.uid or event.type == "BOOKMARK"):
            raise msgspec.ValidationError("the event's object has no resourceVersion or UID")
        if event.type != "BOOKMARK":
            self._store.watched(feed, stored, deleted=event.type == "DELETED")
            self._last_change = monotonic()
        self._versions[feed] = stored.version
        self._failures = 0
