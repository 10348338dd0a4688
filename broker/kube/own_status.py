"""Writes the status of a controller or a RemoteCluster when it has changed."""

from collections.abc import Callable
from typing import NamedTuple

from broker.kube import objects
from broker.kube.cluster import Cluster
from broker.kube.listing import find_by_list
from broker.model.actions import replace_status
from broker.model.approval import Approved
from broker.model.conditions import ready_condition
from broker.model.errors import ApiError
from broker.model.keys import Resource
from broker.model.stored import Stored
from broker.util.jsontext import Json, same


class Report(NamedTuple):
    ready: bool
    reason: str
    message: str
    fields: Json


class OwnStatus:
    def __init__(self, home: Cluster, check: Callable[[], None]) -> None:
        """`check` raises WriteBarred once this replica may no longer write, which can be after any wait."""
        self._home = home
        self._check = check
        self._last_written: tuple[Report, int] | None = None  # with the resourceVersion that resulted

    async def write(self, resource: Resource, stored: Stored, report: Report) -> None:
        if self._last_written == (report, stored.version):
            return
        try:
            await self._write(resource, stored, report)
        except ApiError as error:
            # Another broker may report here too. Tried only later, ours would overwrite what that has said since.
            live = await find_by_list(self._home.connection, resource, stored.name) if error.outdated else None
            if live is None or (live.uid, live.generation) != (stored.uid, stored.generation):
                raise
            await self._write(resource, live, report)

    async def _write(self, resource: Resource, stored: Stored, report: Report) -> None:
        current, generation = stored.decoded().get("status") or {}, stored.generation
        ready = ready_condition(current, report.ready, report.reason, report.message, generation)
        status = {"observedGeneration": generation, "conditions": [ready], **report.fields}
        result = stored
        if not same(status, current):
            write = Approved(replace_status(resource, stored, status))
            result = await objects.write(self._home, write, before_sending=self._check) or stored
        self._last_written = (report, result.version)
