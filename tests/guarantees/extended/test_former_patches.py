"""Patches of parents that were lost and restored, and patches from a response that has not seen everything."""

from contextlib import contextmanager

import pytest

from tests.guarantees.extended.test_partial_views import answered_during_a_new_list
from tests.guarantees.helpers import assert_survives, cleanup_finalizer, no_broker, reconfigure, spec_as_answer
from tests.guarantees.test_restore import paused, remove, restore, wait_taken_back
from tests.support.kinds import CONFIG_MAP, DEPLOYMENT, PARENT, SECRET, WIDGET, workload_spec
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually


def patcher(lab, kind=CONFIG_MAP, **options):
    return lab.composite(spec_as_answer, patchResources=[kind.rule()], **options)


def data(kube):
    return kube.get(CONFIG_MAP, "t").get("data", {})


def keys(*names):
    return [CONFIG_MAP("t", data=dict.fromkeys(names, "1"))]


def wait_patched(parent, kind=CONFIG_MAP):
    parent.kube.wait_for(
        kind, "t", lambda obj: any(parent.uid in e["manager"] for e in obj["metadata"]["managedFields"])
    )
    parent.settle()
    return parent


def wait_first_sync(lab, name):
    eventually(lambda: any(record.get("parent", "").endswith(f"/{name}") for record in lab.broker.records))


def lose(lab, *parents):
    """As in a disaster: the parents go, and nothing is cleaned up."""
    with paused(parents[0].controller):
        for parent in parents:
            remove(parent.kube, parent.get())
        wait_seen(lab, parents[0].kube.create(parents[0].kind(lab.unique_name(), spec={})))


def delete(parent):
    parent.delete()
    parent.wait_gone()


@pytest.mark.parametrize("own_first_answer", ["other field", "no patch"])
def test_a_restored_patch_goes_although_the_first_response_had_other_fields(lab, kube, own_first_answer):
    """The first call after a restore shows no children, so this hook says "pending" once."""

    def sync(call):
        early = keys("pending") if own_first_answer == "other field" else []
        return {"children": [SECRET("s")], "patches": keys("endpoint") if call.children(SECRET) else early}

    kube.create(CONFIG_MAP("t", data={"theirs": "1"}))
    parent = lab.composite(sync, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()]).parent()
    eventually(lambda: set(data(kube)) == {"theirs", "endpoint"})
    parent.settle()
    parent, objects = restore(lab, parent, SECRET)
    wait_taken_back(kube, parent, objects)
    wait_patched(parent)
    assert set(data(kube)) == {"theirs", "endpoint"}
    delete(parent)
    assert set(data(kube)) == {"theirs"}


@pytest.mark.parametrize("shape", ["empty patch", "smaller patch", "no patch"])
def test_a_response_that_was_not_shown_the_restored_children_removes_no_patched_finalizer(lab, kube, shape):
    """The target is being deleted, and the parent's finalizer keeps it for as long as its child exists."""

    def sync(call):
        labels = {} if shape == "empty patch" else {"labels": {"used": "yes"}}
        full = CONFIG_MAP("t", finalizers=["lab.test/in-use"], labels={"used": "yes"})
        early = [] if shape == "no patch" else [CONFIG_MAP("t", **labels)]
        return {"children": [SECRET("s")], "patches": [full] if call.children(SECRET) else early}

    target = lab.create(CONFIG_MAP("t", data={"precious": "1"}))
    parent = lab.composite(sync, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()]).parent()
    kube.wait_for(CONFIG_MAP, "t", lambda obj: obj["metadata"]["finalizers"])
    kube.delete(CONFIG_MAP, "t")
    parent.settle()
    assert kube.find(CONFIG_MAP, "t")
    parent, objects = restore(lab, parent, SECRET)
    wait_taken_back(kube, parent, objects)
    parent.settle()
    assert kube.find(CONFIG_MAP, "t"), f"{target['kind']} t lost the patched finalizer, and is gone"


def test_a_restored_parent_takes_the_fields_that_it_sends_and_no_others(lab, kube):
    kube.create(CONFIG_MAP("t"))
    controller, own = patcher(lab), ["b1", "b2", "b3", "b4", "b5"]
    a = wait_patched(controller.parent("a", patches=keys("shared")))
    b = wait_patched(controller.parent("b", patches=keys("shared", *own, "dropped")))
    lose(lab, a, b)
    delete(wait_patched(controller.parent("b", patches=keys("shared", *own))))
    assert set(data(kube)) == {"dropped"}


def env(name):
    containers = [{"name": "main", "env": [{"name": name, "value": "1"}]}]
    return [DEPLOYMENT("t", spec={"template": {"spec": {"containers": containers}}})]


def env_names(kube):
    return {
        each["name"] for each in kube.get(DEPLOYMENT, "t")["spec"]["template"]["spec"]["containers"][0].get("env", [])
    }


def test_a_new_parent_leaves_a_lost_parents_variable_in_the_same_container(lab, kube):
    kube.create(DEPLOYMENT("t", spec=workload_spec()))
    controller = patcher(lab, DEPLOYMENT)
    lose(lab, wait_patched(controller.parent("a", patches=env("A")), DEPLOYMENT))
    wait_patched(controller.parent("c", patches=env("C")), DEPLOYMENT)
    assert env_names(kube) == {"A", "C"}


@pytest.mark.parametrize("shape", ["empty patch", "no patch"])
def test_no_patch_is_withdrawn_while_a_cluster_that_the_parent_reads_is_away(lab, kube, fleet, gateway, cluster, shape):
    """The hook copies the names of remote Secrets into somebody else's ConfigMap."""

    def sync(call):
        related = call["clusters"][cluster.name].get("related", {}).get(SECRET.key, {})
        found = [obj["metadata"]["name"] for obj in related.values()]
        return {"patches": keys(*found) if found or shape == "empty patch" else []}

    fleet.kube.create(SECRET("source"))
    kube.create(CONFIG_MAP("t", data={"theirs": "1"}))
    related = [SECRET.rule(cluster=cluster.name)]
    parent = fleet.composite(sync, relatedResources=related, patchResources=[CONFIG_MAP.rule()]).parent()
    eventually(lambda: "source" in data(kube))
    parent.settle()
    calls = len(parent.calls())
    with gateway.refusing(lambda exchange: True, 502, text="Bad Gateway"):
        gateway.cut_watches()
        parent.wait_call(lambda call: not call["clusters"][cluster.name]["ready"], after=calls)
        parent.sync_again()
        assert set(data(kube)) == {"theirs", "source"}


@pytest.mark.parametrize("rule", [{}, {"scope": "Cluster"}], ids=["namespace", "cluster"])
def test_a_restored_patch_goes_although_the_parents_were_listed_again_during_the_first_sync(lab, kube, proxy, rule):
    kube.create(CONFIG_MAP("t", data={"theirs": "1"}))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule(**rule)])
    lose(lab, wait_patched(controller.parent(patches=keys("x"))))
    with answered_during_a_new_list(proxy, controller.sync, PARENT) as answer:
        parent = controller.parent("restored", patches=keys("x"))
        parent.wait_call()
        answer()
        wait_first_sync(lab, "restored")
    delete(wait_patched(parent))
    assert set(data(kube)) == {"theirs"}


@pytest.mark.parametrize("when", ["start", "new list"])
def test_the_patch_of_a_former_kinds_parent_is_not_taken_while_that_kind_is_listed(lab, kube, proxy, when):
    kube.create(CONFIG_MAP("t"))
    controller = lab.decorator(spec_as_answer, parent=WIDGET, patchResources=[CONFIG_MAP.rule()])
    a = wait_patched(controller.parent("a", patches=keys("shared", "a")))
    reconfigure(controller, resources=[PARENT.rule(labelSelector={"matchLabels": controller.parent_labels})])
    exchanges = len(proxy.exchanges)
    with proxy.holding(lambda exchange: exchange.concerns(WIDGET) and not exchange.is_watch):
        if when == "start":
            with no_broker(lab):
                pass
        else:
            eventually(lambda: proxy.open_watches(WIDGET))
            proxy.expire_watches(WIDGET)
        proxy.wait_for(lambda exchange: exchange.concerns(WIDGET) and not exchange.is_watch, after=exchanges)
        b = controller.create_parent(PARENT("b", spec={"patches": keys("shared", "b")}))
        wait_first_sync(lab, "b")
    wait_seen(lab, a.annotate({"lab.test/seen": "1"}))
    delete(wait_patched(b))
    assert set(data(kube)) == {"shared", "a"}


def pod(**spec):
    return [DEPLOYMENT("t", spec={"template": {"spec": spec}})]


def pod_of(kube):
    return kube.get(DEPLOYMENT, "t")["spec"]["template"]["spec"]


def watch_only_home(lab):
    lab.broker.stop()
    lab.own_broker(f"--namespaces={lab.kube.namespace}")


@contextmanager
def outage(parent, gateway, cluster):
    calls = len(parent.calls())
    with gateway.refusing(lambda exchange: True, 502, text="Bad Gateway"):
        gateway.cut_watches()
        parent.wait_call(lambda call: not call["clusters"][cluster.name]["ready"], after=calls)
        parent.sync_again()
        yield


def copying_remote_names(fleet, cluster, kind, patches):
    """A parent whose hook makes its patches from the names of the Secrets in a remote cluster."""

    def sync(call):
        related = call["clusters"][cluster.name].get("related", {}).get(SECRET.key, {})
        return {"patches": patches([obj["metadata"]["name"] for obj in related.values()])}

    fleet.kube.create(SECRET("faraway"))
    related = [SECRET.rule(cluster=cluster.name)]
    parent = fleet.composite(sync, relatedResources=related, patchResources=[kind.rule()]).parent()
    parent.kube.wait_for(kind, "t", lambda obj: "faraway" in str(obj))
    parent.settle()
    return parent


@pytest.mark.parametrize("extra", [{}, {"valueFrom": None}], ids=["plain", "null"])
def test_a_patched_variable_goes_with_its_restored_parent(lab, kube, extra):
    kube.create(DEPLOYMENT("t", spec=workload_spec()))
    patches = pod(containers=[{"name": "main", "env": [{"name": "A", "value": "1", **extra}]}])

    controller = lab.composite({"patches": patches}, patchResources=[DEPLOYMENT.rule()])
    parent = wait_patched(controller.parent(), DEPLOYMENT)
    delete(wait_patched(restore(lab, parent)[0], DEPLOYMENT))
    assert pod_of(kube)["containers"][0].get("env") is None


def test_a_restored_patch_is_taken_back_once_every_parent_kind_can_be_listed_again(lab, kube, proxy):
    kube.create(CONFIG_MAP("t", data={"theirs": "1"}))
    controller = lab.decorator(spec_as_answer, patchResources=[CONFIG_MAP.rule()])
    selector = {"matchLabels": controller.parent_labels}
    reconfigure(controller, resources=[kind.rule(labelSelector=selector) for kind in (PARENT, WIDGET)])
    lose(lab, wait_patched(controller.parent(patches=keys("x"))))
    exchanges = len(proxy.exchanges)
    with proxy.refusing(lambda exchange: exchange.concerns(WIDGET), 503):
        eventually(lambda: proxy.open_watches(WIDGET))
        proxy.expire_watches(WIDGET)
        eventually(lambda: sum(each.concerns(WIDGET) for each in proxy.exchanges[exchanges:]) > 1)
        parent = controller.parent("restored", patches=keys("x"))
        wait_first_sync(lab, "restored")
    delete(wait_patched(parent))
    assert set(data(kube)) == {"theirs"}


@pytest.mark.parametrize("lost", ["child", "patch", "field"])
def test_nothing_is_removed_while_a_namespace_of_the_ledger_is_not_watched(lab, kube, away, lost):
    """The hook marks the records in another namespace, and makes something at home for each."""

    def sync(call):
        found = [obj["metadata"]["name"] for obj in call.related(CONFIG_MAP).values()]
        patches = [CONFIG_MAP(name, namespace=away.namespace, labels={"seen": "yes"}) for name in found]
        patches += keys("always", *found) if lost == "field" else keys(*found) if found and lost == "patch" else []
        children = [SECRET(name) for name in found if lost == "child"]
        return {"children": children, "patches": patches}

    lab.own_broker()
    kube.create(CONFIG_MAP("t"))
    away.create(CONFIG_MAP("record", labels={"of": lab.name}))
    parent = lab.composite(
        sync,
        children=[SECRET.rule(scope="Cluster")],
        patchResources=[CONFIG_MAP.rule(scope="Cluster")],
        relatedResources=[CONFIG_MAP.rule(scope="Cluster", labelSelector={"matchLabels": {"of": lab.name}})],
    ).parent()
    away.wait_for(CONFIG_MAP, "record", lambda obj: obj["metadata"]["labels"]["seen"])
    parent.settle()
    child = kube.find(SECRET, "record")
    assert child or "record" in data(kube)

    watch_only_home(lab)
    parent.sync_again()
    assert away.namespace in parent.get()["metadata"]["annotations"][cleanup_finalizer(parent.controller)]
    if child:
        assert_survives(kube, child)
    else:
        assert "record" in data(kube)


@pytest.mark.parametrize("extra", [{}, {"valueFrom": None}], ids=["plain", "null"])
def test_a_patched_value_changes_in_an_outage(lab, kube, fleet, gateway, cluster, extra):
    def patches(found):
        return pod(containers=[{"name": "main", "env": [{"name": "A", "value": "".join(found) or "down", **extra}]}])

    kube.create(DEPLOYMENT("t", spec=workload_spec()))
    parent = copying_remote_names(fleet, cluster, DEPLOYMENT, patches)
    with outage(parent, gateway, cluster):
        assert pod_of(kube)["containers"][0]["env"][0]["value"] == "down"
