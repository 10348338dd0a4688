"""Deleting a Namespace, a CRD or an owner deletes other objects, which must be undesired too."""

from tests.guarantees.helpers import ANYWHERE, assert_survives, cleanup_finalizer, let_broker_work
from tests.kinds.test_map import mapper
from tests.support.groups import declared, is_terminating, module_from_spec
from tests.support.kinds import CONFIG_MAP, NAMESPACE, WIDGET, owner_reference, owners
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

WITH_NAMESPACES = [NAMESPACE.rule("InPlace", scope="Cluster"), *ANYWHERE]


def from_input(call):
    return {"outputs": call["input"]["spec"]["outputs"]}


def assert_namespace_stays(lab, name):
    let_broker_work(lab)
    assert not is_terminating(lab.kube.get(NAMESPACE, name))


def wait_namespace_goes(kube, name):
    eventually(lambda: not (found := kube.find(NAMESPACE, name)) or is_terminating(found), "the Namespace to go")


def test_a_namespace_stays_for_a_declared_group_when_the_parent_is_deselected(lab, kube):
    name = lab.unique_name()
    inside, module = kube.within(name), declared("db", lab.hook(module_from_spec))
    controller = lab.composite(children=WITH_NAMESPACES, groups=[module], finalize={"finalized": True})
    parent = controller.parent(children=[NAMESPACE(name)], db={"children": [CONFIG_MAP("data", namespace=name)]})
    inside.wait_for(CONFIG_MAP, "data")

    parent.label({SELECTED_BY: None})
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"] == [cleanup_finalizer(controller)])
    assert_namespace_stays(lab, name)
    parent.delete()
    wait_namespace_goes(kube, name)


def test_a_namespace_stays_for_the_output_of_another_input(lab, kube):
    name = lab.unique_name()
    inside = kube.within(name)
    controller = mapper(lab, from_input, outputs=(NAMESPACE, CONFIG_MAP), rule={"scope": "Cluster"})
    controller.parent()
    kube.create(WIDGET("a", spec={"outputs": [NAMESPACE(name), CONFIG_MAP("a", namespace=name)]}))
    inside.wait_for(CONFIG_MAP, "a")
    kube.create(WIDGET("b", spec={"outputs": [CONFIG_MAP("b", namespace=name)]}))
    inside.wait_for(CONFIG_MAP, "b")

    kube.delete(WIDGET, "a")
    inside.wait_gone(CONFIG_MAP, "a")
    assert_namespace_stays(lab, name)
    kube.delete(WIDGET, "b")
    wait_namespace_goes(kube, name)


def test_a_namespace_stays_for_the_child_of_the_parents_other_controller(lab, kube):
    name = lab.unique_name()
    inside = kube.within(name)
    controller = lab.composite(children=WITH_NAMESPACES)
    parent = controller.parent(children=[NAMESPACE(name)])
    kube.wait_for(NAMESPACE, name)
    rule = {"labelSelector": {"matchLabels": controller.parent_labels}}
    other = lab.decorator({"attachments": [CONFIG_MAP("b", namespace=name)]}, attachments=ANYWHERE, parent_rule=rule)
    wait_seen(lab, inside.wait_for(CONFIG_MAP, "b"))

    parent.edit(children=[])
    parent.sync_again()
    assert_namespace_stays(lab, name)
    other.sync.answer = {}
    parent.poke()
    wait_namespace_goes(kube, name)


def test_a_namespace_is_not_recreated_with_a_child_in_it(lab, kube):
    name = lab.unique_name()
    child = CONFIG_MAP("data", namespace=name)
    controller = lab.composite(children=[NAMESPACE.rule("Recreate", scope="Cluster"), *ANYWHERE])
    parent = controller.parent(children=[NAMESPACE(name, labels={"v": "1"}), child])
    kube.within(name).wait_for(CONFIG_MAP, "data")

    parent.edit(children=[NAMESPACE(name, labels={"v": "2"}), child])
    parent.sync_again()
    assert_namespace_stays(lab, name)
    parent.edit(children=[NAMESPACE(name, labels={"v": "2"})])
    kube.wait_for(NAMESPACE, name, is_terminating)


def test_a_tracked_child_that_is_still_wanted_does_not_go_with_an_owner_that_the_response_drops(lab, kube, away):
    def answer(call):
        anchor = CONFIG_MAP("anchor", namespace=away.namespace)
        data = CONFIG_MAP("data", namespace=away.namespace)
        if not call.spec["anchored"]:
            return {"children": [data]}
        live = call.children(CONFIG_MAP).get(f"{away.namespace}/anchor")
        data["metadata"]["ownerReferences"] = [owner_reference(live)] if live else []
        return {"children": [anchor, data] if live else [anchor]}

    parent = lab.composite(answer, children=[CONFIG_MAP.rule(scope="Cluster")]).parent(anchored=True)
    child = away.wait_for(CONFIG_MAP, "data", owners)
    parent.settle()
    parent.edit(anchored=False)
    parent.sync_again()
    away.get(CONFIG_MAP, "anchor")
    assert_survives(away, child)
    away.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": None}})
    away.wait_gone(CONFIG_MAP, "anchor")
