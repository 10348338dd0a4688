"""The deletion marker exists wherever an orphaning delete could otherwise be forgotten."""

import pytest

from tests.deploy.tools import kubectl
from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    cleanup_finalizer,
    let_broker_work,
    no_broker,
    orphan_while_no_broker_runs,
    reconfigure,
    wait_until_orphaned,
)
from tests.kinds.test_map import mapper
from tests.support.groups import group, hold, let_go
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    DEPLOYMENT,
    PARENT,
    REPLICA_SET,
    REVISION,
    SECRET,
    WIDGET,
    uid,
    workload_spec,
)
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually


def cluster_parent_of_a_remote_child(lab, fleet):
    cluster = fleet.register()
    cluster.wait_ready()
    far = group("far", CONFIG_MAP("data", namespace=lab.name), cluster=cluster.name)
    return fleet.composite(parent=CLUSTER_PARENT).parent(groups=[far])


def test_an_orphaning_delete_holds_although_retain_is_taken_off_the_rule_next(lab, away):
    def finalize(call):
        return {"children": call.spec["children"], "finalized": call.spec.get("done", False)}

    retained = CONFIG_MAP.rule("InPlace", scope="Cluster", deletionPolicy="Retain")
    controller = lab.composite(finalize=finalize, children=[retained])
    parent = controller.parent(children=[CONFIG_MAP("data", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "data")
    parent.settle()

    with no_broker(lab):
        parent.delete("Orphan")
        wait_until_orphaned(parent)
    parent.sync_again("finalize")
    reconfigure(controller, childResources=ANYWHERE)
    parent.sync_again("finalize")
    parent.edit(done=True)
    parent.wait_gone()

    assert_survives(away, child)


@pytest.mark.parametrize("is_watched", [True, False], ids=["watched", "unwatched"])
def test_a_deleted_marker_is_made_again_in_the_brokers_namespace(lab, kube, fleet, is_watched):
    brokers = kube.within("default")
    lab.own_broker(f"--namespaces={lab.name},default" if is_watched else f"--namespaces={lab.name}")
    parent = cluster_parent_of_a_remote_child(lab, fleet)
    child = fleet.kube.wait_for(CONFIG_MAP, "data")
    (marker,) = (name for name in brokers.names(REVISION) if name.endswith(parent.uid))

    brokers.delete(REVISION, marker)
    lab.broker.restart()
    parent.sync_again()
    parent.sync_again()
    orphan_while_no_broker_runs(lab, parent)

    assert_survives(fleet.kube, child)


def test_a_marker_that_may_not_be_read_is_not_taken_for_lost(lab, kube, fleet):
    proxy = lab.proxy()
    lab.own_broker(f"--namespaces={lab.name}", proxy=proxy)
    parent = cluster_parent_of_a_remote_child(lab, fleet)
    fleet.kube.wait_for(CONFIG_MAP, "data")
    parent.settle()

    with proxy.refusing(lambda exchange: exchange.method == "GET" and exchange.path.endswith(parent.uid), 403):
        parent.sync_again()
        parent.sync_again()

    assert sum(exchange.method == "POST" and exchange.concerns(REVISION) for exchange in proxy.exchanges) == 1


@pytest.mark.parametrize("cascade", ["Orphan", "Background"])
def test_a_ledger_that_is_rolled_back_to_before_its_children_still_finds_the_marker(lab, kube, away, cascade):
    def decorate(call):
        is_second = "second" in call.parent["spec"]["template"]["metadata"].get("annotations", {})
        attachments = [CONFIG_MAP("data", namespace=away.namespace)] if is_second else []
        return {"attachments": attachments, "patches": [SECRET("shared", labels={"patched": "yes"})]}

    def wait_for_copy_of(deployment):
        ledger = deployment["metadata"]["annotations"][cleanup_finalizer(controller)]
        eventually(lambda: ledger in map(ledger_of, kube.list(REPLICA_SET)), "the ledger to be copied")

    def ledger_of(obj):
        return obj["metadata"]["annotations"].get(cleanup_finalizer(controller), "")

    kube.create(SECRET("shared"))
    controller = lab.decorator(decorate, parent=DEPLOYMENT, attachments=ANYWHERE, patchResources=[SECRET.rule()])
    parent = controller.parent(**workload_spec())
    wait_for_copy_of(parent.wait_for(lambda obj: "secrets" in ledger_of(obj)))
    parent.patch({"spec": {"template": {"metadata": {"annotations": {"second": "yes"}}}}})
    child = away.wait_for(CONFIG_MAP, "data")
    wait_for_copy_of(parent.wait_for(lambda obj: "marker" in ledger_of(obj)))

    with no_broker(lab):
        kubectl(lab.plane, "rollout", "undo", f"deployment/{parent.name}", f"--namespace={lab.name}")
        assert "configmaps" not in ledger_of(parent.get())
        parent.delete(cascade)
        wait_until_orphaned(parent)
    parent.wait_gone()

    if cascade == "Orphan":
        assert_survives(away, child)
    else:
        assert away.find(CONFIG_MAP, "data") is None
    eventually(lambda: not kube.names(REVISION), "the marker to go")


def test_a_marker_that_the_ledger_never_named_goes_after_an_orphaning_delete(lab, kube, away, proxy):
    controller = lab.composite(children=ANYWHERE, finalize={"finalized": True})
    parent = controller.parent()
    parent.settle()
    assert cleanup_finalizer(controller) in parent.finalizers

    with proxy.refusing(lambda each: each.method == "PATCH" and each.concerns(PARENT), 503):
        parent.edit(children=[CONFIG_MAP("a", namespace=away.namespace)])
        eventually(lambda: kube.names(REVISION), "the marker")
        parent.delete("Orphan")
        wait_until_orphaned(parent)
    parent.wait_gone()
    eventually(lambda: not kube.names(REVISION), "the marker to go")


def test_a_deleted_marker_is_replaced_for_an_output_that_belongs_to_no_input(lab, kube, away):
    def keep(call):
        return {"outputs": list(call["outputs"][CONFIG_MAP.key].values())}

    kube.create(WIDGET("a"))
    outputs = {"outputs": [CONFIG_MAP("a", namespace=away.namespace)]}
    parent = mapper(lab, outputs, keep, outputs=[CONFIG_MAP], rule={"scope": "Cluster"}).parent()
    away.wait_for(CONFIG_MAP, "a")
    kube.delete(WIDGET, "a")
    parent.wait_call(hook="tombstone")
    wait_seen(lab, away.label(CONFIG_MAP, "a", {"hookbroker.io/map-key": None}))
    let_broker_work(lab)
    (marker,) = kube.list(REVISION)
    kube.delete(REVISION, marker["metadata"]["name"])
    kube.wait_for(REVISION, marker["metadata"]["name"], lambda obj: uid(obj) != uid(marker))


def test_a_parent_goes_although_its_marker_has_somebody_elses_finalizer(lab, kube, away):
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("a", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "a")
    (marker,) = kube.names(REVISION)
    hold(kube, REVISION, marker)

    parent.delete()

    parent.wait_gone()
    let_go(kube, REVISION, marker)
    kube.wait_gone(REVISION, marker)
