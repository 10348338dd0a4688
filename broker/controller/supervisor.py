"""Looks after one controller object: runs its latest version, and keeps its status and its finalizer."""

import asyncio
from contextlib import suppress
from time import monotonic

import structlog

from broker.controller.controller import Controller
from broker.controller.delete_brake import DeleteBrake
from broker.controller.finalizer_policy import FinalizerPolicy, wants_finalizer
from broker.controller.services import Services
from broker.definition.compile import compile_controller
from broker.definition.controller import ControllerName, Definition, Quota
from broker.definition.resources import declared_parents, former_parent, recorded_parents
from broker.kinds.catalog import as_hooks_get_it
from broker.kube.listing import find_by_list
from broker.kube.own_status import OwnStatus, Report
from broker.kube.store import Store
from broker.model import names
from broker.model.errors import ApiError, BrokerError, ClusterError, WriteBarred
from broker.model.keys import HOME, ResourceRef
from broker.model.stored import Stored
from broker.model.table import Table, Unknown, Why
from broker.queue.pacing import CallLimit
from broker.util.jsontext import Json, has_more_fields
from broker.util.tasks import wait_at_most

_STATUS_SECONDS = 1
_LOCATE_SECONDS = 60
_BRAKED = f"deleteLimit was reached: nothing is deleted until the annotation {names.RESYNC} changes"

log = structlog.get_logger()


class Supervisor:
    def __init__(self, services: Services, name: ControllerName, store: Store) -> None:
        self.name = name
        self.stored: Stored | None = None  # None: gone, or no longer this broker's
        self.controller: Controller | None = None
        self.webhooks = services.webhooks(name, self.review)
        self._services = services
        self._store = store
        self._content: Json = {}
        self._compiled: tuple[str, int] | None = None  # UID and generation
        self._compiled_spec: object = None
        self._error = ""
        self._trouble = ""  # with a write to the controller itself
        self._changed = asyncio.Event()
        self._brake = DeleteBrake(self._changed.set)
        self._rate_limits: dict[Quota, CallLimit] = {}
        self._status = OwnStatus(services.home, self._check_shard)
        self._policy = FinalizerPolicy(services.home, name, services.settings.namespaces, self._check_shard)
        self._freed_kinds: set[tuple[str, str]] = set()  # former parent kinds of which no object holds a finalizer
        self._moved_kinds: dict[tuple[str, str], ResourceRef] = {}  # former parent kinds, at a version that is served
        self._locate_at = 0.0
        self._reported: tuple[str, int] | None = None  # the UID and generation whose status was last written

    def observe(self, new: Stored | None) -> None:
        """Whatever must stop has stopped when this returns."""
        self._content = new.decoded() if new else {}
        old, self.stored, controller = self.stored, new, self.controller
        if new is None:
            self._brake = DeleteBrake(self._changed.set)
        if (old and (old.uid, old.generation)) != (new and (new.uid, new.generation)):
            self._freed_kinds, self._moved_kinds = set(), {}  # a spec in between may have declared them again
        # A change that only a list shows, as after taking the Lease, may be another replica's.
        is_missed = self._store.unknown is not None and (old and old.version) != (new and new.version)
        self._brake.observe(self._content, serving=bool(self._services.shards.term(str(self.name))) and not is_missed)
        self.webhooks.observe(new, self._content)
        self._changed.set()
        # One generation reads differently under two schemas of its CRD. What a schema has pruned, nobody took out.
        if has_more_fields(self._content.get("spec"), self._compiled_spec):
            self._compiled = None
        if controller is None:
            return
        if old is None or new is None or new.deleting or (new.uid, new.generation) != self._compiled:
            self._retire(controller)
            if new:  # other controllers go by it, and cannot wait until the running syncs have ended
                with suppress(BrokerError):
                    self._services.definitions[self.name] = self._compile()
        elif (old.labels, old.annotations) != (new.labels, new.annotations):
            controller.sent = as_hooks_get_it(self._content)
            if old.annotations.get(names.RESYNC) != new.annotations.get(names.RESYNC):
                controller.resync()
        self.review()

    def review(self) -> None:
        if self.controller:
            is_held = self._lacks_finalizer or self._lacks_parent_kinds or self.webhooks.holds_syncs
            allowed = self._store.unknown is None and not is_held
            self.controller.allow(allowed, paused=bool(self.stored and self.stored.paused))
        self._changed.set()

    def report(self) -> Report | None:
        """None while it is too early to say."""
        controller, stored, fields = self.controller, self.stored, self._brake.as_status()
        fields["parentResources"] = [
            {"apiVersion": ref.api_version, "resource": ref.plural} for ref in self._parent_kinds
        ]
        if stored and stored.deleting:
            return Report(False, "Deleting", self._trouble or "the controller is being deleted", fields)
        if stored is None or (stored.uid, stored.generation) != self._compiled:
            return None
        if controller is None:
            return Report(False, "Invalid", self._error, fields)
        obstacle = controller.obstacle
        if self.webhooks.problem:  # first, since a list of parents may be waiting for a conversion
            return Report(False, "Admission", self.webhooks.problem, fields)
        if self.webhooks.problem is None or self.webhooks.holds_syncs or (obstacle and obstacle.why is Why.LOADING):
            return None
        failing = controller.parent_index.failing_parents + self._services.shards.failing_elsewhere(str(self.name))
        fields["parents"] = {"total": controller.watches.handlers.total, "failing": failing}
        problems = {
            "Unavailable": obstacle and obstacle.message,
            "Credentials": controller.credentials_problem,
            "Finalizer": self._lacks_finalizer and self._trouble,
            "DeleteLimit": self._brake.tripped and _BRAKED,
        }
        for reason, problem in problems.items():
            if problem:
                return Report(False, reason, problem, fields)
        if stored.paused:
            return Report(True, "Paused", f"paused by the annotation {names.PAUSED}", fields)
        return Report(True, "Running", "", fields)

    async def run(self) -> None:
        """Returns once the object is gone."""
        try:
            while self.stored or self.controller:
                await self._run_latest()
                await self._keep_object()
                if self.stored:
                    await wait_at_most(self._changed, _STATUS_SECONDS)
        finally:
            await self._stop()

    @property
    def _lacks_finalizer(self) -> bool:
        has_it = self.stored is not None and names.CONTROLLER_FINALIZER in self.stored.finalizers
        return wants_finalizer(self._content) and not has_it

    @property
    def _parent_kinds(self) -> list[ResourceRef]:
        """The kinds whose objects may hold this controller's finalizers: those of its spec, and former ones."""
        served = (self._moved_kinds.get(ref.group_resource, ref) for ref in recorded_parents(self._content))
        recorded = (ref for ref in served if ref.group_resource not in self._freed_kinds)
        return list({ref.group_resource: ref for ref in (*recorded, *declared_parents(self._content))}.values())

    @property
    def _lacks_parent_kinds(self) -> bool:
        """No parent gets a finalizer before its kind is stored, unless the status cannot be written."""
        is_ours_to_write = self._services.shards.term(str(self.name)) and self._reported != self._compiled
        return bool(is_ours_to_write) and not set(self._parent_kinds) <= set(recorded_parents(self._content))

    def _retire(self, controller: Controller) -> None:
        """Bars its writes at once. `run` then stops it, and compiles the latest spec."""
        controller.run_state.retired, self._compiled = True, None

    async def _drop_freed_kinds(self) -> None:
        """Restarts the controller without a former parent kind once no object of that kind needs it."""
        controller = self.controller
        if controller is None or controller.run_state.retired:
            return
        definition = controller.definition
        for ref in (ref for ref, rule in definition.parents.items() if rule.former):
            table = controller.watches.watch(ref).store.current
            if not isinstance(table, Table) or table.watched_namespaces:
                continue  # under --namespaces, those in the others may need it
            if any(definition.concerns(ref, stored) for stored in table):
                continue
            # A watch may lag. So the replica that writes the status decides, by a live list, and the others follow.
            if self._services.shards.term(str(self.name)) and not await self._policy.holding(table.resource):
                self._freed_kinds.add(ref.group_resource)
            if ref not in self._parent_kinds:
                self._retire(controller)

    async def _follow_former_kinds(self) -> None:
        """No edit of the spec can move a former parent kind on when its version is retired."""
        controller = self.controller
        if controller is None or controller.run_state.retired or monotonic() < self._locate_at:
            return
        former = (ref for ref, rule in controller.definition.parents.items() if rule.former)
        for ref, table in [(ref, controller.watches.watch(ref).store.current) for ref in former]:
            if isinstance(table, Unknown) and table.why is Why.ABSENT:
                self._locate_at = monotonic() + _LOCATE_SECONDS
                location = await self._services.home.locate(ref)
                if isinstance(location, ResourceRef) and location != ref:
                    self._moved_kinds[ref.group_resource] = location
                    self._retire(controller)

    def _compile(self) -> Definition:
        definition = compile_controller(self._content, self._services.settings.defaults)
        definition.parents |= {ref: former_parent(ref) for ref in self._parent_kinds if ref not in definition.parents}
        return definition

    async def _run_latest(self) -> None:
        try:
            await self._follow_former_kinds()
            await self._drop_freed_kinds()
        except BrokerError as error:
            log.warning("cannot read a former parent kind", controller=str(self.name), error=str(error))
        if self.controller and self.controller.run_state.retired:
            await self._stop()
        stored = self.stored
        if stored is None or stored.deleting or (stored.uid, stored.generation) == self._compiled:
            return
        self._compiled, self._compiled_spec = (stored.uid, stored.generation), self._content.get("spec")
        try:
            definition = self._compile()
            self.controller = Controller(
                services=self._services,
                definition=definition,
                sent=as_hooks_get_it(self._content),
                brake=self._brake,
                rate_limits=self._rate_limits,
                on_change=self._changed.set,
            )
        except BrokerError as error:
            self._error = str(error)
            log.warning("a controller is invalid", controller=str(self.name), error=self._error)
            return
        log.info("starting a controller", controller=str(self.name), generation=stored.generation)
        self._services.definitions[self.name] = definition
        self._brake.set_limit(definition.delete_limit)
        election = self._services.settings.election
        self.controller.start()
        if election and election.shards:
            self.controller.run_state.reread = self._reread
            self._services.note_sharding(definition)
        self.review()

    async def _reread(self) -> None:
        """Another replica may have confirmed an edit in the status, or freed the parents, while our watch lags.

        The reply reaches `observe` through the store, which bars the writes of an outdated version.
        """
        table, connection, name = self._store.table, self._services.home.connection, self.name.name
        try:
            live = await find_by_list(connection, table.resource, name) if table else None
        except ApiError as error:  # it must not pass for the reply to the write
            raise ClusterError(f"cannot read the controller before this write: {error}") from None
        if live is None:
            raise WriteBarred("the controller is gone")
        self._store.replied(live, keep=True)

    async def _stop(self) -> None:
        if controller := self.controller:
            await controller.stop()
            self.controller = None

    async def _keep_object(self) -> None:
        for step in (self._keep_finalizer, self._keep_status):
            table, stored = self._store.current, self.stored
            if not (stored and isinstance(table, Table) and self._services.shards.term(str(self.name))):
                return
            try:
                async with self._services.bounds.api_requests(HOME, "the controllers' own objects"):
                    await step(table, stored)
            except BrokerError as error:
                if not (isinstance(error, ApiError) and error.outdated) and str(error) != self._trouble:
                    self._trouble = str(error)
                    log.warning("cannot update a controller", controller=str(self.name), error=self._trouble)

    async def _keep_finalizer(self, table: Table, stored: Stored) -> None:
        if not (stored.deleting and self.controller):
            await self._policy.enforce(table.resource, stored, self._parent_kinds)

    async def _keep_status(self, table: Table, stored: Stored) -> None:
        if report := self.report():
            compiled = self._compiled
            try:
                await self._status.write(table.resource, stored, report)
            except ApiError as error:
                compiled = self._reported if error.outdated else compiled
                raise
            finally:
                if self._reported != compiled:
                    self._reported = compiled
                    self.review()

    def _check_shard(self) -> None:
        if not self._services.shards.term(str(self.name)):
            raise WriteBarred("the controller is no longer served here")
