"""The RemoteClusters."""

import asyncio
from collections.abc import Callable, Mapping

from broker.clusters.remote import Remote
from broker.election.shard_ownership import ShardOwnership
from broker.kube.cluster import Cluster
from broker.kube.informer import WatchSettings
from broker.model.clusters import RemoteView
from broker.model.keys import REMOTE_CLUSTERS, Resource
from broker.model.stored import Stored
from broker.model.table import Unknown
from broker.telemetry.metrics import Metrics
from broker.util.tasks import cancel, for_each

# Told a cluster's name, and its labels before and after: None while it is not registered.
ClusterListener = Callable[[str, dict[str, str] | None, dict[str, str] | None], None]


class Remotes:
    def __init__(self, home: Cluster, settings: WatchSettings, shards: ShardOwnership, metrics: Metrics) -> None:
        self.clusters: dict[str, Cluster] = {}
        self.listeners: list[ClusterListener] = []
        self.replacements = 0  # how often a name has come to lead to another cluster
        self._identities: dict[str, str] = {}
        self._home = home
        self._settings = settings._replace(namespaces=frozenset())
        self._shards = shards
        self._metrics = metrics
        self._remotes: dict[str, Remote] = {}
        self._views: dict[str, RemoteView] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._store = home.watch(REMOTE_CLUSTERS, self)

    async def close(self) -> None:
        self._home.unwatch(REMOTE_CLUSTERS, self)
        await cancel(self._tasks.values())
        await for_each(list(self.clusters.values()), Cluster.close)

    def cluster(self, name: str) -> Cluster:
        """It has no connection while it is unreachable or not registered."""
        if name not in self.clusters:
            self.clusters[name] = Cluster(self._settings)
        return self.clusters[name]

    def views(self) -> Mapping[str, RemoteView] | Unknown:
        return self._store.unknown or self._views

    def is_ready(self, name: str) -> bool:
        return name in self._views and self._views[name].ready

    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        if new and new.name in self._remotes:
            self._remotes[new.name].observe(new)
        elif new:
            self._register(resource, new)
        elif old:
            del self._remotes[old.name]
            self._tasks[old.name].cancel()
            self._show(old.name, None)
        return True

    def availability_changed(self) -> None:
        pass

    def _register(self, resource: Resource, stored: Stored) -> None:
        name = stored.name

        def on_view(view: RemoteView) -> None:
            if self._remotes.get(name) is remote:
                self._show(name, view)

        meter = self._metrics.request_meter(name)
        remote = Remote(self._home, self.cluster(name), self._shards, meter, (resource, stored), on_view)
        self._remotes[name] = remote
        self._tasks[name] = asyncio.create_task(self._run(name, remote, self._tasks.get(name)), name=f"cluster {name}")
        self._show(name, remote.view)

    async def _run(self, name: str, remote: Remote, namesake: asyncio.Task[None] | None) -> None:
        try:
            if namesake:
                await asyncio.wait([namesake])
            await remote.run()
        finally:
            await self.cluster(name).switch_to(None)
            if self._tasks[name] is asyncio.current_task():
                del self._tasks[name]

    def _show(self, name: str, view: RemoteView | None) -> None:
        old = self._views.pop(name, None)
        if view and view.identity:
            self.replacements += self._identities.get(name, view.identity) != view.identity
            self._identities[name] = view.identity
        if view:
            self._views = dict(sorted({**self._views, name: view}.items()))
        for listener in self.listeners:
            listener(name, old.labels if old else None, view.labels if view else None)
