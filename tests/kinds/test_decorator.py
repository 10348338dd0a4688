"""What is particular to decorators. The rest of their sync is that of a composite."""

from tests.kinds.test_composite_requests import comparable, recorded
from tests.support.kinds import (
    CLUSTER_PARENT,
    CLUSTER_ROLE,
    CONFIG_MAP,
    NO_SUBRESOURCE,
    PARENT,
    SECRET,
    SERVICE_ACCOUNT,
    WIDGET,
    owner_reference,
    owners,
    uid,
    version,
)
from tests.support.lab import SELECTED_BY, rules_from_spec
from tests.support.quiet import wait_seen

DECORATED_BY = "metacontroller.k8s.io/decorator-controller"


def whole_spec(call):
    return call.spec


def test_a_request_and_its_attachment_match_the_recording(lab):
    answer = {"labels": {"added": "yes"}, "attachments": [CONFIG_MAP("attachment", data={"v": "1"})]}
    controller = lab.decorator(answer, finalize={"finalized": True}, parent=SERVICE_ACCOUNT, name=lab.name)
    target = controller.create_parent(SERVICE_ACCOUNT("target"))

    call = target.wait_call(lambda call: call.children(CONFIG_MAP) and call.parent["metadata"]["labels"]["added"])

    ours, theirs = comparable(call), comparable(recorded("decorator-v1-sync", {"deco": lab.name, "by": SELECTED_BY}))
    assert ours.pop("controller")["spec"].keys() == theirs.pop("controller")["spec"].keys()
    assert ours == theirs


def test_labels_and_annotations_are_set_removed_by_null_and_otherwise_left(lab):
    theirs = {"labels": {"theirs": "1", "doomed": "1"}, "annotations": {"theirs": "1"}}
    target = lab.decorator(whole_spec).parent(
        metadata=theirs, labels={"a/b": "1", "doomed": None, "absent": None}, annotations={"note": "<é>", "blank": ""}
    )
    metadata = target.wait_for(lambda obj: obj["metadata"]["labels"]["a/b"])["metadata"]
    assert metadata["labels"].keys() == {SELECTED_BY, "theirs", "a/b"}
    assert metadata["annotations"] == {"theirs": "1", "note": "<é>", "blank": ""}

    target.label({"a/b": "drift"})
    target.wait_for(lambda obj: obj["metadata"]["labels"]["a/b"] == "1")
    target.settle()
    lab.audit.clear()
    target.sync_again()
    target.edit(labels=None, annotations=None)
    target.sync_again()
    assert lab.audit.writes(PARENT) == []


def test_an_echo_of_labels_and_annotations_undoes_no_edit_that_was_made_during_the_call(lab, kube):
    def echo(call):
        labels, annotations = (call.parent["metadata"][field] for field in ("labels", "annotations"))
        return {"labels": labels | {"answered": annotations["turn"]}, "annotations": annotations}

    decorator = lab.decorator(echo)
    parent = decorator.parent(metadata={"annotations": {"turn": "1", "edited": "old", "removed": "old"}})
    parent.wait_for(lambda obj: obj["metadata"]["labels"]["answered"])
    with decorator.sync.held():
        parent.annotate({"turn": "2"})
        decorator.sync.wait_for(lambda call: call.parent["metadata"]["annotations"]["turn"] == "2")
        parent.annotate({"edited": "new", "removed": None})
    answered = parent.wait_for(lambda obj: obj["metadata"]["labels"]["answered"] == "2")
    assert answered["metadata"]["annotations"] == {"turn": "2", "edited": "new"}


def test_a_status_is_replaced_as_it_is_and_a_null_one_is_left(lab):
    for kind in (PARENT, NO_SUBRESOURCE):
        target = lab.decorator(whole_spec, parent=kind).parent(status={"a": 1}, labels={"with": "status"})
        assert target.wait_status(a=1) == {"a": 1}
        target.wait_for(lambda obj: obj["metadata"]["labels"]["with"])

        target.edit(status={"a": None, "b": 2})
        assert target.wait_status(b=2) == {"b": 2}

        target.edit(status=None)
        assert target.settle().status == {"b": 2}

        target.edit(status={})
        target.wait_for(lambda obj: not obj.get("status"))
        assert target.events() == []


def test_attachments_are_only_what_this_decorator_made(lab, kube):
    shared = {"labelSelector": {"matchLabels": {"of": lab.name}}}
    first = lab.decorator({"attachments": [CONFIG_MAP("first")]}, parent_rule=shared)
    lab.decorator({"attachments": [CONFIG_MAP("second")]}, parent_rule=shared)
    lab.composite({"children": [CONFIG_MAP("child")]}, parent_rule=shared)
    target = first.parent(metadata={"labels": {"of": lab.name}})
    kube.create(CONFIG_MAP("theirs", ownerReferences=[owner_reference(target.get(), controller=True)]))
    kube.create(CONFIG_MAP("orphan", annotations={DECORATED_BY: first.name}))
    made = {name: kube.wait_for(CONFIG_MAP, name) for name in ("first", "second", "child")}

    assert list(target.settle().children(CONFIG_MAP)) == ["first"]
    assert made["first"]["metadata"]["annotations"][DECORATED_BY] == first.name
    assert "labels" not in made["first"]["metadata"]

    first.sync.answer = {}
    target.poke()
    kube.wait_gone(CONFIG_MAP, "first")
    target.settle()
    assert kube.names(CONFIG_MAP) == {"second", "child", "theirs", "orphan"}
    assert owners(kube.get(CONFIG_MAP, "orphan")) == []
    assert all(version(kube.get(CONFIG_MAP, name)) == version(made[name]) for name in ("second", "child"))


def test_targets_of_several_kinds_must_match_both_selectors_and_keys_follow_scope_and_version(lab, kube):
    def sync(call):
        name = call.parent["kind"].lower()
        extra = [CLUSTER_ROLE(lab.name)] if name == "clusterparent" else []
        return {"attachments": [CONFIG_MAP(name, namespace=lab.name), *extra]}

    selectors = {
        "labelSelector": {"matchLabels": {SELECTED_BY: lab.name}},
        "annotationSelector": {
            "matchAnnotations": {"on": "yes, please"},
            "matchExpressions": [{"key": "off", "operator": "DoesNotExist"}],
        },
    }
    kinds = (WIDGET, SERVICE_ACCOUNT, CLUSTER_PARENT)
    controller = lab.decorator(
        sync,
        name=lab.name,
        resources=[kind.rule(**selectors) for kind in kinds],
        attachments=[CONFIG_MAP.rule(), CLUSTER_ROLE.rule()],
    )
    on = {"on": "yes, please"}
    kube.create(WIDGET("unlabelled", annotations=on))
    controller.create_parent(WIDGET("unannotated"))
    controller.create_parent(WIDGET("off", annotations=on | {"off": ""}))
    targets = [controller.create_parent(kind(lab.name, annotations=on)) for kind in kinds]

    calls = [target.settle() for target in targets]
    keys = [[*call.children(CONFIG_MAP), *call.children(CLUSTER_ROLE)] for call in calls]
    assert keys == [["widget"], ["serviceaccount"], [f"{lab.name}/clusterparent", lab.name]]
    assert {call.parent["metadata"]["name"] for call in controller.sync.calls} == {lab.name}

    controller.edit(hooks={"sync": {"version": "v2"}})
    targets[0].wait_call(lambda call: call.children(CONFIG_MAP)[f"{lab.name}/widget"])


def test_customize_gets_the_target_as_parent_and_its_objects_reach_sync(lab, kube):
    wait_seen(lab, kube.create(SECRET("s")))
    target = lab.decorator({}, customize=rules_from_spec).parent(rules=[SECRET.rule(names=["s"])])

    assert list(target.wait_call().related(SECRET)) == ["s"]
    assert target.wait_call(hook="customize").keys() == {"controller", "parent"}


def test_a_rolling_method_is_taken_as_the_plain_one(lab, kube):
    def sync(call):
        return {"attachments": [kind(name, data=call.spec) for kind in (CONFIG_MAP, WIDGET) for name in "ab"]}

    never = {"statusChecks": {"conditions": [{"type": "Never"}]}}
    methods = {CONFIG_MAP: "RollingRecreate", WIDGET: "RollingInPlace"}
    rules = [kind.rule(updateStrategy={"method": method, **never}) for kind, method in methods.items()]
    target = lab.decorator(sync, attachments=rules).parent(v="1")
    before = [uid(kube.wait_for(kind, "b")) for kind in methods]

    target.edit(v="2")

    after = [uid(kube.wait_for(kind, "b", lambda obj: obj["data"] == {"v": "2"})) for kind in methods]
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, True]
    assert "status" not in target.settle().parent


def test_finalize_cleans_up_for_a_deselected_target_and_for_a_deleted_one(lab, kube):
    def finalize(call):
        return {"labels": {"added": None}, "status": {"clean": True}, "finalized": not call.children(CONFIG_MAP)}

    controller = lab.decorator({"labels": {"added": "1"}, "attachments": [CONFIG_MAP("a")]}, finalize=finalize)
    target = controller.parent()
    kube.wait_for(CONFIG_MAP, "a")
    assert target.finalizers == [f"metacontroller.io/decoratorcontroller-{controller.name}"]

    target.label({SELECTED_BY: None})
    released = target.wait_for(lambda obj: "finalizers" not in obj["metadata"])
    assert (released["metadata"].get("labels"), released["status"]) == (None, {"clean": True})
    assert kube.names(CONFIG_MAP) == set()

    target.label(controller.parent_labels)
    kube.wait_for(CONFIG_MAP, "a")
    target.delete()
    target.wait_gone()
    assert [verb for verb, _ in lab.audit.writes(CONFIG_MAP)] == ["create", "delete"] * 2
    assert {call["finalizing"] for call in target.calls("finalize")} == {True}
    assert target.events() == []


def test_an_answer_that_finalizes_at_once_still_takes_its_label_off(lab):
    finalize = {"labels": {"added": None}, "annotations": {"left": "behind"}, "finalized": True}
    target = lab.decorator({"labels": {"added": "1"}}, finalize=finalize).parent()
    target.wait_for(lambda obj: obj["metadata"]["labels"]["added"])

    target.label({SELECTED_BY: None})

    metadata = target.wait_for(lambda obj: "finalizers" not in obj["metadata"])["metadata"]
    assert (metadata.get("labels"), metadata["annotations"]) == (None, {"left": "behind"})


def test_a_label_that_is_no_string_is_named_and_nothing_is_written_or_deleted(lab, kube):
    controller = lab.decorator(whole_spec)
    answers = {"labels": {"fine": "1", "replicas": 3}, "annotations": {"enabled": True}}
    for field, values in answers.items():
        target = controller.parent(field, attachments=[CONFIG_MAP(field)])
        kube.wait_for(CONFIG_MAP, field)

        target.edit(attachments=[], status={"written": True}, **{field: values})

        target.wait_error(field, list(values)[-1])
        assert "status" not in target.get() and "fine" not in target.get()["metadata"]["labels"]
    assert kube.names(CONFIG_MAP) == set(answers)


def test_a_label_that_the_server_refuses_is_reported(lab):
    lab.decorator(whole_spec).parent(labels={"a": "not a label"}).wait_error("not a label")


def test_a_decorators_finalizer_stays_while_its_last_labels_are_refused(lab):
    last = {"labels": {"mine": None, "bad": "not valid!"}, "finalized": True}
    parent = lab.decorator({"labels": {"mine": "1"}}, finalize=last).parent()
    parent.wait_for(lambda obj: obj["metadata"]["labels"]["mine"])
    parent.label({SELECTED_BY: None})
    parent.wait_error("not valid")
    parent.sync_again("finalize")
    assert parent.finalizers
