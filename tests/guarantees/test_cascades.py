"""Deleting a Namespace, a CRD or an owner deletes other objects, which must be undesired too."""

import pytest

from tests.guarantees.helpers import (
    ANYWHERE,
    RETAIN,
    assert_survives,
    deny_updates,
    let_broker_work,
    spec_as_answer,
    warnings_about,
)
from tests.support.groups import (
    RULES,
    declared,
    group,
    hold,
    is_terminating,
    let_go,
    module_from_spec,
    set_up,
    wait_states,
    widget,
)
from tests.support.kinds import CLUSTER_PARENT, CLUSTER_ROLE, CONFIG_MAP, NAMESPACE, owner_reference, owners
from tests.support.lab import SELECTED_BY
from tests.support.quiet import wait_seen
from tests.support.waiting import eventually

WITH_NAMESPACES = [NAMESPACE.rule("InPlace", scope="Cluster"), *ANYWHERE]


def assert_namespace_stays(lab, name):
    let_broker_work(lab)
    assert not is_terminating(lab.kube.get(NAMESPACE, name))


def assert_namespace_outlives(lab, parent, name):
    let_broker_work(lab)
    parent.delete()
    parent.wait_gone()
    assert_namespace_stays(lab, name)


def wait_namespace_goes(kube, name):
    eventually(lambda: not (found := kube.find(NAMESPACE, name)) or is_terminating(found), "the Namespace to go")


def test_a_namespace_stays_for_a_declared_group_when_the_parent_is_deselected(lab, kube):
    name = lab.unique_name()
    inside, module = kube.within(name), declared("db", lab.hook(module_from_spec))
    controller = lab.composite(children=WITH_NAMESPACES, groups=[module], finalize={"finalized": True})
    parent = controller.parent(children=[NAMESPACE(name)], db={"children": [CONFIG_MAP("data", namespace=name)]})
    inside.wait_for(CONFIG_MAP, "data")

    parent.label({SELECTED_BY: None})
    eventually(lambda: warnings_about(parent, "that would delete a child"), "the Event")
    assert_namespace_stays(lab, name)
    parent.delete()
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


def wait_finalized(parent):
    eventually(lambda: not any(name.startswith("metacontroller.io/") for name in parent.finalizers), "finalizing")


def done_when_empty(call):
    return {"finalized": not any(call["children"].values())}


def test_a_backup_that_a_deselected_parents_last_response_makes_keeps_its_namespace(lab, kube):
    name = lab.unique_name()
    inside = kube.within(name)
    last = {"children": [CONFIG_MAP("backup", namespace=name, annotations=RETAIN)], "finalized": True}
    controller = lab.composite(parent=CLUSTER_PARENT, children=WITH_NAMESPACES, finalize=last)
    parent = controller.parent(children=[NAMESPACE(name)])
    kube.wait_for(NAMESPACE, name)
    parent.settle()

    parent.label({SELECTED_BY: None})
    backup = inside.wait_for(CONFIG_MAP, "backup")
    assert backup["metadata"]["annotations"]["hookbroker.io/retain"]
    wait_finalized(parent)
    assert_namespace_outlives(lab, parent, name)


@pytest.mark.parametrize("how", ["deselected", "deleted"])
def test_a_declared_groups_namespace_is_kept_for_what_finalize_retains_in_it(lab, kube, how):
    name = lab.unique_name()
    inside, module = kube.within(name), declared("base", lab.hook(module_from_spec))
    last = {"children": [CONFIG_MAP("data", namespace=name, annotations=RETAIN)], "finalized": True}
    controller = lab.composite(parent=CLUSTER_PARENT, children=WITH_NAMESPACES, groups=[module], finalize=last)
    parent = controller.parent(base={"children": [NAMESPACE(name)]}, children=[CONFIG_MAP("data", namespace=name)])
    inside.wait_for(CONFIG_MAP, "data")
    parent.settle()

    if how == "deselected":
        parent.label({SELECTED_BY: None})
        inside.wait_for(CONFIG_MAP, "data", lambda obj: obj["metadata"]["annotations"]["hookbroker.io/retain"])
        wait_finalized(parent)
    assert_namespace_outlives(lab, parent, name)


@pytest.mark.parametrize("how", ["edited", "finalized", "recreated"])
def test_a_namespace_that_is_dropped_with_its_groups_does_not_break_their_order(lab, kube, how):
    name = lab.unique_name()
    inside = kube.within(name)
    finalize = done_when_empty if how == "finalized" else None
    groups = [
        group("db", CONFIG_MAP("db", namespace=name)),
        group("app", CONFIG_MAP("app", namespace=name), after=["db"]),
    ]
    rules = [NAMESPACE.rule("Recreate", scope="Cluster"), *ANYWHERE]
    controller = lab.composite(spec_as_answer, children=rules, finalize=finalize)
    parent = controller.parent(children=[NAMESPACE(name)], groups=groups)
    hold(inside, CONFIG_MAP, "app")
    parent.settle()

    changed = [NAMESPACE(name, labels={"v": "2"})] if how == "recreated" else []
    parent.delete() if finalize else parent.edit(children=changed, groups=[])
    inside.wait_for(CONFIG_MAP, "app", is_terminating)
    assert_namespace_stays(lab, name)
    let_go(inside, CONFIG_MAP, "app")
    wait_namespace_goes(kube, name)


def test_the_owner_of_a_namespace_that_stays_for_a_wanted_child_stays_too(lab, kube):
    name = lab.unique_name()
    inside, data = kube.within(name), CONFIG_MAP("data", namespace=name)
    lab.delete_afterwards(CLUSTER_ROLE, name)
    parent = lab.composite(children=[*WITH_NAMESPACES, CLUSTER_ROLE.rule(scope="Cluster")]).parent(
        children=[CLUSTER_ROLE(name), NAMESPACE(name), data]
    )
    inside.wait_for(CONFIG_MAP, "data")
    owner = kube.wait_for(CLUSTER_ROLE, name)
    kube.patch(NAMESPACE, name, {"metadata": {"ownerReferences": [owner_reference(owner)]}})
    parent.settle()

    parent.edit(children=[data])
    parent.sync_again()
    assert_survives(kube, owner)


def test_an_owner_goes_once_the_last_response_has_freed_its_dependent(lab, away):
    anchor, data = (CONFIG_MAP(name, namespace=away.namespace) for name in ("anchor", "data"))
    controller = lab.composite(children=ANYWHERE, finalize={"children": [data], "finalized": True})
    parent = controller.parent(children=[anchor])
    reference = owner_reference(away.wait_for(CONFIG_MAP, "anchor"))
    parent.edit(children=[anchor, CONFIG_MAP("data", namespace=away.namespace, ownerReferences=[reference])])
    child = away.wait_for(CONFIG_MAP, "data", owners)
    parent.settle()

    parent.label({SELECTED_BY: None})
    away.wait_for(CONFIG_MAP, "data", lambda obj: not owners(obj))
    away.wait_gone(CONFIG_MAP, "anchor")
    assert_survives(away, child)


def test_a_wanted_child_keeps_its_last_owner_when_its_owners_are_dropped_in_turn(lab, kube):
    def answer(call):
        live = [name for name in ("a", "b") if f"{away.namespace}/{name}" in call.children(CONFIG_MAP)]
        kept = live[1:] if call.spec["shrinks"] else ["a", "b"]
        return {"children": [CONFIG_MAP(name, namespace=away.namespace) for name in (*kept, "data")]}

    away, home = kube, lab.namespace()
    controller = lab.composite(answer, children=[CONFIG_MAP.rule(scope="Cluster")])
    parent = controller.parent(metadata={"namespace": home}, shrinks=False)
    references = [owner_reference(away.wait_for(CONFIG_MAP, name)) for name in ("a", "b")]
    away.wait_for(CONFIG_MAP, "data")
    child = away.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": references}})
    wait_seen(lab, away.create(CONFIG_MAP("later")))
    parent.settle()
    deny_updates(lab, child)  # so that the garbage collector leaves the reference to the first
    parent.edit(shrinks=True)
    away.wait_gone(CONFIG_MAP, "a")
    parent.sync_again()
    away.get(CONFIG_MAP, "b")
    assert_survives(away, child)


def test_an_owner_stays_when_the_same_response_takes_the_childs_other_owner_off(lab, away):
    a, b = (CONFIG_MAP(name, namespace=away.namespace) for name in "ab")
    parent = lab.composite(children=ANYWHERE).parent(children=[a, b])
    refs = [owner_reference(away.wait_for(CONFIG_MAP, name)) for name in "ab"]
    parent.edit(children=[a, b, CONFIG_MAP("data", namespace=away.namespace, ownerReferences=refs[:1])])
    away.wait_for(CONFIG_MAP, "data")
    child = away.patch(CONFIG_MAP, "data", {"metadata": {"ownerReferences": refs}})
    wait_seen(lab, child)
    parent.settle()
    hold(away, CONFIG_MAP, "b")  # so that the update comes before the garbage collector
    parent.settle()
    parent.edit(children=[a, CONFIG_MAP("data", namespace=away.namespace)])
    parent.settle()
    away.patch(CONFIG_MAP, "b", {"metadata": {"finalizers": None}})
    let_broker_work(lab)
    assert_survives(away, child)


def test_an_owner_stays_when_the_response_that_drops_it_gives_it_a_dependent(lab, away):
    anchor, data = (CONFIG_MAP(name, namespace=away.namespace) for name in ("anchor", "data"))
    parent = lab.composite(spec_as_answer, children=ANYWHERE).parent(children=[anchor, data])
    owner, child = (away.wait_for(CONFIG_MAP, name) for name in ("anchor", "data"))
    parent.settle()
    parent.edit(children=[CONFIG_MAP("data", namespace=away.namespace, ownerReferences=[owner_reference(owner)])])
    away.wait_for(CONFIG_MAP, "data", owners)
    parent.settle()
    assert_survives(away, owner)
    assert_survives(away, child)

    parent.edit(children=[data])
    away.wait_gone(CONFIG_MAP, "anchor")
    assert_survives(away, child)


def test_a_namespace_is_protected_just_while_another_parents_retained_child_is_in_it(lab, kube):
    def wait_owned(is_owned):
        kube.wait_for(NAMESPACE, name, lambda obj: bool(owners(obj)) == is_owned)

    name, rules = lab.unique_name(), [NAMESPACE.rule("InPlace"), CONFIG_MAP.rule("InPlace")]
    landlord = lab.composite(children=rules, parent=CLUSTER_PARENT).parent(children=[NAMESPACE(name)])
    wait_owned(True)
    landlord.settle()
    tenants = lab.composite(children=ANYWHERE)
    tenant = tenants.parent(children=[CONFIG_MAP("data", namespace=name, annotations=RETAIN)])
    wait_owned(False)
    tenant.settle()

    with tenants.sync.held():
        kube.delete(CONFIG_MAP, "data", namespace=name)
        wait_owned(True)
    wait_owned(False)

    landlord.delete()
    landlord.wait_gone()
    assert_namespace_stays(lab, name)


def test_a_namespace_goes_with_the_parent_once_its_retained_child_was_deleted_by_hand(lab, kube):
    name = lab.unique_name()
    controller = lab.composite(children=[NAMESPACE.rule(scope="Cluster"), *ANYWHERE])
    parent = controller.parent(children=[NAMESPACE(name), CONFIG_MAP("kept", namespace=name, annotations=RETAIN)])
    there = kube.within(name)
    there.wait_for(CONFIG_MAP, "kept")
    parent.settle()
    parent.edit(children=[NAMESPACE(name)])
    there.wait_for(CONFIG_MAP, "kept", lambda obj: "hookbroker.io/parent-uid" not in obj["metadata"].get("labels", {}))
    parent.settle()
    let_broker_work(lab)
    there.delete(CONFIG_MAP, "kept")
    kube.wait_for(NAMESPACE, name, lambda obj: "hookbroker.io/retain" not in obj["metadata"]["annotations"])
    parent.delete()
    wait_namespace_goes(kube, name)


def test_a_dropped_namespace_stays_while_a_waiting_group_keeps_a_child_in_it(lab, kube):
    def groups(namespace, size):
        app = group("app", CONFIG_MAP("app", namespace=namespace), after=["db"])
        return [group("ns", NAMESPACE(namespace)), group("db", widget("db", size), after=["ns"]), app]

    old, new = lab.unique_name(), lab.unique_name()
    parent = lab.composite(spec_as_answer, children=[RULES[0], *WITH_NAMESPACES]).parent(groups=groups(old, 1))
    set_up(kube, "db")
    wait_states(parent, ns="Ready", db="Ready", app="Ready")
    parent.edit(groups=groups(new, 2))
    wait_states(parent, ns="Ready", db="Progressing", app="Waiting")
    assert_namespace_stays(lab, old)
    set_up(kube, "db", size=2)
    kube.wait_for(CONFIG_MAP, "app", namespace=new)
    kube.wait_gone(CONFIG_MAP, "app", namespace=old)
    eventually(lambda: not (found := kube.find(NAMESPACE, old)) or is_terminating(found))
