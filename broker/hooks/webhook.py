"""Calling one webhook."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from io import BytesIO
from mmap import mmap
from time import monotonic
from typing import NamedTuple, Protocol

import httpx
from yarl import URL

from broker.definition.hooks import Hook
from broker.hooks.credentials import Credentials, basic_authorization
from broker.hooks.transport import HookClient, chunks, post_request
from broker.model.errors import ERROR_BODY_BYTES, BrokerError, DefinitionError, HookError
from broker.util.network import USER_AGENT, proxy_for

SMALL_BODY = 128 * 1024  # bytes. A request or answer up to this size never waits for room

_MAX_REDIRECTS = 10
_LONGEST_RETRY_AFTER = 24 * 3600
_HEADERS = {"Content-Type": "application/json", "User-Agent": USER_AGENT}
_ENCODED_HEADERS = httpx.Headers(_HEADERS)
_NO_REUSE_SECONDS = 60
_ERROR_BODY_SECONDS = 0.25
_PHRASES = {status.value: status.phrase for status in HTTPStatus}
_NOT_IN_A_URL = re.compile(r"[^-\w.~%/:?#[\]@!$&'()*+,;=]+", re.ASCII)
_NO_BODY = httpx.ByteStream(b"")

_Clients = dict[tuple[str, bool], HookClient]  # by origin, and whether connections are reused


class CallMeter(Protocol):
    def started(self) -> None: ...
    def ended(self, code: int, seconds: float) -> None:
        """`code` is 0 when no reply came."""


class Room(Protocol):
    """The memory for a large answer."""

    async def reserve(self, size: int) -> None: ...
    def release(self, size: int) -> None: ...


class Tagged(NamedTuple):
    """An answer that the hook can refer back to."""

    etag: str
    body: bytes
    expires: float


class Webhook:
    def __init__(self, hook: Hook, max_bytes: int, meter: CallMeter | None = None) -> None:
        self.hook = hook
        self._max_bytes = max_bytes
        self._meter = meter
        try:
            url = _as_written(hook.url)
            self._url = url.with_user(None)
            self._httpx_url, self._origin = httpx.URL(str(self._url)), _origin(self._url)
        except (ValueError, httpx.InvalidURL):
            raise DefinitionError(f"the URL of the {hook.title} is not valid") from None
        user, password = (url.user or "").encode(), (url.password or "").encode()
        self._url_login = basic_authorization(user, password) if user or password else b""
        self._credentials: Credentials | BrokerError = Credentials()
        self._clients: _Clients = {}
        self._reuses_from = 0.0
        self._retiring: set[asyncio.Task[None]] = set()

    def use(self, credentials: Credentials | BrokerError) -> None:
        """Later calls use these credentials, or fail with this error. Calls in flight finish as they began."""
        if credentials != self._credentials:
            self._credentials = credentials
            if self._clients:
                task = asyncio.create_task(_close_after(self.hook.timeout, self._clients), name="retire clients")
                self._retiring.add(task)
                task.add_done_callback(self._retiring.discard)
                self._clients = {}

    async def close(self) -> None:
        for task in self._retiring:
            task.cancel()
        await asyncio.gather(_close_after(0, self._clients), *self._retiring, return_exceptions=True)

    async def call(
        self, body: bytes, headers: Mapping[str, str], last: Tagged | None, room: Room | None = None
    ) -> tuple[bytes, Tagged | None]:
        """Posts `body`. Returns the hook's answer, and what to pass as `last` next time."""
        if last and last.expires < monotonic():
            last = None
        headers = {**headers, "If-None-Match": last.etag} if last else headers
        code, started = 0, monotonic()
        if self._meter:
            self._meter.started()
        try:
            async with asyncio.timeout(self.hook.timeout) as timeout:
                response = await self._post(body, headers)
                try:
                    code = response.status_code
                    return await self._read(response, last, room, timeout)
                finally:
                    await _release(response)
        except TimeoutError:
            raise HookError(f"no answer within the timeout of {self.hook.timeout:g}s") from None
        except (httpx.RemoteProtocolError, httpx.InvalidURL, ValueError) as error:  # these may quote the reply
            raise HookError(f"the reply is not whole HTTP ({type(error).__name__})") from None
        except httpx.TransportError as error:
            if isinstance(error, httpx.ReadError):
                self._reuses_from = monotonic() + _NO_REUSE_SECONDS  # it may close after each reply without saying so
            raise HookError(str(error)) from None
        finally:
            if self._meter:
                self._meter.ended(code, monotonic() - started)

    async def _post(self, body: bytes, headers: Mapping[str, str]) -> httpx.Response:
        url = self._url
        for _ in range(_MAX_REDIRECTS):
            credentials = self._credentials
            if isinstance(credentials, BrokerError):
                raise DefinitionError(str(credentials))
            sent = headers
            if url is not self._url and _origin(url) != self._origin:
                credentials = Credentials(ca=credentials.ca)
            elif authorization := credentials.authorization or self._url_login:
                sent = {**headers, "Authorization": authorization.decode()}
            address = self._httpx_url if url is self._url else str(url)
            request = post_request(address, url, {**_HEADERS, **sent} if sent else _ENCODED_HEADERS, body)
            response = await self._client(url, credentials).send(request, stream=True)
            if response.status_code not in (307, 308) or "location" not in response.headers:
                return response
            await _release(response)
            url = url.join(_as_written(response.headers["location"])).with_user(None)
        raise HookError(f"redirected more than {_MAX_REDIRECTS} times")

    def _client(self, url: URL, credentials: Credentials) -> HookClient:
        reuses = monotonic() >= self._reuses_from
        key = (self._origin if url is self._url else _origin(url), reuses)
        if key not in self._clients:
            tls = credentials.tls_context() if url.scheme == "https" else None
            self._clients[key] = HookClient(url, tls, proxy_for(str(url)), keep_alive=reuses)
        return self._clients[key]

    async def _read(
        self, response: httpx.Response, last: Tagged | None, room: Room | None, timeout: asyncio.Timeout
    ) -> tuple[bytes, Tagged | None]:
        code = response.status_code
        if last and code in (304, 412):
            return last.body, last
        if code != 200:
            raise await _refusal(response)
        headers = {name.lower(): value for name, value in response.headers.raw}  # httpx's own look-ups are slow
        if headers.get(b"content-encoding", b"identity") != b"identity":
            raise HookError("the answer is compressed, which was not asked for")
        body = await self._body(response, int(headers.get(b"content-length", 0)), room, timeout)
        etag, lifetime = headers.get(b"etag"), self.hook.etag_lifetime
        if lifetime and etag and etag.isascii():
            return body, Tagged(etag.decode(), body, monotonic() + lifetime)
        return body, None

    async def _body(
        self, response: httpx.Response, announced: int, room: Room | None, timeout: asyncio.Timeout
    ) -> bytes:
        size, reserved = 0, 0
        buffer: BytesIO | mmap = BytesIO()
        try:
            if announced <= self._max_bytes:
                async for chunk in chunks(response):
                    size += len(chunk)
                    if size > self._max_bytes:
                        break
                    if size > SMALL_BODY and isinstance(buffer, BytesIO):
                        reserved = announced or self._max_bytes
                        if room:
                            await _reserve(room, reserved, timeout)
                        # Off the heap, which would keep the memory of an endless answer after it is refused.
                        start, buffer = buffer.getvalue(), mmap(-1, reserved)
                        buffer.write(start)
                    buffer.write(chunk)
            if room and reserved > size:
                room.release(reserved - size)
            if max(size, announced) > self._max_bytes:
                raise HookError(f"the answer is larger than {self._max_bytes} bytes (--max-answer-bytes)")
            buffer.seek(0)
            return buffer.read(size)
        finally:
            buffer.close()


def retry_after(header: str) -> float | None:
    try:
        seconds = float(header) if header.isdigit() else _seconds_until(parsedate_to_datetime(header))
    except (ValueError, OverflowError):
        return None
    return min(seconds, _LONGEST_RETRY_AFTER) if seconds > 0 else None


def _seconds_until(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()


def _as_written(url: str) -> URL:
    """Escapes only what no URL can hold. Normalising the rest would break a signed URL."""
    return URL(_NOT_IN_A_URL.sub(lambda found: URL.build(path=found[0]).raw_path, url), encoded=True)


def _origin(url: URL) -> str:
    return f"{url.scheme}://{url.raw_host}:{url.port}"


async def _reserve(room: Room, size: int, timeout: asyncio.Timeout) -> None:
    """The wait is not the hook's doing, so its clock stands still."""
    now = asyncio.get_running_loop().time
    left = (timeout.when() or 0) - now()
    timeout.reschedule(None)
    await room.reserve(size)
    timeout.reschedule(now() + left)


async def _refusal(response: httpx.Response) -> HookError:
    code = response.status_code
    error = HookError(f"answered HTTP {code} {_PHRASES.get(code, '')}".rstrip())
    error.body = await _error_body(response)
    if code == 429:
        error.retry_after = retry_after(response.headers.get("retry-after", ""))
    return error


async def _error_body(response: httpx.Response) -> bytes:
    """As much of its start as comes soon. A body that stalls or breaks must not hide the status code."""
    body = b""
    with suppress(TimeoutError, httpx.TransportError):
        async with asyncio.timeout(_ERROR_BODY_SECONDS):
            async for chunk in chunks(response):
                body += chunk[: ERROR_BODY_BYTES - len(body)]
                if len(body) == ERROR_BODY_BYTES:
                    break
    return body


async def _release(response: httpx.Response) -> None:
    await chunks(response).aclose()
    # A response and its stream refer to each other, which would keep the request's body until the collector runs.
    response.stream = _NO_BODY


async def _close_after(seconds: float, clients: _Clients) -> None:
    try:
        await asyncio.sleep(seconds)
    finally:
        for client in clients.values():
            await client.aclose()
