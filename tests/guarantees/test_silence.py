"""A hook that was not asked, failed or was not understood has not said that a child is unwanted."""

import pytest

from tests.guarantees.helpers import NOT_INSTALLED, assert_survives, reconfigure, spec_as_answer
from tests.support.groups import RULES, declared, group, hold, marks, module_from_spec, set_up, wait_states, widget
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, SECRET, WIDGET

WITH_OPTIONAL_KIND = [WIDGET.rule("InPlace"), NOT_INSTALLED.rule(optional=True)]
MODULES = {name: {"children": [widget(name)]} for name in ("db", "app")}


def until_groups_are_declared(call):
    return {} if call["controller"]["spec"].get("groups") else {"children": [widget("db"), widget("app")]}


def test_a_child_that_moves_from_the_sync_hook_to_a_waiting_group_is_kept(lab, kube):
    controller, module = lab.composite(until_groups_are_declared, children=RULES), lab.hook(module_from_spec)
    parent = controller.parent(**MODULES)
    app = kube.wait_for(WIDGET, "app")

    reconfigure(controller, groups=[declared("db", module), declared("app", module, after=["db"])])
    wait_states(parent, db="Progressing", app="Waiting")
    parent.sync_again()
    assert_survives(kube, app)

    set_up(kube, "db")
    kube.wait_for(WIDGET, "app", lambda obj: marks(obj)["group"] == "app")
    assert_survives(kube, app)


def test_a_child_that_moves_to_a_group_whose_hook_fails_is_kept_until_that_hook_answers_without_it(lab, kube):
    controller, module = lab.composite(until_groups_are_declared, children=RULES), lab.hook(Reply(status=500))
    parent = controller.parent()
    app = kube.wait_for(WIDGET, "app")

    reconfigure(controller, groups=[declared("app", module)])
    wait_states(parent, app="Failed")
    parent.sync_again()
    assert_survives(kube, app)

    module.answer = {}
    parent.poke()
    kube.wait_gone(WIDGET, "app")


@pytest.mark.parametrize("old_group", [{"on": True}, {"on": False}], ids=["answers_without_it", "is_switched_off"])
def test_a_child_that_moves_from_one_group_to_a_waiting_one_is_kept(lab, kube, old_group):
    module = lab.hook(module_from_spec)
    groups = [
        declared("old", module, enabledWhen="parent.spec.old.on"),
        declared("db", module),
        declared("app", module, after=["db"]),
    ]
    parent = lab.composite({}, children=RULES, groups=groups).parent(
        db=MODULES["db"], old={"on": True} | MODULES["app"]
    )
    app = kube.wait_for(WIDGET, "app")

    parent.edit(old=old_group | {"children": []}, app=MODULES["app"])
    parent.sync_again()
    assert_survives(kube, app)

    set_up(kube, "db")
    kube.wait_for(WIDGET, "app", lambda obj: marks(obj)["group"] == "app")
    assert_survives(kube, app)


def test_a_kind_in_the_wrong_case_fails_the_sync_also_while_an_optional_kind_is_not_installed(lab, kube):
    parent = lab.composite(children=WITH_OPTIONAL_KIND).parent(children=[widget("a")])
    child = kube.wait_for(WIDGET, "a")

    parent.edit(children=[widget("a") | {"kind": "widget"}])
    parent.sync_again()
    assert_survives(kube, child)
    parent.wait_error("widget")


def test_a_child_whose_misspelt_kind_could_be_the_optional_one_is_kept(lab, kube):
    parent = lab.composite(children=WITH_OPTIONAL_KIND).parent(children=[widget("a")])
    child = kube.wait_for(WIDGET, "a")

    parent.edit(children=[widget("a") | {"kind": "Wigdet"}])
    parent.sync_again()
    assert_survives(kube, child)


def test_a_child_moves_to_a_group_that_its_present_group_waits_for(lab, kube):
    module = lab.hook(module_from_spec)
    controller = lab.composite(
        None, children=RULES, groups=[declared("db", module), declared("app", module, after=["db"])]
    )
    parent = controller.parent(app={"children": [widget("moved")]})
    set_up(kube, "moved")
    wait_states(parent, db="Ready", app="Ready")
    moved = kube.get(WIDGET, "moved")

    parent.edit(app={"children": []}, db={"children": [widget("moved")]})

    kube.wait_for(WIDGET, "moved", lambda obj: marks(obj)["group"] == "db")
    wait_states(parent, db="Ready", app="Ready")
    assert_survives(kube, moved)


def test_a_group_that_lists_both_children_and_attachments_loses_neither(lab, kube):
    group = {"name": "both", "children": [CONFIG_MAP("a")]}
    parent = lab.decorator(spec_as_answer).parent(groups=[group])
    child = kube.wait_for(CONFIG_MAP, "a")

    parent.edit(groups=[group | {"attachments": [CONFIG_MAP("b")]}])

    parent.wait_error("both children and attachments")
    assert_survives(kube, child)


@pytest.mark.parametrize("sync_hook", ["up", "down"])
def test_a_disabled_group_goes_after_its_dependent(lab, kube, sync_hook):
    """One edit switches off a declared group and the returned group that depends on it."""
    hook = lab.hook(module_from_spec)
    db = declared("db", hook, childResources=[SECRET.rule()], enabledWhen="parent.spec.on")
    controller = lab.composite(lambda call: {"groups": call.spec["groups"]}, groups=[db])
    app = group("app", CONFIG_MAP("app"), after=["db"])
    parent = controller.parent(on=True, db={"children": [SECRET("db")]}, groups=[app])
    wait_states(parent, db="Ready", app="Ready")
    child = kube.get(SECRET, "db")
    parent.settle()
    hold(kube, CONFIG_MAP, "app")
    parent.settle()
    if sync_hook == "down":
        controller.sync.answer = Reply(status=500)
    parent.edit(on=False, groups=[])
    parent.sync_again()
    assert kube.find(CONFIG_MAP, "app")
    assert_survives(kube, child)
