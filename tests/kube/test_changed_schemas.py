"""For a moment after a CRD has changed, an open watch still prunes objects by the former schema."""

import pytest

from tests.guarantees.helpers import new_kind
from tests.support.kinds import CRD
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
