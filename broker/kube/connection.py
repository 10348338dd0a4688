"""HTTP to one API server."""

import asyncio
import re
import socket
import ssl
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from time import monotonic

import aiohttp
import msgspec
import structlog
from yarl import URL

from broker.kube.login import Login, LoginSource
from broker.model.errors import ApiError, SetupError
from broker.model.keys import ResourceRef
from broker.util.http import NETWORK_ERRORS, Origin, Reply, root_cause
from broker.util.jsontext import Json, decode, dig
from broker.util.network import USER_AGENT, os_problem, retry_after
from broker.util.tasks import cancel
from broker.util.token_bucket import TokenBucket

REQUEST_SECONDS = 60
_LOGIN_SECONDS = 60
_THROTTLED_TRIES = 5
_LONGEST_RETRY_AFTER = 600  # a gateway that asks for more must not keep the broker blind for hours
_KEEPALIVE_SECONDS = 15
_HEADERS = {"User-Agent": USER_AGENT, "Accept": "application/json"}
_BY_ADMISSION = re.compile(r"admission webhook \"|ValidatingAdmissionPolicy '")  # no code tells these apart
LONGEST_LINE = 64 * 1024 * 1024  # far more than etcd can store

_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')

RequestMeter = Callable[[str, int], None]  # method and status code

log = structlog.get_logger()


class StreamCut(ApiError):
    """A stream was open, and then broke or fell silent, as behind a load balancer with an idle timeout."""


class _Status(msgspec.Struct):
    kind: str = ""
    code: int = 0
    reason: str = ""
    message: str = ""
    details: dict[str, object] | None = None


def status_error(body: bytes | msgspec.Raw, code: int = 0) -> ApiError:
    try:
        status = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        status = _Status()  # a proxy's page, say
    code = code or status.code
    if status.kind != "Status":
        status.reason = ""  # a gateway's own JSON, which is no verdict on the request
    if status.reason == "NotFound" and not (status.details or {}).get("name"):
        status.reason = ""  # the path is not served, which says nothing about the object
    by_admission = status.kind == "Status" and bool(_BY_ADMISSION.search(status.message))
    reason = status.reason or ("Denied" if by_admission else "")  # a webhook need not give one
    error = ApiError(status.message or f"the API server answered HTTP {code}", code, reason)
    error.by_admission = by_admission
    if isinstance(causes := (status.details or {}).get("causes"), list):
        error.causes = tuple((str(dig(each, "field") or ""), str(dig(each, "message") or "")) for each in causes)
    return error


def read_document(reply: bytes, kind: str) -> Json:
    """A gateway may answer 200 with a body of its own, which must not pass for the API server's."""
    with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        document = decode(reply)
        if isinstance(document, dict) and document.get("kind") == kind:
            return document
    raise ApiError(f"the API server's reply is not a {kind}")


def api_root(ref: ResourceRef) -> str:
    return f"/apis/{ref.api_version}" if "/" in ref.api_version else f"/api/{ref.api_version}"


def object_path(ref: ResourceRef, namespace: str = "", name: str = "", subresource: str = "") -> str:
    segments = ("namespaces" if namespace else "", namespace, ref.plural, name, subresource)
    if namespace in (".", "..") or name in (".", "..") or "/" in namespace + name:
        raise ApiError(f"{namespace[:63]}/{name[:253]} is not a valid name", 422, "Invalid")
    return URL.build(path="/".join([api_root(ref), *filter(None, segments)])).raw_path


@lru_cache(maxsize=64)
def _query_string(*query: tuple[str, str]) -> str:
    return URL.build(query=query).raw_query_string


async def _read(reply: Reply) -> bytes:
    try:
        return await reply.body.read()
    finally:
        reply.connection.release()


async def _refusal(reply: Reply) -> ApiError:
    error = status_error(await _read(reply), reply.head.code)
    if reply.head.code == 429 or reply.head.code >= 500:
        error.retry_after = retry_after(reply.head.headers.get("Retry-After", ""), _LONGEST_RETRY_AFTER)
    return error


def _throttled(pause: float) -> ApiError:
    error = ApiError("the API server answered 429, and asked for a pause", 429, "TooManyRequests")
    error.retry_after = pause
    return error


def _keepalive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Sends TCP keepalives, without which a NAT or a load balancer forgets a quiet watch and tells neither end."""
    opened = socket.socket(*address[:3])
    opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):  # macOS has the second for Linux's first
        if hasattr(socket, name):
            opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEPALIVE_SECONDS)
    return opened


class Connection:
    def __init__(
        self,
        login: Login,
        renew: LoginSource | None = None,
        rate: TokenBucket | None = None,
        meter: RequestMeter | None = None,
    ) -> None:
        self.login = login
        self._renew = renew
        self._renewed = monotonic()
        self._renewal: asyncio.Task[str] | None = None
        self._rate = rate
        self._meter = meter
        self._throttled_until: dict[tuple[str, str], float] = {}  # by method and path
        # No limit on the pool, which watches would use up. Workers bound the rest.
        self._connector = aiohttp.TCPConnector(limit=0, socket_factory=_keepalive_socket)
        self._route: tuple[Login, Origin, str] | None = None

    async def close(self) -> None:
        """Closes the connections, which fails the requests in flight."""
        await self._connector.close()
        await cancel([self._renewal] if self._renewal else [])

    async def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        *,
        seconds: float = REQUEST_SECONDS,
        urgent: bool = False,
        before_sending: Callable[[], None] | None = None,
        warnings: list[str] | None = None,  # takes those of the reply
    ) -> bytes:
        """`urgent` skips the rate limit. `before_sending` may raise WriteBarred, and is called after every wait."""
        if self._rate and not urgent:
            await asyncio.sleep(self._rate.reserve())
        try:
            deadline = asyncio.get_running_loop().time() + seconds
            async with asyncio.timeout_at(deadline):
                reply = await self._send(method, path, query, body, headers, before_sending, deadline)
                if warnings is not None and "Warning" in reply.head.headers:
                    quoted = _WARNING.findall(",".join(reply.head.headers.getall("Warning")))
                    warnings += [re.sub(r"\\(.)", r"\1", text) for text in quoted]
                return await _read(reply)
        except NETWORK_ERRORS as error:
            raise _unreachable(error) from None

    async def lines(self, path: str, query: Mapping[str, str], seconds: float) -> AsyncGenerator[list[bytes], None]:
        """A stream's whole lines, as they come. The first batch is empty, and says that the stream is open."""
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        try:
            async with asyncio.timeout_at(deadline):
                reply = await self._send("GET", path, query, None, None, None, deadline)
            expiry = loop.call_at(deadline, reply.body.set_exception, TimeoutError())
            try:
                yield []
                unfinished = bytearray()
                while chunk := await reply.body.readany():
                    if b"\n" in chunk:
                        *whole, rest = b"".join((unfinished, chunk)).split(b"\n")
                        unfinished = bytearray(rest)
                        yield whole
                    elif len(unfinished) < LONGEST_LINE:
                        unfinished += chunk
                    else:
                        raise ApiError(f"a watch event is longer than {LONGEST_LINE} bytes")
                if unfinished:
                    raise StreamCut("the watch was cut in the middle of an event")
            except NETWORK_ERRORS as error:
                raise StreamCut(str(_unreachable(error))) from None
            finally:
                expiry.cancel()
                reply.connection.release()
        except NETWORK_ERRORS as error:
            raise _unreachable(error) from None

    async def _send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: bytes | None,
        headers: Mapping[str, str] | None,
        before_sending: Callable[[], None] | None,
        deadline: float,
    ) -> Reply:
        target = f"{path}?{_query_string(*query.items())}" if query else path
        tries = 0
        while True:
            if self._throttled_until:
                await self._wait_out_throttling((method, path), deadline)
            if monotonic() - self._renewed > _LOGIN_SECONDS:
                self._log_in_again(refused=False)
            if self._connector.closed:
                raise ApiError("the cluster is disconnected")
            if before_sending:
                before_sending()
            login, code = self.login, 0
            try:
                origin, base_path = self._origin(login)
                reply = await origin.send(method, base_path + target, headers or (), body, before_sending)
                code = reply.head.code
            finally:
                if self._meter:
                    self._meter(method, code)
            if code < 300:
                return reply
            tries += 1
            try:  # a variable that outlived the `raise` would tie the error to this frame, and so to the body
                raise await _refusal(reply)
            except ApiError as error:
                if code == 429 and error.retry_after:
                    self._throttled_until[method, path] = asyncio.get_running_loop().time() + error.retry_after
                    if tries >= _THROTTLED_TRIES:
                        raise
                elif not (code == 401 and tries == 1 and await self._has_newer_login(login)):
                    raise

    def _origin(self, login: Login) -> tuple[Origin, str]:
        """Also gives the path in the server's address, which a proxy in front of many clusters has."""
        if self._route is None or self._route[0] is not login:
            url = URL(login.server, encoded=True)
            origin = Origin(
                self._connector,
                url,
                headers=_HEADERS | ({"Authorization": login.authorization} if login.authorization else {}),
                tls=login.tls,
                server_name=login.server_name,
                proxy=login.proxy,
                decompress=True,
                # The reply to a write has a Warning header for each unknown field, which quotes it.
                most_headers=1024,
                longest_header=64 * 1024,
            )
            self._route = login, origin, url.raw_path.rstrip("/")
        return self._route[1:]

    async def _wait_out_throttling(self, request: tuple[str, str], deadline: float) -> None:
        """A 429 holds all requests like it. One that has too little time fails unsent, and says how long to wait."""
        now = asyncio.get_running_loop().time()
        self._throttled_until = {key: until for key, until in self._throttled_until.items() if until > now}
        pause = self._throttled_until.get(request, now) - now
        if pause and pause >= (deadline - now) / 2:
            raise _throttled(pause)
        await asyncio.sleep(pause)

    async def _has_newer_login(self, refused: Login) -> bool:
        if self.login == refused and monotonic() - self._renewed > 1:
            self._log_in_again(refused=True)
        if self.login == refused and (renewal := self._renewal):
            # Shared, and not cancelled with this request: a plugin may take longer than a Lease's request has.
            await asyncio.wait([renewal])
            if not renewal.cancelled() and (problem := renewal.result()):
                raise ApiError(problem, 401, "Unauthorized")
        return self.login != refused

    def _log_in_again(self, refused: bool) -> None:
        if self._renew and not self._connector.closed and (self._renewal is None or self._renewal.done()):
            self._renewal = asyncio.create_task(self._renew_with(self._renew, refused), name="renew the login")

    async def _renew_with(self, source: LoginSource, refused: bool) -> str:
        """Renews the login, or returns what went wrong. The old credentials then stay, since they may still work."""
        try:
            self.login = await source(refused)
        except SetupError as error:
            log.warning("the cluster's credentials were not renewed", error=str(error))
            return str(error)
        finally:
            self._renewed = monotonic()
        return ""


def _unreachable(error: BaseException) -> ApiError:
    """The error for a failed connection. It names no address, since a remote cluster's comes from a Secret."""
    error = root_cause(error)
    if isinstance(error, TimeoutError):
        return ApiError("the API server did not answer in time")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return ApiError(f"the proxy to the API server answered HTTP {error.status}")
    if isinstance(error, ssl.SSLError):
        reason = getattr(error, "verify_message", None) or getattr(error, "reason", None) or "the handshake failed"
        return ApiError(f"TLS with the API server failed: {reason}")
    if isinstance(error, OSError):
        return ApiError(f"cannot reach the API server: {os_problem(error)}")
    if isinstance(error, aiohttp.ServerDisconnectedError | aiohttp.ClientPayloadError):
        return ApiError("cannot reach the API server: the connection was closed")
    return ApiError(f"cannot reach the API server: {type(error).__name__}")
