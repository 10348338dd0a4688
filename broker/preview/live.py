"""A live cluster as a command sees it: read whole, and written to only in dry runs."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from time import monotonic

from broker.clusters.remotes import Remotes
from broker.controller.delete_brake import DeleteBrake
from broker.controller.writer import impersonated
from broker.definition.controller import Definition
from broker.definition.selections import Selection
from broker.election.shard_ownership import ShardOwnership
from broker.kube import objects
from broker.kube.access import AccountAccess
from broker.kube.cluster import Cluster
from broker.kube.connection import Connection
from broker.kube.informer import WatchSettings
from broker.kube.login import login_source
from broker.model.actions import Action, Verb
from broker.model.approval import Approved
from broker.model.clusters import RemoteView
from broker.model.errors import ApiError, ClusterError
from broker.model.keys import HOME, Resource, ResourceRef
from broker.model.stored import Stored, read_stored
from broker.model.table import Absence, Table, Unknown, Why
from broker.plan.gate import DeleteBudget
from broker.preview.merge_patch import merge_patched, patch_between
from broker.telemetry.metrics import Metrics
from broker.util.jsontext import encode
from broker.util.tasks import wait_at_most


class _NoShards(ShardOwnership):
    def term(self, token: str) -> int:
        return 0


class Clusters:
    """The home cluster, and those registered there once somebody asks for them."""

    def __init__(self, home: Cluster, remotes: Remotes | None = None) -> None:
        self.home = home
        self.news = asyncio.Event()
        self._remotes = remotes
        self._watched: list[tuple[Cluster, ResourceRef]] = []

    @property
    def remotes(self) -> Remotes:
        if self._remotes is None:
            self._remotes = Remotes(self.home, WatchSettings(), _NoShards(), Metrics())
        return self._remotes

    def cluster(self, name: str) -> Cluster:
        return self.home if name == HOME else self.remotes.cluster(name)

    def table(self, ref: ResourceRef) -> Table | Unknown:
        cluster = self.cluster(ref.cluster)
        store = cluster.store(ref)
        if not (store and self in store.listeners):
            store = cluster.watch(ref, self)
            self._watched.append((cluster, ref))
        return store.current

    def release(self) -> None:
        """In place of `close`, for clusters that a running broker has lent."""
        while self._watched:
            cluster, ref = self._watched.pop()
            cluster.unwatch(ref, self)

    async def loaded(self, ref: ResourceRef) -> Table | None:
        """None when the cluster does not serve it."""
        while isinstance(table := self.table(ref), Unknown):
            if table.why is Why.ABSENT:
                return None
            if table.why is Why.FAILED:
                raise ClusterError(table.message)
            await self.wait_for_news()
        return table

    async def wait_for_news(self) -> None:
        await wait_at_most(self.news, 0.1)  # RemoteClusters send none

    async def close(self) -> None:
        if self._remotes:
            await self._remotes.close()
        await self.home.close()

    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        return True

    def availability_changed(self) -> None:
        self.news.set()


@asynccontextmanager
async def connected(kubeconfig: Path | None) -> AsyncIterator[Clusters]:
    source = login_source(kubeconfig)
    clusters = Clusters(Cluster(WatchSettings(), Connection(await source(False), source)))
    try:
        yield clusters
    finally:
        await clusters.close()


class DryRunCluster:
    """The Reader and the Writer of one sync."""

    def __init__(self, clusters: Clusters, definition: Definition, access: AccountAccess, brake: DeleteBrake) -> None:
        self._clusters = clusters
        self._user = definition.user
        self._access = access
        self._brake = brake
        self._started = monotonic()
        self._met_loading = False
        self._has_observed = False
        self._new_namespaces: set[tuple[str, str]] = set()
        self._stored: dict[str, Stored | None] = {}  # by UID, as before the first write

    async def has_learnt_more(self) -> bool:
        if self._met_loading and not self._has_observed:
            await self._clusters.wait_for_news()
            return True
        return False

    def table(self, ref: ResourceRef) -> Table | Unknown:
        table = self._clusters.table(ref)
        self._met_loading |= isinstance(table, Unknown) and table.why is Why.LOADING
        return table

    def exists(self, uid: str) -> bool:
        return self._clusters.home.has_object(uid)

    def clusters(self) -> Mapping[str, RemoteView] | Unknown:
        views = self._clusters.remotes.views()
        is_loading = (
            views.why is Why.LOADING if isinstance(views, Unknown) else any(view.connecting for view in views.values())
        )
        self._met_loading |= is_loading
        return Unknown(Why.LOADING, "connecting") if is_loading else views

    def may_list(self, ref: ResourceRef, namespace: str) -> bool | None:
        return self._access.may_list(ref, namespace, self._started)

    async def review(self, ref: ResourceRef, namespace: str) -> None:
        await self._access.review(ref, namespace)

    async def fetch_bodies(self, resource: Resource, wanted: Sequence[Stored]) -> None:
        await objects.fetch_bodies(self._clusters.cluster(resource.ref.cluster), resource, wanted)

    async def reread(self, resource: Resource, namespace: str, name: str) -> Stored | None:
        return await objects.read(self._clusters.cluster(resource.ref.cluster), resource, namespace, name)

    def saw_everything(self) -> None:
        self._has_observed = True

    def has_pending_writes(self) -> bool:
        return False

    async def locate(self, ref: ResourceRef) -> ResourceRef | Absence:
        return await self._clusters.cluster(ref.cluster).locate(ref)

    def delete_budget(self) -> DeleteBudget:
        return self._brake.budget(None)

    def count_deletes(self, approved: Collection[str], braked: Collection[str]) -> None:
        self._brake.count(None, approved, braked)

    async def write(self, write: Approved) -> Stored | None:
        return await self.dry_run(write.action)

    async def dry_run(self, action: Action) -> Stored | None:
        cluster = action.resource.ref.cluster
        try:
            user = impersonated(action, self._user)
            result = await objects.dry_run(self._clusters.cluster(cluster), action, as_user=user)
        except ApiError as error:
            if error.code != 404 or (cluster, action.namespace) not in self._new_namespaces:
                raise
            return read_stored(encode(action.body), action.resource)  # its Namespace was only a dry run too
        if action.verb is Verb.CREATE and action.resource.type_key == "Namespace.v1":
            self._new_namespaces.add((cluster, action.name))
        return self._on_top_of_earlier(action, result) if result else None

    def _on_top_of_earlier(self, action: Action, result: Stored) -> Stored:
        """The server makes each dry run from the stored object, which lacks what the earlier ones changed."""
        stored = self._stored.setdefault(result.uid, action.live)
        if stored is None or action.live is None or stored is action.live:
            return result
        changed = patch_between(stored.decoded(), result.decoded())
        return read_stored(encode(merge_patched(action.live.decoded(), changed)), action.resource)

    # One sync, that nothing wakes and nothing stops.
    async def catch_up(self) -> None: ...
    def follow(self, selection: Selection) -> None: ...
    def begin(self, parent: Stored) -> None: ...
