"""What the controllers of one broker share."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from broker.clusters.remotes import Remotes
from broker.controller.bounds import Bounds
from broker.controller.loops import Loops
from broker.controller.parent_index import Parent
from broker.controller.pending_writes import PendingWrites
from broker.controller.settings import Settings
from broker.controller.webhooks import Webhooks
from broker.definition.controller import ControllerName, Definition
from broker.election.shard_ownership import ShardOwnership
from broker.kube.cluster import Cluster
from broker.kube.events import EventRecorder
from broker.model.keys import HOME
from broker.model.record import SyncRecord
from broker.telemetry.metrics import Metrics


@dataclass(slots=True)
class Services:
    settings: Settings
    home: Cluster
    remotes: Remotes
    shards: ShardOwnership
    events: EventRecorder
    metrics: Metrics
    observers: list[Callable[[Parent, SyncRecord], None]] = field(default_factory=list)  # each is shown every sync
    # Entered around each sync, it gives the headers for its hook calls.
    trace: Callable[[SyncRecord], AbstractContextManager[Mapping[str, str]]] = lambda _: nullcontext({})
    pending_writes: Mapping[ControllerName, PendingWrites] = field(default_factory=lambda: defaultdict(PendingWrites))
    # Makes a controller's webhooks, which call the given function when their state changes.
    webhooks: Callable[[ControllerName, Callable[[], None]], Webhooks] = lambda *_: Webhooks()
    loops: Loops = field(default_factory=Loops)
    definitions: dict[ControllerName, Definition] = field(default_factory=dict)  # each controller's last valid one
    bounds: Bounds = field(init=False)
    _in_one_shard: dict[ControllerName, bool] = field(init=False, default_factory=dict)  # it outlasts a reinstall

    def __post_init__(self) -> None:
        self.bounds = Bounds(self.settings.capacity)

    @property
    def clusters(self) -> dict[str, Cluster]:
        return {HOME: self.home, **self.remotes.clusters}

    def relist(self) -> None:
        """Before serving another replica's parents: Leases do not fence, and our watches may lag behind its writes."""
        for cluster in self.clusters.values():
            cluster.relist()

    def note_sharding(self, definition: Definition) -> None:
        """A controller that gains its first limit or loses its last moves parents between replicas."""
        if self._in_one_shard.setdefault(definition.id, definition.is_in_one_shard) != definition.is_in_one_shard:
            self._in_one_shard[definition.id] = definition.is_in_one_shard
            self.relist()

    def cluster(self, name: str) -> Cluster:
        return self.home if name == HOME else self.remotes.cluster(name)
