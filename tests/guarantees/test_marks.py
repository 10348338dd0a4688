"""Marks count only where the broker could have put them, and a hook can neither set nor spoil them."""

import json

import httpx
import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    cleanup_finalizer,
    let_broker_work,
    no_broker,
    reconfigure,
    spec_as_answer,
    warnings_about,
)
from tests.kinds.test_map import OUTPUT, keep_all, mapper
from tests.support.controller import Parent
from tests.support.endpoints import ask, wait_ok
from tests.support.groups import group, marks
from tests.support.kinds import (
    CONFIG_MAP,
    EVENT,
    LAST_APPLIED,
    PARENT,
    REVISION,
    SECRET,
    WIDGET,
    Kind,
    owner_reference,
    owners,
)
from tests.support.process import free_address
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

DECORATED_BY = "metacontroller.k8s.io/decorator-controller"


def with_tracking_marks(parent, namespace, name):
    """A ConfigMap that is marked as the broker marks a tracked child."""
    tracked_by = {
        "version": 1,
        "controller": f"CompositeController/{parent.controller.name}",
        "parent": {"group": "lab.test", "kind": "Parent", "namespace": parent.kube.namespace, "name": parent.name},
        "child": {"group": "", "kind": "ConfigMap", "namespace": namespace, "name": name},
    }
    return CONFIG_MAP(
        name,
        namespace=namespace,
        labels={"hookbroker.io/parent-uid": parent.uid},
        annotations={"hookbroker.io/tracked-by": json.dumps(tracked_by, sort_keys=True, separators=(",", ":"))},
    )


def test_tracking_marks_in_a_namespace_that_the_controller_could_never_write_to_are_ignored(lab, kube, away):
    parent = lab.composite(spec_as_answer, version="v2").parent(groups=[group("g", CONFIG_MAP("own"))])
    kube.wait_for(CONFIG_MAP, "own")
    stranger = away.create(with_tracking_marks(parent, away.namespace, "stranger"))
    kube.label(CONFIG_MAP, "own", {"later": "yes"})
    parent.wait_call(lambda call: call.children(CONFIG_MAP)[f"{kube.namespace}/own"]["metadata"]["labels"]["later"])
    parent.sync_again()
    assert_survives(away, stranger)
    assert not any(b"stranger" in call.raw for call in parent.calls())

    parent.delete()
    parent.wait_gone()
    assert away.get(CONFIG_MAP, "stranger") == stranger


def test_a_ledger_of_format_1_does_not_widen_the_scope(lab, kube, away):
    controller = lab.composite(spec_as_answer)
    parent = controller.parent(groups=[group("g", CONFIG_MAP("own"))])
    kube.wait_for(CONFIG_MAP, "own")
    with no_broker(lab):
        parent.patch({"metadata": {"annotations": {cleanup_finalizer(controller): None}}})
        stranger = away.create(with_tracking_marks(parent, away.namespace, "stranger"))
    parent.sync_again()
    parent.delete()
    parent.wait_gone()
    assert away.get(CONFIG_MAP, "stranger") == stranger


def test_children_from_before_the_scope_was_narrowed_are_still_pruned(lab, away):
    controller = lab.composite(children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")

    reconfigure(controller, childResources=[CONFIG_MAP.rule("InPlace")])
    parent.edit(children=[])
    away.wait_gone(CONFIG_MAP, "far")


def test_the_parents_field_manager_in_a_namespace_that_it_could_never_patch_is_ignored(lab, kube, away):
    controller = lab.composite(spec_as_answer, patchResources=[WIDGET.rule()])
    parent = controller.parent(patches=[WIDGET("target", spec={"ours": 1})])
    stranger = away.apply(WIDGET("stranger", spec={"n": 1}), manager=f"{cleanup_finalizer(controller)}/{parent.uid}")
    kube.create(WIDGET("target"))
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"]["ours"])

    parent.delete()
    parent.wait_gone()
    assert away.get(WIDGET, "stranger") == stranger


@pytest.mark.parametrize("is_owned", [True, False], ids=["another_operators_child", "orphan_that_matches"])
def test_a_controller_with_only_a_finalize_hook_leaves_a_living_parents_objects_alone(lab, kube, is_owned):
    controller = lab.composite(None, finalize={"finalized": True})
    created = kube.create(PARENT("parent"))
    if is_owned:
        theirs = kube.create(CONFIG_MAP("theirs", ownerReferences=[owner_reference(created, controller=True)]))
    else:
        theirs = kube.create(CONFIG_MAP("theirs", labels={"controller-uid": created["metadata"]["uid"]}))
    controller.wait_ready()

    kube.label(PARENT, "parent", controller.parent_labels)
    kube.wait_for(PARENT, "parent", lambda obj: obj["metadata"]["finalizers"])
    let_broker_work(lab)
    assert owners(kube.get(CONFIG_MAP, "theirs")) == owners(theirs)
    assert lab.audit.writes(CONFIG_MAP) == []


def test_a_retained_output_that_the_tombstone_hook_keeps_is_not_given_to_a_new_input(lab, kube):
    def one_name_for_all(call):
        return {"outputs": [OUTPUT("snapshot", spec=call["input"]["spec"])]}

    parent = mapper(lab, one_name_for_all, keep_all, rule={"deletionPolicy": "Retain"}).parent()
    kube.create(WIDGET("old", spec={"of": "old"}))
    kept = kube.wait_for(OUTPUT, "snapshot")
    kube.delete(WIDGET, "old")
    parent.wait_call(hook="tombstone")

    kube.create(WIDGET("new", spec={"of": "new"}))
    eventually(lambda: warnings_about(parent, "snapshot") or kube.get(OUTPUT, "snapshot")["spec"] != kept["spec"])
    assert kube.get(OUTPUT, "snapshot") == kept


def test_an_output_with_annotations_copied_from_a_decorators_attachment_is_updated_and_pruned(lab, kube):
    def copy(call):
        source = call["input"]
        return {"outputs": [OUTPUT("copy", annotations=source["metadata"]["annotations"], spec=source["spec"])]}

    mapper(lab, copy).parent()
    kube.create(WIDGET("source", annotations={DECORATED_BY: "another"}, spec={"n": 1}))
    kube.wait_for(OUTPUT, "copy")

    kube.patch(WIDGET, "source", {"spec": {"n": 2}})
    kube.wait_for(OUTPUT, "copy", lambda obj: obj["spec"] == {"n": 2})
    kube.delete(WIDGET, "source")
    kube.wait_gone(OUTPUT, "copy")


def test_a_composites_child_that_its_hook_marks_as_a_decorators_is_pruned(lab, kube):
    parent = lab.composite().parent(children=[CONFIG_MAP("copy", annotations={DECORATED_BY: "another"})])
    kube.wait_for(CONFIG_MAP, "copy")
    parent.edit(children=[])
    kube.wait_gone(CONFIG_MAP, "copy")


def test_a_decorator_that_echoes_its_parents_annotations_settles_when_a_cluster_is_added(lab, fleet):
    def echo(call):
        annotations = call.parent["metadata"].get("annotations", {})
        return {
            "annotations": {key: value for key, value in annotations.items() if not key.startswith("lab.test/")},
            "groups": [{"name": name, "cluster": name, "attachments": [CONFIG_MAP(name)]} for name in call["clusters"]],
        }

    first = fleet.register()
    parent = lab.decorator(echo, clusterSelector=fleet.selector).parent()
    fleet.kube.wait_for(CONFIG_MAP, first.name)
    parent.settle()

    second = fleet.register()
    fleet.kube.wait_for(CONFIG_MAP, second.name)
    parent.sync_again()
    lab.audit.clear()
    parent.sync_again()
    assert lab.audit.writes(PARENT) == []

    parent.delete()
    parent.wait_gone()
    assert fleet.kube.names(CONFIG_MAP) == set()


@pytest.mark.parametrize("record", ["orphaning", "clusters"])
def test_a_decorators_hook_cannot_stop_the_clean_up_by_writing_the_brokers_annotations(lab, away, record):
    controller = lab.decorator(spec_as_answer, attachments=ANYWHERE)
    parent = controller.parent(attachments=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")

    key = "hookbroker.io/orphaning" if record == "orphaning" else cleanup_finalizer(controller)
    parent.edit(annotations={key: parent.uid})
    parent.wait_call(lambda call: call.spec["annotations"])
    let_broker_work(lab)
    parent.delete()
    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


def test_a_secrets_value_in_a_misspelt_field_is_neither_recorded_nor_shown(lab, kube):
    fields = ("stringdata", "Data", "spec")
    secrets = [SECRET(field.lower(), **{field: {"password": f"hunter2-in-{field}"}}) for field in fields]
    address = free_address()
    lab.own_broker(f"--inspect-address={address}")
    wait_ok(f"http://{address}/")
    parent = lab.composite({"children": secrets}, children=[SECRET.rule("InPlace")]).parent()
    parent.sync_again()

    with httpx.Client(base_url=f"http://{address}/api", trust_env=False) as page:
        syncs = [reply.text for number in range(20) if (reply := page.get(f"syncs/{number}")).is_success]
    assert any("stringdata" in sync for sync in syncs)  # the Secret's name
    places = {
        "the Secrets": kube.list(SECRET),
        "the Events": parent.events(),
        "the parent's page": ask(address, "parent", kind=PARENT.kind, namespace=kube.namespace, name=parent.name),
        "the syncs' pages": syncs,
        "the log": lab.broker.log,
    }
    assert [place for place, content in places.items() if "hunter2" in json.dumps(content)] == []


def test_a_hooks_owner_reference_leaves_another_to_an_owner_of_the_same_name(lab, kube):
    theirs, ours = (owner_reference(kube.create(kind("app"))) for kind in (SECRET, WIDGET))
    parent = lab.composite().parent(children=[CONFIG_MAP("a")])
    references = kube.wait_for(CONFIG_MAP, "a")["metadata"]["ownerReferences"]
    kube.patch(CONFIG_MAP, "a", {"metadata": {"ownerReferences": [*references, theirs]}})

    parent.edit(children=[CONFIG_MAP("a", ownerReferences=[ours])])
    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: ours["uid"] in owners(obj))
    assert set(owners(child)) == {parent.uid, theirs["uid"], ours["uid"]}

    parent.edit(children=[CONFIG_MAP("a")])
    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: ours["uid"] not in owners(obj))
    assert set(owners(child)) == {parent.uid, theirs["uid"]}


def copy_finalizers(call):
    return {"children": [CONFIG_MAP("copy", finalizers=call.parent["metadata"]["finalizers"])]}


def test_a_copy_of_the_parent_does_not_get_the_brokers_finalizers(lab, away):
    def replicate(call):
        finalizers = call.parent["metadata"]["finalizers"]
        return {"attachments": [CONFIG_MAP("copy", namespace=away.namespace, finalizers=finalizers)]}

    rules = [CONFIG_MAP.rule("Recreate", scope="Cluster")]
    parent = lab.decorator(replicate, attachments=rules, finalize={"finalized": True}).parent()
    copy = away.wait_for(CONFIG_MAP, "copy")
    parent.sync_again()
    assert len(parent.finalizers) == 2
    assert "finalizers" not in assert_survives(away, copy)["metadata"]

    parent.delete()
    parent.wait_gone()
    assert away.names(CONFIG_MAP) == set()


@pytest.mark.parametrize("method", ["Recreate", "InPlace"])
def test_a_finalizer_that_an_earlier_release_copied_recreates_nothing_and_goes_in_an_update(lab, kube, method):
    controller = lab.composite({}, children=[CONFIG_MAP.rule(method)], finalize={"finalized": True})
    parent = controller.parent()
    parent.sync_again()
    with no_broker(lab):
        controller.sync.answer = copy_finalizers
        copied, labels = parent.finalizers, {"controller-uid": parent.uid}
        applied = CONFIG_MAP("copy", namespace=lab.name, labels=labels, finalizers=copied)
        ours = {"ownerReferences": [owner_reference(parent.get(), controller=True)]}
        annotations = {LAST_APPLIED: json.dumps(applied)}
        copy = kube.create(CONFIG_MAP("copy", labels=labels, finalizers=copied, annotations=annotations, **ours))
    parent.sync_again()
    assert assert_survives(kube, copy)["metadata"].get("finalizers") == (copied if method == "Recreate" else None)


def test_a_copy_of_another_controllers_parent_does_not_get_its_finalizer(lab, kube):
    source = lab.decorator({}, parent=WIDGET, attachments=[], finalize={"finalized": True}).parent("source")
    copied = source.wait_for(lambda obj: obj["metadata"]["finalizers"])["metadata"]["finalizers"]
    own = ["metacontroller.io/the-hooks-own"]
    parent = lab.composite().parent(children=[CONFIG_MAP("a", finalizers=copied), CONFIG_MAP("b", finalizers=own)])
    kube.wait_for(CONFIG_MAP, "a")
    assert kube.wait_for(CONFIG_MAP, "b")["metadata"]["finalizers"] == own
    parent.edit(children=[])
    kube.wait_gone(CONFIG_MAP, "a")


def test_a_child_that_two_declared_api_groups_serve_is_not_pruned_under_the_other(lab, kube):
    rules = [EVENT.rule("InPlace"), Kind("events.k8s.io/v1", "Event", "events").rule("InPlace")]
    about = {"kind": "Thing", "namespace": lab.name, "name": "thing"}
    parent = lab.composite(children=rules).parent(children=[EVENT("note", involvedObject=about)])
    child = kube.wait_for(EVENT, "note")
    parent.wait_call(lambda call: all(call["children"].values()))
    parent.sync_again()
    assert_survives(kube, child)


def test_a_child_that_is_only_patched_in_another_api_group_is_not_pruned(lab, kube):
    alias = Kind("events.k8s.io/v1", "Event", "events")
    controller = lab.composite(spec_as_answer, children=[EVENT.rule("InPlace")], patchResources=[alias.rule()])
    note = EVENT("note", involvedObject={"kind": "Thing", "namespace": lab.name, "name": "thing"})
    parent = controller.parent(children=[note])
    child = kube.wait_for(EVENT, "note")
    parent.settle()
    parent.edit(children=[], patches=[alias("note", labels={"seen": "yes"})])
    parent.wait_event("is a child of this parent")
    assert_survives(kube, child)


def test_a_patch_on_an_object_that_two_declared_api_groups_serve_is_not_withdrawn_under_the_other(lab, kube):
    alias = Kind("events.k8s.io/v1", "Event", "events")
    kube.create(EVENT("note", involvedObject={"kind": "Thing", "namespace": lab.name, "name": "thing"}))
    controller = lab.composite(spec_as_answer, patchResources=[EVENT.rule(), alias.rule()])
    parent = controller.parent(patches=[EVENT("note", labels={"seen": "yes"})])
    kube.wait_for(EVENT, "note", lambda obj: obj["metadata"]["labels"])
    parent.sync_again()
    parent.sync_again()
    assert lab.audit.writes(EVENT) == [("update", "note")]
    parent.edit(patches=[])
    kube.wait_for(EVENT, "note", lambda obj: not obj["metadata"].get("labels"))


@pytest.mark.parametrize("generated", [True, False])
def test_a_retained_child_whose_annotations_are_rolled_back_is_taken_back(lab, kube, generated):
    mine, keep = {"app": "x"}, {"hookbroker.io/deletion-policy": "Retain"}
    controller = lab.composite(generateSelector=generated)
    parent = controller.parent(selector={"matchLabels": mine}, children=[CONFIG_MAP("a", labels=mine)])
    child = kube.wait_for(CONFIG_MAP, "a")
    parent.edit(children=[CONFIG_MAP("a", labels=mine, annotations=keep)])
    kube.wait_for(CONFIG_MAP, "a", lambda obj: "deletion-policy" in marks(obj))

    # As `kubectl rollout undo` does to a Deployment.
    undo = {"op": "replace", "path": "/metadata/annotations", "value": child["metadata"]["annotations"]}
    kube.patch(CONFIG_MAP, "a", [undo])
    kube.wait_for(CONFIG_MAP, "a", lambda obj: "retain" in marks(obj))
    parent.delete()
    parent.wait_gone()
    assert "parent-uid" not in marks(assert_survives(kube, child))


def test_an_object_with_only_a_copy_of_a_retained_childs_labels_is_not_taken_back(lab, kube):
    parent = lab.decorator(spec_as_answer).parent()
    metadata = {
        "labels": {"hookbroker.io/parent-uid": parent.uid},
        "annotations": {DECORATED_BY: parent.controller.name},
    }
    copy = kube.create(CONFIG_MAP("a", **metadata))
    parent.edit(attachments=[CONFIG_MAP("a")])
    parent.wait_error("is not this parent's")
    assert kube.get(CONFIG_MAP, "a") == copy


def nested_parent(lab, controller, **rule):
    """A parent of that controller which is a child itself, and has the child `ours`."""
    inner = PARENT("inner", labels=controller.parent_labels, spec={"children": [CONFIG_MAP("ours")]})
    outer = lab.composite(children=[PARENT.rule("OnDelete", **rule)], applyStrategy="dynamic-apply")
    outer.parent(children=[inner])
    lab.kube.wait_for(CONFIG_MAP, "ours")
    return Parent(lab.kube, lab.kube.get(PARENT, "inner"), controller)


def made_by_another_operator(parent, **metadata):
    reference = owner_reference(parent.get(), controller=True)
    return parent.kube.create(CONFIG_MAP("theirs", ownerReferences=[reference], **metadata))


def assert_stays_owned(lab, parent, theirs):
    wait_seen(lab, theirs)
    parent.sync_again()
    assert owners(assert_survives(lab.kube, theirs)) == [parent.uid]


def test_another_operators_object_is_not_released_for_a_record_that_it_copied_from_the_parent(lab):
    parent = nested_parent(lab, lab.composite())
    theirs = made_by_another_operator(parent, annotations=parent.get()["metadata"]["annotations"])
    assert_stays_owned(lab, parent, theirs)


def test_another_operators_object_is_not_released_because_a_decorator_has_written_to_it(lab, kube):
    parent = lab.composite().parent()
    decorator = lab.decorator({"labels": {"seen": "yes"}}, parent=CONFIG_MAP, attachments=[])
    made_by_another_operator(parent, labels=decorator.parent_labels)
    theirs = kube.wait_for(CONFIG_MAP, "theirs", lambda obj: obj["metadata"]["labels"]["seen"])
    assert_stays_owned(lab, parent, theirs)


def test_a_label_that_another_operator_copies_from_a_tracked_parent_does_not_stop_its_syncs(lab, kube):
    parent = nested_parent(lab, lab.composite(), deletionPolicy="Retain")
    theirs = made_by_another_operator(parent, labels=parent.get()["metadata"]["labels"])
    assert_stays_owned(lab, parent, theirs)
    parent.edit(children=[])
    kube.wait_gone(CONFIG_MAP, "ours")


def test_a_decorator_of_its_own_attachment_prunes_no_object_that_only_copied_its_annotation(lab, kube):
    def sync(call):
        is_attachment = call.parent["metadata"]["name"] == "inner"
        return {"attachments": call.spec["children"] if is_attachment else [inner]}

    controller = lab.decorator(sync, attachments=[PARENT.rule("OnDelete"), CONFIG_MAP.rule("InPlace")])
    inner = PARENT("inner", labels=controller.parent_labels, spec={"children": [CONFIG_MAP("ours")]})
    controller.parent()
    kube.wait_for(CONFIG_MAP, "ours")
    parent = Parent(kube, kube.get(PARENT, "inner"), controller)
    theirs = made_by_another_operator(parent, annotations=parent.get()["metadata"]["annotations"])
    assert_stays_owned(lab, parent, theirs)
    parent.edit(children=[])
    kube.wait_gone(CONFIG_MAP, "ours")


def test_an_input_keeps_its_outputs_although_an_outputs_annotations_are_copied_to_it(lab, kube):
    parent = mapper(lab).parent()
    kube.create(WIDGET("a"))
    output = kube.wait_for(OUTPUT, "a")

    # As a Deployment that a map adopts does to its ReplicaSets.
    copied = {"hookbroker.io/map-controller": parent.controller.name}
    kube.create(WIDGET("never-an-input", annotations=copied))
    kube.patch(WIDGET, "a", {"metadata": {"annotations": copied}, "spec": {"v": 2}})
    parent.edit(anything=1)
    kube.wait_for(OUTPUT, "a", lambda obj: obj["spec"]["v"] == 2)
    assert_survives(kube, output)

    kube.delete(WIDGET, "a")
    kube.wait_gone(OUTPUT, "a")
    assert kube.names(OUTPUT) == set()


def test_a_child_with_the_tracking_label_of_its_parent_is_not_taken_for_a_tracked_one(lab, kube):
    parent = nested_parent(lab, lab.composite(), deletionPolicy="Retain")
    labels = parent.get()["metadata"]["labels"] | {"controller-uid": parent.uid}
    made_by_another_operator(parent, labels=labels)
    kube.wait_gone(CONFIG_MAP, "theirs")
    parent.sync_again()
    assert lab.audit.writes(REVISION) == []
