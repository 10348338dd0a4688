"""Reading and writing single objects. Every reply goes into the store, so that a sync sees its own writes."""

import re
from collections.abc import Callable, Sequence

import msgspec

from broker.kube.cluster import Cluster
from broker.kube.connection import object_path
from broker.kube.listing import list_objects
from broker.model.actions import Action, How
from broker.model.approval import Approved
from broker.model.errors import ApiError
from broker.model.keys import Resource
from broker.model.stored import Stored, read_stored
from broker.util.jsontext import encode, yaml_safe_json
from broker.util.tasks import for_each

# Past so many objects, and so large a share of those around them, one list costs less than a request for each.
_LIST_FROM = 20
_LIST_SHARE = 0.05
_MISTYPED_FIELD = re.compile(r"into Go struct field \w*\.([\w.]+) of type")


async def write(
    cluster: Cluster, approved: Approved, *, as_user: str = "", before_sending: Callable[[], None] | None = None
) -> Stored | None:
    """Gives the object as the server now has it, or None when it is gone."""
    return await _send(cluster, approved.action, as_user, before_sending, dry_run=False)


async def dry_run(cluster: Cluster, action: Action, *, as_user: str = "") -> Stored | None:
    return await _send(cluster, action, as_user, None, dry_run=True)


async def _send(
    cluster: Cluster, action: Action, as_user: str, before_sending: Callable[[], None] | None, *, dry_run: bool
) -> Stored | None:
    resource, how = action.resource, action.how
    method, content_type = how.value
    path = object_path(resource.ref, action.namespace, "" if how is How.CREATE else action.name, action.subresource)
    query = {} if how is How.DELETE else {"fieldManager": action.manager}
    body = action.body
    if action.force:
        query["force"] = "true"
    if dry_run:
        query["dryRun"] = "All"
    if dry_run and how is How.DELETE and isinstance(body, dict):
        body = {**body, "dryRun": ["All"]}  # a delete with a body ignores its query, which only the audit log shows
    headers = {"Content-Type": content_type, **({"Impersonate-User": as_user} if as_user else {})}
    store = None if dry_run else cluster.store(resource.ref)
    sent = yaml_safe_json(body) if how is How.APPLY else encode(body)
    warnings: list[str] = []
    try:
        reply = await cluster.connection.request(
            method, path, query, sent, headers, before_sending=before_sending, warnings=warnings
        )
    except ApiError as error:
        safe = _without_secret(error, resource)
        if safe is not error and (fields := _fields_at_fault(error)):
            safe.args = (f"{safe}, because of {fields}",)
        raise safe from None
    # Any other warning about a Secret may quote its values.
    action.warnings = tuple(text for text in warnings if not resource.is_secret or text.startswith("unknown field"))
    stored = _read_reply(reply, resource, may_be_status=how is How.DELETE)
    if how is How.DELETE and (stored.gone or not stored.deleting):
        if store and action.live:
            store.vanished(action.live)
        return None
    if store:
        store.replied(stored, keep=True)
        stored = store.shared(stored)
    return None if stored.gone else stored


async def read(cluster: Cluster, resource: Resource, namespace: str, name: str, keep: bool = True) -> Stored | None:
    store = cluster.store(resource.ref)
    known = store.table.get(namespace, name) if store and store.table else None
    try:
        reply = await cluster.connection.request("GET", object_path(resource.ref, namespace, name))
    except ApiError as error:
        if not error.outdated:
            raise
        if store and known:
            store.vanished(known)
        return None
    stored = _read_reply(reply, resource)
    if store:
        store.replied(stored, keep)
    return stored


async def fetch_bodies(cluster: Cluster, resource: Resource, wanted: Sequence[Stored]) -> None:
    """Offers these objects to the store's listeners again, whole."""
    store = cluster.store(resource.ref)
    table = store.table if store else None
    namespaces = {stored.namespace for stored in wanted}
    scopes = namespaces if len(namespaces) == 1 or (table and table.watched_namespaces) else {""}
    if (
        store
        and table
        and len(wanted) >= max(_LIST_FROM, _LIST_SHARE * sum(len(table.within(scope)) for scope in scopes))
    ):
        unseen = {stored.uid: stored for stored in wanted}
        for namespace in scopes:
            async for stored in list_objects(cluster.connection, resource, namespace):
                unseen.pop(stored.uid, None)
                store.replied(stored, keep=False)
        wanted = list(unseen.values())
    await for_each(wanted, lambda stored: read(cluster, resource, stored.namespace, stored.name, keep=False))


def _fields_at_fault(error: ApiError) -> str:
    """Their paths, and nothing of their values. What the server cannot decode, it names only in its message."""
    fields = [*error.fields, *_MISTYPED_FIELD.findall(str(error))]
    fields += ["data, which is not base64"] if "illegal base64 data" in str(error) else []
    return ", ".join(list(dict.fromkeys(fields))[:10])


def _read_reply(reply: bytes, resource: Resource, may_be_status: bool = False) -> Stored:
    try:
        stored = read_stored(reply.rstrip(), resource)
        if stored.uid or (may_be_status and stored.decoded().get("status") == "Success"):
            return stored
    except (msgspec.DecodeError, UnicodeDecodeError):
        pass
    raise ApiError("the API server's reply cannot be read")


def _without_secret(error: ApiError, resource: Resource) -> ApiError:
    """What the server says about a Secret may quote its values. An apply's conflict names only keys and managers."""
    if not resource.is_secret or not error.code or (error.code == 409 and str(error).startswith("Apply failed with")):
        return error
    plain = ApiError(f"the API server answered {error.code} {error.reason}".rstrip(), error.code, error.reason)
    plain.retry_after, plain.by_admission = error.retry_after, error.by_admission
    return plain
