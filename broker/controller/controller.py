"""One version of a controller at work: its queue, its workers, and whether they may run."""

import asyncio
from collections.abc import Callable, Sequence
from time import time

import structlog
from msgspec import Raw

from broker.api.webhook import ObjectRef
from broker.controller.abandoned_children import AbandonedChildren
from broker.controller.caller import Hooks, LiveCaller
from broker.controller.delete_brake import DeleteBrake
from broker.controller.held_parents import HeldParents
from broker.controller.parent_index import ParentIndex, WorkItem
from broker.controller.reader import LiveReader
from broker.controller.requeue import merge_echoes, schedule_next
from broker.controller.services import Services
from broker.controller.watch_set import WatchSet
from broker.controller.writer import LiveWriter, RunState
from broker.definition.controller import Definition, Quota
from broker.election.settings import GRACE_SECONDS
from broker.kinds.catalog import KINDS
from broker.kube.access import AccountAccess
from broker.kube.references import NotLoaded, References
from broker.model.errors import BrokerError, DefinitionError
from broker.model.keys import SERVICE_ACCOUNTS, Subject
from broker.model.record import SyncRecord, Trigger
from broker.model.table import Unknown, Why
from broker.queue.pacing import CallLimit
from broker.queue.work import WorkQueue
from broker.reconcile.reconciler import reconcile
from broker.reconcile.seams import Context
from broker.telemetry.reporting import log_sync, send_events
from broker.util.tasks import cancel, wait_at_most

log = structlog.get_logger()


class Controller:
    """Does nothing until `start`, and syncs nothing until `allow`."""

    def __init__(
        self,
        *,
        services: Services,
        definition: Definition,
        sent: Raw,
        brake: DeleteBrake,
        rate_limits: dict[Quota, CallLimit],
        on_change: Callable[[], None],
    ) -> None:
        self.definition = definition
        self.sent = sent  # as hooks get it
        self.run_state = RunState()
        self._pending = services.pending_writes[definition.id]
        self.obstacle: Unknown | None = None  # no hook is called while there is one
        self.credentials_problem = ""
        self.syncing: set[WorkItem] = set()
        pacing = definition.pacing
        self._workers = max(services.settings.workers, pacing.max_concurrency or 0)
        self.queue: WorkQueue[Subject] = WorkQueue(
            pacing.debounce, pacing.min_interval, self._workers, tenant=lambda subject: subject.parent.namespace
        )
        self.parent_index = ParentIndex(self.queue, lambda work: self.watches.forget(work))
        self._kind = KINDS[definition.id.kind].adapter(definition)
        self._held = HeldParents(services.events, self)
        self.watches: WatchSet = WatchSet(
            services=services,
            definition=definition,
            kind=self._kind,
            parent_index=self.parent_index,
            held=self._held,
            on_availability=self._review,
        )
        self.abandoned_children = AbandonedChildren(definition, self.watches, services.shards)

        self._services = services
        self._brake = brake
        self._on_change = on_change
        self._hooks = Hooks(definition, services.metrics, rate_limits)
        self._meter = services.metrics.sync_meter(definition.id)
        self._references = References(services.home, self._references_changed)
        self._reference_obstacle: Unknown | None = None
        self._access = AccountAccess(services.home.connection, definition.user) if definition.user else None
        self._allowed = False
        self._idle = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    @property
    def why_stopped(self) -> str:
        if self.run_state.paused:
            return f"the controller {self.definition.id} is paused"
        return self.obstacle.message if self.obstacle and self.obstacle.why is Why.LOADING else ""

    @property
    def call_limits(self) -> Sequence[CallLimit]:
        return self._hooks.limits

    def start(self) -> None:
        definition, settings = self.definition, self._services.settings
        jobs = [self._held.run(), *(self._work() for _ in range(self._workers))]
        if periods := [seconds for seconds in (definition.resync_period, settings.resync_seconds) if seconds]:
            jobs.append(self._resync_every(min(periods)))
        if definition.may_track:
            jobs.append(self.abandoned_children.run())
        self._tasks = [asyncio.create_task(job, name=str(definition.id)) for job in jobs]
        self._services.remotes.listeners.append(self._cluster_changed)
        self._references_changed()

    async def stop(self) -> None:
        self.run_state.draining = True
        self.queue.close()
        self._idle.clear()
        if self.syncing:
            await wait_at_most(self._idle, GRACE_SECONDS)
        self.run_state.retired = True
        await cancel(self._tasks)
        self.queue.close()
        self._services.remotes.listeners.remove(self._cluster_changed)
        for parent in list(self.parent_index.parents.values()):
            self.parent_index.remove(parent)
        self.watches.close()
        self._references.close()
        await self._hooks.close()

    def allow(self, allowed: bool, paused: bool) -> None:
        if self.run_state.paused and not paused:
            self.run_state.resumes += 1
            self.resync()
        self._allowed, self.run_state.paused = allowed and not paused, paused
        self._review()

    def resync(self) -> None:
        """Of every parent, related hook included."""
        for work in self.parent_index.works.values():
            work.asks_again = True
        self.parent_index.wake_all(Trigger("resync"))

    def shards_changed(self) -> None:
        for table in self.watches.parent_tables():
            for stored in table:
                self.watches.handlers.review(table.resource, stored, fresh=False)

    def _review(self) -> None:
        run_state, before = self.run_state, self.obstacle
        if run_state.draining or run_state.retired:
            self.queue.set_open(False)
            return
        self.obstacle = self.watches.open_declared() or self._reference_obstacle
        # A kind that fails or is gone stops the hook calls, and neither the clean-ups nor the marks that protect.
        is_loading = any(each and each.why is Why.LOADING for each in (self.obstacle, self._reference_obstacle))
        self.queue.set_open(self._allowed and not is_loading)
        if self.obstacle != before:
            self._on_change()
        if self.obstacle is None:
            self.abandoned_children.due.set()

    def _references_changed(self) -> None:
        self._reference_obstacle, self.run_state.account_problem = None, ""
        try:
            self.credentials_problem = self._hooks.load_credentials(self._references)
            if account := self.definition.service_account:  # the server lets us impersonate one that does not exist
                self._references.get(SERVICE_ACCOUNTS, ObjectRef(namespace=account[0], name=account[1]))
        except NotLoaded:
            self._reference_obstacle = Unknown(Why.LOADING, "waiting for the objects that the controller names")
        except DefinitionError as error:
            self.credentials_problem = self.run_state.account_problem = f"spec.serviceAccountRef: {error}"
        for work in self.parent_index.failing:
            self.parent_index.wake_work(work, Trigger("retry"))
        self._review()
        self._on_change()

    def _cluster_changed(self, name: str, old_labels: dict[str, str] | None, labels: dict[str, str] | None) -> None:
        selector = self.definition.clusters
        matched, matches = (
            bool(selector and each is not None and selector.matches(each)) for each in (old_labels, labels)
        )
        if not matches:
            self.watches.leave_cluster(name)
        for work in self.parent_index.works.values():
            if matched or matches or self.definition.cleanup_finalizer in work.parent.stored.annotations:
                self.parent_index.wake_work(work, Trigger("cluster"))

    async def _resync_every(self, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds)
            self.parent_index.wake_all(Trigger("resync"))

    async def _work(self) -> None:
        while True:
            subject = await self.queue.take()
            work = self.parent_index.works.get(subject)
            try:
                if work and self._services.shards.accepts(work.parent.token):
                    self.syncing.add(work)
                    self._conclude(work, await self._sync(work))
            except Exception:
                log.exception("a sync's end failed on a bug in the broker", controller=str(self.definition.id))
            finally:
                if work:
                    self.syncing.discard(work)
                    work.causes = None
                self.queue.done(subject)
                if not self.syncing:
                    self._idle.set()
            if self.queue.has_ready:  # a sync need not have waited for anything, and neither would the next
                await asyncio.sleep(0)

    async def _sync(self, work: WorkItem) -> SyncRecord:
        subject, services = work.subject, self._services
        record = SyncRecord(controller=str(self.definition.id), subject=subject, triggers=work.triggers, started=time())
        work.triggers, work.causes = [], set()
        if work.asks_again:
            work.asks_again, work.state.rules, work.state.etags = False, {}, {}
        owner = record.controller, subject.parent.namespace
        reader = LiveReader(
            services=services,
            pending=self._pending,
            watches=self.watches,
            access=self._access,
            queue=self.queue,
            work=work,
            record=record,
            owner=owner,
        )
        writer = LiveWriter(
            services=services,
            pending=self._pending,
            run_state=self.run_state,
            brake=self._brake,
            user=self.definition.user,
            work=work,
            parent_rule=self.definition.parents[work.subject.parent.ref],
            owner=owner,
        )
        try:
            with services.trace(record) as headers:
                caller = LiveCaller(
                    self._hooks,
                    headers,
                    writer=writer,
                    queue=self.queue,
                    subject=subject,
                    bounds=services.bounds,
                    owner=owner,
                )
                context = Context(
                    self.definition,
                    self.sent,
                    self._kind,
                    reader,
                    writer,
                    caller,
                    encode=caller.encode,
                    installed=self._services.definitions,
                )
                try:
                    await reconcile(context, work.state, record)
                finally:
                    caller.close()
        except Exception as error:
            log.exception("a sync failed on a bug in the broker", controller=record.controller)
            record.problems.append(BrokerError(f"a bug in the broker ({type(error).__name__}); see its log"))
        # After a sync that ended early, all that earlier ones followed may still matter.
        if record.observed and not work.parent.removed:
            reader.unfollow_the_rest()
        return record

    def _conclude(self, work: WorkItem, record: SyncRecord) -> None:
        parent_index, parent, services = self.parent_index, work.parent, self._services
        if parent.removed:
            record.finished = True
            # A parent that still exists may come back, with its Lease or with the controller's next version.
            if not (self.run_state.retired or services.home.has_object(parent.stored.uid)):
                self._pending.forget(parent.stored.uid)
        else:
            if record.observed and not (record.problems or record.waits or record.conflicts):
                self._brake.settle(work.subject)
            for part in record.wake_parts:
                parent_index.wake(parent, part, Trigger("parent" if part else "input"), fresh=False)
            if record.finished and work.subject.part and not self.queue.is_due(work.subject):
                parent_index.drop(work)
            else:
                (parent_index.failing.add if record.problems else parent_index.failing.discard)(work)
                if not self.definition.rolls:
                    merge_echoes(self.queue, parent_index, work, record)
                schedule_next(self.queue, parent_index, services.loops, work, record)
        self._held.synced(parent, record)
        send_events(services.events, record, work.notices)
        work.notices = tuple(record.notices)
        log_sync(record)
        self._meter(record.outcome, record.seconds)
        for observer in services.observers:
            observer(parent, record)
