"""The example's own tests, in memory and on the control plane, and what it does when things go wrong."""

import sys
import threading
from importlib import import_module

import pytest

from broker.testing.memory import MemoryCluster
from tests.support.commands import broker
from tests.support.kinds import COMPOSITE, Kind, condition
from tests.support.live import ForkedCluster
from tests.support.process import ROOT
from tests.support.waiting import eventually

DIRECTORY = ROOT / "hooks-examples/database"
DATABASE = Kind("examples.hookbroker.io/v1", "Database", "databases")

sys.path.insert(0, str(DIRECTORY))
globals().update({name: value for name, value in vars(import_module("test_hook")).items() if name[:5] == "test_"})
service = import_module("test_hook").service
sys.path.pop(0)


@pytest.fixture(params=["memory", "live"])
def cluster(request):
    live = request.param == "live"
    with ForkedCluster(DIRECTORY, request.getfixturevalue("control_plane")) if live else MemoryCluster(DIRECTORY) as it:
        yield it


@pytest.mark.parametrize("cluster", ["live"], indirect=True)
def test_a_captured_parent_goes_on_in_memory(cluster, service, tmp_path):
    import_module("test_hook").start(cluster)
    where = ["--kubeconfig", cluster.kubeconfig, "--namespace", cluster.namespace]
    broker("capture", "database/orders", *where, "-o", tmp_path / "captured")
    with MemoryCluster(DIRECTORY) as laptop:
        laptop.load(tmp_path / "captured")
        assert laptop.get("Database", "orders").ready
        for kind, name in (("Secret", "orders"), ("Job", "orders-migrate"), ("Deployment", "orders")):
            assert laptop.get(kind, name).uid == cluster.get(kind, name).uid


@pytest.mark.parametrize("cluster", ["live"], indirect=True)
@pytest.mark.parametrize("deleted_meanwhile", [False, True])
def test_a_create_that_outlasts_timeouts_and_the_broker_makes_one_instance(cluster, service, admin, deleted_meanwhile):
    kube, release = admin.within(cluster.namespace), threading.Event()
    service.while_creating = lambda: release.wait(120)

    def set_timeout(timeout):
        hook = {"webhook": {"timeout": timeout}}
        kube.patch(COMPOSITE, "database", {"spec": {"hooks": {"sync": hook, "finalize": hook}}})

    def wait_for_timeout():
        kube.patch(DATABASE, "orders", {"status": {"conditions": None}}, subresource="status")
        kube.wait_for(DATABASE, "orders", lambda obj: "timeout" in condition(obj, "Synced")["message"])

    set_timeout("300ms")
    try:
        kube.create(DATABASE("orders", spec={"image": "orders:1.0"}))
        eventually(lambda: service.creates)
        wait_for_timeout()
        cluster.restart_broker()
        wait_for_timeout()
        if deleted_meanwhile:
            kube.delete(DATABASE, "orders")
            wait_for_timeout()  # of finalize, which must not find nothing and let the parent go
    finally:
        release.set()
    set_timeout("10s")
    if not deleted_meanwhile:
        kube.wait_for(DATABASE, "orders", lambda obj: obj["status"]["host"])
        assert len(service.instances) == 1
        kube.delete(DATABASE, "orders")
    kube.wait_gone(DATABASE, "orders")
    assert (service.creates, service.instances) == (1, {})


@pytest.mark.parametrize("cluster", ["live"], indirect=True)
@pytest.mark.parametrize("loses_its_secret", [False, True])
def test_an_app_that_is_orphaned_while_no_broker_runs_keeps_its_instance(cluster, service, loses_its_secret):
    import_module("test_hook").start(cluster)
    parent = cluster.get("Database", "orders").raw
    cluster._stop_broker()
    cluster._client.delete(parent, "Orphan")
    eventually(lambda: "orphan" not in cluster._client.read(parent)["metadata"]["finalizers"])
    if loses_its_secret:
        cluster._client.delete(cluster.get("Secret", "orders").raw, "Background")
    cluster.restart_broker()
    cluster.settle()
    assert (len(service.instances), cluster.names("Database"), cluster.names("Deployment")) == (1, [], ["orders"])
