"""A change of how parents or children are selected deletes no child that is still wanted."""

import pytest

from tests.guarantees.helpers import (
    RETAIN,
    assert_survives,
    let_broker_work,
    reconfigure,
    spec_as_answer,
)
from tests.support.kinds import (
    CONFIG_MAP,
    POD,
    SECRET,
    owner_reference,
    owners,
    pod_spec,
)
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually

STRATEGIES = pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])


@STRATEGIES
@pytest.mark.parametrize("kind", [CONFIG_MAP, SECRET], ids=["config map", "secret"])
def test_a_child_is_not_recreated_because_generate_selector_was_turned_off(lab, kube, strategy, kind):
    controller = lab.composite(children=[kind.rule("Recreate")], applyStrategy=strategy)
    labels = {"app": "shop"}
    spec = {"selector": {"matchLabels": labels}, "children": [kind("data", labels=labels)]}
    parent = controller.parent(**spec)
    child = kube.wait_for(kind, "data")
    parent.settle()

    reconfigure(controller, generateSelector=False)
    parent.settle()
    assert_survives(kube, child)

    parent.delete("Orphan")
    parent.wait_gone()
    successor = controller.parent(**spec)
    successor.settle()
    assert owners(assert_survives(kube, child)) == [successor.uid]


@STRATEGIES
def test_a_tracked_child_is_not_recreated_because_generate_selector_was_turned_on(lab, away, strategy):
    rules = [CONFIG_MAP.rule("Recreate", scope="Cluster")]
    controller = lab.composite(children=rules, generateSelector=False, applyStrategy=strategy)
    labels = {"app": "shop"}
    wanted = CONFIG_MAP("data", labels=labels, namespace=away.namespace)
    parent = controller.parent(selector={"matchLabels": labels}, children=[wanted])
    child = away.wait_for(CONFIG_MAP, "data")
    parent.settle()

    reconfigure(controller, generateSelector=True)
    parent.settle()

    assert_survives(away, child)


@STRATEGIES
@pytest.mark.parametrize("method", ["OnDelete", "InPlace", "Recreate"])
def test_a_child_that_was_retained_when_generate_selector_was_turned_on_stays_a_child(lab, kube, strategy, method):
    retained = POD.rule("OnDelete", deletionPolicy="Retain")
    controller = lab.composite(children=[retained], generateSelector=False, applyStrategy=strategy)
    labels = {"app": "shop"}
    wanted = POD("app", labels=labels, spec=pod_spec(resources={"limits": {"cpu": "1000m"}}))  # the server respells it
    parent = controller.parent(selector={"matchLabels": labels}, children=[wanted])
    child = kube.wait_for(POD, "app")
    reconfigure(controller, generateSelector=True)
    parent.settle()

    reconfigure(controller, childResources=[POD.rule(method)])
    parent.settle()

    assert owners(assert_survives(kube, child)) == [parent.uid]
    parent.delete()
    kube.wait_gone(POD, "app")


@pytest.mark.parametrize("method", ["OnDelete", "InPlace"])
@pytest.mark.parametrize("how", ["deselected", "deleted"])
def test_the_owner_of_a_child_that_finalize_retains_is_kept(lab, kube, method, how):
    def finalize(call):
        return {"children": [CONFIG_MAP("issuer"), CONFIG_MAP("data", annotations=RETAIN)], "finalized": True}

    controller = lab.composite(finalize=finalize, children=[CONFIG_MAP.rule(method)])
    parent = controller.parent(children=[CONFIG_MAP("issuer"), CONFIG_MAP("data"), CONFIG_MAP("other")])
    issuer, child = kube.wait_for(CONFIG_MAP, "issuer"), kube.wait_for(CONFIG_MAP, "data")
    references = [*child["metadata"]["ownerReferences"], owner_reference(issuer)]
    kube.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": references}})
    parent.settle()

    if how == "deselected":
        parent.label({SELECTED_BY: None})
        kube.wait_for(CONFIG_MAP, "data", lambda obj: obj["metadata"]["annotations"]["hookbroker.io/retain"])
        eventually(lambda: not any(name.startswith("metacontroller.io/") for name in parent.finalizers))
        let_broker_work(lab)
    kube.create(SECRET("witness", ownerReferences=[owner_reference(parent.get())]))
    parent.delete()
    parent.wait_gone()
    kube.wait_gone(SECRET, "witness")  # the garbage collector has been here
    let_broker_work(lab)

    assert_survives(kube, child)


def test_a_label_from_the_parents_own_patch_does_not_get_its_target_adopted(lab, kube):
    target, labels = kube.create(CONFIG_MAP("theirs")), {"app": "shop"}
    controller = lab.composite(spec_as_answer, generateSelector=False, patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(selector={"matchLabels": labels}, patches=[CONFIG_MAP("theirs", labels=labels)])
    kube.wait_for(CONFIG_MAP, "theirs", lambda obj: obj["metadata"]["labels"] == labels)
    parent.sync_again()
    assert owners(assert_survives(kube, target)) == []

    parent.edit(patches=[])

    kube.wait_for(CONFIG_MAP, "theirs", lambda obj: not obj["metadata"].get("labels"))
    parent.sync_again()
    assert owners(assert_survives(kube, target)) == []


@pytest.mark.parametrize("origin", ["adopted", "created"])
def test_a_child_that_the_response_only_patches_is_not_pruned(lab, kube, origin):
    labels = {"app": "shop"}
    manifest, patches = CONFIG_MAP("a", labels=labels), [CONFIG_MAP("a", data={"v": "1"})]
    controller = lab.composite(spec_as_answer, generateSelector=False, patchResources=[CONFIG_MAP.rule()])
    if origin == "adopted":
        target = kube.create(manifest)
        parent = controller.parent(selector={"matchLabels": labels}, patches=patches)
    else:
        parent = controller.parent(selector={"matchLabels": labels}, children=[manifest])
        target = kube.wait_for(CONFIG_MAP, "a")
        parent.edit(children=[], patches=patches)
    parent.sync_again()
    assert_survives(kube, target)
    parent.wait_error("patches[0]", "a child of this parent")

    parent.edit(patches=[])
    kube.wait_gone(CONFIG_MAP, "a")


def test_a_retained_child_can_become_a_patch_target(lab, kube):
    rules = {"children": [CONFIG_MAP.rule(deletionPolicy="Retain")], "patchResources": [CONFIG_MAP.rule()]}
    parent = lab.composite(spec_as_answer, **rules).parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")
    parent.edit(children=[], patches=[CONFIG_MAP("a", data={"v": "1"})])
    kube.wait_for(
        CONFIG_MAP, "a", lambda obj: obj["data"] and "hookbroker.io/parent-uid" not in obj["metadata"]["labels"]
    )


@pytest.mark.parametrize("history", ["forced", "removed"])
def test_a_label_from_a_patch_does_not_get_a_target_deleted_whose_owner_holds_no_label(lab, kube, history):
    labels = {"pool": "red"} if history == "forced" else {"other": "x"}
    target = kube.create(CONFIG_MAP("theirs", labels=labels, data={"a": "1"}))
    if history == "removed":
        target = kube.label(CONFIG_MAP, "theirs", {"other": None})
    rule = CONFIG_MAP.rule(force=history == "forced")
    controller = lab.composite(spec_as_answer, generateSelector=False, patchResources=[rule])
    patch = CONFIG_MAP("theirs", labels={"pool": "blue"})
    parent = controller.parent(selector={"matchLabels": {"pool": "blue"}}, patches=[patch])
    kube.wait_for(CONFIG_MAP, "theirs", lambda obj: obj["metadata"]["labels"]["pool"] == "blue")
    parent.sync_again()
    parent.edit(patches=[])
    parent.sync_again()
    assert not owners(assert_survives(kube, target))
