"""What a sync sees of live clusters."""

from collections.abc import Hashable, Mapping, Sequence
from time import monotonic

from broker.controller.parent_index import WorkItem
from broker.controller.pending_writes import PendingWrites
from broker.controller.services import Services
from broker.controller.watch_set import WatchSet
from broker.definition.selections import Selection, nothing_of
from broker.kube import objects
from broker.kube.access import AccountAccess
from broker.model.clusters import RemoteView
from broker.model.errors import ApiError, WriteBarred
from broker.model.keys import HOME, REMOTE_CLUSTERS, Key, Resource, ResourceRef, Subject
from broker.model.record import SyncRecord
from broker.model.stored import Stored
from broker.model.table import Absence, Table, Unknown
from broker.queue.shares import Share
from broker.queue.work import WorkQueue
from broker.util.tasks import AT_ONCE


class LiveReader:
    def __init__(
        self,
        *,
        services: Services,
        pending: PendingWrites,
        watches: WatchSet,
        access: AccountAccess | None,
        queue: WorkQueue[Subject],
        work: WorkItem,
        record: SyncRecord,
        owner: Hashable,
    ) -> None:
        self._services = services
        self._pending = pending
        self._watches = watches
        self._access = access
        self._queue = queue
        self._work = work
        self._record = record
        self._owner = owner
        self._started = monotonic()
        self._followed: set[Selection] = set()

    def unfollow_the_rest(self) -> None:
        self._watches.follow_only(self._work, self._followed)

    async def catch_up(self) -> None:
        pending, uid = self._pending, self._work.state.uid
        for write in pending.to_reread(uid):
            ref = write.resource.ref
            # A cluster that is away is listed afresh when it is back, and so is a kind that is not served.
            is_listed_later = ref.cluster and not self._services.remotes.is_ready(ref.cluster)
            if ref.cluster and not is_listed_later and self._has_failed(ref):
                continue  # it stays pending, since that watch may resume with no list
            try:
                if not is_listed_later and (found := await self.reread(*write)):
                    pending.found(uid, Key(ref, write.namespace, write.name), found)
            except ApiError as error:
                is_watched = ref in self._watches.by_resource  # or else the controller no longer needs the kind
                if is_watched and (error.code != 404 or await self.locate(ref) == ref):
                    raise
            pending.was_reread(uid, write)

    def _has_failed(self, remote: ResourceRef) -> bool:
        """An API server whose etcd is down still answers the probe."""
        watch = self._watches.by_resource.get(remote)
        return bool(watch and watch.store.unknown and watch.store.unknown.transient)

    def has_pending_writes(self) -> bool:
        return self._pending.exist_for(self._work.state.uid)

    async def locate(self, ref: ResourceRef) -> ResourceRef | Absence:
        async with self._requests(ref.cluster):
            return await self._services.cluster(ref.cluster).locate(ref)

    def table(self, ref: ResourceRef) -> Table | Unknown:
        watch = self._watches.by_resource.get(ref)
        if watch is None or not watch.pinned:
            self.follow(nothing_of(ref))
            watch = self._watches.watch(ref)
        table = watch.store.current
        if isinstance(table, Unknown) and not self._work.parent.removed:
            watch.waiters.add(self._work)
        return table

    def exists(self, uid: str) -> bool:
        return self._services.home.has_object(uid)

    def clusters(self) -> Mapping[str, RemoteView] | Unknown:
        views = self._services.remotes.views()
        if isinstance(views, Unknown):
            self.table(REMOTE_CLUSTERS)
        return views

    def follow(self, selection: Selection) -> None:
        work = self._work
        if work.parent.removed:
            raise WriteBarred("the parent is no longer served here")
        self._followed.add(selection)
        if selection not in work.followed:
            self._watches.watch(selection.ref).follow(selection, work)
            work.followed.add(selection)

    def may_list(self, ref: ResourceRef, namespace: str) -> bool | None:
        return self._access is None or self._access.may_list(ref, namespace, self._started)

    async def review(self, ref: ResourceRef, namespace: str) -> None:
        assert self._access
        async with self._requests(HOME):
            await self._access.review(ref, namespace)

    async def fetch_bodies(self, resource: Resource, wanted: Sequence[Stored]) -> None:
        async with self._requests(resource.ref.cluster, min(len(wanted), AT_ONCE)):
            await objects.fetch_bodies(self._services.cluster(resource.ref.cluster), resource, wanted)

    async def reread(self, resource: Resource, namespace: str, name: str) -> Stored | None:
        async with self._requests(resource.ref.cluster):
            return await objects.read(self._services.cluster(resource.ref.cluster), resource, namespace, name)

    def _requests(self, cluster: str, count: int = 1) -> Share:
        return self._services.bounds.api_requests(cluster, self._owner, max(count, 1))

    def saw_everything(self) -> None:
        work = self._work
        if not (work.asks_again or work.parent.removed):
            self._queue.absorb(work.subject)
            self._record.triggers += work.triggers
            work.triggers, work.causes = [], set()
