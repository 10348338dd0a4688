"""Fields that the API server stores under another name than the one that a field manager holds."""

from base64 import b64encode

import pytest

from tests.guarantees.helpers import spec_as_answer
from tests.support.kinds import DEPLOYMENT, SECRET, workload_spec

PASSWORD = {"password": b64encode(b"hunter2").decode()}


def give_up(lab, kind, name, patch, how, is_applied):
    """Returns the target once the patch has been applied, and then withdrawn or cut down to a label."""
    labels = {"patched": "yes"}
    controller = lab.composite(spec_as_answer, patchResources=[kind.rule()])
    parent = controller.parent(patches=[kind(name, labels=labels, **patch)])
    lab.kube.wait_for(kind, name, is_applied)
    parent.edit(patches=[kind(name, labels=labels)] if how == "narrowed" else [])
    return lab.kube.wait_for(kind, name, lambda obj: not is_applied(obj))


@pytest.mark.parametrize("how", ["withdrawn", "narrowed"])
def test_a_patch_leaves_the_values_that_were_applied_as_string_data(lab, kube, how):
    kube.apply(SECRET("db", stringData={"password": "hunter2"}))
    left = give_up(lab, SECRET, "db", {"stringData": {"url": "db"}}, how, lambda obj: "url" in obj.get("data", {}))
    assert left.get("data") == PASSWORD


def test_an_applied_child_keeps_the_values_that_others_applied_as_string_data(lab, kube):
    controller = lab.composite(children=[SECRET.rule("InPlace")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[SECRET("db", stringData={"url": "db"})])
    kube.wait_for(SECRET, "db")
    kube.apply(SECRET("db", stringData={"password": "hunter2"}))
    parent.edit(children=[SECRET("db")])
    assert kube.wait_for(SECRET, "db", lambda obj: "url" not in obj.get("data", {})).get("data") == PASSWORD


@pytest.mark.parametrize("how", ["withdrawn", "narrowed"])
def test_a_patched_service_account_goes_under_both_of_its_names(lab, kube, how):
    kube.create(DEPLOYMENT("app", spec=workload_spec()))
    patch = {"spec": {"template": {"spec": {"serviceAccountName": "admin"}}}}
    left = give_up(
        lab, DEPLOYMENT, "app", patch, how, lambda obj: "serviceAccountName" in obj["spec"]["template"]["spec"]
    )
    assert "serviceAccount" not in left["spec"]["template"]["spec"]
