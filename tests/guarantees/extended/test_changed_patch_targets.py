"""Applied fields are taken back although the object's CRD has changed since they were applied."""

import pytest

from tests.guarantees.helpers import (
    assert_survives,
    install,
    let_broker_work,
    new_kind,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
    warnings_about,
)
from tests.support.kinds import CONFIG_MAP, CRD, DEPLOYMENT, PARENT, Kind, owners, workload_spec
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually

HPA1 = Kind("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers")
HPA2 = Kind("autoscaling/v2", HPA1.kind, HPA1.resource)


def patch_of(kind, name):
    return kind("target", spec={name: 1}, status={name: 1})


def assert_unpatched(target):
    assert (target["spec"], target.get("status") or {}) == ({"theirs": 1}, {})


@pytest.mark.parametrize("controller_moves_on", [True, False])
def test_patches_are_withdrawn_after_their_version_was_dropped(lab, kube, controller_moves_on):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    kube.create(old("target", spec={"theirs": 1}))
    controller = lab.composite(spec_as_answer, patchResources=[old.rule()])
    parents = [controller.parent(name, patches=[patch_of(old, name)]) for name in "ab"]
    kube.wait_for(new, "target", lambda target: len(target["spec"]) == 3)
    if controller_moves_on:
        reconfigure(controller, patchResources=[new.rule()])
        for parent in parents:
            parent.edit(patches=[patch_of(new, parent.name)])
        kube.wait_for(
            new, "target", lambda obj: {e["apiVersion"] for e in obj["metadata"]["managedFields"]} == {new.api_version}
        )

    kube.patch(CRD, crd, [{"op": "remove", "path": "/spec/versions/0"}])
    wait_until_broker_misses(lab, old)
    for parent in parents:
        parent.delete()
        parent.wait_gone()

    assert_unpatched(kube.get(new, "target"))


@pytest.mark.parametrize("had_subresource", [True, False])
def test_a_status_is_withdrawn_after_its_kind_gained_or_lost_the_subresource(lab, kube, had_subresource):
    kind = new_kind(lab)
    crd = kind.crd(status=had_subresource)
    kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    kube.create(kind("target", spec={"theirs": 1}))
    broker = lab.own_broker()
    parent = lab.composite(spec_as_answer, patchResources=[kind.rule()]).parent(patches=[patch_of(kind, "ours")])
    kube.wait_for(kind, "target", lambda target: target["spec"]["ours"])

    def has_subresource():
        return len(kube.request("GET", f"/apis/{kind.api_version}")["resources"]) == 2

    broker.kill()
    kube.patch(CRD, crd["metadata"]["name"], {"spec": kind.crd(status=not had_subresource)["spec"]})
    eventually(lambda: has_subresource() != had_subresource, "the changed CRD")
    parent.delete()
    broker.start()
    parent.wait_gone()

    assert_unpatched(kube.get(kind, "target"))


@pytest.mark.parametrize("drops_at_once", [True, False])
def test_a_server_side_applied_child_loses_a_field_after_its_version_was_dropped(lab, kube, drops_at_once):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    controller = lab.composite(children=[old.rule("InPlace")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[old("child", spec={"a": 1, "b": 1})])
    kube.wait_for(new, "child")

    def is_applied_at_new_version(child):
        return {entry["apiVersion"] for entry in child["metadata"]["managedFields"]} == {new.api_version}

    def drop_version():
        kube.patch(CRD, crd, [{"op": "remove", "path": "/spec/versions/0"}])
        wait_until_broker_misses(lab, old)

    def move_on():
        reconfigure(controller, childResources=[new.rule("InPlace")])
        parent.edit(children=[new("child", spec={"a": 1, "b": 1})])
        kube.wait_for(new, "child", is_applied_at_new_version)

    for step in (drop_version, move_on) if drops_at_once else (move_on, drop_version):
        step()
    parent.edit(children=[new("child", spec={"a": 2})])

    kube.wait_for(new, "child", lambda child: child["spec"] == {"a": 2})


@pytest.mark.parametrize("begun_anew", [False, True])
def test_a_server_side_applied_stray_is_released_although_its_managed_fields_were_erased(lab, kube, begun_anew):
    lab.composite(applyStrategy="server-side-apply").parent(children=[CONFIG_MAP("child")])
    kube.wait_for(CONFIG_MAP, "child")
    kube.patch(CONFIG_MAP, "child", {"metadata": {"managedFields": [{}]}})
    if begun_anew:
        kube.apply(CONFIG_MAP("child", annotations={"team": "a"}), manager="gitops")

    kube.patch(CONFIG_MAP, "child", {"metadata": {"labels": None}})

    kube.wait_for(CONFIG_MAP, "child", lambda child: not owners(child))


def test_a_deselected_parent_does_not_lose_track_of_a_patch_whose_declared_version_is_not_served(lab, kube):
    old, new = new_kind(lab, "v1alpha1"), new_kind(lab)
    crd = install(lab, old)
    kube.create(new("target", spec={"theirs": 1}))
    controller = lab.composite(spec_as_answer, finalize=lambda call: {"finalized": True}, patchResources=[old.rule()])
    controller.parent("ours", patches=[patch_of(old, "ours")])
    kube.wait_for(new, "target", lambda target: target["spec"]["ours"])
    stop_serving_first_version(kube, crd)
    controller.wait_not_ready(old.resource)

    kube.patch(PARENT, "ours", {"metadata": {"labels": None}})
    let_broker_work(lab)
    reconfigure(controller, patchResources=[new.rule()])

    kube.wait_for(PARENT, "ours", lambda obj: "metacontroller.io" not in str(obj["metadata"].get("finalizers")))
    assert_unpatched(kube.get(new, "target"))


def test_a_child_that_is_only_patched_at_another_version_is_not_pruned(lab, kube):
    controller = lab.composite(spec_as_answer, children=[HPA2.rule("InPlace")], patchResources=[HPA1.rule()])
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "none"}
    parent = controller.parent(children=[HPA2("h", spec={"maxReplicas": 2, "scaleTargetRef": target})])
    child = kube.wait_for(HPA2, "h")
    parent.edit(children=[], patches=[HPA1("h", labels={"a": "b"})])
    parent.wait_event("is a child of this parent")
    assert_survives(kube, child)


def test_finalize_may_patch_although_another_patch_kind_is_uninstalled(lab, kube):
    kind = Kind(new_kind(lab).api_version, "VirtualMachine", "vms")
    crd = install(lab, kind)
    kube.create(CONFIG_MAP("t"))
    last = {"patches": [CONFIG_MAP("t", labels={"last": "1"}), kind("t", labels={"last": "1"})], "finalized": True}
    controller = lab.composite(spec_as_answer, finalize=last, patchResources=[CONFIG_MAP.rule(), kind.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("t", labels={"first": "1"})])
    kube.wait_for(CONFIG_MAP, "t", lambda obj: obj["metadata"]["labels"] == {"first": "1"})
    kube.delete(CRD, crd)
    wait_until_broker_misses(lab, kind)
    parent.label({SELECTED_BY: None})
    kube.wait_for(CONFIG_MAP, "t", lambda obj: obj["metadata"]["labels"] == {"last": "1"})
    parent.wait_for(lambda obj: len(obj["metadata"]["finalizers"]) == 1)


def test_a_misspelt_kind_does_not_pass_for_an_uninstalled_one(lab, kube):
    gone = new_kind(lab)
    kind = Kind(gone.api_version, "Gadget", "gadgets")
    crd, _ = install(lab, gone), install(lab, kind)
    kube.create(kind("t"))
    patch = kind("t", labels={"kept": "1"})
    last = {"patches": [patch | {"kind": "gadget"}], "finalized": True}
    parent = lab.composite(spec_as_answer, finalize=last, patchResources=[gone.rule(), kind.rule()]).parent(
        patches=[patch]
    )
    kube.wait_for(kind, "t", lambda obj: obj["metadata"]["labels"])
    kube.delete(CRD, crd)
    wait_until_broker_misses(lab, gone)
    parent.label({SELECTED_BY: None})
    eventually(lambda: warnings_about(parent, "does not declare"))
    assert kube.get(kind, "t")["metadata"]["labels"] == {"kept": "1"}


def test_the_cleanup_tries_a_refused_withdrawal_again(lab, kube):
    kind, text = new_kind(lab), {"type": "string"}
    rule = "!has(self.status) || self.status.phase != 'Running' || has(self.spec.size) == has(oldSelf.spec.size)"
    spec, status = {"size": text, "theirs": text}, {"phase": text}
    fields = {"spec": {"type": "object", "properties": spec}, "status": {"type": "object", "properties": status}}
    crd = kind.crd(schema={"type": "object", "properties": fields, "x-kubernetes-validations": [{"rule": rule}]})
    kube.install(crd)
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    kube.create(kind("target", spec={"theirs": "1"}))
    controller = lab.composite(spec_as_answer, patchResources=[kind.rule()])
    parent = controller.parent(patches=[kind("target", spec={"size": "big"})])
    kube.wait_for(kind, "target", lambda obj: obj["spec"]["size"])
    kube.patch(kind, "target", {"status": {"phase": "Running"}}, subresource="status")
    parent.edit(patches=[])
    parent.wait_event(reason="PatchKept")
    parent.settle()
    kube.patch(kind, "target", {"status": {"phase": "Stopped"}}, subresource="status")

    parent.delete()

    parent.wait_gone()
    assert kube.get(kind, "target")["spec"] == {"theirs": "1"}


def test_a_kept_patch_is_withdrawn_as_soon_as_another_field_of_its_target_allows_it(lab, kube):
    def mount(*mounts):
        path = "/spec/template/spec/containers/0/volumeMounts"
        kube.patch(DEPLOYMENT, "app", [{"op": "add", "path": path, "value": list(mounts)}])

    kube.create(DEPLOYMENT("app", spec=workload_spec()))
    patch = DEPLOYMENT("app", spec={"template": {"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}}})
    parent = lab.composite(spec_as_answer, patchResources=[DEPLOYMENT.rule()]).parent(patches=[patch])
    kube.wait_for(DEPLOYMENT, "app", lambda obj: "volumes" in obj["spec"]["template"]["spec"])
    mount({"name": "v", "mountPath": "/v"})
    parent.edit(patches=[])
    parent.wait_event(reason="PatchKept")
    parent.settle()

    mount()

    kube.wait_for(DEPLOYMENT, "app", lambda obj: "volumes" not in obj["spec"]["template"]["spec"])
