"""A cluster stays the same one although its user may no longer read what identifies it."""

from tests.guarantees.helpers import assert_survives, no_broker, wait_until_orphaned
from tests.support.groups import group, marks, wait_states
from tests.support.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, CONFIG_MAP, SERVICE_ACCOUNT


def kubeconfig_for_config_maps_only(lab, fleet):
    far, name = fleet.kube, lab.unique_name()
    far.create(SERVICE_ACCOUNT(name))
    far.create(CLUSTER_ROLE(name, rules=[{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]))
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name}
    subject = {"kind": "ServiceAccount", "name": name, "namespace": far.namespace}
    far.create(CLUSTER_ROLE_BINDING(name, roleRef=role, subjects=[subject]))
    token = far.request("POST", far.path(SERVICE_ACCOUNT, name, "token"), {"spec": {}})["status"]["token"]
    return fleet.plane.kubeconfig_for(token=token).read_text()


def test_orphaned_children_that_finalize_is_not_shown_still_identify_their_cluster(lab, fleet):
    lab.own_broker()
    cluster = fleet.register()
    controller = fleet.composite(finalize={"finalized": True})
    parent = controller.parent(groups=[group("far", CONFIG_MAP("a"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    child = fleet.kube.get(CONFIG_MAP, "a")
    with no_broker(lab):
        fleet.set_kubeconfig(cluster.name, kubeconfig_for_config_maps_only(lab, fleet))
        parent.delete("Orphan")
        wait_until_orphaned(parent)
    parent.wait_gone()
    assert "parent-uid" not in marks(assert_survives(fleet.kube, child))
