"""A release that is restored from a backup."""

import pytest

from broker.helm.annotations import HOOK
from broker.sdk.kinds import ConfigMap, Secret
from tests.guarantees.test_restore import put_back, remove
from tests.helm.test_keeping import KIND, cluster, install, project, random_secret, upgrade
from tests.support.kinds import COMPOSITE, CONFIG_MAP, SECRET, Kind, condition

__all__ = ["cluster", "project"]


def restore(cluster, kube, *, with_status):
    parents = Kind(cluster.project.module.Bundle.api_version, KIND, "bundles")
    controller = cluster.project.controllers[0]["metadata"]["name"]
    kube.annotate(COMPOSITE, controller, {"hookbroker.io/paused": "true"})
    kube.wait_for(COMPOSITE, controller, lambda obj: condition(obj, "Ready")["reason"] == "Paused")
    saved = [kube.get(kind, name) for kind in (SECRET, CONFIG_MAP, parents) for name in kube.names(kind)]
    for obj in saved:
        remove(kube, obj)
    for obj in saved:
        put_back(kube, obj)
    if with_status:
        kube.patch(parents, "hello", {"status": saved[-1]["status"]}, subresource="status")
    cluster.restart_broker()
    kube.annotate(COMPOSITE, controller, {"hookbroker.io/paused": None})


@pytest.mark.parametrize("with_status", [False, True])
def test_a_restored_parent_takes_back_what_an_install_hook_left(cluster, kube, with_status):
    left = random_secret({HOOK: "pre-install"})
    install(cluster, left)
    upgrade(cluster, left, ConfigMap.new("a"))
    key = cluster.get(Secret, "key").text("key")

    restore(cluster, kube.within(cluster.namespace), with_status=with_status)
    cluster.settle()
    assert cluster.get(Secret, "key").text("key") == key
    cluster.delete(KIND, "hello")
    assert (cluster.names(ConfigMap), cluster.names(Secret)) == ([], [])
