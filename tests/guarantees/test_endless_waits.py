"""Every wait has a way out, and one that holds a finalizer says what it waits for."""

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    CLAIM,
    NOT_INSTALLED,
    RETAIN,
    assert_survives,
    install,
    let_broker_work,
    let_collector_work,
    new_kind,
    reconfigure,
    spec_as_answer,
    stop_serving_first_version,
    wait_until_broker_misses,
)
from tests.kinds.test_map import mapper
from tests.reconcile.test_teardown import DATA
from tests.support.commands import saved
from tests.support.groups import (
    declared,
    group,
    hold,
    is_terminating,
    let_go,
    module_from_spec,
    wait_held,
    wait_states,
)
from tests.support.hook import Reply
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    CRD,
    DEPLOYMENT,
    NAMESPACE,
    PARENT,
    POD,
    REVISION,
    SECRET,
    STATEFUL_SET,
    WIDGET,
    owner_reference,
    pod_spec,
    workload_spec,
)
from tests.support.lab import SELECTED_BY, from_spec
from tests.support.quiet import wait_seen
from tests.support.roles import forbidden, least_privileged
from tests.support.rollouts import rolling
from tests.support.waiting import eventually

DONE = {"finalized": True}

RESYNC = "hookbroker.io/resync"
COME_BACK_IN_AN_HOUR = Reply(status=429, headers={"Retry-After": 3600})


def pod_that_mounts_the_claim():
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return POD("app", spec=pod_spec() | {"nodeName": "n1", "volumes": volumes})


def deselect_and_wait_for_the_hooks_finalizer_to_go(parent):
    finalizer = f"metacontroller.io/compositecontroller-{parent.controller.name}"
    parent.wait_for(lambda obj: finalizer in obj["metadata"]["finalizers"])
    parent.label({SELECTED_BY: None})
    parent.wait_call(hook="finalize")
    eventually(lambda: finalizer not in parent.finalizers, "the finalizer to come off")


def test_a_deselected_parent_with_declared_groups_loses_its_finalizer_once_finalized(lab):
    controller = lab.composite({}, finalize={"finalized": True}, groups=[declared("db", lab.hook(module_from_spec))])
    parent = controller.parent(db={"children": [CONFIG_MAP("db")]})
    wait_states(parent, db="Ready")
    deselect_and_wait_for_the_hooks_finalizer_to_go(parent)


def test_a_group_of_the_finalize_hook_does_not_wait_for_a_declared_group(lab, kube):
    parent = lab.composite(
        {"groups": [group("app", CONFIG_MAP("app"), after=["db"])]},
        finalize={"groups": [group("app", CONFIG_MAP("last"), after=["db"])], "finalized": True},
        groups=[declared("db", lab.hook(module_from_spec))],
    ).parent(db={"children": [CONFIG_MAP("db")]})
    wait_states(parent, db="Ready", app="Ready")

    deselect_and_wait_for_the_hooks_finalizer_to_go(parent)
    assert kube.get(CONFIG_MAP, "last")["metadata"]["annotations"]["hookbroker.io/depends-on"] == "db"
    assert "db" in kube.names(CONFIG_MAP)


@pytest.mark.parametrize(
    "last_wish",
    [{"patches": [WIDGET("absent", spec={"n": 1})]}, {"children": [NOT_INSTALLED("absent")]}],
    ids=["patch_without_a_target", "child_of_a_kind_that_is_not_installed"],
)
def test_a_deselected_parent_loses_its_finalizer_although_the_last_answer_asks_for_the_impossible(lab, last_wish):
    controller = lab.composite(
        {},
        finalize={"finalized": True} | last_wish,
        children=[NOT_INSTALLED.rule(optional=True)],
        patchResources=[WIDGET.rule()],
    )
    deselect_and_wait_for_the_hooks_finalizer_to_go(controller.parent())


def test_a_deselected_parent_loses_the_cleanup_finalizer_once_nothing_is_left_to_clean_up(lab, kube, away):
    parent = lab.composite(finalize={"finalized": True}, children=ANYWHERE).parent(
        children=[CONFIG_MAP("far", namespace=away.namespace)]
    )
    hold(away, CONFIG_MAP, "far")
    deselect_and_wait_for_the_hooks_finalizer_to_go(parent)
    wait_held(away, CONFIG_MAP, "far")
    assert parent.finalizers

    let_go(away, CONFIG_MAP, "far")
    eventually(lambda: not parent.finalizers, "the cleanup finalizer to come off")
    assert not kube.list(REVISION)


def test_a_grouped_claim_that_a_plain_stateful_set_uses_through_its_template_goes_with_the_parent(lab, kube):
    size = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = workload_spec(replicas=1) | {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": size}]}
    spec["template"]["spec"]["nodeName"] = "n1"  # only a scheduled Pod holds a claim
    storage = [group("storage", CLAIM("data-db-0", spec=size))]
    parent = lab.composite(spec_as_answer, children=[CLAIM.rule(), STATEFUL_SET.rule()]).parent(groups=storage)
    wait_states(parent, storage="Ready")
    parent.edit(children=[STATEFUL_SET("db", spec=spec)])
    kube.wait_for(POD, "db-0", lambda pod: pod["status"]["phase"] == "Running")

    parent.delete()
    parent.wait_gone()
    eventually(lambda: not any(kube.list(kind) for kind in (CLAIM, STATEFUL_SET, POD)), "the children to go")


@pytest.mark.parametrize("spec", [{"children": [DATA]}, {"groups": [group("disk", DATA)]}], ids=["plain", "grouped"])
def test_a_plain_pod_goes_with_the_grouped_child_whose_claim_it_mounts(lab, kube, spec):
    inner = PARENT("inner", labels=lab.composite(spec_as_answer, children=[CLAIM.rule()]).parent_labels, spec=spec)
    parent = lab.composite(spec_as_answer, children=[PARENT.rule(), POD.rule(), CONFIG_MAP.rule()]).parent(
        groups=[group("base", CONFIG_MAP("base")), group("storage", inner, after=["base"])],
        children=[pod_that_mounts_the_claim(), CONFIG_MAP("plain")],
    )
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")
    hold(kube, CONFIG_MAP, "base")

    parent.delete()
    wait_held(kube, CONFIG_MAP, "base")
    assert kube.names(CONFIG_MAP) == {"base", "plain"}
    let_go(kube, CONFIG_MAP, "base")
    parent.wait_gone()


def test_a_plain_pod_goes_with_the_tracked_child_whose_claim_it_mounts(lab, kube):
    labels = lab.composite(spec_as_answer, parent=CLUSTER_PARENT, children=[CLAIM.rule()]).parent_labels
    disk = group("disk", CLAIM("data", namespace=kube.namespace, spec=DATA["spec"]))
    parent = lab.composite(children=[CLUSTER_PARENT.rule(scope="Cluster"), POD.rule()]).parent(
        children=[
            CLUSTER_PARENT(lab.name, labels=labels, spec={"groups": [disk]}),
            pod_that_mounts_the_claim(),
        ]
    )
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")

    parent.delete()
    parent.wait_gone()


def test_an_attachment_goes_with_the_grouped_claim_of_another_controller_that_it_mounts(lab, kube):
    composite = lab.composite(spec_as_answer, children=[CLAIM.rule(), CONFIG_MAP.rule()])
    lab.decorator(
        {"attachments": [pod_that_mounts_the_claim(), CONFIG_MAP("plain")]},
        attachments=[POD.rule(), CONFIG_MAP.rule()],
        parent_rule={"labelSelector": {"matchLabels": composite.parent_labels}},
    )
    parent = composite.parent(
        groups=[
            group("base", CONFIG_MAP("base")),
            group("disk", DATA, after=["base"], ready=True),
            group("top", CONFIG_MAP("top"), after=["disk"]),
        ]
    )
    kube.wait_for(CONFIG_MAP, "top")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")
    hold(kube, CONFIG_MAP, "base")
    hold(kube, CONFIG_MAP, "top")

    parent.delete()
    wait_held(kube, CONFIG_MAP, "top")
    assert not is_terminating(kube.get(POD, "app"))
    let_go(kube, CONFIG_MAP, "top")
    wait_held(kube, CONFIG_MAP, "base")
    assert kube.names(CONFIG_MAP) == {"base", "plain"}
    let_go(kube, CONFIG_MAP, "base")
    parent.wait_gone()


def claim_with_a_decorators_pod(lab, **decorator):
    """A composite controller with a grouped claim, and a decorator of the same parents whose Pod mounts it."""
    composite = lab.composite({"groups": [group("disk", DATA)]}, children=[CLAIM.rule()])
    return composite, lab.decorator(
        {"attachments": [pod_that_mounts_the_claim()]},
        attachments=[POD.rule()],
        parent_rule={"labelSelector": {"matchLabels": composite.parent_labels}},
        **decorator,
    )


@pytest.mark.parametrize("role", ["related", "customize"])
def test_an_attachment_frees_another_controllers_claim_while_the_hook_for_its_rules_is_down(lab, kube, role):
    composite, decorator = claim_with_a_decorators_pod(lab, **{role: {"relatedResources": []}})
    parent = composite.parent()
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")
    decorator.hooks[role].answer = Reply(status=500)
    parent.edit(outdates="the rules")
    parent.wait_error("500")

    parent.delete()
    parent.wait_gone()


def test_an_attachment_frees_another_controllers_claim_with_the_roles_from_broker_rbac(lab, kube, tmp_path):
    shared = lab.broker
    lab.own_broker().kill()
    composite, decorator = claim_with_a_decorators_pod(lab)
    source = saved(tmp_path / "decorator.json", decorator.get())
    lab.own_broker(token=least_privileged(kube, source))
    composite.label(shared.labels)  # on one broker, its right to watch claims would serve both
    parent = composite.parent()
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")

    parent.delete()
    parent.wait_gone()
    assert forbidden(lab) == []


def running_in_a_declared_group(lab, kube, answer, rules):
    """A parent whose declared group mounts the claim, and whose finalize hook waits for all its children to go."""
    parent = lab.composite(
        answer,
        finalize=lambda call: {"finalized": not any(call["children"].values())},
        children=rules,
        groups=[declared("app", lab.hook(module_from_spec), childResources=[POD.rule()])],
    ).parent(app={"children": [pod_that_mounts_the_claim()]})
    kube.wait_for(CLAIM, "data")
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")
    return parent


def test_finalize_does_not_wait_for_a_claim_that_a_declared_group_mounts(lab, kube):
    answer = {"groups": [group("base", CONFIG_MAP("base")), group("disk", DATA, after=["base"])]}
    parent = running_in_a_declared_group(lab, kube, answer, [CLAIM.rule(), CONFIG_MAP.rule()])

    parent.delete()
    parent.wait_gone()
    assert not kube.list(CLAIM)


def test_finalize_does_not_wait_for_a_plain_child_whose_claim_a_declared_group_mounts(lab, kube):
    inner = lab.composite({"groups": [group("disk", DATA)]}, parent=WIDGET, children=[CLAIM.rule()])
    answer = {"children": [WIDGET("db", labels=inner.parent_labels)]}
    parent = running_in_a_declared_group(lab, kube, answer, [WIDGET.rule()])

    parent.delete()
    parent.wait_gone()
    eventually(lambda: not (kube.list(CLAIM) or kube.list(WIDGET)), "the child and its claim to go")


def test_a_parent_that_waits_for_a_tracked_child_to_go_names_it(lab, away):
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("stubborn", namespace=away.namespace)])
    hold(away, CONFIG_MAP, "stubborn")
    parent.delete()
    wait_held(away, CONFIG_MAP, "stubborn")

    parent.wait_event("stubborn")
    let_go(away, CONFIG_MAP, "stubborn")
    parent.wait_gone()


def test_a_namespace_goes_although_its_parent_finalizes_step_by_step_and_cannot_save_a_revision(lab, kube, away):
    def drop_one(call):
        left = call.children(WIDGET)
        return {"children": call.spec["children"][: max(len(left) - 1, 0)], "finalized": not left}

    namespace = lab.namespace()
    controller = lab.composite(children=[rolling(checks=None) | {"scope": "Cluster"}], finalize=from_spec)
    children = [WIDGET(name, namespace=away.namespace) for name in "abc"]
    parent = controller.parent(metadata={"namespace": namespace}, children=children)
    eventually(lambda: away.names(WIDGET) == set("abc"))
    parent.settle()

    kube.delete(NAMESPACE, namespace)
    parent.wait_for(is_terminating)
    eventually(lambda: all(map(is_terminating, parent.kube.list(REVISION))), "the revisions to be deleted")
    controller.hooks["finalize"].answer = drop_one
    parent.annotate({RESYNC: "1"})

    parent.wait_gone()
    assert away.list(WIDGET) == []
    kube.wait_gone(NAMESPACE, namespace, timeout=60)  # the namespace controller backs off between its looks


@pytest.mark.parametrize("role", ["tracked_child", "patch_target", "plain_child"])
def test_a_parent_goes_after_the_crd_of_a_kind_that_it_used_was_deleted(lab, kube, away, role):
    kind = new_kind(lab)
    crd = install(lab, kind)
    far = CONFIG_MAP("far", namespace=away.namespace)
    if role == "patch_target":
        kube.create(kind("gizmo"))
        controller = lab.composite(spec_as_answer, children=ANYWHERE, patchResources=[kind.rule()])
        parent = controller.parent(children=[far], patches=[kind("gizmo", spec={"n": 1})])
    else:
        controller = lab.composite(children=[*ANYWHERE, kind.rule(scope="Cluster")])
        namespace = away.namespace if role == "tracked_child" else kube.namespace
        parent = controller.parent(children=[far, kind("gizmo", namespace=namespace, spec={"n": 1})])
    parent.settle()

    kube.delete(CRD, crd)
    kube.wait_gone(CRD, crd)
    wait_until_broker_misses(lab, kind)
    parent.delete()
    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


def test_a_retry_after_does_not_hold_a_new_parent_of_the_same_name(lab, kube):
    controller = lab.composite(lambda call: from_spec(call) if call.spec else COME_BACK_IN_AN_HOUR)
    first = controller.parent()
    first.wait_error("429")
    first.delete()
    first.wait_gone()

    controller.parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")


def test_a_retry_after_does_not_hold_the_clean_up_which_needs_no_hook(lab, away):
    controller = lab.composite(children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    controller.sync.answer = COME_BACK_IN_AN_HOUR
    parent.annotate({RESYNC: "1"})
    parent.wait_error("429")

    parent.delete()
    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


@pytest.mark.parametrize("pending", ["abcd", "ab cd ef gh"], ids=["of_one_parent", "of_several_parents"])
def test_releasing_the_brake_lets_through_what_was_pending_and_no_more(lab, kube, pending):
    controller = lab.composite(deleteLimit={"objects": 3, "per": "1h"})
    parents = [controller.parent(names, children=[CONFIG_MAP(name) for name in names]) for names in pending.split()]
    later = controller.parent("later", children=[CONFIG_MAP(name) for name in "wxyz"])
    for parent in (*parents, later):
        parent.settle()
    for parent in parents:
        parent.edit(children=[])
        parent.sync_again()
    controller.wait_not_ready("deleteLimit")

    controller.annotate({RESYNC: "1"})
    eventually(lambda: kube.names(CONFIG_MAP) == set("wxyz"), "the pending deletes")
    controller.wait_ready()

    later.edit(children=[])
    controller.wait_not_ready("deleteLimit")
    assert kube.names(CONFIG_MAP) == set("wxyz")


def test_a_patch_is_withdrawn_although_an_earlier_one_of_that_target_had_to_stay(lab, kube):
    def image(name):
        return DEPLOYMENT("app", spec={"template": {"spec": {"containers": [{"name": "main", "image": name}]}}})

    kube.create(DEPLOYMENT("app", spec=workload_spec()))
    controller = lab.composite(spec_as_answer, patchResources=[DEPLOYMENT.rule(force=True)])
    parent = controller.parent(patches=[image("app:2")])
    parent.sync_again()
    kube.wait_for(DEPLOYMENT, "app", lambda obj: obj["metadata"]["generation"] == 2)
    parent.edit(patches=[])
    parent.wait_event(reason="PatchKept")

    parent.edit(patches=[DEPLOYMENT("app", labels={"ours": "yes"})])
    kube.apply(image("app:3"))  # the required field is somebody else's again
    kube.wait_for(DEPLOYMENT, "app", lambda obj: obj["metadata"]["labels"]["ours"])
    parent.edit(patches=[])
    eventually(lambda: "labels" not in kube.get(DEPLOYMENT, "app")["metadata"], "the label to be withdrawn")


def test_under_foreground_deletion_a_child_that_finalize_still_lists_is_not_created_again(lab, kube):
    controller = lab.composite(finalize=from_spec)
    parent = controller.parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")
    parent.settle()

    parent.delete("Foreground")
    parent.wait_for(lambda obj: "foregroundDeletion" not in obj["metadata"]["finalizers"])
    parent.wait_call(lambda call: not call.children(CONFIG_MAP), hook="finalize")
    parent.sync_again("finalize")
    assert lab.audit.writes(CONFIG_MAP) == [("create", "a")]

    controller.hooks["finalize"].answer = {"finalized": True}
    parent.annotate({RESYNC: "1"})
    parent.wait_gone()


@pytest.mark.parametrize("holder", ["plain", "grouped"])
def test_a_parent_goes_whose_grouped_child_is_newly_retained_with_no_sync_hook(lab, kube, holder):
    name = lab.unique_name()
    rules = [NAMESPACE.rule(), CONFIG_MAP.rule()]
    controller = lab.composite(spec_as_answer, finalize=DONE, parent=CLUSTER_PARENT, children=rules)
    child = CONFIG_MAP("data", namespace=name)
    if holder == "plain":
        parent = controller.parent(children=[NAMESPACE(name)], groups=[group("app", child)])
    else:
        parent = controller.parent(groups=[group("base", NAMESPACE(name)), group("app", child, after=["base"])])
    data = kube.wait_for(CONFIG_MAP, "data", namespace=name)
    parent.settle()
    retaining = [NAMESPACE.rule(), CONFIG_MAP.rule(deletionPolicy="Retain")]
    reconfigure(controller, childResources=retaining, hooks={"sync": None})
    parent.delete()
    parent.wait_gone()
    assert_survives(kube, data)


def wait_until_it_rests(lab, parent):
    """The clean-up has said what it waits for, so none of its own writes causes another sync."""
    parent.wait_event(reason="FinalizerHeld")
    let_broker_work(lab)


def test_a_maps_parent_goes_once_a_slow_output_without_its_key_is_gone(lab, kube, away):
    def answer(call):
        return {"outputs": [SECRET(call["input"]["metadata"]["name"], namespace=away.namespace)]}

    kube.create(WIDGET("a"))
    parent = mapper(lab, answer, outputs=(SECRET,), rule={"scope": "Cluster"}).parent(selector={})
    hold(away, SECRET, "a")
    wait_seen(lab, away.label(SECRET, "a", {"hookbroker.io/map-key": None}))
    parent.delete()
    wait_until_it_rests(lab, parent)
    let_go(away, SECRET, "a")
    away.wait_gone(SECRET, "a")
    parent.wait_gone()


@pytest.mark.parametrize(("size", "way_out"), [(5000, "gone"), (1, "marks removed")])
def test_a_grouped_child_at_a_moved_version_frees_its_parent(lab, kube, size, way_out):
    gizmo, moved = new_kind(lab, "v1beta1"), new_kind(lab)
    crd = install(lab, gizmo)
    big = gizmo("app", spec={"x": "x" * size})
    parent = lab.composite(spec_as_answer, children=[gizmo.rule()]).parent(groups=[group("app", big)])
    hold(kube, gizmo, "app")
    parent.settle()
    stop_serving_first_version(kube, crd)
    wait_until_broker_misses(lab, gizmo)
    parent.delete()
    wait_until_it_rests(lab, parent)
    assert is_terminating(kube.get(moved, "app")), [event["message"] for event in parent.events()]
    if way_out == "gone":
        let_go(kube, moved, "app")
    else:
        kube.annotate(moved, "app", {"hookbroker.io/group": None})
    parent.wait_gone()


@pytest.mark.parametrize(("hook", "way_out"), [("kept", "child"), ("kept", "crd"), ("removed", "crd")])
def test_a_parent_that_waits_for_a_retired_version_goes_once_its_objects_are_gone(lab, kube, away, hook, way_out):
    gizmo = new_kind(lab, "v1beta1" if hook == "kept" else "v1")
    crd = install(lab, gizmo)
    controller = lab.composite(children=[gizmo.rule(scope="Cluster")], finalize={"finalized": True})
    parent = controller.parent(children=[gizmo("c", namespace=away.namespace)])
    parent.settle()
    stop_serving_first_version(kube, crd)
    controller.wait_not_ready(gizmo.resource)
    parent.delete()
    if hook == "removed":
        controller.edit(hooks={"finalize": None})
        controller.wait_not_ready(gizmo.resource)
    wait_until_it_rests(lab, parent)
    away.delete(*(CRD, crd) if way_out == "crd" else (new_kind(lab), "c"))
    parent.wait_gone()


@pytest.mark.parametrize("how", ["Orphan", "Foreground"])
def test_a_finalize_hook_that_may_write_no_child_still_has_its_patches_withdrawn(lab, kube, how):
    patches = [SECRET(name, labels={"a": "b"}) for name in ("dropped", "kept")]
    controller = lab.composite({"patches": patches}, finalize={"patches": patches[1:]}, patchResources=[SECRET.rule()])
    parent = controller.parent()
    owner = owner_reference(parent.get(), blockOwnerDeletion=True)
    kube.create(SECRET("slow", ownerReferences=[owner], finalizers=["lab.test/hold"]))  # a foreground deletion lasts
    lab.cleanup.callback(kube.patch, SECRET, "slow", {"metadata": {"finalizers": None}})
    for name in ("dropped", "kept"):
        kube.create(SECRET(name))
        kube.wait_for(SECRET, name, lambda obj: obj["metadata"]["labels"])
    let_collector_work(lab)
    parent.delete(how)
    kube.wait_for(SECRET, "dropped", lambda obj: "labels" not in obj["metadata"])
    parent.sync_again("finalize")
    assert kube.get(SECRET, "kept")["metadata"]["labels"] == {"a": "b"}


def test_finalize_can_copy_a_collected_child_to_another_cluster_under_its_name(lab, kube, fleet):
    def finalize(call):
        there = call["clusters"][cluster.name].get("children", {}).get(CONFIG_MAP.key)
        copy = CONFIG_MAP("state", annotations=RETAIN)
        return {"groups": [group("backup", copy, cluster=cluster.name)], "finalized": bool(there)}

    cluster = fleet.register()
    parent = fleet.composite(finalize=finalize).parent(children=[CONFIG_MAP("state")])
    kube.wait_for(CONFIG_MAP, "state")

    parent.delete("Foreground")

    parent.wait_gone()
    assert fleet.kube.find(CONFIG_MAP, "state")


def test_a_deleted_parent_does_not_take_a_former_ones_backup_for_its_own_and_says_so(lab, kube):
    def back_up(call):
        children = [CONFIG_MAP("backup", annotations=RETAIN, data={"of": call.parent["metadata"]["uid"]})]
        return {"children": children, "finalized": "backup" in call.children(CONFIG_MAP)}

    controller = lab.composite(finalize=back_up)
    first = controller.parent()
    first.sync_again()
    first.delete()
    first.wait_gone()
    second = controller.parent()
    second.sync_again()

    second.delete()
    eventually(lambda: "NameTaken" in [event["reason"] for event in second.events()], "the Event")
    assert kube.get(CONFIG_MAP, "backup")["data"] == {"of": first.uid}
    kube.delete(CONFIG_MAP, "backup")
    second.wait_gone()
    assert kube.get(CONFIG_MAP, "backup")["data"] == {"of": second.uid}


def test_a_deselected_parent_is_freed_although_its_last_response_changes_a_declared_groups_child(lab, kube):
    groups = [group("keep", CONFIG_MAP("db", data={"a": "2"})), group("report", CONFIG_MAP("report"), after=["keep"])]
    last = {"finalized": True, "groups": groups}
    controller = lab.composite({}, finalize=last, groups=[declared("db", lab.hook(module_from_spec))])
    parent = controller.parent(db={"children": [CONFIG_MAP("db", data={"a": "1"})]})
    wait_states(parent, db="Ready")

    parent.label(dict.fromkeys(controller.parent_labels))

    eventually(lambda: not any("metacontroller" in name for name in parent.finalizers), "the hook's finalizer to go")
    assert kube.names(CONFIG_MAP) == {"db", "report"}
