"""A child is created, or is still owned, as its parent is deleted with --cascade=orphan."""

from contextlib import contextmanager

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    deny_updates,
    is_create,
    let_broker_work,
    reconfigure,
    spec_as_answer,
    wait_until_orphaned,
)
from tests.support.groups import group, marks
from tests.support.kinds import CONFIG_MAP, PARENT, owners
from tests.support.lab import SELECTED_BY

DONE = {"finalized": True}


@contextmanager
def orphaned_during_a_create(proxy, parent):
    with proxy.holding(is_create):
        parent.edit(children=[CONFIG_MAP("a", labels={"app": "one"})])
        proxy.wait_for(lambda exchange: is_create(exchange) and exchange.json()["metadata"]["name"] == "a")
        yield
        parent.delete("Orphan")
        wait_until_orphaned(parent)


def held_by_somebody_else(lab, controller, **spec):
    parent = controller.parent(metadata={"finalizers": ["lab.test/hold"]}, **spec)
    lab.cleanup.callback(lab.kube.patch, PARENT, parent.name, {"metadata": {"finalizers": None}})
    parent.settle()
    return parent


def wait_released(kube):
    return kube.wait_for(CONFIG_MAP, "a", lambda obj: not owners(obj))


@pytest.mark.parametrize("selected", ["one", "two"])
def test_it_is_released_before_a_finalize_hook_waits_for_it(lab, kube, proxy, selected):
    controller = lab.composite(
        finalize=lambda call: {"finalized": not call.children(CONFIG_MAP)}, generateSelector=False
    )
    parent = controller.parent(selector={"matchLabels": {"app": "one"}})
    parent.settle()
    with orphaned_during_a_create(proxy, parent):
        parent.edit(selector={"matchLabels": {"app": selected}})
    parent.wait_gone()
    wait_released(kube)


def test_it_is_released_while_only_somebody_else_holds_the_parent(lab, kube, proxy):
    with orphaned_during_a_create(proxy, held_by_somebody_else(lab, lab.composite())):
        pass
    wait_released(kube)


def test_it_is_released_in_the_cleanup_of_a_deselected_parent(lab, kube, proxy):
    parent = held_by_somebody_else(lab, lab.composite(spec_as_answer), groups=[group("g", CONFIG_MAP("grouped"))])
    with orphaned_during_a_create(proxy, parent):
        parent.label({SELECTED_BY: None})
    wait_released(kube)


def test_it_is_released_although_its_reply_was_lost(lab, kube, proxy):
    parent = (controller := lab.composite(finalize=DONE)).parent()
    parent.settle()
    with controller.hooks["finalize"].held():
        with proxy.delivering_late(is_create):
            parent.edit(children=[CONFIG_MAP("a")])
            proxy.wait_for(is_create)
            with controller.sync.held():
                parent.delete("Orphan")
                wait_until_orphaned(parent)
            parent.wait_call(hook="finalize")
        kube.wait_for(CONFIG_MAP, "a")
        let_broker_work(lab)
    wait_released(kube)


def test_the_hook_finalizer_stays_until_the_garbage_collector_has_orphaned_it(lab, kube):
    parent = lab.composite(finalize=DONE).parent(children=[CONFIG_MAP("a")])
    deny_updates(lab, kube.wait_for(CONFIG_MAP, "a"))
    parent.delete("Orphan")
    parent.sync_again("finalize")
    assert f"metacontroller.io/compositecontroller-{parent.controller.name}" in parent.finalizers


def test_one_that_was_retained_after_the_first_delete_keeps_its_marks(lab, kube):
    parent = held_by_somebody_else(lab, controller := lab.composite(), children=[CONFIG_MAP("a")])
    parent.delete()
    reconfigure(controller, childResources=[CONFIG_MAP.rule("InPlace", deletionPolicy="Retain")])
    child = wait_released(kube)
    parent.delete("Orphan")
    wait_until_orphaned(parent)
    parent.sync_again()
    assert "tracked-by" in marks(assert_survives(kube, child))


def test_a_tracked_child_that_lands_late_goes_although_its_watch_is_silent(lab, away, proxy):
    parent = lab.composite(children=ANYWHERE).parent()
    parent.settle()
    proxy.silence_watches(CONFIG_MAP)
    with proxy.delivering_late(is_create):
        parent.edit(children=[CONFIG_MAP("far", namespace=away.namespace)])
        proxy.wait_for(is_create)
        parent.delete()
        parent.wait_event("reply was lost", reason="FinalizerHeld")
    away.wait_for(CONFIG_MAP, "far")

    away.wait_gone(CONFIG_MAP, "far", timeout=45)
