"""A real etcd, kube-apiserver and kube-controller-manager on loopback."""

import base64
import hashlib
import json
import os
import secrets
import ssl
import sys
from pathlib import Path
from typing import Self

import httpx

from broker.sandbox import kubelet as stand_in_kubelet
from broker.sandbox.binaries import binary
from broker.sandbox.process import Process, is_listening, reserved_port

# The controllers that act without nodes or a cloud.
CONTROLLERS = (
    "clusterrole-aggregation",
    "cronjob",
    "daemonset",
    "deployment",
    "disruption",
    "garbage-collector",
    "job",
    "namespace",
    "persistentvolume-protection",
    "persistentvolumeclaim-protection",
    "replicaset",
    "resourcequota",
    "serviceaccount",
    "statefulset",
    "ttl-after-finished",
)
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {"level": "None", "users": ["system:apiserver", "sandbox-system"]},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
        {"level": "Metadata", "omitStages": ["RequestReceived"]},
    ],
}
_GOGC = "200"  # trades some memory for much less collecting


class ControlPlane:
    """A throwaway cluster that keeps its files and logs in `directory`.

    `token` is the user `admin`, in `system:masters`. With `audit_log`, every request but the control plane's own
    is a JSON line in the file of that name. A write has another, from when it arrived.
    """

    def __init__(
        self, directory: Path | str, *, controller_manager: bool = True, audit_log: bool = False, kubelet: bool = True
    ) -> None:
        self.directory = Path(directory).absolute()
        self._port, self._etcd_port, self._etcd_peer_port = (reserved_port() for _ in range(3))
        self.url = f"https://127.0.0.1:{self._port}"
        self.token = secrets.token_hex(16)
        self.kubeconfig = self.directory / "kubeconfig"
        self.ca_file = self.directory / "certs" / "apiserver.crt"
        self.audit_log = self.directory / "audit.log"
        self._system_token = secrets.token_hex(16)
        self._with_controller_manager = controller_manager
        self._with_audit_log = audit_log
        self._with_kubelet = kubelet
        self._processes: dict[str, Process] = {}

    def __enter__(self) -> Self:
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            self._start_etcd()
            self.start_api_server()
            _write_private(self.kubeconfig, self._kubeconfig_text(self.token, self.url))
            if self._with_controller_manager:
                self.restart_controller_manager()
            if self._with_kubelet:
                self._start_kubelet()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while self._processes:
            self._processes.popitem()[1].stop()

    @property
    def api_server_pid(self) -> int:
        return self._processes["kube-apiserver"].pid

    def check(self) -> None:
        """Raises if a part has exited on its own."""
        for process in self._processes.values():
            process.check()

    def kubeconfig_for(self, token: str | None = None, server: str | None = None) -> Path:
        """A self-contained kubeconfig for another user, or another address such as a proxy's."""
        text = self._kubeconfig_text(token or self.token, server or self.url)
        return _write_private(self.directory / f"kubeconfig-{hashlib.sha256(text.encode()).hexdigest()[:12]}", text)

    def stop_api_server(self) -> None:
        self._processes.pop("kube-apiserver").stop()

    def start_api_server(self) -> None:
        """Starts the API server, on the same address and data as before, and waits until it is ready."""
        tokens = _write_private(
            self.directory / "tokens.csv",
            f"{self.token},admin,admin,system:masters\n{self._system_token},sandbox-system,system,system:masters\n",
        )
        # The server makes this key for its own certificate before it reads it for signing tokens.
        key = self.ca_file.with_suffix(".key")
        self._start(
            "kube-apiserver",
            f"--etcd-servers=http://127.0.0.1:{self._etcd_port}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self._port}",
            f"--cert-dir={self.ca_file.parent}",
            f"--token-auth-file={tokens}",
            "--authorization-mode=RBAC",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            "--service-cluster-ip-range=10.96.0.0/16",
            "--endpoint-reconciler-type=none",
            # Pods need not wait for their namespace's default account.
            "--disable-admission-plugins=ServiceAccount",
            "--allow-privileged=true",
            *self._audit_flags(),
        ).wait_until(lambda: self._answers("/readyz") and self._answers("/api/v1/namespaces/default"))

    def restart_controller_manager(self) -> None:
        """Also makes the garbage collector learn new CRDs now, and not at its next look, up to 30 s away."""
        if running := self._processes.pop("kube-controller-manager", None):
            running.stop()
        self._start(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig_for(self._system_token)}",
            "--controllers=" + ",".join(f"{name}-controller" for name in CONTROLLERS),
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        )

    def _start_etcd(self) -> None:
        client, peer = f"http://127.0.0.1:{self._etcd_port}", f"http://127.0.0.1:{self._etcd_peer_port}"
        self._start(
            "etcd",
            f"--data-dir={self.directory / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--unsafe-no-fsync",
        ).wait_until(lambda: is_listening(self._etcd_port))

    def _start_kubelet(self) -> None:
        self._processes["kubelet"] = Process(
            "the stand-in kubelet",
            [sys.executable, "-P", stand_in_kubelet.__file__, str(self._port), self.ca_file],
            log=self.directory / "kubelet.log",
            env={"TOKEN": self._system_token},
        )

    def _start(self, name: str, *flags: str) -> Process:
        env = {"GOGC": os.environ.get("GOGC", _GOGC)}
        process = Process(name, [binary(name), *flags], log=self.directory / f"{name}.log", env=env)
        self._processes[name] = process
        return process

    def _audit_flags(self) -> list[str]:
        if not self._with_audit_log:
            return []
        policy = self.directory / "audit-policy.json"
        policy.write_text(json.dumps(_AUDIT_POLICY))
        # Readers follow one file, so it must not rotate.
        return [f"--audit-policy-file={policy}", f"--audit-log-path={self.audit_log}", "--audit-log-maxsize=100000"]

    def _answers(self, path: str) -> bool:
        if not is_listening(self._port):
            return False
        try:
            trust = ssl.create_default_context(cafile=self.ca_file)
            headers = {"Authorization": f"Bearer {self._system_token}"}
            return httpx.get(self.url + path, headers=headers, verify=trust, trust_env=False).status_code == 200
        except (OSError, httpx.HTTPError):
            return False

    def _kubeconfig_text(self, token: str, server: str) -> str:
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "sandbox", "cluster": {"server": server, "certificate-authority-data": authority}}],
            "users": [{"name": "sandbox", "user": {"token": token}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "sandbox"}}],
            "current-context": "sandbox",
        }
        return json.dumps(config, indent=2)


def _write_private(path: Path, text: str) -> Path:
    path.touch(mode=0o600)
    if path.read_text() != text:  # someone may be reading it
        path.write_text(text)
    return path
