"""HTTP requests on aiohttp's connector, writer and parser, without its session.

A session prepares cookies, redirects, traces and a task for each request, which took a seventh of the broker's CPU.
"""

import asyncio
import ssl
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import aiohttp
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage, StreamWriter
from yarl import URL

NETWORK_ERRORS = (aiohttp.ClientError, HttpProcessingError, OSError)

_NO_TIMEOUT = aiohttp.ClientTimeout()  # the caller's asyncio.timeout costs less
_IDEMPOTENT = ("GET", "PUT", "DELETE")
_LARGE_BYTES = 512 * 1024
_READ_AHEAD_BYTES = 64 * 1024  # with aiohttp's 256 KiB, each reply that comes fast takes over a MiB of the heap


class Reply(NamedTuple):
    head: RawResponseMessage
    body: aiohttp.StreamReader
    connection: Connection  # to be released. It is reused only if the whole body has come


def root_cause(error: BaseException) -> BaseException:
    """Drops the tracebacks on the way. A connection keeps its error, whose frames hold it and the request's body."""
    error.__traceback__ = None
    return root_cause(error.__cause__) if error.__cause__ and not isinstance(error, TimeoutError) else error


class Origin:
    """One server, and all that is the same in every request to it."""

    def __init__(
        self,
        connector: aiohttp.BaseConnector,
        url: URL,
        *,
        headers: Mapping[str, str] | None = None,
        tls: ssl.SSLContext | None = None,
        server_name: str | None = None,
        proxy: str | None = None,
        decompress: bool = False,
        most_headers: int = 128,
        longest_header: int = 8190,
    ) -> None:
        self._connector = connector
        self._decompress, self._most_headers, self._longest_header = decompress, most_headers, longest_header
        # It is never sent. The connector reads from it where to connect, and adds a proxy's credentials to it.
        self._template = aiohttp.ClientRequest(
            "GET",
            url.origin(),
            headers={**(headers or {}), **({"Connection": "close"} if connector.force_close else {})},
            skip_auto_headers=("Accept-Encoding",),
            loop=asyncio.get_running_loop(),
            ssl=tls or True,
            server_hostname=server_name,
            proxy=URL(proxy) if proxy else None,
        )
        self._prefix = str(url.origin()) if proxy and url.scheme == "http" else ""  # a proxy is sent the whole URL

    async def send(
        self,
        method: str,
        target: str,
        headers: Mapping[str, str] | Iterable[tuple[str, str]],
        body: bytes | None,
        before_sending: Callable[[], None] | None = None,
    ) -> Reply:
        """`target` is an escaped path and query. Nothing is awaited between `before_sending` and the first byte."""
        may_repeat = method in _IDEMPOTENT  # once, since the server may have just closed an idle connection
        while True:
            connection = await self._connector.connect(self._template, [], _NO_TIMEOUT)
            try:
                if before_sending:
                    before_sending()
                return await self._exchange(connection, f"{method} {self._prefix}{target} HTTP/1.1", headers, body)
            except BaseException as error:
                connection.close()  # or the next request on it would be given this one's reply
                if not (may_repeat and isinstance(error, aiohttp.ClientConnectionError)) or self._connector.closed:
                    raise
                may_repeat = False

    async def _exchange(
        self,
        connection: Connection,
        line: str,
        headers: Mapping[str, str] | Iterable[tuple[str, str]],
        body: bytes | None,
    ) -> Reply:
        protocol, sent = connection.protocol, self._template.headers.copy()
        assert protocol is not None
        protocol.set_response_params(
            read_until_eof=True,
            read_bufsize=_READ_AHEAD_BYTES,
            auto_decompress=self._decompress,
            max_headers=self._most_headers,
            max_field_size=self._longest_header,
        )
        sent.update(headers)
        if body is not None:
            sent["Content-Length"] = str(len(body))
        writer = StreamWriter(protocol, self._template.loop)
        await writer.write_headers(line, sent)
        if not body or len(body) > _LARGE_BYTES:  # to send both in one write, aiohttp would copy the body
            writer.send_headers()
        if body:
            await writer.write(body, drain=False)  # a server may reply before it has read all
        while True:
            head, content = await protocol.read()
            if not 100 <= head.code < 200 or head.code == 101:
                return Reply(head, content, connection)
