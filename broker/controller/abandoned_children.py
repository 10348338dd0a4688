"""Tracked children whose parent is gone. They are counted and logged, and never swept."""

import asyncio

import structlog

from broker.controller.watch_set import WatchSet
from broker.definition.controller import Definition
from broker.election.shard_ownership import ShardOwnership
from broker.model import names
from broker.model.keys import HOME
from broker.model.table import Table
from broker.plan.ownership import tracking_controller
from broker.util.tasks import wait_at_most

_COUNT_SECONDS = 60

log = structlog.get_logger()


class AbandonedChildren:
    def __init__(self, definition: Definition, watches: WatchSet, shards: ShardOwnership) -> None:
        self.abandoned = 0
        self.due = asyncio.Event()  # set, it counts now
        self._definition = definition
        self._watches = watches
        self._shards = shards

    async def run(self) -> None:
        controller = str(self._definition.id)
        while True:
            await wait_at_most(self.due, _COUNT_SECONDS)
            found = self._find() if self._shards.term(controller) and not self._watches.open_declared() else []
            if found and len(found) != self.abandoned:
                message = "tracked children have lost their parent, and are left alone"
                log.warning(message, controller=controller, count=len(found), children=found[:10])
            self.abandoned = len(found)

    def _find(self) -> list[str]:
        definition, watches = self._definition, self._watches
        living = {"", *(stored.uid for table in watches.parent_tables() for stored in table)}
        return [
            table.resource.describe(stored.namespace, stored.name)
            for ref, watch in watches.by_resource.items()
            if ref.at(HOME) in definition.all_children and isinstance(table := watch.store.current, Table)
            for stored in table
            if stored.labels.get(names.PARENT_UID, "") not in living
            and tracking_controller(stored) == str(definition.id)
        ]
