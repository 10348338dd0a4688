"""Rollouts of children in returned groups, and of children that fail meanwhile."""

import pytest

from tests.guarantees.helpers import assert_survives
from tests.support.groups import group, hold, wait_held
from tests.support.kinds import NO_SUBRESOURCE, WIDGET
from tests.support.quiet import wait_seen
from tests.support.rollouts import make_ready, rolling, values, wait_rollout, widgets
from tests.support.waiting import eventually

GATES = NO_SUBRESOURCE.rule("InPlace")


def test_a_rollout_takes_the_children_of_groups_in_the_order_of_the_response(lab, kube):
    def sync(call):
        first, second = (WIDGET(name, spec={"v": call.spec["v"]}) for name in "ab")
        return {"groups": [group("base"), group("canary", first, after=["base"]), group("rest", second)]}

    parent = lab.composite(sync, children=[rolling()]).parent(v="1")
    eventually(lambda: values(kube) == "11")
    for name in "ab":
        make_ready(kube, name)
    spared = kube.get(WIDGET, "b")
    parent.edit(v="2")
    wait_rollout(parent, "RolloutWaiting")
    parent.settle()
    assert_survives(kube, spared)


def test_a_rollout_waits_for_an_unhealthy_moved_child_whose_dependency_becomes_unready(lab, kube):
    """No hook says anything about readiness: a dependency only has a bad moment."""

    def sync(call):
        a, b = (WIDGET(name, spec={"v": call.spec["v"]}) for name in "ab")
        db, queue = NO_SUBRESOURCE("db"), NO_SUBRESOURCE("queue")
        users = group("web", a, after=["db"]), group("worker", b, after=["queue"])
        return {"groups": [group("db", db), group("queue", queue), *users]}

    parent = lab.composite(sync, children=[rolling(), NO_SUBRESOURCE.rule("InPlace")]).parent(v="1")
    eventually(lambda: values(kube) == "11")
    for name in "ab":
        make_ready(kube, name)
    parent.settle()
    spared = kube.get(WIDGET, "b")
    parent.edit(v="2")
    eventually(lambda: values(kube) == "21")
    parent.settle()
    assert_survives(kube, spared)

    kube.patch(NO_SUBRESOURCE, "db", {"status": {"conditions": [{"type": "Ready", "status": "False"}]}})
    parent.wait_for(lambda obj: obj["status"]["groups"]["web"]["state"] == "Waiting")
    parent.settle()
    assert_survives(kube, spared)


def test_an_unhealthy_child_does_not_hold_up_the_group_that_it_waits_for(lab, kube):
    def sync(call):
        app, db = WIDGET("a", spec={"v": "1"}), WIDGET("b", spec={"v": call.spec["v"]})
        return {"groups": [group("app", app, after=["db"]), group("db", db)]}

    parent = lab.composite(sync, children=[rolling("RollingInPlace")]).parent(v="1")
    kube.wait_for(WIDGET, "b")
    make_ready(kube, "b")
    eventually(lambda: values(kube) == "11")
    parent.edit(v="2")
    kube.wait_for(WIDGET, "b", lambda obj: obj["spec"]["v"] == "2")


def all_ready(kube, parent, names):
    for name in names:
        kube.wait_for(WIDGET, name)
        make_ready(kube, name)
    parent.wait_call(lambda call: all(call.children(WIDGET)[name]["status"] for name in names))
    parent.settle()


def gated(call):
    a, b = (WIDGET(name, spec={"v": call.spec["v"]}) for name in "ab")
    db = NO_SUBRESOURCE("db", spec={"v": call.spec.get("db", "1")})
    return {"groups": [group("db", db), group("web", a, after=["db"]), group("worker", b)]}


def half_rolled(lab, kube, sync=gated, **options):
    """`a` has moved and is not ready. `b` is the last one that works."""
    parent = lab.composite(sync, children=[rolling(), GATES], **options).parent(v="1")
    all_ready(kube, parent, "ab")
    spared = kube.get(WIDGET, "b")
    parent.edit(v="2")
    eventually(lambda: values(kube) == "21")
    parent.settle()
    assert_survives(kube, spared)
    return parent, spared


def test_a_second_edit_replaces_the_broken_first_child_and_not_the_last_healthy_one(lab, kube):
    """The same edit updates the dependency, so the first child's group waits for one sync. Nothing is ever unready."""
    parent, spared = half_rolled(lab, kube)
    parent.edit(v="3", db="2")
    eventually(lambda: "3" in values(kube))
    parent.settle()
    assert values(kube) == "31"
    assert_survives(kube, spared)


def test_a_terminating_child_of_an_earlier_edit_is_not_joined_by_a_second_one(lab, kube):
    parent = lab.composite(gated, children=[rolling(), GATES]).parent(v="1")
    all_ready(kube, parent, "ab")
    spared = kube.get(WIDGET, "b")
    hold(kube, WIDGET, "a")
    parent.edit(v="2")
    wait_held(kube, WIDGET, "a")
    parent.edit(v="3", db="2")
    kube.wait_for(NO_SUBRESOURCE, "db", lambda obj: obj["spec"]["v"] == "2")
    parent.settle()
    assert_survives(kube, spared)


@pytest.mark.parametrize("mishap", ["deleted", "edited"])
def test_a_rollout_stops_when_the_moved_child_fails_during_the_call_that_shows_it_ready(lab, kube, mishap):
    controller = lab.composite(widgets, children=[rolling()])
    parent = controller.parent(v="1", names="ab")
    spared = kube.wait_for(WIDGET, "b")
    parent.edit(v="2")
    kube.wait_for(WIDGET, "a", lambda obj: obj["spec"]["v"] == "2")
    parent.settle()
    with controller.sync.held():
        make_ready(kube, "a")
        controller.sync.wait_for(lambda call: call.children(WIDGET)["a"]["status"])
        kube.delete(WIDGET, "a") if mishap == "deleted" else kube.patch(WIDGET, "a", {"spec": {"v": "9"}})
        wait_seen(lab, kube.create(WIDGET("later")))
    parent.settle()
    assert_survives(kube, spared)
