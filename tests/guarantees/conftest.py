import pytest

from tests.support.proxy import Proxy


@pytest.fixture
def away(lab):
    """A client for a second namespace, where a namespaced parent's children are tracked."""
    return lab.kube.within(lab.namespace())


@pytest.fixture
def gateway(lab, fleet):
    """A proxy in front of the second control plane."""
    proxy = Proxy(fleet.plane)
    lab.cleanup.callback(proxy.close)
    return proxy


@pytest.fixture
def cluster(fleet, gateway):
    """A RemoteCluster behind `gateway`."""
    return fleet.register(fleet.plane.kubeconfig_for(server=gateway.url).read_text())


@pytest.fixture
def proxy(lab):
    proxy = lab.proxy()
    lab.own_broker(proxy=proxy)
    return proxy
