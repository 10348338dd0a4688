"""A broker that starts before the API server serves its CRDs, as when they are installed together."""

import pytest

from tests.deploy.tools import kubectl
from tests.support.endpoints import Endpoints, status_of, wait_ok
from tests.support.process import Broker
from tests.support.waiting import eventually


@pytest.fixture
def endpoints():
    return Endpoints()


@pytest.fixture
def broker(bare_plane, endpoints, tmp_path):
    process = Broker("early", bare_plane.kubeconfig, tmp_path / "broker.log", endpoints.flags)
    process.start()
    yield process
    process.kill()
    kubectl(bare_plane, "delete", "--ignore-not-found", "-f", "crds/")


def test_it_waits_for_crds_that_are_served_a_moment_later(bare_plane, broker, endpoints):
    eventually(lambda: "waiting for a CRD" in broker.log, "the broker to find a CRD missing")
    wait_ok(endpoints.healthz)
    assert status_of(endpoints.readyz) == 503

    kubectl(bare_plane, "apply", "--server-side", "-k", "crds/")

    wait_ok(endpoints.readyz)
    assert broker.stop() == 0


def test_it_exits_and_names_a_crd_that_does_not_come(broker):
    eventually(lambda: "waiting for a CRD" in broker.log, "the broker to find a CRD missing")

    assert broker.wait() == 1
    assert "the cluster lacks the CRD compositecontrollers.metacontroller.k8s.io" in broker.log
