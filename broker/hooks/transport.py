"""httpx on aiohttp's connections, which cost a fraction of the CPU of httpx's own."""

import ssl
from collections.abc import AsyncGenerator, Mapping
from typing import Self, cast

import aiohttp
import httpx
from yarl import URL

from broker.util.http import NETWORK_ERRORS, Origin, Reply, root_cause
from broker.util.network import trusting

_EXACT_URL = "exact_url"  # a request's extension: its URL as written, since httpx.URL resolves dot segments
_BODY = "body"  # a response's extension
_KEEP_ALIVE_SECONDS = 4  # small servers close an idle connection at 5, and a call on it would fail


class _NoCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Ignores them: a hook is never sent one, and looking for them in each reply is slow."""


class _NoAuth(httpx.Auth):
    def async_auth_flow(self, request: httpx.Request) -> AsyncGenerator[httpx.Request, httpx.Response]:
        return cast(AsyncGenerator[httpx.Request, httpx.Response], _SendOnce(request))


class _SendOnce:
    """A flow that is no asynchronous generator, since the event loop keeps a record of each of those."""

    def __init__(self, request: httpx.Request) -> None:
        self._request = request

    async def __anext__(self) -> httpx.Request:
        return self._request

    async def asend(self, response: httpx.Response) -> httpx.Request:
        raise StopAsyncIteration

    async def aclose(self) -> None:
        """It holds nothing."""


class HookClient(httpx.AsyncClient):
    """For the origin of `url`, with no timeout, decompression or cookies. Its errors never quote what a server sent."""

    def __init__(self, url: URL, tls: ssl.SSLContext | None, proxy: str | None, keep_alive: bool) -> None:
        transport = _Transport(url, tls, proxy, keep_alive)
        super().__init__(transport=transport, auth=_NoAuth(), trust_env=False, timeout=None)
        self._cookies = _NoCookies()


def post_request(address: httpx.URL | str, url: URL, headers: Mapping[str, str], body: bytes) -> httpx.Request:
    """`url` is the address as written. The empty timeout spares the client building one for each call."""
    extensions = {_EXACT_URL: url, "timeout": {}}
    return httpx.Request("POST", address, headers=headers, stream=httpx.ByteStream(body), extensions=extensions)


def chunks(response: httpx.Response) -> httpx.AsyncByteStream:
    """The body as it arrives, without the rechunking, counting and timing that the client adds."""
    body: _Body = response.extensions[_BODY]
    return body


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, url: URL, tls: ssl.SSLContext | None, proxy: str | None, keep_alive: bool) -> None:
        idle_seconds = _KEEP_ALIVE_SECONDS if keep_alive else None
        if tls is None and proxy and proxy.startswith("https:"):
            tls = trusting()
        self._connector = aiohttp.TCPConnector(
            ssl=tls or True, limit=0, force_close=not keep_alive, keepalive_timeout=idle_seconds
        )
        self._origin = Origin(self._connector, url, proxy=proxy)

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url: URL = request.extensions[_EXACT_URL]
        assert isinstance(request.stream, httpx.ByteStream)
        headers = [(name.decode(), value.decode()) for name, value in request.headers.raw]
        try:
            reply = await self._origin.send(request.method, url.raw_path_qs, headers, b"".join(request.stream))
        except NETWORK_ERRORS as error:
            raise _translated(error, url) from None
        body = _Body(reply, url)
        extensions = {_BODY: body, "reason_phrase": b""}  # without a phrase, the client looks one up for its log
        return httpx.Response(reply.head.code, headers=reply.head.raw_headers, stream=body, extensions=extensions)

    async def aclose(self) -> None:
        await self._connector.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, reply: Reply, url: URL) -> None:
        self._reply = reply
        self._url = url

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        body = self._reply.body
        try:
            if (body.exception() or not body.at_eof()) and (chunk := await body.readany()):
                return chunk
        except NETWORK_ERRORS as error:
            raise _translated(error, self._url) from None
        raise StopAsyncIteration

    async def aclose(self) -> None:
        self._reply.connection.release()


def _translated(error: Exception, url: URL) -> httpx.TransportError:
    """A ReadError says that an open connection was lost."""
    lost = isinstance(error, aiohttp.ClientConnectionError) and not isinstance(error, aiohttp.ClientConnectorError)
    return (httpx.ReadError if lost else httpx.TransportError)(_describe(error, url))


def _describe(error: BaseException, url: URL) -> str:
    """Names the failure's root cause, and never quotes text that the hook sent."""
    cause = root_cause(error)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientProxyConnectionError):
        return "cannot connect to the proxy"
    if isinstance(cause, ssl.SSLError):
        reason = getattr(cause, "verify_message", None) or getattr(cause, "reason", None) or "the handshake failed"
        return f"TLS with {url.host_port_subcomponent} failed: {reason}"
    if isinstance(cause, aiohttp.ServerDisconnectedError | ConnectionResetError | BrokenPipeError):
        hint = " (over TLS, it may have refused the client certificate)" if url.scheme == "https" else ""
        return f"closed the connection without an answer{hint}"
    if isinstance(cause, OSError):
        return f"cannot connect to {url.host_port_subcomponent}: {_why(cause)}"
    return f"the reply is not whole HTTP ({type(cause).__name__})"


def _why(error: OSError) -> str:
    return "connection refused" if isinstance(error, ConnectionRefusedError) else error.strerror or type(error).__name__
