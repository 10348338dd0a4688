"""The Leases of one installation, and what they say about its replicas."""

import asyncio
import re
import socket
from contextlib import suppress
from uuid import uuid4

import msgspec

from broker.election.settings import Election
from broker.kube.connection import Connection
from broker.kube.informer import Informer, WatchSettings
from broker.kube.leases import LEASES, Lease
from broker.kube.listing import list_objects
from broker.kube.store import Feed, Store
from broker.model import names
from broker.model.keys import Resource
from broker.model.stored import Stored
from broker.util.jsontext import Json, dig, encode
from broker.util.tasks import cancel

_SHARDS = names.OURS + "shards"
_FAILING = names.OURS + "failing"


class Peers:
    """A leader holds the Lease `<id>`. With shards, each replica holds a `<id>-replica-*` and some `<id>-shard-*`."""

    def __init__(self, connection: Connection, election: Election) -> None:
        unique = uuid4().hex[:12]
        self.identity = f"{socket.gethostname()}_{unique}"
        self.updated = asyncio.Event()
        self.loaded = False
        self._connection = connection
        self._election = election
        # Expired ones are deleted, so no other program's Lease may pass for one.
        self._is_replica = re.compile(re.escape(election.name) + "-replica-[0-9a-f]{12}").fullmatch
        self._leases: dict[str, Lease] = {}
        self._leader = self._lease(election.name)
        # The Lease that this replica renews to show that it is alive.
        self.member_lease = self._lease(f"{election.name}-replica-{unique}") if election.shards else self._leader
        self.shards = [self._lease(f"{election.name}-shard-{index}") for index in range(election.shards)] or [
            self._leader
        ]
        self._store = Store(LEASES, small_body=0)
        self._store.listeners.append(self)
        self._informer = Informer(connection, self._store, WatchSettings(), Feed(election.namespace))

    async def close(self) -> None:
        self._informer.stop()
        await cancel([self._informer.task])

    @property
    def replicas(self) -> list[Lease]:
        """The member Leases of sharded replicas, expired ones included."""
        return [lease for name, lease in self._leases.items() if self._is_replica(name)]

    @property
    def compatible_replicas(self) -> list[str]:
        """The names of the unexpired member Leases that have the same --shards as this replica."""
        return sorted(
            lease.name for lease in self.replicas if lease.holder and _shards_of(lease) == str(self._election.shards)
        )

    @property
    def has_other_leader(self) -> bool:
        """Whether an unsharded process, such as Metacontroller, holds the leader Lease while this one uses shards."""
        return self.member_lease is not self._leader and bool(self._leader.holder)

    def shard_conflict(self) -> str:
        """A message that names a live replica with a different --shards, or an empty string."""
        ours = self._election.shards
        for lease in (*self.replicas, self._leader):
            theirs = "0" if lease is self._leader else _shards_of(lease)
            if lease.holder and theirs != str(ours):
                return f"{lease.holder} runs with --shards={theirs} and this replica with --shards={ours}"
        return ""

    def member_metadata(self, failing: dict[str, int]) -> Json:
        shards = self._election.shards
        return {"annotations": {_SHARDS: str(shards), _FAILING: encode(failing).decode()}} if shards else {}

    def failing_elsewhere(self, controller: str) -> int:
        total = 0
        for lease in self.replicas:
            if lease.holder and lease is not self.member_lease:
                with suppress(msgspec.DecodeError):
                    counts = msgspec.json.decode(_annotation(lease, _FAILING), type=dict[str, int])
                    total += counts.get(controller, 0)
        return total

    async def read_all(self) -> None:
        """Lists the Leases from the API server, since the watch may not have delivered the latest writes."""
        resource = Resource(LEASES, "Lease", namespaced=True, has_status=False)
        async for stored in list_objects(self._connection, resource, self._election.namespace):
            self.changed(resource, None, stored)

    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        if new and (new.name in self._leases or self._is_replica(new.name)):
            self._lease(new.name).observe(new.decoded())
            self.updated.set()
        elif old and not new and (lease := self._leases.get(old.name)):
            if dig(lease.latest, "metadata", "uid") == old.uid:
                lease.observe(None)
            if lease.latest is None and lease in self.replicas and lease is not self.member_lease:
                del self._leases[old.name]
            self.updated.set()
        return False

    def availability_changed(self) -> None:
        self.loaded |= self._store.unknown is None
        self.updated.set()

    def _lease(self, name: str) -> Lease:
        if name not in self._leases:
            self._leases[name] = Lease(self._connection, self._election.namespace, name, self.identity)
        return self._leases[name]


def _shards_of(replica: Lease) -> str:
    return _annotation(replica, _SHARDS)


def _annotation(lease: Lease, key: str) -> str:
    return str(dig(lease.latest, "metadata", "annotations", key) or "")
