"""No field manager holds what admission adds, and an apply must not take it away with the broker's own."""

import pytest

from tests.guarantees.helpers import admit_creates, allow, patches_target, reconfigure, spec_as_answer
from tests.support.kinds import CONFIG_MAP, NO_SUBRESOURCE, SECRET, owner_reference
from tests.support.waiting import eventually

ADMITTED = {"labels": {"admitted": "1"}, "annotations": {"admitted": "1"}, "finalizers": ["lab.test/admitted"]}
OURS = {"labels": {"ours": "1"}, "annotations": {"ours": "1"}, "finalizers": ["lab.test/ours"]}


def metadata_once_ours_is_gone(kube, name):
    found = kube.wait_for(CONFIG_MAP, name, lambda obj: "lab.test/ours" not in obj["metadata"].get("finalizers", ()))
    kube.patch(CONFIG_MAP, name, {"metadata": {"finalizers": None}})
    return found["metadata"]


@pytest.mark.parametrize("change", ["withdrawn", "narrowed", "parent deleted"])
def test_a_patch_leaves_the_metadata_that_admission_gave_its_target(lab, kube, change):
    additions = [{"op": "add", "path": f"/metadata/{field}", "value": value} for field, value in ADMITTED.items()]
    admit_creates(lab, kube, CONFIG_MAP("target"), lambda call: allow(call, *additions))
    kube.create(CONFIG_MAP("target", data={"theirs": "1"}))
    controller = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("target", **OURS)])
    kube.wait_for(CONFIG_MAP, "target", lambda obj: obj["metadata"]["labels"]["ours"])

    if change == "parent deleted":
        parent.delete()
        parent.wait_gone()
    else:
        parent.edit(patches=[CONFIG_MAP("target", data={"ours": "1"})] if change == "narrowed" else [])

    metadata = metadata_once_ours_is_gone(kube, "target")
    assert {field: metadata.get(field) for field in ADMITTED} == ADMITTED


def test_patches_that_are_withdrawn_at_once_leave_the_metadata_that_admission_gave_their_target(lab, kube):
    addition = {"op": "add", "path": "/metadata/labels", "value": ADMITTED["labels"]}
    admit_creates(lab, kube, CONFIG_MAP("target"), lambda call: allow(call, addition))
    kube.create(CONFIG_MAP("target", data={"theirs": "1"}))
    proxy, withdrawals = lab.proxy(), set()
    lab.own_broker(proxy=proxy)
    controller = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()])
    parents = [controller.parent(name, patches=[CONFIG_MAP("target", labels={name: "1"})]) for name in "ab"]
    kube.wait_for(CONFIG_MAP, "target", lambda obj: len(obj["metadata"]["labels"]) == 3)
    for parent in parents:
        parent.sync_again()

    def is_withdrawal(exchange):
        if exchange.method == "PATCH" and exchange.concerns(CONFIG_MAP):
            withdrawals.add(exchange)
        return exchange in withdrawals

    with proxy.holding(is_withdrawal):
        for parent in parents:
            parent.delete()
        eventually(lambda: len(withdrawals) == 2, "both withdrawals")
    for parent in parents:
        parent.wait_gone()

    assert kube.get(CONFIG_MAP, "target")["metadata"].get("labels") == ADMITTED["labels"]


def test_a_server_side_applied_child_keeps_the_finalizer_that_admission_gave_it(lab, kube):
    child = CONFIG_MAP("child", finalizers=OURS["finalizers"])
    addition = {"op": "add", "path": "/metadata/finalizers/-", "value": "lab.test/admitted"}
    admit_creates(lab, kube, child, lambda call: allow(call, addition))
    parent = lab.composite(applyStrategy="server-side-apply").parent(children=[child])
    kube.wait_for(CONFIG_MAP, "child")

    parent.edit(children=[CONFIG_MAP("child")])

    assert metadata_once_ours_is_gone(kube, "child").get("finalizers") == ADMITTED["finalizers"]


def test_a_switch_to_server_side_apply_leaves_the_annotations_that_admission_added(lab, kube):
    def sync(call):
        is_switched = call["controller"]["spec"]["applyStrategy"] == "server-side-apply"
        return {"children": [SECRET("plain"), SECRET("annotated", annotations={} if is_switched else {"ours": "1"})]}

    def admit(call):
        annotations = call["request"]["object"]["metadata"].get("annotations", {}) | ADMITTED["annotations"]
        return allow(call, {"op": "add", "path": "/metadata/annotations", "value": annotations})

    admit_creates(lab, kube, SECRET("plain"), admit)
    controller = lab.composite(sync, children=[SECRET.rule("InPlace")], applyStrategy="dynamic-apply")
    parent = controller.parent()
    parent.settle()

    reconfigure(controller, applyStrategy="server-side-apply")
    parent.settle()

    assert [secret["metadata"].get("annotations") for secret in kube.list(SECRET)] == [ADMITTED["annotations"]] * 2


def test_a_switch_to_server_side_apply_leaves_the_status_with_which_a_child_was_created(lab, kube):
    controller = lab.composite(children=[NO_SUBRESOURCE.rule("InPlace")])
    parent = controller.parent(children=[NO_SUBRESOURCE("a", spec={"size": 1}, status={"id": "7"})])
    kube.wait_for(NO_SUBRESOURCE, "a")

    reconfigure(controller, applyStrategy="server-side-apply")
    parent.settle()

    switched = kube.get(NO_SUBRESOURCE, "a")
    assert "hookbroker.io/applied-digest" in switched["metadata"]["annotations"]
    assert switched.get("status") == {"id": "7"}


@pytest.mark.parametrize(("field", "empty"), [("labels", {}), ("annotations", {}), ("labels", None)])
def test_a_patch_with_an_empty_map_leaves_what_admission_put_there(lab, kube, field, empty):
    addition = {"op": "add", "path": f"/metadata/{field}", "value": ADMITTED[field]}
    admit_creates(lab, kube, CONFIG_MAP("target"), lambda call: allow(call, addition))
    kube.create(CONFIG_MAP("target", data={"theirs": "1"}))
    controller = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("target", data={"ours": "1"}, **{field: empty})])
    kube.wait_for(CONFIG_MAP, "target", lambda obj: obj["data"]["ours"])

    parent.delete()
    parent.wait_gone()

    target = kube.get(CONFIG_MAP, "target")
    assert (target["data"], target["metadata"].get(field)) == ({"theirs": "1"}, ADMITTED[field])


def test_a_withdrawal_leaves_a_finalizer_that_a_delete_has_just_added(lab, kube, proxy):
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("target", finalizers=OURS["finalizers"])])
    target = kube.wait_for(CONFIG_MAP, "target", lambda obj: obj["metadata"]["finalizers"])
    owner = owner_reference(target) | {"blockOwnerDeletion": True}
    kube.create(SECRET("dependent", ownerReferences=[owner], finalizers=["lab.test/theirs"]))
    parent.settle()

    with proxy.holding(patches_target):
        before = len(proxy.exchanges)
        parent.edit(patches=[])
        proxy.wait_for(patches_target, after=before)
        kube.delete(CONFIG_MAP, "target", propagation="Foreground")

    assert metadata_once_ours_is_gone(kube, "target")["finalizers"] == ["foregroundDeletion"]
