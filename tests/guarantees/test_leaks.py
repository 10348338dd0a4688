"""That the broker sees no children does not show that there are none: a parent goes only with all that it made."""

import json
from contextlib import ExitStack, nullcontext

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    admit_creates,
    allow,
    assert_survives,
    install,
    let_broker_work,
    new_kind,
    no_broker,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
    warnings_about,
)
from tests.kinds.test_map import OUTPUT, mapper
from tests.support.groups import declared, group, module_from_spec, wait_states
from tests.support.hook import HANG_UP
from tests.support.kinds import CONFIG_MAP, NO_SUBRESOURCE, PARENT, REVISION, SECRET, WIDGET, owner_reference
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.rollouts import rolling
from tests.support.waiting import eventually


def test_untouched_children_go_with_a_parent_whose_first_version_is_no_longer_served(lab, kube):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    cases = [
        (CONFIG_MAP, CONFIG_MAP.rule("InPlace"), "up"),
        (SECRET, SECRET.rule(), "down"),
        (WIDGET, rolling(checks=None), "up"),
    ]
    parents = []
    for kind, rule, hook in cases:
        controller = lab.composite(children=[rule], parent=old)
        parent = controller.parent(kind.resource, children=[kind("child")])
        kube.wait_for(kind, "child")
        parent.settle()
        if hook == "down":
            controller.sync.answer = HANG_UP
        reconfigure(controller, parentResource=new.rule())
        parent.kind = new
        parent.sync_again()
        parents.append(parent)

    stop_serving_first_version(kube, crd)
    lab.plane.restart_controller_manager()  # so that the garbage collector knows the new version, and only that
    for parent in parents:
        parent.delete()

    def nothing_is_left():
        assert [kind.kind for kind in (CONFIG_MAP, SECRET, WIDGET, REVISION) if kube.list(kind)] == []
        return True

    eventually(nothing_is_left, "the children to go")


@pytest.mark.parametrize("optional", [True, False], ids=["optional", "required"])
def test_a_tracked_child_whose_declared_version_is_no_longer_served_goes_or_is_waited_for(lab, away, optional):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    controller = lab.composite(children=[old.rule(scope="Cluster", optional=optional)])
    parent = controller.parent(children=[old("gizmo", namespace=away.namespace)])
    away.wait_for(new, "gizmo")

    stop_serving_first_version(away, crd)
    wait_until_broker_misses(lab, old)
    parent.delete()

    eventually(lambda: not away.list(new) or warnings_about(parent, "gizmo") or not parent.kube.list(PARENT))
    let_broker_work(lab)
    assert parent.kube.find(PARENT, parent.name) or not away.list(new), "the parent went, and its child stayed"

    controller.edit(childResources=[new.rule(scope="Cluster")])
    parent.wait_gone()
    assert away.list(new) == []


@pytest.mark.parametrize("meanwhile", [nullcontext, no_broker], ids=["while_running", "while_no_broker_runs"])
def test_a_parent_waits_while_its_clusters_secret_leads_to_another_cluster(lab, kube, fleet, meanwhile):
    cluster = fleet.register()
    cluster.wait_ready()
    controller = fleet.composite()
    parent = controller.parent(groups=[group("far", CONFIG_MAP("far"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    child, calls = fleet.kube.get(CONFIG_MAP, "far"), len(parent.calls())

    def has_lost_sight(call):
        return child["metadata"]["uid"].encode() not in call.raw

    with meanwhile(lab):
        fleet.set_kubeconfig(cluster.name, lab.plane.kubeconfig.read_text())
    parent.wait_call(has_lost_sight, after=calls)
    parent.delete()
    eventually(lambda: warnings_about(parent, cluster.name) or not kube.find(PARENT, parent.name))
    let_broker_work(lab)
    assert kube.find(PARENT, parent.name), "the parent went, and its child stayed"
    assert_survives(fleet.kube, child)

    fleet.set_kubeconfig(cluster.name, fleet.plane.kubeconfig.read_text())
    parent.wait_gone()
    assert (fleet.kube.names(CONFIG_MAP), kube.names(CONFIG_MAP)) == (set(), set())


def test_an_output_that_is_still_in_admission_when_its_maps_parent_is_deleted_goes_too(lab, kube, away):
    output = OUTPUT("slow", namespace=away.namespace)
    admission = admit_creates(lab, away, output, allow)
    parent = mapper(lab, {"outputs": [output]}, rule={"scope": "Cluster"}).parent()

    with admission.held():
        kube.create(WIDGET("input"))
        admission.wait_for(lambda call: not call["request"]["dryRun"])
        parent.delete()
        let_broker_work(lab)
    eventually(lambda: ("create", "slow") in lab.audit.writes(OUTPUT), "the create to end")
    parent.wait_gone()
    away.wait_gone(OUTPUT, "slow")


@pytest.mark.parametrize("restarts", [False, True], ids=["while_running", "while_no_broker_runs"])
def test_tracked_children_and_patches_of_kinds_that_were_taken_out_go_with_their_parent(lab, kube, away, restarts):
    kube.create(WIDGET("target", spec={"theirs": 1}))
    controller = lab.composite(spec_as_answer, children=[*ANYWHERE, SECRET.rule()], patchResources=[WIDGET.rule()])
    parent = controller.parent(
        children=[CONFIG_MAP("far", namespace=away.namespace)], patches=[WIDGET("target", spec={"ours": 1})]
    )
    away.wait_for(CONFIG_MAP, "far")
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"]["ours"])

    controller.sync.answer = lambda call: call.spec if call["controller"]["spec"].get("patchResources") else {}
    if restarts:
        with no_broker(lab):
            controller.edit(childResources=[SECRET.rule()], patchResources=None)
            parent.delete()
    else:
        reconfigure(controller, childResources=[SECRET.rule()], patchResources=None)
        parent.sync_again()
        parent.delete()
    parent.wait_gone()

    assert (away.names(CONFIG_MAP), kube.get(WIDGET, "target")["spec"]) == (set(), {"theirs": 1})


def test_a_kind_that_changes_from_child_to_patch_target_or_back_is_still_cleaned_up_as_what_it_was(lab, kube, away):
    kube.create(WIDGET("target", spec={"theirs": 1}))
    controller = lab.composite(
        spec_as_answer, children=[CONFIG_MAP.rule(scope="Cluster")], patchResources=[WIDGET.rule()]
    )
    parent = controller.parent(
        children=[CONFIG_MAP("far", namespace=away.namespace)], patches=[WIDGET("target", spec={"ours": 1})]
    )
    away.wait_for(CONFIG_MAP, "far")
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"]["ours"])

    controller.sync.answer = lambda call: call.spec if "Widget" not in str(call["children"].keys()) else {}
    reconfigure(controller, childResources=[WIDGET.rule()], patchResources=[CONFIG_MAP.rule()])
    parent.sync_again()
    parent.delete()
    parent.wait_gone()

    assert (away.names(CONFIG_MAP), kube.get(WIDGET, "target")["spec"]) == (set(), {"theirs": 1})


def test_tracked_children_of_a_kind_that_only_a_removed_group_declared_go_with_their_parent(lab, away):
    module = declared("extra", lab.hook(module_from_spec), childResources=[SECRET.rule(scope="Cluster")])
    controller = lab.composite({}, groups=[module])
    parent = controller.parent(extra={"children": [SECRET("far", namespace=away.namespace)]})
    wait_states(parent, extra="Ready")

    reconfigure(controller, groups=None)
    parent.sync_again()
    parent.delete()
    parent.wait_gone()
    assert away.names(SECRET) == set()


@pytest.mark.parametrize("kind", ["decorator", "composite"])
def test_a_deleted_controller_takes_its_finalizer_off_parents_of_a_kind_that_it_no_longer_declares(lab, kind):
    controller = getattr(lab, kind)({}, finalize={"finalized": True}, finalizerPolicy="Remove")
    parent = controller.parent()
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"])

    rule = NO_SUBRESOURCE.rule(labelSelector={"matchLabels": {SELECTED_BY: controller.name}})
    reconfigure(controller, **{"resources": [rule]} if kind == "decorator" else {"parentResource": rule})
    controller.delete()
    controller.wait_gone()
    assert parent.finalizers == []


@pytest.mark.parametrize("holds_for", ["a tracked child", "the finalize hook"])
def test_a_finalizer_is_put_back_although_the_controller_ignores_status_changes(lab, kube, away, holds_for):
    finalize = (lambda call: {"finalized": True}) if holds_for == "the finalize hook" else None
    rules, far = (None, []) if finalize else (ANYWHERE, [CONFIG_MAP("far", namespace=away.namespace)])
    controller = lab.composite(children=rules, finalize=finalize, parent_rule={"ignoreStatusChanges": True})
    parent = controller.parent(children=far)
    parent.settle()
    let_broker_work(lab)
    (ours,) = parent.finalizers

    parent.patch({"metadata": {"finalizers": ["lab.test/hold"]}})  # as `kubectl apply` does for a manifest with its own

    parent.wait_for(lambda obj: ours in obj["metadata"]["finalizers"])


@pytest.mark.parametrize("removed", [["annotations"], ["annotations", "finalizers"]])
def test_a_ledger_that_is_removed_during_an_outage_is_put_back_with_its_cluster(fleet, gateway, cluster, removed):
    cluster.wait_ready()
    parent = fleet.composite().parent(groups=[group("far", CONFIG_MAP("far"), cluster=cluster.name)])
    wait_states(parent, far="Ready")
    with gateway.refusing(lambda exchange: True, 503):
        gateway.drop_watches()
        cluster.wait_not_ready()
        parent.patch({"metadata": dict.fromkeys(removed)})
        parent.wait_for(lambda obj: cluster.name in obj["metadata"]["annotations"][obj["metadata"]["finalizers"][0]])
        parent.delete()

    parent.wait_gone()
    assert not fleet.kube.find(CONFIG_MAP, "far")


def test_a_ledger_that_is_removed_is_put_back_with_a_kind_that_is_no_longer_declared(lab, away):
    controller = lab.composite(children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    controller.sync.answer = lambda call: spec_as_answer(call) if CONFIG_MAP.key in call["children"] else {}
    controller.edit(childResources=[SECRET.rule()])
    parent.wait_call(lambda call: CONFIG_MAP.key not in call["children"])

    parent.patch({"metadata": {"finalizers": None, "annotations": None}})
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    parent.delete()

    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


def writes_status(exchange):
    return exchange.method == "PATCH" and exchange.path.endswith("/parent/status")


def test_a_ledger_that_is_removed_during_the_sync_that_wrote_it_is_put_back(proxy, fleet, gateway, cluster):
    cluster.wait_ready()
    with ExitStack() as outage:
        with proxy.holding(writes_status):
            parent = fleet.composite().parent(groups=[group("far", CONFIG_MAP("far"), cluster=cluster.name)])
            fleet.kube.wait_for(CONFIG_MAP, "far")
            proxy.wait_for(writes_status)
            parent.patch({"metadata": {"finalizers": None, "annotations": None}})
            outage.enter_context(gateway.refusing(lambda exchange: True, 503))
            gateway.drop_watches()
            cluster.wait_not_ready()
        parent.wait_for(lambda obj: cluster.name in obj["metadata"]["annotations"][obj["metadata"]["finalizers"][0]])
        parent.delete()

    parent.wait_gone()
    assert not fleet.kube.find(CONFIG_MAP, "far")


def test_a_ledger_that_an_input_of_a_map_puts_back_has_a_kind_that_is_no_longer_declared(lab, kube, away, proxy):
    def outputs(call):
        kind = OUTPUT if OUTPUT.key in call["outputs"] else SECRET
        return {"outputs": [kind(call["input"]["metadata"]["name"], namespace=away.namespace)]}

    parent = mapper(lab, outputs, rule={"scope": "Cluster"}).parent()
    kube.create(WIDGET("first"))
    away.wait_for(OUTPUT, "first")
    reconfigure(parent.controller, outputResources=[SECRET.rule(scope="Cluster")])
    parent.wait_for(lambda obj: obj["status"]["outputs"][SECRET.resource]["total"] == 1)

    with proxy.holding(writes_status):  # which keeps the parent's own sync busy
        earlier = len(proxy.exchanges)
        kube.create(WIDGET("second"))
        proxy.wait_for(writes_status, after=earlier)
        parent.patch({"metadata": {"finalizers": None, "annotations": None}})
        parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    parent.delete()

    parent.wait_gone()
    assert away.names(OUTPUT) == set()


@pytest.mark.parametrize("kind", ["composite", "decorator"])
def test_a_tracked_child_keeps_its_marks_although_it_names_another_parent_as_its_controller(lab, kube, away, kind):
    word = "children" if kind == "composite" else "attachments"
    controller = getattr(lab, kind)(lambda call: {word: call.spec.get("wanted")}, **{word: ANYWHERE})
    other = controller.parent("other", metadata={"namespace": away.namespace})
    child = CONFIG_MAP("far", namespace=away.namespace, ownerReferences=[owner_reference(other.get(), controller=True)])
    parent = controller.parent(wanted=[child])
    created = away.wait_for(CONFIG_MAP, "far")
    wait_seen(lab, created)
    other.sync_again()
    assert away.get(CONFIG_MAP, "far") == created
    parent.delete()
    parent.wait_gone()
    assert not away.find(CONFIG_MAP, "far")


def test_an_owned_child_is_pruned_although_it_has_a_former_controllers_annotation_for_its_parent(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")
    former = {
        "version": 1,
        "controller": "CompositeController/former",
        "parent": {"group": "lab.test", "kind": PARENT.kind, "namespace": lab.name, "name": parent.name},
        "child": {"group": "", "kind": "ConfigMap", "namespace": lab.name, "name": "a"},
    }
    parent.annotate({"hookbroker.io/paused": "true"})
    wait_seen(lab, kube.annotate(CONFIG_MAP, "a", {"hookbroker.io/tracked-by": json.dumps(former)}))
    parent.edit(children=[])
    parent.annotate({"hookbroker.io/paused": None})
    kube.wait_gone(CONFIG_MAP, "a")
