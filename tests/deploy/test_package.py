"""A packaged controller, installed beside a broker that has no other rights than those in the package."""

from contextlib import ExitStack

import httpx
import pytest

from broker.scaffold.project import write_project
from tests.deploy.pods import HookPod, ServiceProxy
from tests.deploy.tools import RESTRICTED, PodProcess, Release, admitted_pod, kubectl
from tests.support.commands import broker
from tests.support.endpoints import wait_ok
from tests.support.kinds import (
    CLUSTER_ROLE,
    COMPOSITE,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    POD,
    SECRET,
    SERVICE,
    Kind,
    condition,
    uid,
)
from tests.support.kube import ApiError, Kube
from tests.support.roles import token_of
from tests.support.waiting import eventually

GREETER = Kind("example.com/v1", "Greeter", "greeters")
NETWORK_POLICY = Kind("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies")
BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets")
FINALIZE = '@app.finalize\ndef finalize(parent, call):\n    return []\n\n\nif __name__ == "__main__"'


@pytest.fixture
def cleanup(bare_plane):
    with ExitStack() as stack:
        stack.callback(kubectl, bare_plane, "delete", "--ignore-not-found", "--timeout=20s", "-f", "crds/")
        yield stack


def replace(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_helm_installs_upgrades_and_uninstalls_a_package(bare_plane, bare_kube, cleanup, tmp_path):
    system, hooks, shop = (bare_kube.within(name) for name in ("pkg-system", "pkg-hooks", "pkg-shop"))
    for kube in (system, hooks):
        kube.create(NAMESPACE(kube.namespace, labels=RESTRICTED))
    shop.create(NAMESPACE(shop.namespace))
    (installed := Release(bare_plane, "hb", system.namespace)).install(rbac={"mode": "aggregated"})
    cleanup.callback(installed.uninstall)
    cleanup.callback((network := ServiceProxy(bare_kube)).close)
    process = PodProcess(bare_plane, system, broker_pod := admitted_pod(system), tmp_path / "broker.log")
    process.env = network.env
    process.start()
    cleanup.callback(lambda: (process.kill(), print(process.log)))

    write_project(project := tmp_path / "greeter", "python", "example.com", None)
    release, chart = Release(bare_plane, "greeter", hooks.namespace), tmp_path / "chart"

    def install_and_run(**values):
        """Gives the hook's Pod, once it serves."""
        known = hooks.names(POD)
        broker("package", project, "-o", chart)
        release.install(chart=chart, broker={"namespace": system.namespace, "release": "hb"}, **values)
        name = eventually(lambda: (hooks.names(POD) - known).pop(), "a new Pod to be admitted")
        pod = HookPod(hooks, hooks.get(POD, name), tmp_path / name)
        cleanup.callback(pod.process.stop)
        pod.wait_listening()
        network.pods.append(pod)
        return pod

    pod = install_and_run()
    for url in pod.probe_urls:
        wait_ok(url)
    assert httpx.post(f"{pod.url}/sync", json={}, trust_env=False).status_code == 401
    hooks.wait_for(BUDGET, "greeter-hook")
    hooks.wait_for(DEPLOYMENT, "greeter-hook", lambda hook: hook["status"].get("readyReplicas") == 2)
    ((peer,),) = (rule["from"] for rule in hooks.get(NETWORK_POLICY, "greeter-hook")["spec"]["ingress"])
    assert peer["podSelector"]["matchLabels"].items() <= broker_pod["metadata"]["labels"].items()
    assert peer["namespaceSelector"]["matchLabels"] == {"kubernetes.io/metadata.name": system.namespace}

    shop.create(GREETER("hello", spec={"image": "nginx"}))
    shop.wait_for(GREETER, "hello", lambda parent: condition(parent, "Ready")["status"] == "True")
    child, token = uid(shop.get(DEPLOYMENT, "hello")), hooks.get(SECRET, "greeter-hook-token")["data"]
    account = Kube(bare_plane, token=token_of(system, "hb"))
    cleanup.callback(account.close)
    with pytest.raises(ApiError, match="403"):
        account.list(SECRET, namespace=hooks.namespace)

    # A new field, new behaviour, a finalizer that has to come off at the end, and another strategy.
    replace(project / "hook.py", "class Status", "    public_port: int = 8000\n\n\nclass Status")
    replace(project / "hook.py", '"port": 80', '"port": parent.spec.public_port')
    replace(project / "hook.py", "    children=", '    finalizer_policy="Remove",\n    children=')
    replace(project / "hook.py", 'if __name__ == "__main__"', FINALIZE)
    assert "run `broker generate`" in broker("package", project, "-o", chart, status=1).stderr
    broker("generate", project)
    switch = ["compositecontroller/greeter", "--kubeconfig", bare_plane.kubeconfig]
    broker("pause", *switch)
    install_and_run(replicas=1)
    assert hooks.get(COMPOSITE, "greeter")["metadata"]["annotations"]["hookbroker.io/paused"] == "true"
    broker("resume", *switch)
    shop.patch(GREETER, "hello", {"spec": {"publicPort": 8001}})
    shop.wait_for(SERVICE, "hello", lambda service: service["spec"]["ports"][0]["port"] == 8001)
    assert hooks.get(SECRET, "greeter-hook-token")["data"] == token
    assert shop.get(GREETER, "hello")["metadata"]["finalizers"]

    release.uninstall()
    hooks.wait_gone(DEPLOYMENT, "greeter-hook")
    hooks.wait_gone(COMPOSITE, "greeter")
    assert not {"finalizers", "deletionTimestamp"} & shop.get(GREETER, "hello")["metadata"].keys()
    assert "deletionTimestamp" not in shop.get(CRD, "greeters.example.com")["metadata"]
    assert uid(shop.get(DEPLOYMENT, "hello")) == child
    shop.delete(CLUSTER_ROLE, "hookbroker-controller-greeter")
