"""What becomes of groups and tracked children when their parent goes."""

import pytest

from tests.support.endpoints import Endpoints
from tests.support.groups import (
    HOLD,
    RULES,
    answer_from_spec,
    declared,
    group,
    hold,
    is_terminating,
    let_go,
    marks,
    module_from_spec,
    succeeded,
    wait_held,
    wait_message,
    wait_states,
    widget,
)
from tests.support.kinds import (
    CLUSTER_ROLE,
    CONFIG_MAP,
    DEPLOYMENT,
    PARENT,
    POD,
    SECRET,
    VOLUME,
    WIDGET,
    Kind,
    owners,
    pod_spec,
    uid,
    workload_spec,
)
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
DATA = CLAIM("data", spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
HOST_VOLUME = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/data"}}
MOUNTING = {"nodeName": "n1", "volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]}


def mounting_workload():
    spec = workload_spec(replicas=1)
    spec["template"]["spec"] |= MOUNTING
    return spec


def bind(kube, volume):
    """The sandbox has no volume binder."""
    kube.wait_for(VOLUME, volume)
    kube.patch(VOLUME, volume, {"status": {"phase": "Bound"}}, subresource="status")


def chain(*names):
    return [group(name, CONFIG_MAP(name), after=names[:index][-1:]) for index, name in enumerate(names)]


def test_teardown_is_in_reverse_with_every_hook_stopped_and_the_broker_restarted_halfway(lab, kube):
    broker = lab.own_broker()
    away, tenant = kube.within(lab.namespace()), kube.within(lab.namespace())
    hook = lab.hook(module_from_spec)
    rules = [CONFIG_MAP.rule(scope="Cluster"), CLUSTER_ROLE.rule(scope="Cluster"), CLAIM.rule(deletionPolicy="Retain")]
    groups = [declared("db", hook), declared("schema", hook, after=["db"]), declared("app", hook, after=["schema"])]
    parent = lab.composite(answer_from_spec, children=rules, groups=groups).parent(
        db={"children": [CONFIG_MAP("db"), DATA]},
        schema={"children": [CONFIG_MAP("schema", namespace=away.namespace)]},
        app={"children": [CONFIG_MAP("app"), CLUSTER_ROLE(lab.name)]},
    )
    wait_states(parent, db="Ready", schema="Ready", app="Ready")
    original = away.get(CONFIG_MAP, "schema")["metadata"]
    copy = tenant.create(CONFIG_MAP("schema", labels=original["labels"], annotations=original["annotations"]))
    hold(away, CONFIG_MAP, "schema")
    for each in lab.hooks:
        each.stop()

    parent.delete()
    wait_held(away, CONFIG_MAP, "schema")
    assert wait_message(parent, "db", "waiting for group schema to be gone")["state"] == "Removing"
    broker.kill()
    assert kube.names(CONFIG_MAP) == {"db"}
    assert not kube.find(CLUSTER_ROLE, lab.name)

    let_go(away, CONFIG_MAP, "schema")
    broker.start()
    parent.wait_gone()
    assert succeeded(lab, "delete", CONFIG_MAP) == ["app", "schema", "db"]
    assert marks(kube.get(CLAIM, "data")).keys() == {"tracked-by"}
    assert tenant.get(CONFIG_MAP, "schema") == copy


def test_a_dependency_stays_until_the_pods_of_its_dependent_are_gone(lab, kube):
    app = group("app", DEPLOYMENT("app", spec=workload_spec(replicas=1)), after=["db"])
    controller = lab.composite(answer_from_spec, children=[*RULES, DEPLOYMENT.rule()])
    parent = controller.parent(groups=[group("db", CONFIG_MAP("db")), app])
    wait_states(parent, db="Ready", app="Ready")
    (pod,) = kube.names(POD)
    hold(kube, POD, pod)

    parent.edit(groups=[])
    wait_held(kube, POD, pod)
    parent.sync_again()
    assert kube.names(CONFIG_MAP) == {"db"}
    let_go(kube, POD, pod)
    kube.wait_gone(CONFIG_MAP, "db")


def nested(lab, inner, **spec):
    """A parent whose group `top` depends on the Widget `base`, and holds the parent `inner`."""
    top = group("top", PARENT("inner", labels=inner.parent_labels, spec=spec), after=["base"])
    controller = lab.composite(answer_from_spec, children=[PARENT.rule(), WIDGET.rule()])
    return controller.parent(groups=[group("base", widget("base")), top])


def test_a_parent_in_a_group_keeps_its_own_order_and_its_dependency_outlasts_its_children(lab, kube):
    parent = nested(lab, lab.composite(answer_from_spec), groups=chain("db", "app"), children=[CONFIG_MAP("plain")])
    hold(kube, CONFIG_MAP, "app")
    hold(kube, CONFIG_MAP, "plain")

    parent.edit(groups=[])
    wait_held(kube, CONFIG_MAP, "app")
    assert not any(is_terminating(kube.get(CONFIG_MAP, name)) for name in ("db", "plain"))
    let_go(kube, CONFIG_MAP, "app")
    wait_held(kube, CONFIG_MAP, "plain")
    parent.sync_again()
    assert kube.names(WIDGET) == {"base"}
    let_go(kube, CONFIG_MAP, "plain")
    kube.wait_gone(WIDGET, "base")


@pytest.mark.parametrize("is_tracked", [False, True])
def test_a_dependency_outlasts_the_pods_of_a_plain_child_that_a_parent_in_a_group_deletes(lab, kube, is_tracked):
    def prune(call):
        return {"children": [], "finalized": not call.children(DEPLOYMENT)}

    there = kube.within(lab.namespace()) if is_tracked else kube
    inner = lab.composite(children=[DEPLOYMENT.rule(scope="Cluster")], finalize=None if is_tracked else prune)
    app = DEPLOYMENT("app", namespace=there.namespace, spec=workload_spec(replicas=1))
    parent = nested(lab, inner, children=[app])
    (pod,) = eventually(lambda: there.names(POD))
    hold(there, POD, pod)

    parent.edit(groups=[])
    wait_held(there, POD, pod)
    parent.sync_again()
    assert there.find(DEPLOYMENT, "app")
    assert kube.names(WIDGET) == {"base"}
    let_go(there, POD, pod)
    kube.wait_gone(WIDGET, "base")


def test_an_orphan_of_a_group_lets_a_parent_among_its_plain_children_keep_its_order(lab, kube):
    leaf = PARENT("leaf", labels=lab.composite(answer_from_spec).parent_labels, spec={"groups": chain("db", "app")})
    inner = lab.composite(answer_from_spec, children=[PARENT.rule(), WIDGET.rule()])
    parent = nested(lab, inner, groups=[group("own", widget("own"))], children=[leaf])
    hold(kube, CONFIG_MAP, "app")
    parent.delete("Orphan")
    parent.wait_gone()

    kube.delete(PARENT, "inner")
    wait_held(kube, CONFIG_MAP, "app")
    assert "foregroundDeletion" not in kube.get(PARENT, "leaf")["metadata"]["finalizers"]
    assert not is_terminating(kube.get(CONFIG_MAP, "db"))
    let_go(kube, CONFIG_MAP, "app")
    kube.wait_gone(PARENT, "leaf")


@pytest.mark.parametrize("orphans", [False, True])
def test_a_parent_in_a_group_keeps_its_children_until_it_is_finalized(lab, kube, orphans):
    inner = lab.composite(finalize=lambda call: {"children": call.spec["children"], "finalized": "done" in call.spec})
    parent = nested(lab, inner, children=[CONFIG_MAP("data")])
    kube.wait_for(CONFIG_MAP, "data")

    parent.delete()
    assert "foregroundDeletion" not in kube.wait_for(PARENT, "inner", is_terminating)["metadata"]["finalizers"]
    if orphans:
        kube.delete(PARENT, "inner", propagation="Orphan")
    kube.patch(PARENT, "inner", {"spec": {"done": True}})
    parent.wait_gone()
    assert kube.names(CONFIG_MAP) == ({"data"} if orphans else set())


@pytest.mark.parametrize(
    ("propagation", "stays"), [("Background", set()), ("Foreground", set()), ("Orphan", {"db", "app", "far"})]
)
def test_a_retained_claim_survives_any_propagation_and_a_namesake_takes_it_back(lab, kube, propagation, stays):
    away = kube.within(lab.namespace())
    rules = [CONFIG_MAP.rule(scope="Cluster"), CLAIM.rule(deletionPolicy="Retain")]
    controller = lab.composite(answer_from_spec, children=rules)
    parent = controller.parent(groups=chain("db", "app"), children=[DATA, CONFIG_MAP("far", namespace=away.namespace)])
    wait_states(parent, db="Ready", app="Ready")

    parent.delete(propagation)
    parent.wait_gone()
    claim = kube.get(CLAIM, "data")
    assert (is_terminating(claim), owners(claim), marks(claim).keys()) == (False, [], {"tracked-by"})
    assert kube.names(CONFIG_MAP) | away.names(CONFIG_MAP) == stays

    controller.parent("stranger", children=[DATA]).wait_event("data", "not this parent's")
    namesake = controller.parent(children=[DATA])
    assert uid(kube.wait_for(CLAIM, "data", lambda obj: marks(obj)["parent-uid"] == namesake.uid)) == uid(claim)


def test_foreground_deletion_bypasses_the_order(lab, kube):
    away = kube.within(lab.namespace())
    groups = [group("db", CONFIG_MAP("db", namespace=away.namespace)), group("app", CONFIG_MAP("app"), after=["db"])]
    parent = lab.composite(answer_from_spec, children=[CONFIG_MAP.rule(scope="Cluster")]).parent(groups=groups)
    hold(kube, CONFIG_MAP, "app")
    parent.delete("Foreground")
    away.wait_gone(CONFIG_MAP, "db")
    let_go(kube, CONFIG_MAP, "app")
    parent.wait_gone()


def test_clean_up_follows_the_finalize_hook_which_may_keep_and_add_groups(lab, kube):
    def back_up(call):
        backup = call.children(WIDGET).get("backup", {})
        groups = [*call.spec["groups"], group("backup", widget("backup"), after=["app"])]
        return {"groups": groups, "finalized": "status" in backup}

    parent = lab.composite(answer_from_spec, finalize=back_up, children=RULES).parent(groups=chain("db", "app"))
    wait_states(parent, db="Ready", app="Ready")
    assert len(parent.finalizers) == 2
    parent.delete()
    kube.wait_for(WIDGET, "backup")
    parent.sync_again("finalize")
    assert kube.names(CONFIG_MAP) == {"db", "app"}

    kube.patch(WIDGET, "backup", {"status": {"up": True}}, subresource="status")
    parent.wait_gone()
    assert [each.name for each in lab.audit.requests() if each.verb == "delete"] == ["backup", "app", "db"]


def test_declared_groups_stay_while_the_finalize_hook_works_and_then_go_in_order(lab, kube):
    hook = lab.hook(module_from_spec)
    controller = lab.composite(None, finalize={}, groups=[declared("db", hook), declared("app", hook, after=["db"])])
    parent = controller.parent(db={"children": [CONFIG_MAP("db")]}, app={"children": [CONFIG_MAP("app")]})
    wait_states(parent, db="Ready", app="Ready")
    parent.delete()
    parent.sync_again("finalize")
    assert kube.names(CONFIG_MAP) == {"db", "app"}

    controller.hooks["finalize"].answer = {"finalized": True}
    parent.annotate({"lab.test/done": "yes"})
    parent.wait_gone()
    assert succeeded(lab, "delete", CONFIG_MAP) == ["app", "db"]


def test_a_deselected_parent_keeps_its_children_until_it_is_deleted(lab, kube):
    controller = lab.composite(answer_from_spec, children=[CLUSTER_ROLE.rule(scope="Cluster")])
    parent = controller.parent(children=[CLUSTER_ROLE(lab.name)])
    kube.wait_for(CLUSTER_ROLE, lab.name)
    parent.label({SELECTED_BY: None})
    controller.parent("later").sync_again()
    assert kube.find(CLUSTER_ROLE, lab.name)

    parent.delete()
    parent.wait_gone()
    eventually(lambda: not kube.find(CLUSTER_ROLE, lab.name))


def test_a_retained_child_survives_its_groups_removal_from_the_controller(lab, kube):
    hook = lab.hook(module_from_spec)
    db = declared("db", hook, childResources=[CONFIG_MAP.rule(deletionPolicy="Retain")])
    controller = lab.composite(answer_from_spec, groups=[db, declared("other", hook)])
    parent = controller.parent(db={"children": [CONFIG_MAP("precious")]})
    wait_states(parent, db="Ready", other="Ready")
    controller.edit(groups=[declared("other", hook)])
    wait_states(parent, other="Ready")
    assert kube.find(CONFIG_MAP, "precious")


def test_orphaning_keeps_tracked_children_with_a_finalize_hook(lab, kube):
    away = kube.within(lab.namespace())

    def finalize(call):
        return {"children": [], "finalized": not call.children(CONFIG_MAP)}

    controller = lab.composite(children=[CONFIG_MAP.rule(scope="Cluster")], finalize=finalize, version="v2")
    parent = controller.parent(children=[CONFIG_MAP("near"), CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    parent.settle()
    parent.delete("Orphan")
    parent.wait_gone()
    assert (bool(kube.find(CONFIG_MAP, "near")), bool(away.find(CONFIG_MAP, "far"))) == (True, True)


def test_a_parent_that_mounts_a_grouped_claim_goes_before_it_and_its_volume(lab, kube):
    volume = VOLUME(lab.name, spec=HOST_VOLUME)
    claim = CLAIM("data", spec=DATA["spec"] | {"volumeName": lab.name})
    rules = [CLAIM.rule(), VOLUME.rule(scope="Cluster")]
    controller = lab.decorator({"groups": [group("storage", claim, volume)]}, parent=DEPLOYMENT, attachments=rules)
    lab.delete_afterwards(VOLUME, lab.name)
    parent = controller.parent(**mounting_workload())
    kube.wait_for(CLAIM, "data")
    bind(kube, lab.name)
    (pod,) = eventually(lambda: kube.names(POD))
    kube.wait_for(POD, pod, lambda obj: obj["status"]["phase"] == "Running")

    parent.delete()

    parent.wait_gone()
    kube.wait_gone(CLAIM, "data")
    assert is_terminating(kube.get(VOLUME, lab.name))


@pytest.mark.parametrize("finalize", [None, lambda call: {"finalized": not call.children(VOLUME)}], ids=["", "hook"])
def test_a_claim_that_is_a_parent_goes_before_the_volume_that_it_is_bound_to(lab, kube, finalize):
    def provision(call):
        reference = {"namespace": kube.namespace, "name": "data", "uid": uid(call.parent)}
        return {"attachments": [VOLUME(lab.name, spec=HOST_VOLUME | {"claimRef": reference})]}

    lab.delete_afterwards(VOLUME, lab.name)
    controller = lab.decorator(provision, parent=CLAIM, attachments=[VOLUME.rule(scope="Cluster")], finalize=finalize)
    parent = controller.parent("data", **DATA["spec"])
    bind(kube, lab.name)

    parent.delete()

    parent.wait_gone()
    assert is_terminating(kube.get(VOLUME, lab.name))


def test_a_claim_that_waits_for_the_parent_takes_no_plain_pod_out_of_the_order(lab, kube):
    groups = [group("storage", DATA), group("app", CONFIG_MAP("app"), after=["storage"])]
    answer = {"groups": groups, "attachments": [POD("user", spec=pod_spec() | MOUNTING)]}
    controller = lab.decorator(answer, parent=DEPLOYMENT, attachments=[CLAIM.rule(), CONFIG_MAP.rule(), POD.rule()])
    same = {"parent": DEPLOYMENT, "parent_rule": {"labelSelector": {"matchLabels": controller.parent_labels}}}
    lab.decorator({"groups": [group("other", SECRET("other"))]}, attachments=[SECRET.rule()], **same)
    parent = controller.parent(**mounting_workload())
    hold(kube, CONFIG_MAP, "app")
    hold(kube, SECRET, "other")
    kube.wait_for(POD, "user", lambda obj: obj["status"]["phase"] == "Running")
    kube.delete(CLAIM, "data")
    parent.sync_again()

    parent.delete()

    wait_held(kube, CONFIG_MAP, "app")
    assert not is_terminating(kube.get(POD, "user"))


def test_a_grouped_claim_that_a_plain_pod_uses_does_not_hold_the_parent_for_ever(lab, kube):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = POD("app", spec=pod_spec() | {"nodeName": "n1", "volumes": volumes})
    controller = lab.composite(answer_from_spec, children=[CLAIM.rule(), POD.rule(), CONFIG_MAP.rule()])
    groups = [group("base", CONFIG_MAP("base")), group("storage", DATA, after=["base"])]
    parent = controller.parent(children=[pod, CONFIG_MAP("plain")], groups=groups)
    wait_states(parent, base="Ready", storage="Ready")
    hold(kube, CONFIG_MAP, "base")
    parent.delete()

    wait_held(kube, CONFIG_MAP, "base")
    controller.parent("later").sync_again()
    assert kube.find(CONFIG_MAP, "plain")  # other plain children outlast the groups
    let_go(kube, CONFIG_MAP, "base")
    parent.wait_gone()


@pytest.mark.parametrize("is_parent_deleted", [False, True])
def test_a_claim_that_was_deleted_before_its_turn_does_not_take_its_user_out_of_the_order(lab, kube, is_parent_deleted):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    pod = POD("db", spec=pod_spec() | {"nodeName": "n1", "volumes": volumes})
    groups = [group("db", pod, DATA, ready=True), group("app", CONFIG_MAP("app"), after=["db"])]
    parent = lab.composite(answer_from_spec, children=[CLAIM.rule(), POD.rule(), CONFIG_MAP.rule()]).parent(
        groups=groups
    )
    hold(kube, CONFIG_MAP, "app")
    kube.delete(CLAIM, "data")
    parent.wait_call(lambda call: is_terminating(call.children(CLAIM)["data"]))

    if is_parent_deleted:
        parent.delete()
    else:
        parent.edit(groups=[])
    wait_message(parent, "db", "waiting for group app to be gone")
    assert not is_terminating(kube.get(POD, "db"))
    let_go(kube, CONFIG_MAP, "app")
    kube.wait_gone(CLAIM, "data")


def test_a_dependency_outlasts_the_pods_of_a_child_that_goes_with_its_claim(lab, kube):
    spec = workload_spec(replicas=1)
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    spec["template"]["spec"] |= {"nodeName": "n1", "volumes": volumes}
    groups = [
        group("storage", DATA, ready=True),
        group("base", widget("base")),
        group("db", DEPLOYMENT("db", spec=spec), after=["base"], ready=True),
        group("app", CONFIG_MAP("app"), after=["db"]),
    ]
    rules = [kind.rule() for kind in (CLAIM, WIDGET, DEPLOYMENT, CONFIG_MAP)]
    parent = lab.composite(answer_from_spec, children=rules).parent(groups=groups)
    hold(kube, CONFIG_MAP, "app")
    (pod,) = eventually(lambda: kube.names(POD))
    hold(kube, POD, pod)

    parent.edit(groups=[])
    wait_held(kube, POD, pod)
    let_go(kube, CONFIG_MAP, "app")
    parent.wait_call(lambda call: not (call.spec["groups"] or call.children(CONFIG_MAP)))
    parent.sync_again()
    assert kube.names(WIDGET) == {"base"}
    let_go(kube, POD, pod)
    kube.wait_gone(WIDGET, "base")


def test_a_tracked_child_whose_parent_went_without_its_finalizer_is_counted_and_left_alone(lab, kube):
    endpoints, away = Endpoints(), kube.within(lab.namespace())
    first = lab.own_broker()
    controller = lab.composite(children=[CONFIG_MAP.rule(scope="Cluster")], version="v2")
    parents = [controller.parent(name, children=[CONFIG_MAP(name, namespace=away.namespace)]) for name in "ab"]
    for parent in parents:
        away.wait_for(CONFIG_MAP, parent.name)
    first.stop()
    parents[0].patch({"metadata": {"finalizers": None}})
    parents[0].delete()

    lab.own_broker(*endpoints.flags)
    parents[1].sync_again()
    endpoints.wait_total("hookbroker_abandoned_children", 1)
    assert away.find(CONFIG_MAP, "a")


def test_a_nested_parent_keeps_its_children_while_somebody_elses_finalizer_is_at_work(lab, kube):
    nested(lab, lab.composite(finalize={"finalized": True}), children=[CONFIG_MAP("data")])
    data = kube.wait_for(CONFIG_MAP, "data")
    kube.patch(PARENT, "inner", [{"op": "add", "path": "/metadata/finalizers/-", "value": HOLD}])
    kube.delete(PARENT, "inner")
    kube.wait_for(PARENT, "inner", lambda obj: obj["metadata"]["finalizers"] == [HOLD])
    assert kube.get(CONFIG_MAP, "data") == data
