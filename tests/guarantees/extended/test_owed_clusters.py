"""A parent waits for each cluster that it has written to and that is still registered, and for no other."""

import json
from contextlib import contextmanager, suppress

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    cleanup_finalizer,
    is_create,
    let_broker_work,
    reconfigure,
)
from tests.support.groups import declared, group, wait_states
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, CRD, NO_SUBRESOURCE, SECRET, owners
from tests.support.kube import ApiError
from tests.support.remote import FLEET, REMOTE_CLUSTER
from tests.support.waiting import eventually


@contextmanager
def remote_clusters_unserved(lab):
    """The test's own broker starts anew inside."""

    def is_served():
        with suppress(ApiError):
            return lab.kube.list(REMOTE_CLUSTER) is not None
        return False

    def serve(served):
        patch = [{"op": "replace", "path": "/spec/versions/0/served", "value": served}]
        lab.kube.patch(CRD, "remoteclusters.hookbroker.io", patch)
        eventually(lambda: is_served() == served)

    serve(False)
    try:
        lab.broker.restart()
        yield
    finally:
        serve(True)


def test_no_cluster_is_given_up_while_remoteclusters_are_not_served(lab, kube, fleet):
    lab.own_broker()
    cluster = fleet.register()
    deleted = fleet.composite().parent("deleted", groups=[group("far", CONFIG_MAP("a"), cluster=cluster.name)])
    wait_states(deleted, far="Ready")
    living = fleet.composite(lambda call: {"children": list(map(CONFIG_MAP, call.get("clusters") or ()))}).parent()
    at_home = kube.wait_for(CONFIG_MAP, cluster.name)
    with remote_clusters_unserved(lab):
        deleted.delete()
        assert "remoteclusters" in deleted.wait_event(reason="FinalizerHeld")["message"]
    deleted.wait_gone()
    assert not fleet.kube.find(CONFIG_MAP, "a")
    living.sync_again()
    assert_survives(kube, at_home)


def test_a_deleted_parent_does_not_wait_for_the_cluster_of_a_group_that_never_had_its_turn(kube, fleet):
    cluster = fleet.register()
    fleet.kube.create(CONFIG_MAP("taken"))
    cluster.wait_ready()
    production = group("production", CONFIG_MAP("b"), CONFIG_MAP("taken"), after=["staging"], cluster=cluster.name)
    parent = fleet.composite().parent(groups=[group("staging", CONFIG_MAP("a"), ready=False), production])
    wait_states(parent, staging="Progressing", production="Waiting")
    kube.delete(SECRET, cluster.name)
    cluster.wait_not_ready()
    parent.delete()
    parent.wait_gone()


def test_a_parent_uses_the_second_name_of_a_cluster_once_a_hook_asks_for_its_child_there(fleet):
    """So that an outage under that name alone does not get the child pruned under the first."""
    old, new = fleet.register(), fleet.register()
    new.wait_ready()
    parent = fleet.composite().parent(groups=[group("old", CONFIG_MAP("a"), cluster=old.name)])
    child = fleet.kube.wait_for(CONFIG_MAP, "a")
    parent.edit(groups=[group("new", CONFIG_MAP("a"), cluster=new.name)])
    parent.wait_for(lambda obj: new.name in obj["metadata"]["annotations"][cleanup_finalizer(parent.controller)])
    assert_survives(fleet.kube, child)


def test_a_failing_hook_keeps_a_child_that_it_asked_for_under_the_second_name_of_a_cluster(lab, fleet):
    old, new = fleet.register(), fleet.register()
    new.wait_ready()
    hook = lab.hook(lambda call: Reply(status=500) if call.spec.get("down") else call.spec.get("far", {}))
    far = declared("far", hook, cluster=new.name, childResources=[CONFIG_MAP.rule("InPlace")])
    parent = fleet.composite(groups=[far]).parent(groups=[group("old", CONFIG_MAP("a"), cluster=old.name)])
    child = fleet.kube.wait_for(CONFIG_MAP, "a")
    parent.edit(groups=[], far={"children": [CONFIG_MAP("a")]})
    parent.sync_again()
    parent.edit(down=True)
    parent.sync_again()
    assert_survives(fleet.kube, child)


@pytest.mark.parametrize("propagation", ["Background", "Foreground"])
def test_a_parent_that_registers_and_retains_its_cluster_cleans_it_up(lab, kube, fleet, propagation):
    def sync(call):
        spec = {"kubeconfigSecretRef": {"namespace": lab.name, "name": name}}
        secret = SECRET(name, stringData={"value": fleet.plane.kubeconfig.read_text()})
        groups = [group("cluster", secret, REMOTE_CLUSTER(name, labels={FLEET: lab.name}, spec=spec))]
        if name in call["clusters"]:
            groups.append(group("db", CONFIG_MAP("db"), cluster=name))
            groups.append(group("app", CONFIG_MAP("app"), after=["db"], cluster=name))
        return {"groups": groups}

    lab.delete_afterwards(REMOTE_CLUSTER, name := lab.unique_name())
    retained = [kind.rule(scope="Cluster", deletionPolicy="Retain") for kind in (REMOTE_CLUSTER, SECRET)]
    parent = fleet.composite(sync, children=[*retained, *ANYWHERE]).parent()
    wait_states(parent, cluster="Ready", db="Ready", app="Ready")
    parent.delete(propagation)
    parent.wait_gone()
    assert not fleet.kube.names(CONFIG_MAP) & {"db", "app"}
    assert kube.find(REMOTE_CLUSTER, name)


def test_a_failed_write_to_a_cluster_without_its_etcd_holds_nothing_up_at_home(kube, fleet, gateway, cluster):
    def far(*names):
        return [group("far", *map(CONFIG_MAP, names), cluster=cluster.name)]

    controller = fleet.composite(children=[CONFIG_MAP.rule(), SECRET.rule()])
    parent = controller.parent(children=[SECRET("data")], groups=far("a"))
    wait_states(parent, far="Ready")
    with gateway.refusing(lambda exchange: exchange.concerns(CONFIG_MAP), 500):
        parent.edit(groups=far("a", "b"))
        gateway.wait_for(lambda each: each.method == "GET" and each.path.endswith("/configmaps/b"))
        reconfigure(controller, childResources=[CONFIG_MAP.rule(), SECRET.rule(deletionPolicy="Retain")])
        kube.wait_for(SECRET, "data", lambda obj: not owners(obj))
        gateway.drop_watches()
        parent.edit(children=[SECRET("data"), SECRET("new")])
        kube.wait_for(SECRET, "new")


def test_a_cluster_that_loses_its_secret_costs_no_child_at_first(kube, fleet):
    def sync(call):
        return {"children": [CONFIG_MAP(name) for name, view in call["clusters"].items() if view["ready"]]}

    cluster = fleet.register()
    parent = fleet.composite(sync).parent()
    child = kube.wait_for(CONFIG_MAP, cluster.name)
    kube.delete(SECRET, cluster.name)
    eventually(lambda: not parent.poke()["clusters"][cluster.name]["ready"])
    parent.sync_again()
    assert_survives(kube, child)


def test_a_create_of_unknown_outcome_is_cleaned_up_after_a_watch_resumes_without_a_list(lab, fleet, gateway, cluster):
    parent = fleet.composite().parent()
    parent.wait_call(lambda call: call["clusters"][cluster.name]["ready"])
    with gateway.holding_events(CONFIG_MAP):
        with gateway.refusing(lambda exchange: exchange.is_watch and exchange.concerns(CONFIG_MAP), 429):
            with gateway.refusing(is_create, 500):
                with gateway.holding(is_create):
                    parent.edit(groups=[group("far", CONFIG_MAP("a"), cluster=cluster.name)])
                    create = gateway.wait_for(is_create)
                    gateway.drop_watches()
                    cluster.wait_not_ready("configmaps")
                    fleet.kube.request("POST", create.path, create.json())  # stored in spite of the 500
                parent.sync_again()
            parent.delete()
            parent.wait_event("unreachable", reason="FinalizerHeld")
        cluster.wait_ready()
        let_broker_work(lab)
    parent.wait_gone()
    assert not fleet.kube.find(CONFIG_MAP, "a")


def test_a_kind_that_a_cluster_lacks_does_not_tie_a_parent_from_format_1_to_it(lab, kube, fleet):
    cluster = fleet.register()
    controller = fleet.composite(children=[CONFIG_MAP.rule(), NO_SUBRESOURCE.rule()])
    parent = controller.parent(groups=[group("far", CONFIG_MAP("a"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    parent.annotate({cleanup_finalizer(controller): json.dumps({"version": 1, "clusters": [cluster.name]})})
    parent.edit(groups=[])
    fleet.kube.wait_gone(CONFIG_MAP, "a")
    parent.settle()

    kube.delete(SECRET, cluster.name)
    cluster.wait_not_ready()
    parent.delete()

    parent.wait_gone()
