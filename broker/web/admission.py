"""The TLS server that the API server sends its reviews to."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

import msgspec
from fastapi import FastAPI, HTTPException, Request, Response
from starlette.requests import ClientDisconnect

from broker.admission.server import LONGEST_REVIEW_SECONDS, AdmissionServer
from broker.admission.settings import AdmissionSettings
from broker.controller.manager import Broker
from broker.model.errors import BrokerError
from broker.web.app import new_app
from broker.web.serving import serving

_MIB = 1024 * 1024
_MOST_BYTES = {"mutate": 8 * _MIB, "validate": 8 * _MIB, "dry-run": 8 * _MIB, "convert": 64 * _MIB}


@asynccontextmanager
async def serving_admission(
    broker: Broker, settings: AdmissionSettings, listener: socket.socket, stop: asyncio.Event
) -> AsyncIterator[asyncio.Event]:
    """Gives an event that is set some time after `stop`, once the API server sends no more reviews."""
    server, drained = AdmissionServer(broker, settings), asyncio.Event()
    endpoint = _Endpoint(server)

    async def serve() -> None:
        await server.has_certificate.wait()  # until then, connections wait in the listener's backlog
        async with serving(endpoint.app(), listener, server.certificates.tls):
            await asyncio.Future()

    async def drain() -> None:
        await stop.wait()
        if server.has_certificate.is_set():
            await endpoint.drain(settings.drain_seconds)
        await server.stop_renewing()
        drained.set()

    server.start_task(serve())
    server.start_task(drain())
    try:
        yield drained
    finally:
        await server.close()


class _Endpoint:
    def __init__(self, server: AdmissionServer) -> None:
        self._server = server
        self._in_flight = 0
        self._is_draining = False

    async def drain(self, seconds: float) -> None:
        """A Service sends to a Pod for a while after its SIGTERM, and open connections stay until we close them."""
        self._is_draining = True
        await asyncio.sleep(seconds)
        deadline = monotonic() + LONGEST_REVIEW_SECONDS / 2
        while self._in_flight and monotonic() < deadline:
            await asyncio.sleep(0.02)

    def app(self) -> FastAPI:
        app = new_app()
        # A plain route, since FastAPI's parameter validation would only add to every apply's latency.
        app.add_route("/{role}/{kind}/{name}/{token}", self._review, methods=["POST"])
        return app

    async def _review(self, request: Request) -> Response:
        role, kind, name, _ = request.path_params.values()
        controller = self._server.authenticate(request.scope["path"], role, kind, name)
        if controller is None:
            raise HTTPException(404, headers={"Connection": "close"})
        seconds = _seconds_left(request)
        self._in_flight += 1
        try:
            body = await _read(request, _MOST_BYTES[role])
            if role == "convert":
                reply = await self._server.convert(controller, body, seconds)
            else:
                reply = await self._server.admit(role, controller, body, seconds)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError, ClientDisconnect):
            raise HTTPException(400, "the body is not a review that can be read") from None
        except BrokerError as error:
            raise HTTPException(503, str(error)) from None
        finally:
            self._in_flight -= 1
        return Response(
            reply, headers={"Connection": "close"} if self._is_draining else None, media_type="application/json"
        )


def _seconds_left(request: Request) -> float:
    """The API server gives its own timeout rounded up to a second, as in `?timeout=12s`."""
    text = request.query_params.get("timeout", "").removesuffix("s")
    seconds = min(int(text), LONGEST_REVIEW_SECONDS) if text.isdecimal() and len(text) < 4 else LONGEST_REVIEW_SECONDS
    return max(seconds - 1, 0.5)


async def _read(request: Request, most: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > most:
        raise _too_large(most)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise _too_large(most)
    return bytes(body)


def _too_large(most: int) -> HTTPException:
    return HTTPException(413, f"a review has at most {most // _MIB} MiB", {"Connection": "close"})
