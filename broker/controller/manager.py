"""A running broker: its parts, put together, started and stopped."""

import asyncio

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from broker.clusters.remotes import Remotes
from broker.controller.gauges import controller_gauges, watch_gauge
from broker.controller.registry import Registry
from broker.controller.services import Services
from broker.controller.settings import Settings
from broker.election.leadership import Leadership
from broker.election.peers import Peers
from broker.election.shard_ownership import ShardOwnership
from broker.kube.cluster import Cluster
from broker.kube.connection import Connection
from broker.kube.events import EventRecorder
from broker.kube.informer import WatchSettings
from broker.kube.login import Login, LoginSource
from broker.model.keys import HOME
from broker.telemetry.metrics import Metrics
from broker.util.tasks import cancel
from broker.util.token_bucket import TokenBucket


class Broker:
    def __init__(self, settings: Settings, login: Login, renew: LoginSource) -> None:
        metrics, election = Metrics(), settings.election
        rate = TokenBucket(*settings.api_rate) if settings.api_rate else None
        connection = Connection(login, renew, rate, metrics.request_meter(HOME))
        watching = WatchSettings(settings.namespaces, settings.discovery_seconds, settings.poll_seconds)
        if election and election.shards:  # most small bodies are other replicas' too
            watching = watching._replace(small_body=0)
        home = Cluster(watching, connection)
        self._leadership = Leadership(Peers(connection, election), self) if election else None
        shards = self._leadership or ShardOwnership()
        events = EventRecorder(connection, *settings.event_rate)
        self.services = Services(settings, home, Remotes(home, watching, shards, metrics), shards, events, metrics)
        self.registry = Registry(self.services)
        self._was_ready = False
        metrics.add_gauges(self._gauges)

    def is_ready(self) -> bool:
        """From the first lists on. A later outage is not mended by taking the Pod out of service."""
        self._was_ready = self._was_ready or self.registry.loaded
        return self._was_ready

    async def run(self, stop: asyncio.Event) -> None:
        """Until `stop` is set, or one of its parts fails."""
        work = asyncio.create_task(self.registry.run(), name="controllers")
        jobs = [stop.wait(), self.services.events.run(), *([self._leadership.run()] if self._leadership else ())]
        others = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait([work, *others], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            await cancel([work])  # first, and under the Leases: running syncs get a moment to finish
            await cancel(others)
            if self._leadership:
                await self._leadership.resign()
            await self.services.remotes.close()
            await self.services.home.close()

    def shards_gained(self) -> None:
        self.services.relist()
        for controller in self.registry.controllers:
            controller.shards_changed()

    def shards_lost(self) -> None:
        for controller in self.registry.controllers:
            controller.shards_changed()
        for cluster in self.services.clusters.values():
            for store in list(cluster.stores.values()):
                store.shed_bodies()

    def tokens_in_sync(self) -> list[str]:
        return [work.parent.token for controller in self.registry.controllers for work in controller.syncing]

    def failing_parents(self) -> dict[str, int]:
        return {
            str(controller.definition.id): controller.parent_index.failing_parents
            for controller in self.registry.controllers
            if controller.parent_index.failing
        }

    def _gauges(self) -> list[Metric]:
        held = self._leadership.shards_held if self._leadership else 1
        shards = GaugeMetricFamily("hookbroker_shards_held", "Without --shards, 1 on the leader.", held)
        return [*controller_gauges(self.registry.supervisors.values()), watch_gauge(self.services.clusters), shards]
