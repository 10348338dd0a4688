"""A CompositeController that finalizes a parent leaves alone the children of the one that has taken that over."""

from tests.guarantees.helpers import assert_survives, declare_parent_kind, let_broker_work
from tests.support.groups import hold, succeeded, wait_held
from tests.support.kinds import CONFIG_MAP, SECRET, WIDGET


def until_none_are_left(call):
    return {"children": [], "finalized": not (call.children(CONFIG_MAP) or call.children(SECRET))}


def controller(lab, *children, **options):
    return lab.composite({"children": list(children)}, **{"children": [CONFIG_MAP.rule(), SECRET.rule()]} | options)


def hand_over(parent, successor):
    successor.wait_ready()
    parent.label(successor.parent_labels)


def wait_finalized(parent):
    parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))


def test_a_finalize_hook_removes_only_the_kinds_that_the_next_controller_lacks(lab, kube):
    parent = controller(lab, CONFIG_MAP("old"), SECRET("slow"), finalize=until_none_are_left).parent()
    hold(kube, SECRET, "slow")
    parent.settle()
    successor = controller(lab, CONFIG_MAP("new"), children=[CONFIG_MAP.rule()])

    hand_over(parent, successor)
    wait_held(kube, SECRET, "slow")
    successor.sync.wait_for(lambda call: list(call.children(CONFIG_MAP)) == ["new"])
    parent.sync_again("finalize")

    assert succeeded(lab, "delete", CONFIG_MAP) == ["old"]


def test_a_child_that_both_controllers_ask_for_stays(lab, kube):
    parent = controller(lab, CONFIG_MAP("data"), finalize=until_none_are_left).parent()
    child = kube.wait_for(CONFIG_MAP, "data")

    hand_over(parent, controller(lab, CONFIG_MAP("data")))
    wait_finalized(parent)

    assert_survives(kube, child)


def test_a_last_response_that_lists_the_next_controllers_child_holds_nothing_up(lab, kube):
    last = {"children": [CONFIG_MAP("data")], "finalized": True}
    parent = controller(lab, CONFIG_MAP("data"), finalize=last).parent()
    child = kube.wait_for(CONFIG_MAP, "data")

    hand_over(parent, controller(lab, CONFIG_MAP("data")))
    wait_finalized(parent)

    assert_survives(kube, child)


def test_a_former_parent_kinds_finalize_hook_leaves_what_the_next_one_keeps(lab, kube):
    former = controller(lab, finalize=until_none_are_left)
    parent = former.parent()
    parent.settle()
    declare_parent_kind(former, WIDGET)
    successor = controller(lab, CONFIG_MAP("data"), finalize={"children": [CONFIG_MAP("data"), CONFIG_MAP("backup")]})
    hand_over(parent, successor)
    data = kube.wait_for(CONFIG_MAP, "data")

    parent.delete()
    successor.hooks["finalize"].wait_for(lambda call: "backup" in call.children(CONFIG_MAP))
    let_broker_work(lab)

    assert_survives(kube, data)
