"""What a failing request keeps in memory. The collector runs rarely, so nothing large may wait for it in a cycle."""

import asyncio
import gc
import sys
import tracemalloc
from contextlib import closing

import pytest
import uvloop

from broker.kube.connection import Connection
from broker.kube.login import Login
from broker.model.errors import ApiError, HookError
from broker.util.network import trusting
from tests.faults.bad_hook import BadHook
from tests.hooks.test_webhook import raw_server, webhook_for

FAILURES = {
    "refused": b"HTTP/1.0 403 Forbidden\r\n\r\n{}",
    "unauthorized": b"HTTP/1.0 401 Unauthorized\r\n\r\n{}",
    "throttled": b"HTTP/1.0 429 Too Many Requests\r\nRetry-After: 600\r\n\r\n{}",
    "cut short": b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{}",
    "not HTTP": b"hello\r\n\r\n",
    "hung up": b"",
}


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def hook_at(url):
    hook = webhook_for(url)
    return hook, lambda body: hook.call(body, {}, None)


def api_server_at(url):
    connection = Connection(Login(url, trusting()))
    return connection, lambda body: connection.request("POST", "/", body=body)


@pytest.mark.parametrize("client_at", [hook_at, api_server_at])
@pytest.mark.parametrize("failure", FAILURES)
def test_a_failed_request_lets_go_of_its_body(no_collector, client_at, failure):
    body = bytes(1000)
    references = sys.getrefcount(body)

    async def send_once(send, body):
        try:
            await send(body)
        except (HookError, ApiError):
            return "failed"

    async def fail(url):
        client, send = client_at(url)
        outcomes = [await send_once(send, body) for _ in range(2)]
        await client.close()
        return outcomes

    with raw_server(FAILURES[failure]) as (url, _):
        assert uvloop.run(fail(url)) == ["failed", "failed"]
    assert sys.getrefcount(body) == references


def test_endless_answers_at_once_take_little_of_the_heap():
    """The allocator keeps the heap's peak, and these buffers are outside --max-bytes-in-flight."""
    calls = 12

    async def peak(url):
        hook = webhook_for(url)
        tracemalloc.start()
        try:
            errors = await asyncio.gather(*(hook.call(b"{}", {}, None) for _ in range(calls)), return_exceptions=True)
            assert all("is larger than" in str(error) for error in errors)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            await hook.close()

    with closing(BadHook(lambda *_: {})) as server, server.misbehaving("never ends"):
        assert uvloop.run(peak(server.url)) < calls * 1_000_000
