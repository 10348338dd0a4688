"""What a test can do with a cluster, in memory or real."""

import types
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, overload

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal

from broker.model.errors import BrokerError
from broker.model.keys import Resource, ResourceRef
from broker.model.manifests import read_manifests
from broker.model.record import Event
from broker.plan.manifests import with_metadata
from broker.preview.catalog import Catalog
from broker.sandbox.local_hooks import LocalHooks
from broker.sdk import Object, kinds
from broker.sdk.answers import as_json, as_manifest
from broker.sdk.observed import child_rules
from broker.testing.project import CRD, ProjectUnderTest
from broker.util.jsontext import Json

K = TypeVar("K", bound=Object)
Kind = type[Object] | str
Cascade = Literal["Background", "Foreground", "Orphan"]
_BUILT_IN: list[type[Object]] = [
    kind for kind in vars(kinds).values() if isinstance(kind, type) and hasattr(kind, "api_version")
]


class RefusedError(BrokerError):
    """The cluster refused a write that the test made."""


class Cluster(ABC):
    """Every method that changes something returns once the broker has settled.

    A kind is a class of the SDK, or a name as kubectl takes it: "Deployment", "greeters.example.com".
    """

    namespace = "default"
    """For objects that name none."""
    allow_failures = False
    """Otherwise a sync that still fails once all has settled fails the test, unless the hook declared the error."""

    def __init__(self, directory: Path) -> None:
        self.project = ProjectUnderTest(directory)
        self._crds = list(self.project.crds)
        self._catalog = Catalog(self._crds)
        self._refs = dict.fromkeys(_refs_in([controller["spec"] for controller in self.project.controllers]))
        self._hooks = LocalHooks()
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup:
            self._portal = self._cleanup.enter_context(start_blocking_portal())
            if router := getattr(self.project.app, "router", None):
                lifespan = router.lifespan_context(self.project.app)
                self._cleanup.enter_context(self._portal.wrap_async_context_manager(lifespan))
            self._cleanup.callback(self._hooks.stop)
            self._hooks.restart(self.project.as_project())
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def apply(self, *manifests: Any) -> None:
        """Takes dicts, models, and paths of files, which are relative to the controller's directory."""
        for given in manifests:
            is_path = isinstance(given, str | Path)
            for obj in read_manifests(self.project.directory / given) if is_path else [as_manifest(given)]:
                resource = self._learn(obj)
                self._apply(
                    resource, with_metadata(obj, namespace=self._place(resource, obj["metadata"].get("namespace")))
                )
        self.settle()

    def edit(self, kind: Kind, name: str, namespace: str | None = None, **fields: Any) -> None:
        """Merges `fields`, such as `spec={"replicas": 3}` or `status=...`, into the object. None removes a field."""
        resource, obj = self._existing(kind, name, namespace)
        patch = as_json(fields)
        if resource.has_status and "status" in patch:
            self._patch(resource, obj, {"status": patch.pop("status")}, "status")
        if patch:
            self._patch(resource, obj, patch, "")
        self.settle()

    def delete(self, kind: Kind, name: str, namespace: str | None = None, *, cascade: Cascade = "Background") -> None:
        self._delete(*self._existing(kind, name, namespace), cascade)
        self.settle()

    def make_ready(self, kind: Kind, name: str, namespace: str | None = None) -> None:
        """As when its Pods have started, its Job has completed, or its own controller says Ready."""
        self._make(*self._existing(kind, name, namespace), ready=True)
        self.settle()

    def make_failed(self, kind: Kind, name: str, namespace: str | None = None) -> None:
        """As when a Pod or Job has failed, a Deployment has passed its deadline, or its own controller is stalled."""
        self._make(*self._existing(kind, name, namespace), ready=False)
        self.settle()

    def settle(self) -> None:
        """Syncs every parent until nothing changes. Call it where time would pass, as after `resync_after`."""
        __tracebackhide__ = True
        if (failures := self._settle()) and not self.allow_failures:
            raise AssertionError("\n".join(failures))

    @overload
    def get(self, kind: type[K], name: str, namespace: str | None = None) -> K: ...
    @overload
    def get(self, kind: str, name: str, namespace: str | None = None) -> Object: ...
    def get(self, kind: Kind, name: str, namespace: str | None = None) -> Object:
        """Fails the test when there is no such object."""
        return self._read(kind, *self._existing(kind, name, namespace))

    @overload
    def all(self, kind: type[K], namespace: str | None = None) -> list[K]: ...
    @overload
    def all(self, kind: str, namespace: str | None = None) -> list[Object]: ...
    def all(self, kind: Kind, namespace: str | None = None) -> list[Any]:
        """In the order of their names."""
        resource = self._resource(kind)
        return [self._read(kind, resource, obj) for _, obj in sorted(self._by_name(resource, namespace).items())]

    def names(self, kind: Kind, namespace: str | None = None) -> list[str]:
        return sorted(self._by_name(self._resource(kind), namespace))

    def events(self, kind: Kind, name: str, namespace: str | None = None) -> list[Event]:
        """Each has a `type`, a `reason` and a `message`. One that repeats is listed once."""
        return list(dict.fromkeys(self._events(self._existing(kind, name, namespace)[1]["metadata"]["uid"])))

    def client_for(self, app: Any) -> httpx.Client:
        """A client that reaches an ASGI app, such as the mock of an outside service, with no port."""
        return httpx.Client(transport=_InProcess(self._portal, app), base_url="http://mock")

    @abstractmethod
    def restart_broker(self) -> None:
        """The broker forgets all that it held in memory. This does not wait for it to settle."""

    @abstractmethod
    def _start(self) -> None: ...
    @abstractmethod
    def _list(self, resource: Resource, namespace: str) -> list[Json]: ...
    @abstractmethod
    def _apply(self, resource: Resource, obj: Json) -> None: ...
    @abstractmethod
    def _patch(self, resource: Resource, obj: Json, patch: Json, subresource: str) -> None: ...
    @abstractmethod
    def _delete(self, resource: Resource, obj: Json, cascade: Cascade) -> None: ...
    @abstractmethod
    def _make(self, resource: Resource, obj: Json, *, ready: bool) -> None: ...
    @abstractmethod
    def _events(self, uid: str) -> list[Event]: ...
    @abstractmethod
    def _settle(self) -> list[str]:
        """Gives a line for each sync that failed in the end."""

    def _learn(self, obj: Json) -> Resource:
        if obj["kind"] == CRD:
            self._crds.append(obj)
            self._catalog = Catalog(self._crds)
        resource = Catalog(self._crds).resource_of(obj["apiVersion"], obj["kind"])  # which a catalog would remember
        if not self._catalog.knows(resource.ref):
            raise RefusedError(f"the cluster has no {resource.type_key}; apply its CRD first")
        self._refs[resource.ref] = None
        return resource

    def _resource(self, kind: Kind) -> Resource:
        if not isinstance(kind, str):
            return self._catalog.resource(ResourceRef(kind.api_version, kind.plural))
        for ref in (*self._refs, *(ResourceRef(each.api_version, each.plural) for each in _BUILT_IN)):
            if (resource := self._catalog.resource(ref)).is_called(kind):
                return resource
        raise LookupError(f"no controller declares a kind {kind}, and none was applied")

    def _place(self, resource: Resource, namespace: str | None) -> str:
        return (namespace or self.namespace) if resource.namespaced else ""

    def _by_name(self, resource: Resource, namespace: str | None) -> dict[str, Json]:
        return {obj["metadata"]["name"]: obj for obj in self._list(resource, self._place(resource, namespace))}

    def _existing(self, kind: Kind, name: str, namespace: str | None) -> tuple[Resource, Json]:
        __tracebackhide__ = True
        resource = self._resource(kind)
        if name not in (found := self._by_name(resource, namespace)):
            raise AssertionError(f"there is no {resource.kind} {name}; there are: {', '.join(sorted(found)) or 'none'}")
        return resource, found[name]

    def _read(self, kind: Kind, resource: Resource, obj: Json) -> Object:
        rules = (rule for controller in self.project.controllers for rule in child_rules({"controller": controller}))
        own = (rule for rule in rules if ResourceRef(rule["apiVersion"], rule["resource"]) == resource.ref)
        return (_untyped(resource) if isinstance(kind, str) else kind).read(obj, rule=next(own, None))


class _InProcess(httpx.BaseTransport):
    def __init__(self, portal: BlockingPortal, app: Any) -> None:
        self._portal, self._transport = portal, httpx.ASGITransport(app)

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        request.read()
        response = self._portal.call(self._transport.handle_async_request, request)
        return httpx.Response(response.status_code, headers=response.headers, content=self._portal.call(response.aread))


@cache
def _untyped(resource: Resource) -> type[Object]:
    (api_version, plural, _), namespaced = resource.ref, resource.namespaced
    return types.new_class(
        resource.kind, (Object,), {"api_version": api_version, "plural": plural, "namespaced": namespaced}
    )


def _refs_in(value: Any) -> Iterator[ResourceRef]:
    if isinstance(value, dict) and "apiVersion" in value and "resource" in value:
        yield ResourceRef(value["apiVersion"], value["resource"])
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _refs_in(inner)
