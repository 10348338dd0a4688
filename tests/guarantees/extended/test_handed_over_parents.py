"""A CompositeController that is finalizing a parent never meets the children of the one that takes that over."""

import pytest

from tests.guarantees.helpers import assert_survives, declare_parent_kind, let_broker_work, let_collector_work
from tests.support.groups import declared, group, hold, let_go, succeeded, wait_held
from tests.support.kinds import CONFIG_MAP, PARENT, SECRET, WIDGET
from tests.support.lab import SELECTED_BY

DATA = {"children": [CONFIG_MAP("data")]}
NEW = {"children": [CONFIG_MAP("new")]}


def until_none_are_left(call):
    return {"children": [], "finalized": not call.children(CONFIG_MAP)}


def move_with_a_slow_child(lab, successor):
    parent = lab.composite({"children": [CONFIG_MAP("old")]}, finalize=until_none_are_left).parent()
    hold(lab.kube, CONFIG_MAP, "old")
    successor.wait_ready()
    parent.label(successor.parent_labels)
    wait_held(lab.kube, CONFIG_MAP, "old")
    let_broker_work(lab)
    return parent


@pytest.mark.parametrize("in_a_group", [False, True])
def test_the_next_controller_starts_once_the_finalize_hook_is_done(lab, kube, in_a_group):
    groups = [declared("app", lab.hook(NEW), childResources=[CONFIG_MAP.rule()])]
    successor = lab.composite({}, children=[], groups=groups) if in_a_group else lab.composite(NEW)
    move_with_a_slow_child(lab, successor)
    assert not kube.find(CONFIG_MAP, "new")

    let_go(kube, CONFIG_MAP, "old")

    kube.wait_for(CONFIG_MAP, "new")
    assert succeeded(lab, "delete", CONFIG_MAP) == ["old"]


def test_a_controller_with_other_kinds_does_not_wait(lab, kube):
    move_with_a_slow_child(lab, lab.composite({"children": [SECRET("new")]}, children=[SECRET.rule()]))
    kube.wait_for(SECRET, "new")


def test_a_finalizer_that_stays_on_a_former_kind_holds_nothing_up(lab, kube):
    former = lab.composite({"children": []}, finalize=until_none_are_left)
    parent = former.parent()
    parent.settle()
    declare_parent_kind(former, WIDGET)

    parent.label(lab.composite(NEW).parent_labels)

    kube.wait_for(CONFIG_MAP, "new")


def test_a_child_that_the_last_response_keeps_is_taken_over(lab, kube):
    parent = lab.composite(DATA, finalize=DATA | {"finalized": True}).parent()
    child, successor = kube.wait_for(CONFIG_MAP, "data"), lab.composite(DATA)

    parent.label(successor.parent_labels)

    successor.sync.wait_for(lambda call: call.children(CONFIG_MAP))
    assert_survives(kube, child)


def test_a_parent_that_is_deleted_meanwhile_leaves_nothing(lab, kube):
    parent = move_with_a_slow_child(lab, lab.composite(NEW, finalize=until_none_are_left))

    parent.delete()
    let_go(kube, CONFIG_MAP, "old")

    parent.wait_gone()
    let_collector_work(lab)
    assert not kube.find(CONFIG_MAP, "new")


def keeping_until_done(lab, answer):
    parent = lab.composite(answer, finalize=lambda call: answer | {"finalized": bool(call.spec.get("done"))}).parent()
    return parent, lab.kube.wait_for(CONFIG_MAP, "data")


def move(lab, parent, successor):
    successor.wait_ready()
    parent.label(successor.parent_labels)
    parent.wait_call(hook="finalize")
    let_broker_work(lab)


def test_a_waiting_controller_does_not_retain_what_the_finalize_hook_still_lists(lab, kube):
    parent, _ = keeping_until_done(lab, DATA)
    move(lab, parent, lab.composite(NEW, children=[CONFIG_MAP.rule(deletionPolicy="Retain")]))

    parent.edit(done=True)

    kube.wait_for(CONFIG_MAP, "new")


def test_a_controller_that_only_waited_does_not_finalize_when_the_move_is_undone(lab, kube):
    parent, child = keeping_until_done(lab, DATA)
    move(lab, parent, lab.composite(NEW, finalize=until_none_are_left))

    parent.label(parent.controller.parent_labels)
    parent.sync_again()
    let_broker_work(lab)

    assert_survives(kube, child)


def test_a_waiting_controller_does_not_clean_up_under_the_finalize_hook(lab, kube):
    parent, child = keeping_until_done(lab, {"groups": [group("db", CONFIG_MAP("data"))]})
    move(lab, parent, lab.composite({}))

    parent.delete()
    parent.sync_again("finalize")
    let_broker_work(lab)

    assert_survives(kube, child)


def test_a_move_by_editing_both_selectors_waits_while_the_former_controller_restarts(lab, kube):
    (parent, child), successor = keeping_until_done(lab, DATA), lab.composite(NEW)
    former = parent.controller
    successor.wait_ready()
    parent.settle()

    with former.sync.held():
        parent.poke()
        former.edit(parentResource=PARENT.rule(labelSelector={"matchLabels": {SELECTED_BY: "nothing"}}))
        successor.edit(parentResource=PARENT.rule(labelSelector={"matchLabels": former.parent_labels}))
        parent.wait_call(hook="finalize")
    let_broker_work(lab)

    assert_survives(kube, child)
