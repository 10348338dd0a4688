"""`pytest` runs these in memory, and `pytest --live-cluster` on a real control plane."""

import cloud
import pytest
from mock_cloud import MockCloud

from broker.sdk.kinds import Deployment, Job, Secret


@pytest.fixture
def service(cluster, monkeypatch):
    service = MockCloud(while_creating=lambda: None, boot_seconds=0)
    monkeypatch.setattr(cloud, "client", cluster.client_for(service.app()))
    return service


def start(cluster):
    cluster.apply("sample.yaml")
    cluster.make_ready(Job, "orders-migrate")
    cluster.make_ready(Deployment, "orders")


def image_of(workload):
    return workload.spec["template"]["spec"]["containers"][0]["image"]


def test_the_instance_comes_first_then_the_migration_and_then_the_app(cluster, service):
    service.boot_seconds = 3600
    cluster.apply("sample.yaml")
    password = cluster.get(Secret, "orders").text("PGPASSWORD")
    assert cluster.names(Job) == []

    service.boot_seconds = 0
    cluster.settle()
    assert (cluster.names(Job), cluster.names(Deployment)) == (["orders-migrate"], [])
    cluster.make_ready(Job, "orders-migrate")
    assert not cluster.get("Database", "orders").ready
    cluster.make_ready(Deployment, "orders")
    assert cluster.get("Database", "orders").condition("Ready").status == "True"

    (instance,) = service.instances.values()
    assert (instance["size_gb"], instance["password"], service.creates) == (20, password, 1)


def test_a_migration_runs_once_for_each_image_and_before_it(cluster, service):
    start(cluster)
    cluster.delete(Job, "orders-migrate")
    assert cluster.names(Job) == []

    cluster.edit("Database", "orders", spec={"image": "orders:2.0"})
    assert image_of(cluster.get(Job, "orders-migrate")) == "orders:2.0"
    assert image_of(cluster.get(Deployment, "orders")) == "orders:1.0"
    cluster.make_ready(Job, "orders-migrate")
    assert image_of(cluster.get(Deployment, "orders")) == "orders:2.0"


def test_a_failed_migration_stalls_it(cluster, service):
    cluster.apply("sample.yaml")
    cluster.make_failed(Job, "orders-migrate")
    assert cluster.get("Database", "orders").condition("Stalled").status == "True"
    assert cluster.names(Deployment) == []


def test_it_grows_and_refuses_to_shrink_and_leaves_scaling_to_others(cluster, service):
    start(cluster)
    cluster.edit(Deployment, "orders", spec={"replicas": 3})
    cluster.edit("Database", "orders", spec={"sizeGb": 30})
    cluster.edit("Database", "orders", spec={"sizeGb": 5})
    assert [instance["size_gb"] for instance in service.instances.values()] == [30]
    stalled = cluster.get("Database", "orders").condition("Stalled")
    assert stalled.message == "CannotShrink: spec.sizeGb cannot shrink below 30"
    assert "CannotShrink" in [event.reason for event in cluster.events("Database", "orders")]
    assert cluster.get(Deployment, "orders").spec["replicas"] == 3


@pytest.mark.parametrize("cascade", ["Background", "Foreground"])
def test_deleting_it_deletes_the_instance(cluster, service, cascade):
    start(cluster)
    cluster.delete("Database", "orders", cascade=cascade)
    assert (service.instances, cluster.names("Database"), cluster.names(Deployment)) == ({}, [], [])


def test_an_app_that_is_orphaned_keeps_its_instance(cluster, service):
    start(cluster)
    cluster.delete("Database", "orders", cascade="Orphan")
    assert (len(service.instances), cluster.names("Database"), cluster.names(Deployment)) == (1, [], ["orders"])


def test_a_successor_waits_until_it_is_given_the_instance(cluster, service):
    start(cluster)
    cluster.delete("Database", "orders", cascade="Orphan")
    cluster.apply("sample.yaml")
    successor = cluster.get("Database", "orders")
    assert successor.condition("Stalled").message.startswith("NotOurs: Secret orders names an instance")

    service.instances[1]["owner"] = successor.uid
    cluster.edit("Database", "orders", spec={"sizeGb": 30})
    assert (cluster.get("Database", "orders").status["host"], service.creates) == ("db-1.example", 1)
    cluster.delete("Database", "orders")
    assert (service.instances, cluster.names(Deployment)) == ({}, [])


def test_a_successor_that_never_took_the_app_back_leaves_it_the_instance(cluster, service):
    start(cluster)
    cluster.delete("Database", "orders", cascade="Orphan")
    cluster.apply("sample.yaml")
    service.instances[1] |= {"owner": cluster.get("Database", "orders").uid, "size_gb": 30}  # more than it asks for
    cluster.delete("Database", "orders")
    assert (len(service.instances), cluster.names("Database"), cluster.names(Deployment)) == (1, [], ["orders"])
