"""A parent's end, with and without a finalize hook."""

from tests.support.groups import answer_from_spec, group, wait_states
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, PARENT, owners, version
from tests.support.lab import SELECTED_BY, from_spec
from tests.support.waiting import eventually

HOLD = "lab.test/hold"


def finalizer(controller):
    return f"metacontroller.io/compositecontroller-{controller.name}"


def when_children_are_gone(call):
    return {"finalized": not call.children(CONFIG_MAP)}


def test_finalize_replaces_sync_and_only_our_finalizer_is_removed(lab, kube):
    controller = lab.composite(finalize=when_children_are_gone)
    parent = controller.parent(children=[CONFIG_MAP("a")], metadata={"finalizers": [HOLD]})
    assert parent.wait_call().parent["metadata"]["finalizers"] == [HOLD, finalizer(controller)]
    parent.settle()

    parent.delete()

    eventually(lambda: parent.finalizers == [HOLD])
    assert not kube.find(CONFIG_MAP, "a")
    assert {call["finalizing"] for call in parent.calls("finalize")} == {True}
    assert not any(call["finalizing"] or "deletionTimestamp" in call.parent["metadata"] for call in parent.calls())


def test_a_parent_stays_until_its_finalize_hook_says_so(lab, kube):
    controller = lab.composite(finalize=Reply(status=500))
    hook = controller.hooks["finalize"]
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()

    parent.delete()
    parent.wait_error("500")
    assert kube.find(CONFIG_MAP, "a")

    hook.answer = {"children": [CONFIG_MAP("farewell")], "status": {"leaving": True}}
    parent.sync_again("finalize")
    assert parent.get()["status"]["leaving"]
    assert kube.find(CONFIG_MAP, "farewell") and not kube.find(CONFIG_MAP, "a")

    hook.answer = {}
    assert parent.settle("finalize").children(CONFIG_MAP) == {}

    hook.answer = {"finalized": True}
    parent.label({"go": "now"})
    parent.wait_gone()


def test_a_deselected_parent_is_finalized_and_its_last_children_applied(lab, kube):
    controller = lab.composite(finalize={"finalized": True, "children": [CONFIG_MAP("last")]})
    parent = controller.parent(children=[CONFIG_MAP("a")])
    parent.settle()

    parent.label({SELECTED_BY: None})

    eventually(lambda: parent.finalizers == [])
    kube.wait_for(CONFIG_MAP, "last")
    kube.wait_gone(CONFIG_MAP, "a")


def test_removing_the_hook_removes_the_finalizer_and_deleting_the_controller_does_not(lab):
    controller = lab.composite(finalize={"finalized": True})
    parent = controller.parent()
    parent.wait_call()

    controller.edit(hooks={"finalize": None})
    eventually(lambda: parent.finalizers == [])
    controller.edit(hooks={"finalize": controller.hooks["finalize"].spec()})
    eventually(lambda: parent.finalizers)

    controller.delete()
    lab.composite().parent("later").sync_again()
    assert parent.finalizers == [finalizer(controller)]


def test_without_a_finalize_hook_a_terminating_parent_gets_sync_and_status_but_no_children(lab):
    parent = lab.composite().parent(children=[CONFIG_MAP("a")], metadata={"finalizers": [HOLD]})
    parent.settle()
    parent.delete()
    lab.audit.clear()

    parent.edit(children=[CONFIG_MAP("b")], status={"late": True})

    parent.wait_status(late=True)
    assert not parent.sync_again()["finalizing"]
    assert lab.audit.writes(CONFIG_MAP) == []


def test_a_terminating_parent_gains_no_finalizer_and_adopts_nothing(lab, kube):
    controller = lab.composite(finalize=from_spec, generateSelector=False)
    orphan = kube.create(CONFIG_MAP("orphan", labels={"app": "mine"}))
    kube.create(PARENT("dying", finalizers=[HOLD], spec={"selector": {"matchLabels": {"app": "mine"}}}))
    kube.delete(PARENT, "dying")

    kube.label(PARENT, "dying", controller.parent_labels)
    controller.parent("later", selector={"matchLabels": {"app": "other"}}).sync_again()

    assert kube.get(PARENT, "dying")["metadata"]["finalizers"] == [HOLD]
    assert version(kube.get(CONFIG_MAP, "orphan")) == version(orphan)


def test_children_are_left_to_the_garbage_collector_under_foreground_deletion(lab, kube):
    controller = lab.composite(finalize={"children": [CONFIG_MAP("new")]})
    parent = controller.parent(children=[CONFIG_MAP("slow", finalizers=[HOLD])])
    parent.settle()
    lab.audit.clear()

    parent.delete("Foreground")

    assert "foregroundDeletion" in parent.sync_again("finalize").parent["metadata"]["finalizers"]
    assert lab.audit.writes(CONFIG_MAP) == []


def test_children_outlive_a_parent_that_is_deleted_with_orphaning(lab, kube):
    parent = lab.composite(finalize={"finalized": True}).parent(children=[CONFIG_MAP("a")])
    parent.settle()

    parent.delete("Orphan")

    parent.wait_gone()
    assert owners(kube.get(CONFIG_MAP, "a")) == []


def test_a_controller_with_only_a_finalize_hook_leaves_a_living_parent_alone(lab, kube):
    controller = lab.composite(None, finalize=when_children_are_gone, generateSelector=False)
    kube.create(CONFIG_MAP("a", labels={"app": "mine"}))
    parent = controller.parent(selector={"matchLabels": {"app": "mine"}})
    eventually(lambda: parent.finalizers)

    parent.patch({"status": {"theirs": True}}, subresource="status")
    later = controller.parent("later", selector={"matchLabels": {"app": "other"}})
    eventually(lambda: later.finalizers)

    assert parent.get()["status"] == {"theirs": True}
    assert kube.find(CONFIG_MAP, "a")
    assert parent.events() == [] and parent.calls("finalize") == []
    parent.delete()
    parent.wait_gone()


def test_a_parent_whose_selector_is_empty_can_be_deleted(lab, kube):
    parent = lab.composite(finalize={"finalized": True}, generateSelector=False).parent()
    parent.wait_error("selector")
    parent.delete()
    parent.wait_gone()


def test_a_deselected_parent_keeps_its_finalizer_until_all_its_groups_are_gone(lab, kube):
    controller = lab.composite(answer_from_spec, finalize={"finalized": True})
    parent = controller.parent(groups=[group("db", CONFIG_MAP("db")), group("app", CONFIG_MAP("app"), after=["db"])])
    wait_states(parent, db="Ready", app="Ready")
    parent.label({SELECTED_BY: None})
    eventually(lambda: not any(name.startswith("metacontroller.io/") for name in parent.finalizers))
    assert kube.names(CONFIG_MAP) == set()


def test_a_controller_with_only_a_finalize_hook_needs_no_selector(lab):
    parent = lab.composite(None, finalize={"finalized": True}, generateSelector=False, children=[]).parent()
    eventually(lambda: parent.finalizers)
    parent.delete()
    parent.wait_gone()
    assert parent.events() == []


def test_a_deselected_parent_prunes_nothing_while_its_selector_cannot_be_read(lab, kube):
    selector, child = {"matchLabels": {"app": "x"}}, CONFIG_MAP("a", labels={"app": "x"})
    controller = lab.composite(finalize={"finalized": True}, generateSelector=False)
    parent = controller.parent(selector=selector, children=[child])
    kube.wait_for(CONFIG_MAP, "a")
    parent.edit(selector=None)
    parent.wait_error("selector")
    kube.label(CONFIG_MAP, "a", {"app": "mine"})
    parent.label({SELECTED_BY: None})
    parent.wait_event("selector", reason="FinalizerHeld")
    parent.edit(selector=selector)
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))
    assert "ownerReferences" not in kube.get(CONFIG_MAP, "a")["metadata"]
