"""A parent is orphaned or edited after a sync has observed it, or while the watch of parents is behind."""

from contextlib import contextmanager

import pytest

from broker.util.tasks import AT_ONCE
from tests.guarantees.helpers import (
    ANYWHERE,
    assert_survives,
    deny_updates,
    is_delete,
    let_broker_work,
    wait_until_orphaned,
)
from tests.kinds.test_map import OUTPUT, mapper
from tests.support.kinds import CONFIG_MAP, PARENT, SECRET, WIDGET, owner_reference, uid


@contextmanager
def orphaned_unseen(lab, proxy, parent):
    let_broker_work(lab)
    with proxy.holding_events(PARENT):
        since = len(proxy.exchanges)
        parent.delete("Orphan")
        wait_until_orphaned(parent)
        yield
        proxy.wait_for(lambda each: each.status and (each.method == "DELETE" or "/parents/" in each.path), after=since)
    parent.wait_gone()


@pytest.mark.parametrize("write", ["delete", "recreate"])
def test_a_tracked_child_survives_a_later_change_of_a_related_object(lab, kube, away, proxy, write):
    def sync(call):
        sources = call.related(SECRET).values()
        return {"children": [CONFIG_MAP("far", namespace=away.namespace, data=each["data"]) for each in sources]}

    kube.create(SECRET("source", data={"a": "MQ=="}))
    rules = [CONFIG_MAP.rule("Recreate", scope="Cluster")]
    parent = lab.composite(sync, children=rules, relatedResources=[SECRET.rule()]).parent()
    child = away.wait_for(CONFIG_MAP, "far")
    parent.settle()
    with orphaned_unseen(lab, proxy, parent):
        kube.delete(SECRET, "source") if write == "delete" else kube.patch(SECRET, "source", {"data": {"a": "Mg=="}})
    assert_survives(away, child)


def test_a_tracked_output_survives_the_later_deletion_of_its_input(lab, kube, away, proxy):
    kube.create(WIDGET("input"))
    parent = mapper(lab, {"outputs": [OUTPUT("out", namespace=away.namespace)]}, rule={"scope": "Cluster"}).parent()
    child = away.wait_for(OUTPUT, "out")
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 1)
    with orphaned_unseen(lab, proxy, parent):
        kube.delete(WIDGET, "input")
    assert_survives(away, child)


def test_an_owned_child_survives_while_the_garbage_collector_is_behind_too(lab, kube, proxy):
    def sync(call):
        return {"children": [CONFIG_MAP(name) for name in call.related(SECRET)]}

    kube.create(SECRET("a"))
    parent = lab.composite(sync, relatedResources=[SECRET.rule()]).parent()
    child = kube.wait_for(CONFIG_MAP, "a")
    parent.settle()
    deny_updates(lab, child)  # it stands for a collector with a long queue
    with proxy.holding_events(PARENT):
        parent.delete("Orphan")
        kube.delete(SECRET, "a")
        parent.wait_call(lambda call: not call.related(SECRET))
        kube.create(SECRET("b"))
        parent.wait_call(lambda call: "b" in call.related(SECRET))
        assert_survives(kube, child)


@pytest.mark.parametrize("change", ["edited", "deselected", "deselected by annotation"])
def test_a_change_of_the_parent_stops_a_delete_that_a_later_change_causes(lab, kube, proxy, change):
    def sync(call):
        return {"attachments": [CONFIG_MAP("a")] if call.related(SECRET) or call.spec.get("keep") else []}

    kube.create(SECRET("source"))
    rule = PARENT.rule(
        labelSelector={"matchLabels": {"of": lab.name}}, annotationSelector={"matchAnnotations": {"on": "1"}}
    )
    controller = lab.decorator(sync, resources=[rule], relatedResources=[SECRET.rule()])
    parent = controller.parent(metadata={"labels": {"of": lab.name}, "annotations": {"on": "1"}}, keep=False)
    child = kube.wait_for(CONFIG_MAP, "a")
    let_broker_work(lab)
    with proxy.holding_events(PARENT):
        if change == "edited":
            parent.edit(keep=True)
        else:
            parent.label({"of": None}) if change == "deselected" else parent.annotate({"on": None})
        since = len(proxy.exchanges)
        kube.delete(SECRET, "source")
        proxy.wait_for(lambda each: each.status and each.method == "GET" and "/parents/" in each.path, after=since)
    let_broker_work(lab)
    assert_survives(kube, child)


def test_a_tracked_child_survives_a_second_and_orphaning_delete_during_a_finalize_call(lab, away):
    def finalize(call):
        return {"children": [] if call.spec.get("drop") else call.spec["children"]}

    controller = lab.composite(finalize=finalize, children=ANYWHERE)
    parent = controller.parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    child = away.wait_for(CONFIG_MAP, "far")
    parent.delete()
    parent.sync_again("finalize")
    with controller.hooks["finalize"].held():
        parent.edit(drop=True)
        parent.wait_call(lambda call: call.spec.get("drop"), hook="finalize")
        parent.delete("Orphan")
        wait_until_orphaned(parent)
        let_broker_work(lab)
    parent.sync_again("finalize")
    assert_survives(away, child)


def test_an_outputs_delete_is_made_later_although_the_change_that_withheld_it_is_undone(lab, kube):
    lab.own_broker("--workers=1")
    for name in ("gone", "other"):
        kube.create(WIDGET(name))
    parent = (controller := mapper(lab, tombstone={"outputs": []})).parent(selector={})
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 2)
    with controller.hooks["map"].held():  # the other input keeps the worker from the parent's own sync
        with controller.hooks["tombstone"].held():
            kube.delete(WIDGET, "gone")
            parent.wait_call(hook="tombstone")
            kube.patch(WIDGET, "other", {"spec": {"v": 2}})
            let_broker_work(lab)
            parent.label({"busy": "yes"})
            let_broker_work(lab)
        parent.wait_call(lambda call: call["input"]["spec"]["v"] == 2, hook="map")
        parent.label({"busy": None})
        let_broker_work(lab)
    kube.wait_gone(OUTPUT, "gone")


def test_an_output_goes_if_only_its_inputs_sync_saw_a_wider_selector(lab, kube, proxy):
    def writes_status(exchange):
        return exchange.path.endswith("/parents/parent/status")

    for name in ("first", "in"):
        kube.create(WIDGET(name, labels={"chosen": "yes"}))
    parent = mapper(lab).parent(selector=(chosen := {"matchLabels": {"chosen": "yes"}}))
    parent.wait_for(lambda obj: obj["status"]["outputs"][OUTPUT.resource]["total"] == 2)
    since = len(proxy.exchanges)
    with proxy.holding(writes_status):
        kube.delete(WIDGET, "first")
        proxy.wait_for(writes_status, after=since)
        parent.edit(selector={"matchLabels": None})
        let_broker_work(lab)
        kube.label(WIDGET, "in", {"chosen": "no"})
        parent.wait_call(lambda call: call["input"]["metadata"]["labels"] == {"chosen": "no"}, hook="map")
        parent.edit(selector=chosen)
        let_broker_work(lab)
    kube.wait_gone(OUTPUT, "in")


def test_a_parent_does_not_adopt_an_owner_that_it_has_just_got(lab, kube, proxy):
    mine = {"app": "mine"}
    controller = lab.composite(generateSelector=False, parent_rule={"ignoreStatusChanges": True})
    parent = controller.parent(selector={"matchLabels": mine}, children=[])
    parent.settle()
    owner = kube.create(CONFIG_MAP("owner"))
    with proxy.holding_events(PARENT):
        parent.patch({"metadata": {"ownerReferences": [owner_reference(owner)]}})
        since = len(proxy.exchanges)
        kube.create(CONFIG_MAP("unwanted", labels=mine))
        labelled = kube.label(CONFIG_MAP, "owner", mine)
        proxy.wait_for(lambda each: each.status and "/parents/" in each.path, after=since)
    kube.wait_gone(CONFIG_MAP, "unwanted")
    assert kube.find(CONFIG_MAP, "owner") == labelled


def test_a_delete_that_had_to_wait_is_not_sent_once_the_parent_is_corrected(lab, kube, proxy):
    many = [CONFIG_MAP(f"c{number}") for number in range(40)]
    parent = lab.composite().parent(children=many)
    parent.settle()
    made = set(map(uid, kube.list(CONFIG_MAP)))

    with proxy.holding(is_delete):
        parent.edit(children=[])
        proxy.wait_for(is_delete)
        parent.edit(children=many)
        let_broker_work(lab)
    parent.sync_again()

    assert len(made - set(map(uid, kube.list(CONFIG_MAP)))) == AT_ONCE  # those were on their way
