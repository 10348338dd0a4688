"""A broker process on a real local control plane."""

import re
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import time_ns
from uuid import uuid4

import httpx
from prometheus_client.parser import text_string_to_metric_families

from broker.api.crds import all_crds
from broker.definition.controller import Defaults
from broker.model import names
from broker.model.conditions import find_condition
from broker.model.keys import Resource
from broker.model.record import Event
from broker.model.stored import read_stored
from broker.plan.readiness import lagging, unready
from broker.preview.dry_run import compile_named
from broker.sandbox.cluster import Cluster as Client
from broker.sandbox.control_plane import ControlPlane
from broker.sandbox.errors import SandboxError
from broker.sandbox.installer import Installer, local_admission_flags
from broker.sandbox.kubelet import OPT_OUT
from broker.sandbox.process import Process, reserved_port, wait
from broker.sdk.kinds import Namespace, Pod
from broker.testing.cluster import Cascade, Cluster, RefusedError
from broker.testing.statuses import status_when
from broker.util.jsontext import Json, dig, encode
from broker.web.serving import serving

_SECONDS = 60
_QUIET_ROUNDS = 2  # one could have run on a cache that lacked the test's last write
_AWAITED_METRICS = re.compile(
    r"^\w+_(?:controller_ready|sync_duration_seconds_count|queue_depth|in_flight_requests)\b.*", re.MULTILINE
)
_TEST_LABEL = "hookbroker.io/test"
# A real controller writes these kinds' status. It is driven through their Pods, or made to give up by this field.
_DEADLINES = {"Deployment": "progressDeadlineSeconds", "Job": "activeDeadlineSeconds"}
_HAVE_PODS = ("Deployment", "Job", "StatefulSet", "ReplicaSet", "DaemonSet")


class LiveCluster(Cluster):
    """Each has a namespace of its own, in which no Pod starts until the test says so."""

    def __init__(self, directory: Path, plane: ControlPlane) -> None:
        super().__init__(directory)
        self.namespace = f"test-{uuid4().hex[:8]}"
        self.kubeconfig = plane.kubeconfig
        self._plane = plane
        self._client = Client(plane.kubeconfig, self.namespace)
        self._definitions = [compile_named(controller, Defaults()) for controller in self.project.controllers]
        self._applied: list[Json] = []
        self._seen: set[str] = set()  # UIDs
        self._broker: Process | None = None
        self._admission_flags = local_admission_flags()
        self._log = plane.directory / f"broker-{self.namespace}.log"

    def restart_broker(self) -> None:
        self._stop_broker()
        metrics, inspection = (f"127.0.0.1:{reserved_port()}" for _ in range(2))
        self._metrics_url, self._api_url = f"http://{metrics}/metrics", f"http://{inspection}/api"
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            f"--metrics-address={metrics}",
            "--health-probe-bind-address=0",
            f"--inspect-address={inspection}",
            "--zap-encoder=console",
            f"--target-label-selector={_TEST_LABEL}={self.namespace}",
            *self._admission_flags,
        ]
        self._broker = self._run_broker(flags)

    def _run_broker(self, flags: list[str]) -> Process:
        return Process("The broker", [sys.executable, "-P", "-m", "broker", "run", *flags], log=self._log)

    def _start(self) -> None:
        self._http = self._cleanup.enter_context(httpx.Client(trust_env=False))
        if self.project.in_process:
            listener = self._cleanup.enter_context(socket.create_server(("127.0.0.1", 0)))
            self._cleanup.enter_context(self._portal.wrap_async_context_manager(serving(self.project.app, listener)))
            self._hooks.urls |= dict.fromkeys(self.project.in_process, f"http://127.0.0.1:{listener.getsockname()[1]}")
        missing = [crd for crd in all_crds() if not self._client.read(crd)]
        has_new_kinds = missing or not all(map(self._client.read, self.project.crds))
        self._client.apply([*missing, Namespace.new(self.namespace, labels={OPT_OUT: "off"})])
        self._cleanup.callback(self._remove_objects)
        self._cleanup.callback(self._stop_broker)
        self.restart_broker()
        installer = Installer(self.project.as_project(), self._client, self._hooks, {_TEST_LABEL: self.namespace})
        installer.apply()
        if has_new_kinds:  # so that the garbage collector knows them at once
            self._plane.restart_controller_manager()
        self._wait(lambda: not installer.not_ready(), lambda: "\n".join(installer.not_ready()))

    def _stop_broker(self) -> None:
        if self._broker:
            self._broker.stop()

    def _remove_objects(self) -> None:
        print(self._log.read_text("utf-8", errors="replace"))  # pytest shows it with a failure
        ours = [obj for obj in self._objects() if self._is_ours(obj)]
        for obj in (*self.project.controllers, *ours, *self._applied, Namespace.new(self.namespace)):
            if obj["kind"] != "CustomResourceDefinition":
                with suppress(SandboxError):
                    self._client.delete(obj)
                    self._client.patch(obj, {"metadata": {"finalizers": None}})

    def _is_ours(self, obj: Json) -> bool:
        tracked_by = dig(obj, "metadata", "labels", names.PARENT_UID)
        return obj["metadata"].get("namespace") == self.namespace or tracked_by in self._seen

    def _list(self, resource: Resource, namespace: str) -> list[Json]:
        return self._client.list_objects(resource.ref.api_version, resource.kind, namespace)

    def _apply(self, resource: Resource, obj: Json) -> None:
        with _refusals():
            self._client.apply([obj])
        self._applied.append(obj)

    def _patch(self, resource: Resource, obj: Json, patch: Json, subresource: str) -> None:
        with _refusals():
            self._client.patch(obj, patch, subresource)

    def _delete(self, resource: Resource, obj: Json, cascade: Cascade) -> None:
        with _refusals():
            self._client.delete(obj, cascade)

    def _make(self, resource: Resource, obj: Json, *, ready: bool) -> None:
        if not (resource.ref.built_in and resource.kind in _HAVE_PODS):
            subresource = "status" if resource.has_status else ""
            self._patch(resource, obj, {"status": status_when(resource, obj, ready=ready)}, subresource)
            return
        if not ready and resource.kind in _DEADLINES:
            self._patch(resource, obj, {"spec": {_DEADLINES[resource.kind]: 1}}, "")

        def has_got_there() -> bool:
            if not (live := self._client.read(obj)):
                return True  # a hook may drop a Job as soon as it has ended
            if ready:
                self._start_pods_of(live)
                return not (lagging(resource, live) or unready(resource, live, None))
            status = live.get("status")
            gave_up = find_condition(status, "Failed") or find_condition(status, "Progressing").get("status") == "False"
            return bool(gave_up) or resource.kind not in _DEADLINES

        self._wait(has_got_there, lambda: f"{resource.kind} {obj['metadata']['name']} does not get there")

    def _start_pods_of(self, workload: Json) -> None:
        namespace, pods = workload["metadata"]["namespace"], self._resource(Pod)
        owners = {workload["metadata"]["uid"]}
        for obj in (*self._client.list_objects("apps/v1", "ReplicaSet", namespace), *self._list(pods, namespace)):
            if owners.intersection(_owners(obj)):
                owners.add(obj["metadata"]["uid"])
                if dig(obj, "status", "phase") == "Pending":
                    self._client.patch(obj, {"status": status_when(pods, obj, ready=True)}, "status")

    def _events(self, uid: str) -> list[Event]:
        events = (
            event for event in self._client.list_objects("v1", "Event", "") if event["involvedObject"].get("uid") == uid
        )
        return [Event(event["type"], event["reason"], event.get("message", "")) for event in events]

    def _settle(self) -> list[str]:
        rounds: list[set[tuple[str, str]]] = []

        def is_quiet() -> bool:
            self._sync_every_parent()
            objects = self._objects()
            present = {obj["metadata"]["uid"] for obj in objects}
            deleted, self._seen = self._seen - present, self._seen | present
            rounds.append({(obj["metadata"]["uid"], obj["metadata"]["resourceVersion"]) for obj in objects})
            last = rounds[-_QUIET_ROUNDS - 1 :]
            is_still = len(last) > _QUIET_ROUNDS and all(versions == last[0] for versions in last)
            return is_still and not any(_awaits_collector(obj, deleted) for obj in objects)

        self._wait(is_quiet, lambda: "it has not settled")
        return list(self._failures())

    def _failures(self) -> Iterator[str]:
        """The broker is asked, since a parent shows its failures only under standardConditions."""
        for row in self._inspect("parents", limit="500")["parents"]:
            if row["state"] != "failing":
                continue
            named = {field: row[field] for field in ("controller", "kind", "namespace", "name")}
            for parent in self._inspect("parent", **named)["parents"]:
                for problem in (problem for problem in parent["problems"] if not problem["declared"]):
                    yield f"the sync of {row['name']} failed: {problem['message']}\n{parent['said']}".rstrip()

    def _inspect(self, route: str, **query: str) -> Json:
        reply: Json = self._http.get(f"{self._api_url}/{route}", params=query).raise_for_status().json()
        return reply

    def _sync_every_parent(self) -> None:
        def are_ready() -> bool:
            return self._metrics().get("hookbroker_controller_ready") == len(self._definitions)

        self._wait(are_ready, lambda: "the controllers are not ready")
        before = self._metrics().get("hookbroker_sync_duration_seconds_count", 0)
        for controller in self.project.controllers:
            self._client.annotate(controller, {names.RESYNC: str(time_ns())})

        def is_done() -> bool:
            metrics, parents = self._metrics(), len(self._parents())
            busy = sum(
                value for name, value in metrics.items() if name.endswith(("_queue_depth", "_in_flight_requests"))
            )
            return not busy and metrics.get("hookbroker_sync_duration_seconds_count", 0) >= before + parents

        self._wait(is_done, lambda: "the broker has not synced every parent")

    def _parents(self) -> list[Json]:
        return [
            obj
            for definition in self._definitions
            for resource in map(self._catalog.resource, definition.parents)
            for obj in self._list(resource, "")
            if definition.concerns(resource.ref, stored := read_stored(encode(obj), resource)) and not stored.paused
        ]

    def _objects(self) -> list[Json]:
        return [obj for ref in self._refs for obj in self._list(self._catalog.resource(ref), "")]

    def _metrics(self) -> dict[str, float]:
        """Each summed over its labels. Empty while the broker starts."""
        totals: dict[str, float] = {}
        with suppress(httpx.TransportError):
            lines = _AWAITED_METRICS.findall(self._http.get(self._metrics_url).text)  # parsing them all is slow
            for family in text_string_to_metric_families("\n".join(lines)):
                for sample in family.samples:
                    totals[sample.name] = totals.get(sample.name, 0) + sample.value
        return totals

    def _wait(self, condition: Callable[[], bool], describe: Callable[[], str]) -> None:
        broker = self._broker
        assert broker
        if not wait(lambda: broker.status is not None or condition(), _SECONDS):
            raise AssertionError(f"after {_SECONDS} s: {describe()}")
        broker.check()


def _owners(obj: Json) -> list[str]:
    return [reference["uid"] for reference in obj["metadata"].get("ownerReferences", ())]


def _awaits_collector(obj: Json, deleted: set[str]) -> bool:
    if "deletionTimestamp" in obj["metadata"]:
        return not {"foregroundDeletion", "orphan"}.isdisjoint(obj["metadata"].get("finalizers", ()))
    return bool(_owners(obj)) and deleted.issuperset(_owners(obj))


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except SandboxError as error:
        raise RefusedError(str(error)) from None
