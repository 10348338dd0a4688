"""Applies a project's manifests to a cluster, with the controllers pointed at the hooks that run on this machine."""

import hashlib
import time
from collections.abc import Mapping
from pathlib import Path

from broker.definition.admission import admission_fields
from broker.definition.redirect import redirected
from broker.definition.resources import declared_parents
from broker.model import names
from broker.sandbox.cluster import FIELD_MANAGER, Cluster, Object, title
from broker.sandbox.errors import SandboxError
from broker.sandbox.local_hooks import LocalHooks
from broker.sandbox.process import reserved_port
from broker.sandbox.project import Project
from broker.util.jsontext import dig

DEV_LABEL = "hookbroker.io/dev"
CREDENTIALS_NAMESPACE = "hookbroker-dev"


def dev_labels(project: Project) -> dict[str, str]:
    """The labels that tell this directory's controllers from all others in a cluster."""
    return {DEV_LABEL: hashlib.sha256(bytes(project.directory.resolve())).hexdigest()[:12]}


def local_admission_flags() -> list[str]:
    """The admission flags of a broker whose API server runs on this machine."""
    address = f"127.0.0.1:{reserved_port()}"
    secret = f"--admission-secret=kube-system/{names.ADMISSION_SECRET}"
    return [f"--admission-address={address}", f"--admission-url=https://{address}", secret, "--admission-drain=0"]


class Installer:
    """Starts no broker and deletes nothing. Controllers get `labels`, by which a broker can select them."""

    def __init__(
        self, project: Project, cluster: Cluster, hooks: LocalHooks, labels: Mapping[str, str] | None = None
    ) -> None:
        self.project = project
        self.cluster = cluster
        self.hooks = hooks
        self._labels = {**dev_labels(project), **(labels or {})}
        self._applied: list[Object] = []

    @property
    def controllers(self) -> list[Object]:
        return [obj for obj in self.project.manifests if _is_controller(obj)]

    def apply(self, *, reviewed: bool = True) -> None:
        """Applies only what is new or was edited, so that changes made with kubectl to the rest are kept.

        Without `reviewed`, it leaves out what should wait until the controllers' admission hooks are in force.
        """
        manifests = [obj for obj in self.project.manifests if reviewed or not self._may_be_reviewed(obj)]
        wanted = [self._localised(obj) if _is_controller(obj) else obj for obj in manifests]
        self.refuse_takeover(self.controllers)
        self.cluster.apply([obj for obj in wanted if not (obj in self._applied or self._stands_in(obj))])
        self._applied = wanted

    def reload(self) -> None:
        """Reads the directory again, restarts the hooks, and has every parent synced."""
        self.project = Project.load(self.project.directory)
        self.hooks.restart(self.project)
        self.apply()
        for controller in self.controllers:
            self.cluster.annotate(controller, {names.RESYNC: str(time.time_ns())})

    def register_cluster(self, name: str, labels: Mapping[str, str], kubeconfig: Path) -> None:
        secret = {"namespace": CREDENTIALS_NAMESPACE, "name": f"{name}-kubeconfig"}
        remote: Object = {
            "apiVersion": "hookbroker.io/v1alpha1",
            "kind": "RemoteCluster",
            "metadata": {"name": name, "labels": {**labels, **self._labels}},
            "spec": {"kubeconfigSecretRef": secret},
        }
        self.refuse_takeover([remote])
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": CREDENTIALS_NAMESPACE}}
        credentials = {"apiVersion": "v1", "kind": "Secret", "metadata": secret}
        self.cluster.apply([namespace, credentials | {"stringData": {"value": kubeconfig.read_text()}}, remote])

    def refuse_takeover(self, objects: list[Object]) -> None:
        """A deployed controller must not be pointed at an unfinished hook, which could delete its children."""
        for obj in objects:
            if (live := self.cluster.read(obj)) and DEV_LABEL not in live["metadata"].get("labels", {}):
                raise SandboxError(
                    f"{title(obj)} is already in the cluster, and not from `broker dev`. "
                    f"Label it {DEV_LABEL}=yes to hand it over, or use another name and other parents."
                )

    def not_ready(self) -> list[str]:
        """A line for each controller that no broker has reported ready."""
        lines = []
        for controller in self.controllers:
            live = self.cluster.read(controller) or {}
            conditions = live.get("status", {}).get("conditions", [])
            ready: Object = next((entry for entry in conditions if entry["type"] == "Ready"), {})
            if ready.get("status") != "True":
                lines.append(f"{title(controller)} is not ready: {ready.get('message', 'it has no status yet')}")
        return lines

    def _stands_in(self, obj: Object) -> bool:
        """Whether it would replace another project's CRD, whose objects would lose the fields that it lacks."""
        if obj["kind"] != "CustomResourceDefinition" or not (live := self.cluster.read(obj)):
            return False
        owners = (each for each in self.controllers if each["kind"] != "DecoratorController")
        is_own = any(ref.group == live["spec"]["group"] for each in owners for ref in declared_parents(each))
        entries = live["metadata"].get("managedFields", ())
        managers = {entry.get("manager") for entry in entries if dig(entry, "fieldsV1", "f:spec", "f:versions") == {}}
        return not (is_own or managers == {FIELD_MANAGER})

    def _may_be_reviewed(self, obj: Object) -> bool:
        groups = {ref.group for each in self.controllers if admission_fields(each) for ref in declared_parents(each)}
        is_prerequisite = obj["kind"] in ("Namespace", "Secret", "ServiceAccount") or _is_controller(obj)
        return obj["apiVersion"].rpartition("/")[0] in groups and not is_prerequisite

    def _localised(self, controller: Object) -> Object:
        local = redirected(controller, self.hooks.urls)
        local["metadata"]["labels"] = (local["metadata"].get("labels") or {}) | self._labels
        return local


def _is_controller(obj: Object) -> bool:
    return bool(obj["apiVersion"].startswith("metacontroller.k8s.io/") and obj["kind"].endswith("Controller"))
