"""One write fails or comes late, and those that depend on it must not go ahead."""

import pytest

from broker.model.names import APPLIED_DIGEST, LAST_APPLIED
from tests.guarantees.extended.test_child_rule_interactions import KEEP
from tests.guarantees.extended.test_foreign_replies import writes
from tests.guarantees.helpers import (
    ANYWHERE,
    RETAIN,
    assert_survives,
    deny_updates,
    let_broker_work,
    no_broker,
    orphan_while_no_broker_runs,
    reconfigure,
    spec_as_answer,
    wait_until_orphaned,
)
from tests.reconcile.test_teardown import nested
from tests.support.groups import group, hold, marks
from tests.support.hook import Reply
from tests.support.kinds import (
    CLUSTER_PARENT,
    CONFIG_MAP,
    NAMESPACE,
    PARENT,
    REVISION,
    SECRET,
    WIDGET,
    owner_reference,
    owners,
    version,
)
from tests.support.lab import SELECTED_BY
from tests.support.rollouts import make_ready, rolling, values, widgets
from tests.support.waiting import eventually

DONE = {"finalized": True}


def test_an_orphaned_marker_goes_although_its_first_delete_fails(lab, kube, away, proxy):
    parent = lab.composite(children=ANYWHERE).parent(children=[CONFIG_MAP("far", namespace=away.namespace)])
    away.wait_for(CONFIG_MAP, "far")
    (marker,) = kube.names(REVISION)

    with proxy.refusing(writes("DELETE", REVISION), 500):
        with no_broker(lab):
            parent.delete("Orphan")
            kube.wait_for(REVISION, marker, lambda obj: not owners(obj))
        exchange = proxy.wait_for(writes("DELETE", REVISION))
        eventually(lambda: exchange.finished)

    parent.wait_gone()
    assert not kube.names(REVISION)


def test_a_marker_is_made_again_after_the_reply_to_its_delete_was_lost(lab, kube, away, proxy):
    far = [CONFIG_MAP("far", namespace=away.namespace)]
    parent = lab.composite(children=ANYWHERE).parent(children=far)
    away.wait_for(CONFIG_MAP, "far")
    with proxy.refusing(writes("DELETE", REVISION), 504, text="upstream request timeout"):
        parent.edit(children=[])
        exchange = proxy.wait_for(writes("DELETE", REVISION))
        eventually(lambda: exchange.finished)
        kube.request("DELETE", exchange.path)
    eventually(lambda: not parent.finalizers, "the finalizer to come off")
    parent.edit(children=far)
    child = away.wait_for(CONFIG_MAP, "far")

    orphan_while_no_broker_runs(lab, parent)
    assert_survives(away, child)


def test_a_late_patch_is_withdrawn_although_an_earlier_one_has_landed(lab, kube, proxy):
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])
    parent = controller.parent(patches=[CONFIG_MAP("target", data={"ours": "first"})])
    kube.wait_for(CONFIG_MAP, "target", lambda obj: "data" in obj)

    def is_second(exchange):
        return writes("PATCH", CONFIG_MAP)(exchange) and b"second" in exchange.body

    with proxy.delivering_late(is_second):
        parent.edit(patches=[CONFIG_MAP("target", data={"ours": "second"})])
        proxy.wait_for(is_second)
        parent.delete()
        kube.wait_for(CONFIG_MAP, "target", lambda obj: "data" not in obj)
        parent.wait_event("reply was lost", reason="FinalizerHeld")

    eventually(lambda: all(exchange.status for exchange in proxy.exchanges if is_second(exchange)))
    kube.wait_for(CONFIG_MAP, "target", lambda obj: "data" not in obj)


def test_a_late_patch_of_a_status_is_withdrawn_although_it_names_a_version(lab, kube, proxy):
    created = kube.create(WIDGET("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[WIDGET.rule()])

    with proxy.delivering_late(writes("PATCH", WIDGET)):
        parent = controller.parent(patches=[WIDGET("target", status={"ours": "1"})])
        proxy.wait_for(writes("PATCH", WIDGET))
        parent.delete()
        let_broker_work(lab)

    kube.wait_for(WIDGET, "target", lambda obj: version(obj) != version(created) and not obj.get("status"))


@pytest.mark.parametrize("field", ["spec", "status"])
def test_a_patch_whose_reply_was_lost_holds_no_finalizer_once_it_is_seen(lab, kube, proxy, field):
    kube.create(WIDGET("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[WIDGET.rule()])
    with proxy.losing_replies(writes("PATCH", WIDGET)):
        parent = controller.parent(patches=[WIDGET("target", **{field: {"ours": "1"}})])
        kube.wait_for(WIDGET, "target", lambda obj: field in obj)
        parent.sync_again()

    parent.delete()

    parent.wait_gone()


def owned_in_a_chain(lab, kube, *kinds):
    """A parent with a child of each kind, which the one before owns too. Gives it, and the children."""
    parent, listed, children = lab.composite(children=[kind.rule() for kind in kinds]).parent(), [], []
    for kind in kinds:
        listed.append(kind("link", ownerReferences=[owner_reference(owner) for owner in children[-1:]]))
        parent.edit(children=listed)
        children.append(kube.wait_for(kind, "link"))
    return parent, children


@pytest.mark.parametrize("above", [[], [WIDGET]], ids=["its owner", "its owner's owner"])
def test_a_retained_child_is_kept_while_its_owner_cannot_be_marked(lab, kube, proxy, above):
    parent, children = owned_in_a_chain(lab, kube, *above, SECRET, CONFIG_MAP)

    with proxy.refusing(writes("PATCH", SECRET), 403):
        rules = [*(kind.rule() for kind in (*above, SECRET)), CONFIG_MAP.rule(deletionPolicy="Retain")]
        reconfigure(parent.controller, childResources=rules)
        parent.edit(children=[])
        parent.sync_again()
        parent.sync_again()

    parent.delete()
    parent.wait_gone()
    for child in children:
        assert_survives(kube, child)


def test_an_adoption_that_lands_late_leaves_no_marks_of_a_parent_that_is_gone(lab, kube, proxy):
    created = kube.create(CONFIG_MAP("found", labels={"adopt": "me"}))
    rule = CONFIG_MAP.rule("InPlace", deletionPolicy="Retain", adoptSelector={"matchLabels": {"adopt": "me"}})
    controller = lab.composite(children=[rule])

    with proxy.delivering_late(writes("PATCH", CONFIG_MAP)):
        parent = controller.parent(children=[CONFIG_MAP("found")])
        proxy.wait_for(writes("PATCH", CONFIG_MAP))
        parent.delete()
        let_broker_work(lab)
        assert version(kube.get(CONFIG_MAP, "found")) == version(created)

    kube.wait_for(CONFIG_MAP, "found", lambda obj: version(obj) != version(created))
    kube.wait_for(CONFIG_MAP, "found", lambda obj: "hookbroker.io/parent-uid" not in obj["metadata"]["labels"])


def sends_second(exchange):
    return exchange.method in ("PATCH", "PUT") and b"second" in exchange.body and "dryRun" not in exchange.query


def wait_delivered(proxy, matches):
    eventually(lambda: all(exchange.status for exchange in proxy.exchanges if matches(exchange)))


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
@pytest.mark.parametrize(("policy", "propagation"), [("Delete", "Orphan"), ("Retain", "Background")])
def test_a_late_update_does_not_claim_a_child_that_was_let_go(lab, kube, proxy, strategy, policy, propagation):
    controller = lab.composite(applyStrategy=strategy, children=[CONFIG_MAP.rule("InPlace", deletionPolicy=policy)])
    parent = controller.parent(children=[CONFIG_MAP("a", data={"value": "first"})])
    child = kube.wait_for(CONFIG_MAP, "a")

    with proxy.delivering_late(sends_second):
        parent.edit(children=[CONFIG_MAP("a", data={"value": "second"})])
        proxy.wait_for(sends_second)
        parent.delete(propagation)
        parent.wait_gone()

    wait_delivered(proxy, sends_second)
    child = assert_survives(kube, child)
    assert not owners(child)
    assert "parent-uid" not in marks(child)


def test_an_apply_that_only_a_change_of_status_overtook_is_repeated_at_once(lab, kube, proxy):
    controller = lab.composite(applyStrategy="server-side-apply", children=[WIDGET.rule("InPlace")])
    parent = controller.parent(children=[WIDGET("a", spec={"value": "first"})])
    kube.wait_for(WIDGET, "a")

    with proxy.holding(lambda exchange: exchange.concerns(WIDGET) and sends_second(exchange)):
        parent.edit(children=[WIDGET("a", spec={"value": "second"})])
        proxy.wait_for(sends_second)
        controller.sync.answer = Reply(status=500)
        kube.patch(WIDGET, "a", {"status": {"busy": True}}, subresource="status")

    kube.wait_for(WIDGET, "a", lambda obj: obj["spec"]["value"] == "second")


def test_a_child_is_kept_although_the_mark_that_retains_it_lands_late(lab, kube, proxy):
    parent = lab.composite().parent(children=[CONFIG_MAP("a")])
    child = kube.wait_for(CONFIG_MAP, "a")

    with proxy.delivering_late(writes("PATCH", CONFIG_MAP)):
        parent.edit(children=[CONFIG_MAP("a", annotations=KEEP)])
        proxy.wait_for(writes("PATCH", CONFIG_MAP))
        parent.delete()
        let_broker_work(lab)

    parent.wait_gone()
    assert "parent-uid" not in marks(assert_survives(kube, child))


def test_a_patch_that_lands_after_the_hook_has_dropped_it_is_withdrawn(lab, kube, proxy):
    kube.create(CONFIG_MAP("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[CONFIG_MAP.rule()])

    with proxy.delivering_late(sends_second):
        parent = controller.parent(patches=[CONFIG_MAP("target", data={"ours": "second"})])
        proxy.wait_for(sends_second)
        parent.edit(patches=[])
        parent.settle()
        let_broker_work(lab)

    wait_delivered(proxy, sends_second)
    kube.wait_for(CONFIG_MAP, "target", lambda obj: "data" not in obj)


@pytest.mark.parametrize("field", ["spec", "status"])
def test_a_late_patch_is_withdrawn_although_another_has_succeeded_since(lab, kube, proxy, field):
    kube.create(WIDGET("target"))
    controller = lab.composite(spec_as_answer, children=[], patchResources=[WIDGET.rule()])

    with proxy.delivering_late(sends_second):
        parent = controller.parent(patches=[WIDGET("target", spec={"ours": "second"})])
        proxy.wait_for(sends_second)
        parent.edit(patches=[WIDGET("target", **{field: {"ours": "third"}})])
        kube.wait_for(WIDGET, "target", lambda obj: obj.get(field))
        parent.delete()
        kube.wait_for(WIDGET, "target", lambda obj: not obj.get(field))
        let_broker_work(lab)

    wait_delivered(proxy, sends_second)
    kube.wait_for(WIDGET, "target", lambda obj: not obj.get("spec"))


def test_a_parent_in_a_group_is_not_finalized_again_once_its_children_are_collected(lab, kube, proxy):
    def back_up(call):
        return {"children": [WIDGET("backup")], "finalized": "status" in call.children(WIDGET).get("backup", {})}

    def removes_last_finalizer(exchange):
        is_edit = writes("PATCH", PARENT)(exchange) and exchange.path.endswith("/inner")
        return is_edit and exchange.json()["metadata"].get("finalizers", []) in (None, ["foregroundDeletion"])

    parent = nested(lab, lab.composite(finalize=back_up, children=[WIDGET.rule()]))
    kube.wait_for(PARENT, "inner", lambda obj: obj["metadata"]["finalizers"])
    parent.delete()
    kube.wait_for(WIDGET, "backup")
    with proxy.refusing(removes_last_finalizer, 500):
        kube.patch(WIDGET, "backup", {"status": {"up": True}}, subresource="status")
        proxy.wait_for(removes_last_finalizer)
        kube.wait_gone(WIDGET, "backup")

    parent.wait_gone()


@pytest.mark.parametrize("delay", ["write", "watch"])
def test_an_orphaning_delete_keeps_a_child_whose_protection_is_just_ending(lab, kube, proxy, delay):
    def is_child_write(exchange):
        return exchange.method in ("PATCH", "PUT") and exchange.concerns(CONFIG_MAP) and "dryRun" not in exchange.query

    controller = lab.composite({"children": [CONFIG_MAP("data", annotations=RETAIN)]})
    parent = controller.parent()
    parent.settle()
    child = kube.get(CONFIG_MAP, "data")
    controller.sync.answer = {"children": [CONFIG_MAP("data")]}
    with proxy.holding(is_child_write) if delay == "write" else proxy.holding_events(PARENT):
        if delay == "write":
            parent.poke()
            proxy.wait_for(is_child_write)
        parent.delete("Orphan")
        wait_until_orphaned(parent)
        if delay == "watch":
            seen = len(proxy.exchanges)
            kube.label(CONFIG_MAP, "data", {"wakes": "the-parent"})
            eventually(lambda: any(each.concerns(PARENT) and each.status for each in proxy.exchanges[seen:]))
    parent.wait_gone()
    let_broker_work(lab)
    assert not owners(assert_survives(kube, child))


def test_a_late_create_is_waited_for_although_another_controller_lets_the_parent_go(lab, kube, away, proxy):
    def creates(exchange):
        return exchange.method == "POST" and exchange.concerns(CONFIG_MAP) and away.namespace in exchange.path

    controller = lab.composite(children=ANYWHERE)
    other = lab.decorator({}, finalize=DONE, parent_rule={"labelSelector": {"matchLabels": {lab.name: "yes"}}})
    parent = controller.parent(metadata={"labels": {lab.name: "yes"}})
    parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    with proxy.delivering_late(creates):
        parent.edit(children=[CONFIG_MAP("late", namespace=away.namespace)])
        proxy.wait_for(creates)
        controller.sync.answer = Reply(status=500)
        parent.sync_again()
        parent.label({lab.name: None})
        parent.wait_for(lambda obj: not any(other.name in name for name in obj["metadata"]["finalizers"]))
        parent.delete()
        let_broker_work(lab)
    eventually(lambda: all(exchange.status for exchange in proxy.exchanges if creates(exchange)))
    parent.wait_gone(timeout=45)
    away.wait_gone(CONFIG_MAP, "late")


def test_a_late_patch_that_only_drops_a_field_is_withdrawn(lab, kube, proxy):
    def is_patch(exchange):
        return exchange.method == "PATCH" and exchange.path.endswith("/target") and b'"a"' in exchange.body

    def is_reread(exchange):
        return exchange.method == "GET" and exchange.path.endswith("/target")

    kube.create(WIDGET("target", spec={"theirs": 1}))
    controller = lab.composite(spec_as_answer, children=[SECRET.rule()], patchResources=[WIDGET.rule()])
    parent = controller.parent(patches=[WIDGET("target", spec={"a": 1, "b": 1})])
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"]["b"])
    parent.settle()
    earlier = len(proxy.exchanges)
    with proxy.delivering_late(is_patch):
        with proxy.holding(is_reread):
            parent.edit(patches=[WIDGET("target", spec={"a": 1})])
            proxy.wait_for(is_reread, after=earlier)
            kube.patch(WIDGET, "target", {"status": {"busy": 1}}, subresource="status")
            parent.delete()
            let_broker_work(lab)
        kube.wait_for(WIDGET, "target", lambda obj: obj["spec"] == {"theirs": 1})
        parent.wait_gone()  # the late patch names a version that has passed
    eventually(lambda: all(each.status for each in proxy.exchanges[earlier:] if is_patch(each)), "the late patch")
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"] == {"theirs": 1})


@pytest.mark.parametrize("change", ["added", "renamed", "reversed"])
def test_a_changed_dependency_orders_the_removal_although_the_updates_are_refused(lab, kube, change):
    def groups(value, db="db", db_after=(), app_after=()):
        db_child, app_child = (CONFIG_MAP(name, data={"k": value}, immutable=True) for name in ("db", "app"))
        return [group(db, db_child, after=list(db_after)), group("app", app_child, after=list(app_after))]

    before = {"added": {}, "renamed": {"db": "old", "app_after": ["old"]}, "reversed": {"db_after": ["app"]}}[change]
    parent = lab.composite(spec_as_answer).parent(groups=groups("1", **before))
    parent.settle()
    hold(kube, CONFIG_MAP, "app")
    parent.edit(groups=groups("2", app_after=["db"]))
    parent.wait_event("immutable")
    db = kube.get(CONFIG_MAP, "db")
    parent.delete()
    parent.wait_for(lambda obj: obj["status"]["groups"]["app"]["state"] == "Removing")
    assert_survives(kube, db)


def test_a_child_that_the_hook_leaves_out_once_comes_back_on_the_newest_revision(lab, kube):
    def replacing(call):
        is_old = "c" in call.children(WIDGET) and call.children(WIDGET)["c"]["spec"]["v"] == "1"
        return {"children": widgets(call)["children"][: 2 if is_old else 3]}

    controller = lab.composite(widgets, children=[rolling()])
    parent = controller.parent(v="1")
    for name in "abc":
        kube.wait_for(WIDGET, name)
        make_ready(kube, name)
    parent.edit(v="2")
    eventually(lambda: values(kube) == "211")
    controller.sync.answer = replacing
    parent.poke()
    eventually(lambda: values(kube) == "212")


def test_refused_parents_do_not_keep_a_deleted_controller_from_freeing_the_others(lab, kube):
    name, later = lab.unique_name(), kube.create(NAMESPACE(f"{lab.name}z"))["metadata"]["name"]
    rules = [kind.rule(labelSelector={"matchLabels": {SELECTED_BY: name}}) for kind in (WIDGET, PARENT)]
    controller = lab.decorator({}, name=name, resources=rules, finalize={"finalized": True}, finalizerPolicy="Remove")
    refused = [controller.create_parent(WIDGET(f"refused-{number}")) for number in range(20)]
    others = [controller.create_parent(WIDGET("listed-last", namespace=later)), controller.parent()]
    for parent in (*refused, *others):
        parent.wait_for(lambda obj: obj["metadata"]["finalizers"])
    deny_updates(lab, refused[0].get())
    controller.delete()
    for parent in others:
        parent.wait_for(lambda obj: not obj["metadata"].get("finalizers"))
    assert refused[0].finalizers


def test_nothing_is_pruned_until_a_stray_is_released(lab, kube):
    before, after = {"app": "mine"}, {"app": "mine", "release": "2"}
    controller = lab.composite(spec_as_answer, children=[CONFIG_MAP.rule(), SECRET.rule()], generateSelector=False)
    children = [SECRET("stray", labels=before), CONFIG_MAP("old", labels=after)]
    parent = controller.parent(selector={"matchLabels": before}, children=children)
    kube.wait_for(CONFIG_MAP, "old")
    freeze = deny_updates(lab, stray := kube.wait_for(SECRET, "stray"))

    parent.edit(selector={"matchLabels": after}, children=[])

    parent.wait_error("cannot release", "stray")
    assert kube.find(CONFIG_MAP, "old")
    kube.delete(kube.kind_of(freeze), freeze["metadata"]["name"])
    kube.wait_gone(CONFIG_MAP, "old")
    assert not owners(assert_survives(kube, stray))


def test_an_adoption_that_conflicts_is_repeated_before_the_hook_is_called_although_a_mark_has_failed(lab, kube, proxy):
    mine = {"app": "mine"}

    def sync(call):
        derived = [CONFIG_MAP("derived", labels=mine)] if "source" in call.children(CONFIG_MAP) else []
        return {"children": [CONFIG_MAP("source", labels=mine), SECRET("kept", labels=mine), *derived]}

    def adopts(request):
        return request.method == "PATCH" and request.path.endswith("/source")

    controller = lab.composite(sync, children=[CONFIG_MAP.rule(), SECRET.rule()], generateSelector=False)
    parent = controller.parent(selector={"matchLabels": mine})
    derived = kube.wait_for(CONFIG_MAP, "derived")
    deny_updates(lab, kube.wait_for(SECRET, "kept"))
    controller.edit(childResources=[CONFIG_MAP.rule(), SECRET.rule(deletionPolicy="Retain")])
    parent.wait_error("cannot mark", "kept")

    with proxy.holding(adopts):
        seen = len(proxy.exchanges)
        kube.patch(CONFIG_MAP, "source", {"metadata": {"ownerReferences": None}})
        proxy.wait_for(adopts, after=seen)
        kube.annotate(CONFIG_MAP, "source", {"touched": "meanwhile"})

    kube.wait_for(CONFIG_MAP, "source", owners)
    parent.sync_again()
    assert_survives(kube, derived)


def test_a_finalize_hook_is_not_asked_again_after_its_backup_was_released(lab, kube, proxy):
    def finalize(call):
        return {"children": [CONFIG_MAP("backup", annotations=RETAIN)], "finalized": bool(call.children(CONFIG_MAP))}

    def drops_last_finalizer(exchange):
        return writes("PATCH", PARENT)(exchange) and b'"finalizers":null' in exchange.body

    parent = lab.composite({}, finalize=finalize).parent()
    parent.wait_call()

    with proxy.refusing(drops_last_finalizer):
        parent.delete()
        proxy.wait_for(drops_last_finalizer)
        lab.broker.kill()
    lab.broker.start()

    parent.wait_gone()
    assert "parent-uid" not in marks(kube.get(CONFIG_MAP, "backup"))


def test_a_parent_goes_once_a_kind_that_failed_a_write_and_cannot_be_read_is_taken_out(lab, kube, away, proxy):
    far = CONFIG_MAP("far", namespace=away.namespace)
    controller = lab.composite(children=[*ANYWHERE, WIDGET.rule("InPlace")])
    parent = controller.parent(children=[far, WIDGET("w", spec={"v": 1})])
    parent.settle()

    with proxy.refusing(lambda exchange: exchange.concerns(WIDGET), 503):
        parent.edit(children=[far, WIDGET("w", spec={"v": 2})])
        parent.wait_error("Widget")
        reconfigure(controller, childResources=ANYWHERE)
        parent.delete()

        parent.wait_gone()
    assert not away.names(CONFIG_MAP)


def test_a_retained_child_waits_for_the_mark_of_its_existing_namespace(lab, kube, proxy):
    name = lab.unique_name()
    controller = lab.composite(parent=CLUSTER_PARENT, children=[NAMESPACE.rule(), CONFIG_MAP.rule()])
    parent = controller.parent(children=[NAMESPACE(name)])
    lab.delete_afterwards(CLUSTER_PARENT, parent.name)
    kube.wait_for(NAMESPACE, name)

    with proxy.refusing(writes("PATCH", NAMESPACE)):
        parent.edit(children=[NAMESPACE(name), CONFIG_MAP("data", namespace=name, annotations=RETAIN)])
        parent.wait_call(lambda call: len(call.spec["children"]) == 2)
        parent.sync_again()
        assert not kube.find(CONFIG_MAP, "data", namespace=name)

    kube.wait_for(CONFIG_MAP, "data", namespace=name)


def test_an_update_is_made_although_the_broker_dies_as_it_hands_the_child_to_server_side_apply(lab, kube, proxy):
    controller = lab.composite()
    controller.parent(children=[CONFIG_MAP("a", data={"kept": "1", "old": "1"})]).settle()
    later = lab.hook({"children": [CONFIG_MAP("a", data={"kept": "2"})]})

    with proxy.refusing(writes("PATCH", CONFIG_MAP)):
        controller.edit(applyStrategy="server-side-apply", hooks={"sync": later.spec()})
        proxy.wait_for(writes("PATCH", CONFIG_MAP))
        lab.broker.kill()
    lab.broker.start()

    child = kube.wait_for(CONFIG_MAP, "a", lambda obj: obj["data"] == {"kept": "2"})
    assert child["metadata"]["annotations"].keys() & {LAST_APPLIED, APPLIED_DIGEST}


def test_a_child_is_not_recreated_while_the_dry_run_of_its_successor_gets_no_verdict(lab, kube, proxy):
    controller = lab.composite(children=[CONFIG_MAP.rule("Recreate")], applyStrategy="server-side-apply")
    parent = controller.parent(children=[CONFIG_MAP("a", data={"k": "1"})])
    child = kube.wait_for(CONFIG_MAP, "a")

    with proxy.refusing(lambda exchange: "dryRun" in exchange.query and "/configmaps/a-" in exchange.path, 503):
        parent.edit(children=[CONFIG_MAP("a", data={"k": "2"})])
        parent.wait_error("cannot recreate")
        assert_survives(kube, child)

    kube.wait_for(CONFIG_MAP, "a", lambda obj: obj["data"] == {"k": "2"})
