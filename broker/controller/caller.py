"""One controller's hooks: their credentials, and the limits on calling them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import NamedTuple

from msgspec import Raw

from broker.api.webhook import Security
from broker.controller.bounds import Bounds
from broker.controller.writer import LiveWriter
from broker.definition.controller import Definition, Quota
from broker.definition.hooks import Hook
from broker.hooks.credentials import Credentials, basic_authorization
from broker.hooks.webhook import SMALL_BODY, Tagged, Webhook
from broker.kube.references import References
from broker.model.errors import DefinitionError
from broker.model.keys import CONFIG_MAPS, SECRETS, Subject
from broker.queue.pacing import CallLimit
from broker.queue.shares import Account
from broker.queue.work import WorkQueue
from broker.telemetry.metrics import Metrics
from broker.util.jsontext import Json, canonical
from broker.util.tasks import for_each


class Hooks:
    def __init__(self, definition: Definition, metrics: Metrics, rate_limits: dict[Quota, CallLimit]) -> None:
        """`rate_limits` is kept over the controller's versions, so that an edit lets no more calls through."""
        most_bytes, pacing = definition.defaults.limits.answer_bytes, definition.pacing
        self.webhooks = {
            hook: Webhook(hook, most_bytes, metrics.call_meter(definition.id, hook)) for hook in definition.all_hooks
        }
        self.limits = [CallLimit(pacing.max_concurrency)] if pacing.max_concurrency else []
        if pacing.rate_limit:
            self.limits.append(rate_limits.setdefault(pacing.rate_limit, CallLimit(*pacing.rate_limit)))

    async def close(self) -> None:
        await for_each(list(self.webhooks.values()), Webhook.close)

    def load_credentials(self, references: References) -> str:
        """Gives what is wrong with them. Only the hooks that it concerns then fail."""
        problem = ""
        for hook, webhook in self.webhooks.items():
            try:
                webhook.use(_credentials(hook.security, references))
            except DefinitionError as error:
                refusal = DefinitionError(f"{hook.title}: {error}")
                webhook.use(refusal)
                problem = problem or str(refusal)
        return problem


class HookCaller:
    """Calls hooks within the controller's limits."""

    def __init__(self, hooks: Hooks, headers: Mapping[str, str], limits: Sequence[CallLimit] | None = None) -> None:
        self._hooks = hooks
        self._limits = hooks.limits if limits is None else limits
        self._headers = headers

    async def call(self, hook: Hook, body: bytes, last: Tagged | None) -> tuple[bytes, Tagged | None]:
        async with AsyncExitStack() as places:
            for limit in self._limits:
                await places.enter_async_context(limit)
            return await self._hooks.webhooks[hook].call(body, self._headers, last)


class LiveCaller:
    """For a live sync, which may call only while its writer may write, and within the bounds of the process too.

    A large request is charged until its answer comes, and a large answer until `close`.
    """

    def __init__(
        self,
        hooks: Hooks,
        headers: Mapping[str, str],
        *,
        writer: LiveWriter,
        queue: WorkQueue[Subject],
        subject: Subject,
        bounds: Bounds,
        owner: Hashable,
    ) -> None:
        self._hooks, self._headers = hooks, headers
        self._writer = writer
        self._queue, self._subject = queue, subject
        self._bounds, self._owner = bounds, owner
        self._bytes = bounds.bytes(owner)

    async def encode(self, request: Json) -> bytes:
        """The body for a `call` that follows at once. Until then a request only refers to the stores' bytes."""
        expected = _stored_bytes(request) if self._bounds.has_large_bodies else 0
        if waits := expected > SMALL_BODY:
            await self._bytes.add(expected)
        body = canonical(request)
        if len(body) > SMALL_BODY:
            await self._bytes.add(len(body))
        if waits:
            self._bytes.remove(expected)
        return body

    async def call(self, hook: Hook, body: bytes, last: Tagged | None) -> tuple[bytes, Tagged | None]:
        room = _Room(self._bytes, [partial(self._bytes.remove, len(body))] if len(body) > SMALL_BODY else [])
        try:
            for limit in self._hooks.limits:
                self._writer.check_before_call()  # so that a barred call takes no place
                await limit.take()
                room.places.append(limit.give_back)
            calls = self._bounds.hook_calls
            await calls.take(self._owner)
            room.places.append(partial(calls.give_back, self._owner))
            self._writer.check_before_call()
            try:
                return await self._hooks.webhooks[hook].call(body, self._headers, last, room)
            finally:
                self._queue.space_out(self._subject)
        finally:
            room.give_up_places()

    def close(self) -> None:
        self._bytes.close()


class _Room(NamedTuple):
    account: Account
    places: list[Callable[[], None]]  # each gives back something that the call holds

    def give_up_places(self) -> None:
        while self.places:
            self.places.pop()()

    async def reserve(self, size: int) -> None:
        self.give_up_places()  # the hook has done its work, and those who hold the bytes may be waiting for these
        await self.account.add(size)

    def release(self, size: int) -> None:
        self.account.remove(size)


def _stored_bytes(value: object) -> int:
    if isinstance(value, Raw):
        return len(value)
    return sum(map(_stored_bytes, value.values())) if isinstance(value, dict) else 0


def _credentials(security: Security, references: References) -> Credentials:
    ca = certificate = None
    key = authorization = b""
    if bundle := security.ca_bundle:
        ref, named = (SECRETS, bundle.secret_ref) if bundle.secret_ref else (CONFIG_MAPS, bundle.config_map_ref)
        ca = references.value(ref, named, named.key or "ca.crt") if named else (bundle.inline or "").encode()
    if tls := security.client_tls:
        certificate, key = (
            references.value(SECRETS, tls.secret_ref, name) for name in (tls.cert_key, tls.private_key_key)
        )
    if login := security.basic_auth:
        keys = (login.username_key, login.password_key)
        authorization = basic_authorization(
            *(references.value(SECRETS, login.secret_ref, name).strip() for name in keys)
        )
    if bearer := security.authorization:
        token = references.value(SECRETS, bearer.secret_ref, bearer.secret_ref.key).strip()
        if not token:
            raise DefinitionError("authorization: the token is empty")
        authorization = (bearer.type.strip() or "Bearer").encode() + b" " + token
    credentials = Credentials(ca, certificate, key, authorization)
    credentials.check()
    return credentials
