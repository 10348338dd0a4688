"""Holders that have no mark yet when they are due to go: after a deselection, with no sync hook, or a failed write."""

import pytest

from tests.guarantees.extended.test_deselected_cleanup import DONE, OPERATOR, deselect, is_marked_retained
from tests.guarantees.helpers import (
    RETAIN,
    assert_survives,
    install,
    let_broker_work,
    let_collector_work,
    new_kind,
    no_broker,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
)
from tests.support.groups import group, is_terminating, marks
from tests.support.kinds import (
    CLUSTER_PARENT,
    CLUSTER_ROLE,
    CONFIG_MAP,
    NAMESPACE,
    SECRET,
    WIDGET,
    owner_reference,
    owners,
)
from tests.support.quiet import wait_seen

KEPT = CONFIG_MAP.rule(deletionPolicy="Retain")


def settle_and_deselect(lab, parent, finalizer):
    parent.settle()
    if finalizer != "alone":
        parent.patch({"metadata": {"finalizers": [*parent.finalizers, OPERATOR]}})
    deselect(lab, parent)


def delete_and_collect(lab, parent):
    """Another's finalizer goes after the broker's. Returns once the garbage collector has dealt with the parent."""
    lab.kube.create(SECRET("witness", ownerReferences=[owner_reference(parent.get())]))
    is_held = OPERATOR in parent.finalizers
    parent.delete()
    if is_held:
        parent.wait_for(lambda obj: obj["metadata"]["finalizers"] == [OPERATOR])
        parent.patch({"metadata": {"finalizers": None}})
    parent.wait_gone()
    lab.kube.wait_gone(SECRET, "witness")
    let_broker_work(lab)


def retained_by_another_parent(lab, namespace):
    rule = CONFIG_MAP.rule(deletionPolicy="Retain", scope="Cluster")
    lab.composite(children=[rule]).parent("tenant", children=[CONFIG_MAP("data", namespace=namespace)])
    data = lab.kube.wait_for(CONFIG_MAP, "data", is_marked_retained, namespace=namespace)
    wait_seen(lab, data)
    let_broker_work(lab)
    return data


@pytest.mark.parametrize("finalizer", ["alone", "beside another"])
@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_deselected_parents_retained_child_does_not_go_with_its_owner(lab, kube, finalizer, policy):
    controller = lab.composite(children=[SECRET.rule(), KEPT])
    parent = controller.parent(children=[SECRET("issuer"), CONFIG_MAP("data")])
    issuer, data = kube.wait_for(SECRET, "issuer"), kube.wait_for(CONFIG_MAP, "data", is_marked_retained)
    settle_and_deselect(lab, parent, finalizer)
    wait_seen(lab, kube.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": [owner_reference(issuer)]}}))
    reconfigure(controller, childResources=[SECRET.rule(deletionPolicy=policy), KEPT])
    let_broker_work(lab)
    delete_and_collect(lab, parent)
    assert_survives(kube, issuer)
    assert_survives(kube, data)


@pytest.mark.parametrize("finalizer", ["alone", "beside another"])
def test_a_deselected_parents_namespace_stays_for_another_parents_retained_child(lab, kube, finalizer):
    name = lab.unique_name()
    controller = lab.composite(spec_as_answer, parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), CONFIG_MAP.rule()])
    parent = controller.parent(groups=[group("base", NAMESPACE(name))])
    namespace = kube.wait_for(NAMESPACE, name)
    settle_and_deselect(lab, parent, finalizer)
    data = retained_by_another_parent(lab, name)
    delete_and_collect(lab, parent)
    assert_survives(kube, namespace)
    assert_survives(kube, data)


@pytest.mark.parametrize("hooks", ["both", "finalize"])
def test_a_namespace_stays_for_the_child_that_the_last_response_retains(lab, kube, hooks):
    name = lab.unique_name()
    child = CONFIG_MAP("data", namespace=name)

    def finalize(call):
        if "deletionTimestamp" not in call.parent["metadata"]:
            return {"children": [NAMESPACE(name), child]}
        return DONE | {"children": [NAMESPACE(name), CONFIG_MAP("data", namespace=name, annotations=RETAIN)]}

    controller = lab.composite(finalize=finalize, parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), CONFIG_MAP.rule()])
    parent = controller.parent(children=[NAMESPACE(name), child])
    data, namespace = kube.wait_for(CONFIG_MAP, "data", namespace=name), kube.get(NAMESPACE, name)
    parent.settle()
    if hooks == "finalize":
        reconfigure(controller, hooks={"sync": None})
    deselect(lab, parent)
    delete_and_collect(lab, parent)
    assert_survives(kube, namespace)
    assert_survives(kube, data)


@pytest.mark.parametrize("hooks", ["finalize", "finalize with a cleanup finalizer"])
def test_a_selected_parents_namespace_stays_for_another_parents_retained_child(lab, kube, hooks):
    name = lab.unique_name()
    rule = CONFIG_MAP.rule(scope="Cluster") if "cleanup" in hooks else CONFIG_MAP.rule()
    controller = lab.composite(finalize=DONE, parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), rule])
    parent = controller.parent(children=[NAMESPACE(name)])
    namespace = kube.wait_for(NAMESPACE, name)
    parent.settle()
    reconfigure(controller, hooks={"sync": None})
    data = retained_by_another_parent(lab, name)
    delete_and_collect(lab, parent)
    assert_survives(kube, namespace)
    assert_survives(kube, data)


@pytest.mark.parametrize("code", [403, 503])
def test_a_removed_hooks_finalizer_stays_until_the_children_to_retain_are_listed(lab, kube, proxy, code):
    controller = lab.composite(finalize=spec_as_answer, children=[WIDGET.rule()])
    parent = controller.parent(children=[WIDGET("data")])
    data = kube.wait_for(WIDGET, "data")
    parent.settle()
    parent.delete()
    parent.wait_call(hook="finalize")
    with proxy.refusing(lambda exchange: exchange.concerns(WIDGET), code):
        with no_broker(lab):
            controller.edit(hooks={"finalize": None}, childResources=[WIDGET.rule(deletionPolicy="Retain")])
        parent.wait_event(WIDGET.resource, reason="FinalizerHeld")
    parent.wait_gone()
    assert owners(assert_survives(kube, data)) == []


def writes_to(kind, name):
    return lambda exchange: exchange.method != "GET" and exchange.path.endswith(f"/{kind.resource}/{name}")


@pytest.mark.parametrize("hooks", ["both", "finalize"])
def test_the_owner_of_a_namespace_with_anothers_retained_child_outlasts_a_deselection(lab, kube, hooks):
    name = lab.unique_name()
    rules = [NAMESPACE.rule(), CLUSTER_ROLE.rule(), CONFIG_MAP.rule()]
    controller = lab.composite(finalize=DONE, parent=CLUSTER_PARENT, children=rules)
    parent = controller.parent(children=[NAMESPACE(name), CLUSTER_ROLE(name)])
    namespace, role = kube.wait_for(NAMESPACE, name), kube.wait_for(CLUSTER_ROLE, name)
    lab.delete_afterwards(CLUSTER_ROLE, name)
    references = [*namespace["metadata"]["ownerReferences"], owner_reference(role)]
    wait_seen(lab, kube.patch(NAMESPACE, name, {"metadata": {"ownerReferences": references}}))
    parent.settle()
    if hooks == "finalize":
        reconfigure(controller, hooks={"sync": None})
    data = retained_by_another_parent(lab, name)
    deselect(lab, parent)
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))
    let_collector_work(lab)
    assert_survives(kube, namespace)
    assert_survives(kube, data)


@pytest.mark.parametrize("whose", ["its own", "another parent's"])
def test_the_owner_of_a_holder_stays_while_the_holders_mark_fails(lab, kube, proxy, whose):
    name = lab.unique_name()
    rules = [kind.rule(scope="Cluster") for kind in (NAMESPACE, CLUSTER_ROLE, CONFIG_MAP)]
    parent = lab.composite(children=rules).parent(children=[CLUSTER_ROLE(name)])
    role = kube.wait_for(CLUSTER_ROLE, name)
    lab.delete_afterwards(CLUSTER_ROLE, name)
    wanted = [CLUSTER_ROLE(name), NAMESPACE(name, ownerReferences=[owner_reference(role)])]
    parent.edit(children=wanted)
    namespace = kube.wait_for(NAMESPACE, name)
    parent.settle()
    with proxy.refusing(writes_to(NAMESPACE, name), 403):
        if whose == "its own":
            parent.edit(children=[*wanted, CONFIG_MAP("data", namespace=name)])
            data = kube.wait_for(CONFIG_MAP, "data", namespace=name)
            parent.edit(children=[*wanted, CONFIG_MAP("data", namespace=name, annotations=RETAIN)])
            kube.wait_for(CONFIG_MAP, "data", is_marked_retained, namespace=name)
        else:
            data = retained_by_another_parent(lab, name)
        parent.wait_error("cannot", "namespace")
        parent.delete()
        parent.wait_event(reason="FinalizerHeld")
        let_collector_work(lab)
        assert_survives(kube, namespace)
    parent.wait_gone()
    assert_survives(kube, data)


@pytest.mark.parametrize("ending", ["both dropped", "parent deleted"])
@pytest.mark.parametrize("failures", [0, 1])
def test_one_failed_mark_does_not_cost_a_holder_its_owner(lab, kube, proxy, failures, ending):
    """Widget root, in a group, owns Secret issuer, which owns another parent's retained ConfigMap."""
    controller = lab.composite(spec_as_answer, children=[WIDGET.rule(), SECRET.rule(), KEPT])
    parent = controller.parent(groups=[group("app", WIDGET("root"))])
    root = kube.wait_for(WIDGET, "root")
    parent.edit(groups=[group("app", WIDGET("root"), SECRET("issuer", ownerReferences=[owner_reference(root)]))])
    issuer = kube.wait_for(SECRET, "issuer")
    parent.settle()
    left = [True] * failures
    with proxy.refusing(lambda exchange: writes_to(SECRET, "issuer")(exchange) and bool(left) and left.pop(), 500):
        kept = CONFIG_MAP("data", ownerReferences=[owner_reference(issuer)])
        lab.composite(children=[KEPT]).parent("tenant", children=[kept])
        data = kube.wait_for(CONFIG_MAP, "data", is_marked_retained)
        wait_seen(lab, data)
        if ending == "both dropped":
            parent.edit(groups=[])
            parent.sync_again()
        else:
            parent.delete()
            parent.wait_gone()
    assert not left
    let_collector_work(lab)
    assert_survives(kube, data)
    assert_survives(kube, issuer)
    assert_survives(kube, root)


def test_finalize_does_not_unprotect_the_holder_of_a_released_child_whose_version_is_retired(lab, kube):
    def step_by_step(call):
        kept = [] if "seen" in call.status else call.spec["children"]
        return {"children": kept, "status": {"seen": True}, "finalized": not call.children(NAMESPACE)}

    old, space = new_kind(lab, "v1beta1"), lab.unique_name()
    crd = install(lab, old)
    rules = [NAMESPACE.rule("InPlace", scope="Cluster"), old.rule(scope="Cluster", optional=True)]
    parent = lab.composite(children=rules, finalize=step_by_step).parent(
        children=[NAMESPACE(space), old("data", namespace=space, annotations=RETAIN)]
    )
    kube.wait_for(old, "data", namespace=space)
    parent.edit(children=[NAMESPACE(space)])
    kube.wait_for(old, "data", lambda obj: "parent-uid" not in marks(obj), namespace=space)
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, old)
    parent.delete()
    parent.wait_gone()
    let_collector_work(lab)
    assert not is_terminating(kube.get(NAMESPACE, space))
