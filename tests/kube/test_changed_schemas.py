"""For a moment after a CRD has changed, an open watch still prunes objects by the former schema."""

import pytest

from tests.guarantees.helpers import admit_creates, allow, assert_survives, new_kind
from tests.support.kinds import CRD, uid
from tests.support.waiting import eventually


def crd_with(kind, *fields):
    spec = {"type": "object", "properties": {field: {"type": "string"} for field in fields}}
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return kind.crd(schema={"type": "object", "properties": {"spec": spec, "status": status}})


@pytest.fixture
def kind(lab, kube):
    kind = new_kind(lab)
    kube.install(crd := crd_with(kind, "size"))
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    return kind


def add_field_and_set_it(kube, kind, name):
    crd = crd_with(kind, "size", "colour")
    kube.patch(CRD, crd["metadata"]["name"], {"spec": crd["spec"]})
    eventually(lambda: "colour" in kube.patch(kind, name, {"spec": {"colour": "red"}})["spec"], "the field to stay")


def test_a_parent_is_synced_with_a_field_that_it_got_just_after_its_crd(lab, kube, kind):
    controller = lab.composite({}, parent=kind)
    parent, other = controller.parent("edited", size="1"), controller.parent("other", size="2")
    parent.settle()
    other.settle()
    calls = len(other.calls())

    add_field_and_set_it(kube, kind, parent.name)

    parent.wait_call(lambda call: call.spec.get("colour") == "red")
    parent.settle()
    assert len(other.calls()) == calls


def test_a_hook_is_shown_a_field_that_a_related_object_got_just_after_its_crd(lab, kube, kind):
    kube.create(kind("settings", spec={"size": "1"}))
    parent = lab.composite({}, relatedResources=[kind.rule(names=["settings"])]).parent()
    parent.settle()

    add_field_and_set_it(kube, kind, "settings")

    parent.wait_call(lambda call: "colour" in call.related(kind)["settings"]["spec"])


def test_a_child_is_recreated_for_an_edit_and_not_for_a_field_that_its_crd_has_dropped(lab, kube):
    kind, names = new_kind(lab), ("untouched", "extended")
    kube.install(crd := crd_with(kind, "size", "colour", "note"))
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    resize = {"op": "replace", "path": "/spec/size", "value": "9"}  # which an update would undo
    admit_creates(lab, kube, kind("sample", spec={"size": "1"}), lambda call: allow(call, resize))
    parent = lab.composite(children=[kind.rule("Recreate")]).parent(
        children=[kind(name, spec={"size": "1", "colour": "red"}) for name in names]
    )
    children = [kube.wait_for(kind, name) for name in names]
    parent.settle()

    kube.patch(CRD, crd["metadata"]["name"], {"spec": crd_with(kind, "size", "note")["spec"]})
    parent.wait_call(lambda call: "colour" not in call["children"][kind.key]["untouched"]["spec"])
    kube.patch(kind, "untouched", {"status": {"up": True}}, subresource="status")
    kube.patch(kind, "extended", {"spec": {"note": "by another"}})
    parent.wait_call(lambda call: "note" in call["children"][kind.key]["extended"]["spec"])
    parent.sync_again()
    for child in children:
        assert_survives(kube, child)

    edited = kube.patch(kind, "untouched", {"spec": {"size": "2"}})
    kube.wait_for(kind, "untouched", lambda obj: uid(obj) != uid(edited))
