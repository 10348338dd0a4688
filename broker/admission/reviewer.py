"""Answers the reviews of one version of one controller, by its hooks."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from time import time

from msgspec import Raw

from broker.admission.configurations import DRY_RUN_SECONDS
from broker.admission.dry_run import INCONCLUSIVE, dry_run_sync
from broker.controller.caller import HookCaller, Hooks
from broker.controller.services import Services
from broker.definition.controller import Definition
from broker.hooks.admission import AdmissionHooks, Decision, Edit
from broker.kube.references import NotLoaded, References
from broker.model.errors import BrokerError, HookError
from broker.model.keys import Key, ResourceRef, Subject
from broker.model.record import SyncRecord, Trigger
from broker.preview.dry_run import DRY_RUN_HEADERS
from broker.queue.pacing import CallLimit
from broker.util.jsontext import Json
from broker.util.tasks import for_each

_AT_ONCE = 4  # a one-thread hook copes with that


class Reviewer:
    """It has connections of its own, since a review must not fail while an edited controller restarts."""

    def __init__(self, services: Services, definition: Definition, controller: Raw) -> None:
        self.definition = definition
        self.controller = controller  # as hooks get it
        self._services = services
        self._hooks = Hooks(definition, services.metrics, {})
        self._has_credentials = asyncio.Event()
        self._references = References(services.home, self._load_credentials)
        self._dry_runs = asyncio.Semaphore(_AT_ONCE)
        self._load_credentials()

    async def close(self) -> None:
        self._references.close()
        await self._hooks.close()

    async def admit(
        self, role: str, ref: ResourceRef, edit: Edit, limits: Sequence[CallLimit], seconds: float
    ) -> Decision:
        """Answers within `seconds`. `limits` are those of the controller's syncPolicy, which its syncs share."""
        deadline = asyncio.get_running_loop().time() + seconds
        hook = "mutate" if role == "mutate" else "validate"
        try:
            async with asyncio.timeout_at(deadline), self._traced(hook, ref, edit.new, limits) as hooks:
                decision = await (hooks.mutate if hook == "mutate" else hooks.validate)(edit)
        except TimeoutError:
            decision = self.failed(f"{hook} hook: no answer within the {seconds:.0f}s that the API server leaves it")
        except BrokerError as error:
            decision = self.failed(str(error))
        if role != "dry-run" or decision.refusal or not self.definition.admission.dry_run_sync:
            return decision
        outcome = await self._dry_run(ref, edit, limits, deadline)
        return Decision(outcome.refusal, decision.warnings + outcome.warnings)

    def failed(self, cause: str) -> Decision:
        if self.definition.admission.ignores_failures:
            return Decision(warnings=[f"{self.definition.id} did not check this edit: {cause}"])
        return Decision(cause)

    async def convert(self, objects: list[Json], api_version: str) -> list[Json]:
        """No limit of syncPolicy applies: the broker's own lists, and every other reader, wait for these calls."""
        ref = next(iter(self.definition.parents))

        async def convert(stored: Json) -> Json:
            if stored["apiVersion"] == api_version:
                return stored
            async with self._traced("convert", ref, stored, ()) as hooks:
                return await hooks.convert(stored, api_version)

        return await for_each(objects, convert, _AT_ONCE)

    async def _dry_run(self, ref: ResourceRef, edit: Edit, limits: Sequence[CallLimit], deadline: float) -> Decision:
        if ref not in self.definition.parents:  # the configuration is that of another version of the controller
            return Decision(warnings=[f"{INCONCLUSIVE}: the controller has just been edited"])
        caller = HookCaller(self._hooks, DRY_RUN_HEADERS, limits)
        try:
            async with asyncio.timeout_at(deadline), asyncio.timeout(DRY_RUN_SECONDS), self._dry_runs:
                return await dry_run_sync(self._services, self.definition, self.controller, caller, ref, edit.new)
        except TimeoutError:
            return Decision(warnings=[f"{INCONCLUSIVE}: its sync did not end in time"])
        except BrokerError as error:
            return Decision(warnings=[f"{INCONCLUSIVE}: {error}"])

    @asynccontextmanager
    async def _traced(
        self, role: str, ref: ResourceRef, parent: Json, limits: Sequence[CallLimit]
    ) -> AsyncIterator[AdmissionHooks]:
        await self._has_credentials.wait()
        key = Key(ref, parent["metadata"].get("namespace", ""), parent["metadata"].get("name", ""))
        record = SyncRecord(
            controller=str(self.definition.id), subject=Subject(key), triggers=[Trigger(role)], started=time()
        )
        with self._services.trace(record) as headers:
            try:
                yield AdmissionHooks(
                    self.definition, self.controller, HookCaller(self._hooks, headers, limits).call, record.calls
                )
            except HookError as error:
                record.problems.append(error)
                raise

    def _load_credentials(self) -> None:
        with suppress(NotLoaded):
            self._hooks.load_credentials(self._references)
            self._has_credentials.set()
