"""The order of removal, after the dependencies have changed while a group could not be written."""

import pytest

from tests.guarantees.helpers import CLAIM, assert_survives, let_broker_work, reconfigure, spec_as_answer
from tests.guarantees.test_endless_waits import pod_that_mounts_the_claim
from tests.reconcile.test_teardown import DATA
from tests.support.groups import (
    RULES,
    declared,
    group,
    hold,
    is_terminating,
    let_go,
    marks,
    module_from_spec,
    set_up,
    wait_held,
    wait_states,
    widget,
)
from tests.support.kinds import CONFIG_MAP, POD, WIDGET


def assert_goes_after(lab, kube, parent, db, user):
    """Deletes the parent while the ConfigMap `user` cannot go."""
    hold(kube, CONFIG_MAP, user)
    parent.settle()
    parent.delete()
    wait_held(kube, CONFIG_MAP, user)
    let_broker_work(lab)
    assert_survives(kube, db)
    let_go(kube, CONFIG_MAP, user)
    kube.wait_gone(WIDGET, db["metadata"]["name"])


@pytest.mark.parametrize("marked", ["database", "db"], ids=["answers", "fails"])
def test_a_waiting_declared_group_goes_before_its_renamed_dependency(lab, kube, marked):
    hook = lab.hook(module_from_spec)
    controller = lab.composite(children=RULES, groups=[declared("db", hook), declared("app", hook, after=["db"])])
    block = {"children": [widget("db")]}
    renamed = block if marked == "database" else {"children": "malformed"}
    parent = controller.parent(db=block, database=renamed, app={"children": [CONFIG_MAP("app")]})
    set_up(kube, "db")
    wait_states(parent, db="Ready", app="Ready")
    set_up(kube, "db", False)
    wait_states(parent, db="Progressing", app="Waiting")
    reconfigure(controller, groups=[declared("database", hook), declared("app", hook, after=["database"])])
    kube.wait_for(CONFIG_MAP, "app", lambda obj: "database" in marks(obj)["depends-on"])
    db = kube.wait_for(WIDGET, "db", lambda obj: marks(obj)["group"] == marked)
    assert_goes_after(lab, kube, parent, db, "app")


@pytest.mark.parametrize("change", ["renamed", "added", "reversed"])
def test_a_child_that_a_waiting_group_no_longer_lists_goes_before_the_new_dependency(lab, kube, change):
    old = "old" if change == "renamed" else "db"
    before = [
        group(old, widget("db"), after=["app"] if change == "reversed" else []),
        group("app", CONFIG_MAP("app-1"), after=[old] if change == "renamed" else []),
    ]
    parent = lab.composite(spec_as_answer, children=RULES).parent(groups=before)
    set_up(kube, "db")
    wait_states(parent, **{old: "Ready"}, app="Ready")
    parent.edit(groups=[group("db", widget("db", 2)), group("app", CONFIG_MAP("app-2"), after=["db"])])
    wait_states(parent, db="Progressing", app="Waiting")
    assert_goes_after(lab, kube, parent, kube.get(WIDGET, "db"), "app-1")


def test_a_reversed_order_holds_while_a_dropped_child_is_going(lab, kube):
    app, old = CONFIG_MAP("app"), CONFIG_MAP("old")
    before = [group("app", app), group("db", widget("db"), old, after=["app"])]
    parent = lab.composite(spec_as_answer, children=RULES).parent(groups=before)
    set_up(kube, "db")
    wait_states(parent, db="Ready", app="Ready")
    hold(kube, CONFIG_MAP, "old")
    parent.edit(groups=[group("app", app, after=["db"]), group("db", widget("db"))])
    wait_held(kube, CONFIG_MAP, "old")
    assert_goes_after(lab, kube, parent, kube.get(WIDGET, "db"), "app")


def test_a_waiting_group_keeps_the_pod_that_mounts_a_dropped_claim(lab, kube):
    app = group("app", pod_that_mounts_the_claim(), after=["disk"], ready=True)
    controller = lab.composite(spec_as_answer, children=[CLAIM.rule(), POD.rule()])
    parent = controller.parent(groups=[group("disk", DATA, ready=True), app])
    running = kube.wait_for(POD, "app")
    parent.edit(groups=[group("new", ready=False), group("app", after=["new"])])
    kube.wait_for(CLAIM, "data", is_terminating)
    parent.sync_again()
    let_broker_work(lab)
    assert_survives(kube, running)
