"""The controllers in the cluster, each with a supervisor."""

import asyncio
import math
from time import monotonic

import structlog

from broker.controller.controller import Controller
from broker.controller.services import Services
from broker.controller.supervisor import Supervisor
from broker.definition.controller import ControllerName
from broker.kinds.catalog import KINDS
from broker.model.errors import SetupError
from broker.model.keys import Resource
from broker.model.stored import Stored
from broker.model.table import Why
from broker.util.tasks import wait_at_most

# A Pod can start before the CRDs that came with it are served. With several API servers, that takes at least 5 s.
_CRD_SECONDS = 10

log = structlog.get_logger()


class Registry:
    def __init__(self, services: Services) -> None:
        self.supervisors: dict[ControllerName, Supervisor] = {}
        self._services = services
        self._stores = {name: services.home.watch(kind.ref, self) for name, kind in KINDS.items()}
        self._unstarted: list[Supervisor] = []
        self._changed = asyncio.Event()
        self._has_listed = False
        self._listed_kinds: set[str] = set()  # at a kind's first list, every watch is as new as that
        self._takes_over = False

    @property
    def controllers(self) -> list[Controller]:
        return [supervisor.controller for supervisor in self.supervisors.values() if supervisor.controller]

    @property
    def loaded(self) -> bool:
        """Whether every first list has come, or failed."""
        loading = any(store.unknown and store.unknown.why is Why.LOADING for store in self._stores.values())
        supervisors = self.supervisors.values()
        if any(supervisor.webhooks.converts for supervisor in supervisors):
            # Lists of parents wait for conversions, which a Service sends only to a Pod that is ready.
            has_all = all(supervisor.webhooks.problem is not None for supervisor in supervisors)
        else:
            has_all = all(supervisor.report() for supervisor in supervisors)
        return self._has_listed and not loading and has_all

    async def run(self) -> None:
        await self._require_crds()
        async with asyncio.TaskGroup() as tasks:
            while True:
                if self._takes_over:
                    self._takes_over = False
                    self._services.relist()
                while self._unstarted:
                    supervisor = self._unstarted.pop(0)
                    tasks.create_task(self._look_after(supervisor), name=f"supervisor of {supervisor.name}")
                await wait_at_most(self._changed, None)

    def changed(self, resource: Resource, old: Stored | None, new: Stored | None) -> bool:
        stored = new or old
        assert stored
        name = ControllerName(resource.kind, stored.name)
        served = new if new and self._services.settings.controllers.matches(new.labels) else None
        if served and self._is_taken_over(name, old, served):
            self._takes_over = True
            self._changed.set()
        if served and name not in self.supervisors:
            self.supervisors[name] = Supervisor(self._services, name, self._stores[name.kind])
            self._unstarted.append(self.supervisors[name])
            self._changed.set()
        if name in self.supervisors:
            self.supervisors[name].observe(served)
        return served is not None

    def availability_changed(self) -> None:
        self._listed_kinds.update(kind for kind, store in self._stores.items() if not store.unknown)
        self._changed.set()
        for supervisor in self.supervisors.values():
            supervisor.review()

    def _is_taken_over(self, name: ControllerName, old: Stored | None, new: Stored) -> bool:
        """Whether another broker or replica may have served it until now, under other labels or an earlier spec."""
        if name.kind not in self._listed_kinds or (name in self.supervisors and self.supervisors[name].stored):
            return False
        return old is not None or new.generation > 1 or bool(new.decoded().get("status"))

    async def _require_crds(self) -> None:
        for store in (self._stores[name] for name, kind in KINDS.items() if kind.required):
            name, deadline = f"{store.ref.plural}.{store.ref.group}", math.inf
            while store.unknown:
                is_absent = store.unknown.why is Why.ABSENT
                if is_absent and deadline == math.inf:
                    log.warning("waiting for a CRD that the cluster does not serve", crd=name)
                    deadline = monotonic() + _CRD_SECONDS + self._services.settings.discovery_seconds
                if is_absent and monotonic() >= deadline:
                    raise SetupError(f"the cluster lacks the CRD {name}: install it with `kubectl apply -k crds/`")
                await wait_at_most(self._changed, deadline - monotonic() if is_absent else None)
        self._has_listed = True

    async def _look_after(self, supervisor: Supervisor) -> None:
        while supervisor.stored:
            await supervisor.run()
        del self.supervisors[supervisor.name]
        self._services.definitions.pop(supervisor.name, None)
        supervisor.webhooks.close()
        self._services.metrics.forget(supervisor.name)
