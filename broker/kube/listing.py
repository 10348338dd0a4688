"""Lists, a page at a time, and never from the server's stale cache."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from broker.kube.connection import Connection, object_path
from broker.kube.store import Feed
from broker.model.errors import ApiError
from broker.model.keys import Resource
from broker.model.stored import Stored, read_stored, version_number
from broker.util.outline import decode_outline

_FIRST_PAGE, _SMALLEST_PAGE, _LARGEST_PAGE = 16, 4, 1000  # objects, each of which may have over a megabyte
_GROWTH = 8  # from page to page, since the first few objects say little about the size of the others
_PAGE_BYTES = 1_500_000  # the target size of a page, which is in memory several times while it is decoded


class _PageMetadata(msgspec.Struct, rename={"resource_version": "resourceVersion", "next": "continue"}):
    resource_version: str | int | None = None
    next: str | None = None


class Page(msgspec.Struct):
    metadata: _PageMetadata
    items: list[msgspec.Raw] | None  # required, so that a gateway's JSON is never an empty list

    @property
    def version(self) -> int:
        return version_number(self.metadata.resource_version or 0)


_decode_page = msgspec.json.Decoder(Page).decode


def feed_query(feed: Feed) -> dict[str, str]:
    escaped = feed.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return {"fieldSelector": f"metadata.name={escaped}"} if feed.name else {}


def read_listed(item: msgspec.Raw, resource: Resource) -> Stored:
    """Metrics and their like have no UID or version. Their name stands for the one, and their content for the other."""
    body = bytes(item)
    try:
        stored = read_stored(body, resource)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise _not_a_list(error) from None
    stored.uid = stored.uid or f"{resource.ref.plural}/{stored.namespace}/{stored.name}"
    stored.version = stored.version or hash(body)
    return stored


async def list_objects(
    connection: Connection, resource: Resource, namespace: str, name: str = ""
) -> AsyncGenerator[Stored, None]:
    async for page in pages(connection, resource, Feed(namespace, name)):
        for item in page.items or ():
            yield read_listed(item, resource)


async def find_by_list(connection: Connection, resource: Resource, name: str) -> Stored | None:
    """Reads a cluster-scoped object for a role that need not have `get`."""
    found = [stored async for stored in list_objects(connection, resource, "", name)]
    return found[0] if found else None


async def latest_version(connection: Connection, resource: Resource, feed: Feed) -> int:
    async with aclosing(pages(connection, resource, feed, first_page=1)) as listed:
        return (await anext(listed)).version


async def pages(
    connection: Connection, resource: Resource, feed: Feed, first_page: int = _FIRST_PAGE
) -> AsyncGenerator[Page, None]:
    query = {"limit": str(first_page), **feed_query(feed)}
    while True:
        reply = await connection.request("GET", object_path(resource.ref, feed.namespace), query)
        try:
            page, _ = decode_outline(_decode_page, reply)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:  # a gateway's own 200, say
            raise _not_a_list(error) from None
        yield page
        if not page.metadata.next:
            return
        query["continue"] = page.metadata.next
        fitting = len(page.items or ()) * _PAGE_BYTES // len(reply)
        query["limit"] = str(min(max(fitting, _SMALLEST_PAGE), int(query["limit"]) * _GROWTH, _LARGEST_PAGE))


def _not_a_list(error: Exception) -> ApiError:
    return ApiError(f"the API server's reply is not a list: {error}")
