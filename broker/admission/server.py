"""All controllers' webhooks on one replica: it finds who answers a review, and runs what registers them."""

import asyncio
import hmac
from collections.abc import Callable, Coroutine
from time import monotonic, time
from typing import Any

import structlog
from msgspec.structs import replace

from broker.admission import reviews
from broker.admission.certificates import Certificates
from broker.admission.registration import Registration, Shared
from broker.admission.reviewer import Reviewer
from broker.admission.settings import AdmissionSettings
from broker.controller.manager import Broker
from broker.controller.webhooks import Refusal, Webhooks
from broker.definition.admission import admission_fields
from broker.definition.compile import compile_controller
from broker.definition.controller import ControllerName
from broker.hooks.admission import Decision, Edit
from broker.kinds.catalog import KINDS, as_hooks_get_it
from broker.kube.connection import object_path, read_document
from broker.model.errors import ApiError, BrokerError, DefinitionError
from broker.model.keys import full_name
from broker.model.stored import Stored
from broker.util.jsontext import Json, dig, encode, has_more_fields
from broker.util.tasks import cancel

LONGEST_REVIEW_SECONDS = 30  # the API server waits no longer
_SELF_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
_KINDS = {kind.lower(): kind for kind in KINDS}
_CATCH_UP_SECONDS = 1.5

log = structlog.get_logger()


class AdmissionServer:
    """Does nothing until a controller needs it. From then on it depends on no list of parents, and on no Lease."""

    def __init__(self, broker: Broker, settings: AdmissionSettings) -> None:
        self.broker = broker
        self.has_certificate = asyncio.Event()
        self.certificates = Certificates(broker.services.home, settings, self._certificates_changed)
        self.shared = Shared(broker.services, settings, self.certificates, self._own_username)
        self.webhooks: dict[ControllerName, ServedWebhooks] = {}
        self._username = ""
        self._renewing: list[asyncio.Task[None]] = []  # empty until a controller needs a certificate
        self._tasks: set[asyncio.Task[None]] = set()
        broker.services.webhooks = lambda name, on_change: ServedWebhooks(self, name, on_change)

    async def close(self) -> None:
        await cancel(self._tasks)

    def start_task(self, job: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(job, name="admission")
        self._tasks.add(task)
        task.add_done_callback(self._task_ended)
        return task

    def need_certificate(self) -> None:
        if not self._renewing:
            self._renewing.append(self.start_task(self.certificates.run()))

    async def stop_renewing(self) -> None:
        """Before the broker closes its connection, which would read as an outage."""
        await cancel(self._renewing)

    def authenticate(self, path: str, role: str, kind: str, name: str) -> ControllerName | None:
        """The controller whose webhook has this path, or None when the caller does not know its token."""
        controller = ControllerName(_KINDS.get(kind, ""), name)
        is_right = hmac.compare_digest(path.encode(), self.certificates.path(role, controller).encode())
        return controller if is_right else None

    async def admit(self, role: str, name: ControllerName, body: bytes, seconds: float) -> bytes:
        request, deadline = reviews.read_admission(body), monotonic() + seconds
        edit, reviewer = request.edit, await self._reviewer(name)
        if reviewer is None:
            # A configuration outlives its controller for a moment. Otherwise the API server's failurePolicy decides.
            await self._require_unwanted(name)
            return reviews.admission_reply(request, Decision())
        supervisor = self.broker.registry.supervisors.get(name)
        limits = supervisor.controller.call_limits if supervisor and supervisor.controller else ()
        decision = await reviewer.admit(role, request.ref, edit, limits, deadline - monotonic())
        if decision.refusal and name in self.webhooks:
            self.webhooks[name].note_refusal(edit, decision.refusal)
        return reviews.admission_reply(request, decision)

    async def convert(self, name: ControllerName, body: bytes, seconds: float) -> bytes:
        request = reviews.read_conversion(body)
        try:
            async with asyncio.timeout(seconds):
                if (reviewer := await self._reviewer(name)) is None:
                    raise DefinitionError("it is gone, invalid or without a convert hook, and the CRD still needs one")
                return reviews.conversion_reply(request, await reviewer.convert(request.objects, request.api_version))
        except TimeoutError:
            failure = f"convert hook: {len(request.objects)} objects took more than {seconds:.0f}s"
        except BrokerError as error:
            failure = str(error)
        return reviews.conversion_reply(request, [], f"{name}: {failure}")

    async def _reviewer(self, name: ControllerName) -> Reviewer | None:
        """The API server may hear of a new controller before this replica does."""
        deadline = monotonic() + _CATCH_UP_SECONDS
        while not (name in self.webhooks and self.webhooks[name].reviewer) and monotonic() < deadline:
            await asyncio.sleep(0.05)
        return self.webhooks[name].reviewer if name in self.webhooks else None

    async def _require_unwanted(self, name: ControllerName) -> None:
        try:
            reply = await self.broker.services.home.connection.request(
                "GET", object_path(KINDS[name.kind].ref, name=name.name)
            )
        except ApiError as error:
            if error.outdated:
                return
            raise
        if admission_fields(read_document(reply, name.kind)):
            raise DefinitionError(f"{name} is invalid, or not served by this broker: see its status")

    async def _own_username(self) -> str:
        if not self._username:
            connection, headers = self.broker.services.home.connection, {"Content-Type": "application/json"}
            reply = await connection.request("POST", _SELF_REVIEWS, None, encode({}), headers)
            self._username = dig(read_document(reply, "SelfSubjectReview"), "status", "userInfo", "username") or ""
        return self._username

    def _certificates_changed(self) -> None:
        if self.certificates.bundle:
            self.has_certificate.set()
        for webhooks in self.webhooks.values():
            webhooks.registration.changed.set()

    def _task_ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("admission failed on a bug in the broker", exc_info=error)


class ServedWebhooks(Webhooks):
    """Through an edit that does not compile, and while the controller is being deleted, its last version answers."""

    def __init__(self, server: AdmissionServer, name: ControllerName, on_change: Callable[[], None]) -> None:
        super().__init__()
        self.reviewer: Reviewer | None = None
        self.registration = Registration(server.shared, name, on_change)
        self._server = server
        self._name = name
        self._seen: tuple[str, int, bool] | None = None
        self._seen_spec: object = None
        self._task: asyncio.Task[None] | None = None
        server.webhooks[name] = self

    def observe(self, stored: Stored | None, content: Json) -> None:
        super().observe(stored, content)
        if stored is None:
            self._seen = None
            self._replace(None)
            self.registration.stop()
            return
        if self.reviewer:
            self.reviewer.controller = as_hooks_get_it(content)
        if has_more_fields(content.get("spec"), self._seen_spec):  # an older schema of its CRD had pruned them
            self._seen = None
        # One that was never edited can have no configuration left from before.
        if (stored.uid, stored.generation, stored.deleting) == self._seen or not (self.fields or stored.generation > 1):
            return
        self._seen, self._seen_spec = (stored.uid, stored.generation, stored.deleting), content.get("spec")
        services = self._server.broker.services
        if self.fields:
            self._server.need_certificate()
        try:
            definition = compile_controller(content, services.settings.defaults)
        except BrokerError:
            return  # the supervisor reports it
        self._replace(Reviewer(services, definition, as_hooks_get_it(content)) if self.fields else None)
        self.registration.want(definition, stored)
        self._task = self._task or self._server.start_task(self.registration.run())

    def close(self) -> None:
        del self._server.webhooks[self._name]
        self._replace(None)
        if self._task:
            self._task.cancel()

    @property
    def problem(self) -> str | None:
        return self.registration.problem if self._task else ""

    @property
    def holds_syncs(self) -> bool:
        return self.converts and not self.registration.has_conversion

    def note_refusal(self, edit: Edit, message: str) -> None:
        metadata = edit.new["metadata"]
        name = full_name(metadata.get("namespace", ""), metadata.get("name") or metadata.get("generateName", ""))
        parent = f"{edit.new['kind']} {name}"
        refusal = Refusal(time(), parent, edit.operation, edit.user.username, message[:1024], edit.dry_run)
        # With dryRunSync, two webhooks give the validate hook's refusal of one request.
        if not any(
            replace(earlier, time=refusal.time) == refusal
            for earlier in self.refusals
            if refusal.time - earlier.time < 1
        ):
            self.refusals.appendleft(refusal)
            log.info("refused an edit", controller=str(self._name), parent=parent, user=refusal.user)

    def _replace(self, reviewer: Reviewer | None) -> None:
        if self.reviewer:
            self._server.start_task(_close_later(self.reviewer))
        self.reviewer = reviewer


async def _close_later(reviewer: Reviewer) -> None:
    try:
        await asyncio.sleep(LONGEST_REVIEW_SECONDS)
    finally:
        await reviewer.close()
