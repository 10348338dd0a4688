"""Rolling updates from end to end. `tests/plan/test_rollout.py` has the cases of a single step."""

from collections import defaultdict

import pytest

from tests.guarantees.helpers import assert_survives
from tests.support.hook import Reply
from tests.support.kinds import CLUSTER_PARENT, CONFIG_MAP, REVISION, WIDGET, condition, owner_reference, owners
from tests.support.quiet import wait_seen
from tests.support.rollouts import claims, make_ready, replacements, rolling, values, wait_rollout, widgets
from tests.support.waiting import eventually

ONLY_V = {"revisionHistory": {"fieldPaths": ["spec.v"]}}


def half_rolled(lab, sync=widgets, *, children=(), **options):
    """A parent whose Widget a is on 2 and not ready, while b and c are on 1."""
    parent = lab.composite(sync, children=[rolling(), *children], parent_rule=ONLY_V, **options).parent(v="1")
    parent.settle()
    parent.edit(v="2")
    wait_rollout(parent, "RolloutWaiting", "Widget a: it has no condition Ready")
    return parent


@pytest.mark.parametrize("strategy", ["dynamic-apply", "server-side-apply"])
@pytest.mark.parametrize("method", ["RollingRecreate", "RollingInPlace"])
def test_children_move_one_at_a_time_in_the_answers_order(lab, kube, method, strategy):
    parent = lab.composite(widgets, children=[rolling(method)], applyStrategy=strategy).parent(v="1", names="cab")
    assert condition(parent.settle().parent, "Updated")["status"] == "True"
    lab.audit.clear()

    parent.edit(v="2")

    for moved, seen, claimed in (("c", "112", {"1": "ab", "2": "c"}), ("a", "212", {"1": "b", "2": "ac"})):
        wait_rollout(parent, "RolloutWaiting", f"Widget {moved}: it has no condition Ready")
        parent.settle()
        assert (values(kube), claims(kube)) == (seen, claimed)
        make_ready(kube, moved)
    wait_rollout(parent, "OnLatestRevision")
    parent.settle()
    assert (values(kube), claims(kube)) == ("222", {"2": "abc"})
    expected = replacements("cab") if method == "RollingRecreate" else [("update", name) for name in "cab"]
    assert [(verb.replace("update", "create") if method == "RollingRecreate" else verb, name)
            for verb, name in lab.audit.writes(WIDGET)] == expected  # fmt: skip
    first_writes = [request.resource for request in lab.audit.requests() if request.is_write][:3]
    assert first_writes == [REVISION.resource, REVISION.resource, WIDGET.resource]

    lab.audit.clear()
    parent.sync_again()
    assert lab.audit.requests() == [] and parent.events() == []


def test_each_revision_is_asked_with_its_own_parent_and_the_newest_decides_the_rest(lab, kube):
    def sync(call):
        children = [*widgets(call)["children"], CONFIG_MAP("plain", data={"v": call.spec["v"]})]
        return {"children": children, "status": {"v": call.spec["v"], "conditions": [{"type": "Own"}]}}

    parent = half_rolled(lab, sync, children=[CONFIG_MAP.rule("InPlace")])
    parent.edit(other="x")

    for value in "12":
        call = parent.wait_call(lambda call, value=value: call.spec == {"v": value, "other": "x"})
        assert list(call.children(WIDGET)) == ["a", "b", "c"]
    status = wait_rollout(parent, "RolloutWaiting")
    assert (status["v"], [entry["type"] for entry in status["conditions"]]) == ("2", ["Own", "Updated"])
    assert kube.get(CONFIG_MAP, "plain")["data"] == {"v": "2"}


def test_a_lost_child_returns_on_its_own_revision_a_new_one_on_the_newest_and_an_unwanted_one_goes(lab, kube):
    parent = half_rolled(lab)

    kube.delete(WIDGET, "c")
    assert kube.wait_for(WIDGET, "c")["spec"] == {"v": "1"}

    parent.edit(names="acd")
    parent.settle()
    assert (values(kube), claims(kube)) == ("212", {"1": "c", "2": "ad"})


def test_a_failed_call_for_an_old_revision_ends_the_sync_and_names_it(lab, kube):
    parent = half_rolled(lab)
    parent.controller.sync.answer = lambda call: Reply(status=500) if call.spec["v"] == "1" else widgets(call)

    parent.edit(names="ab")

    [old] = [each for each in kube.list(REVISION) if each["parentPatch"]["spec"]["v"] == "1"]
    parent.wait_error("500", old["metadata"]["name"])
    assert values(kube) == "211"


def test_an_old_revision_can_ask_for_a_resync_and_hold_up_finalizing(lab):
    parent = half_rolled(lab, finalize=lambda call: widgets(call) | {"finalized": call.spec["v"] == "2"})
    parent.settle()
    delays = {"1": 0.01, "2": 1000}
    parent.controller.sync.answer = lambda call: widgets(call) | {"resyncAfterSeconds": delays[call.spec["v"]]}
    parent.poke()
    parent.wait_call(after=len(parent.calls()) + 6)

    parent.delete()
    parent.sync_again("finalize")
    assert parent.finalizers

    finalize = parent.controller.hooks["finalize"]
    finalize.answer = lambda call: {"finalized": "done" in call.parent["metadata"]["annotations"]}
    parent.annotate({"done": "yes"})
    parent.wait_gone()


def test_a_related_object_rolls_children_too_and_each_revision_gets_its_own(lab, kube):
    def sync(call):
        [source] = call.related(CONFIG_MAP).values()
        return {"children": [WIDGET(name, spec=source["data"]) for name in "abc"]}

    def customize(call):
        return {"relatedResources": [CONFIG_MAP.rule(names=[call.spec["v"]])]}

    kube.create(CONFIG_MAP("1", data={"v": "x"}))
    wait_seen(lab, kube.create(CONFIG_MAP("2", data={"v": "y"})))
    parent = half_rolled(lab, sync, customize=customize)
    assert values(kube) == "yxx"
    assert all(list(call.related(CONFIG_MAP)) == [call.spec["v"]] for call in parent.calls())
    kube.patch(CONFIG_MAP, "1", {"data": {"v": "w"}})
    parent.wait_call(lambda call: call.related(CONFIG_MAP)["1"]["data"] == {"v": "w"})

    parent.edit(v="1")
    eventually(lambda: values(kube) == "wxx")
    parent.settle()
    assert values(kube) == "wxx"
    make_ready(kube, "a")
    eventually(lambda: values(kube) == "wwx")
    wait_rollout(parent, "RolloutWaiting", "Widget b")


def test_a_cluster_scoped_parent_rolls_children_of_one_name_in_two_namespaces(lab, kube):
    places = [lab.name, lab.namespace()]

    def sync(call):
        return {"children": [WIDGET("w", namespace=place, spec=call.spec) for place in places]}

    def revisions():
        return [each for each in kube.list(REVISION, namespace="") if owners(each) == [parent.uid]]

    parent = lab.composite(sync, children=[rolling()], parent=CLUSTER_PARENT).parent(v="1")
    parent.settle()
    parent.edit(v="2")
    parent.settle()
    assert [values(kube.within(place)) for place in places] == ["2", "1"]
    assert [each["metadata"]["namespace"] for each in revisions()] == ["default"] * 2

    make_ready(kube, "w")
    kube.wait_for(WIDGET, "w", lambda obj: obj["spec"]["v"] == "2", namespace=places[1])
    parent.delete()
    eventually(lambda: not revisions(), "the revisions to go with their parent")


def test_a_corrupt_revision_is_named_and_nothing_is_deleted_until_it_is_gone(lab, kube):
    parent = lab.composite(widgets, children=[rolling(checks=None)]).parent(v="1")
    parent.settle()
    owner = owner_reference(parent.get(), controller=True)
    labels = kube.list(REVISION)[0]["metadata"]["labels"]
    kube.create(REVISION("mangled", labels=labels, ownerReferences=[owner], parentPatch={"spec": "text"}))
    parent.wait_error("mangled", "corrupt")
    lab.audit.clear()

    parent.edit(v="2", names="ab")
    parent.controller.wait_for(lambda obj: obj["status"]["parents"]["failing"] == 1)
    assert lab.audit.writes(WIDGET) == lab.audit.writes(REVISION) == []

    kube.delete(REVISION, "mangled")
    eventually(lambda: values(kube) == "22")


def test_a_hook_that_fails_on_a_revision_from_before_a_new_field_path_goes_on_once_that_is_deleted(lab, kube):
    def strict(call):
        return widgets(call) if "other" in call.spec else Reply(status=500)

    controller = lab.composite(strict, children=[rolling(checks=None)], parent_rule=ONLY_V)
    parent = controller.parent(v="1", other="x")
    parent.settle()
    (former,) = kube.names(REVISION)
    lab.audit.clear()

    controller.edit(parentResource={"revisionHistory": {"fieldPaths": ["spec.v", "spec.other"]}})
    parent.wait_error(former)
    kube.delete(REVISION, former)

    eventually(lambda: claims(kube) == {"1": "abc"})
    parent.settle()
    assert lab.audit.writes(WIDGET) == []


def test_a_rollout_cut_off_after_any_write_is_finished_or_rolled_back_by_the_next_broker(lab):
    steps = 12  # three Widgets deleted and created, and two revisions saved for each
    proxy = lab.proxy()
    broker = lab.own_broker(proxy=proxy)
    controller = lab.composite(widgets, children=[rolling(checks=None)])
    cases = {lab.namespace(): (allowed, goal) for allowed in range(steps + 1) for goal in "21"}
    parents = {place: controller.parent(v="1", metadata={"namespace": place}) for place in cases}
    eventually(lambda: all(values(parent.kube) == "111" for parent in parents.values()))
    attempts = defaultdict(dict)

    def past_its_allowance(exchange):
        if exchange.method == "GET" or not (exchange.concerns(WIDGET) or exchange.concerns(REVISION)):
            return False
        place = exchange.path.split("/")[5]
        return attempts[place].setdefault(exchange, len(attempts[place])) >= cases[place][0]

    def cut_off(place):
        return len(attempts[place]) > cases[place][0] or values(parents[place].kube) == "222"

    lab.audit.clear()
    # The refusals outlast the broker, since the proxy may read its last requests only after it is dead.
    lab.cleanup.enter_context(proxy.refusing(past_its_allowance))
    for parent in parents.values():
        parent.edit(v="2")
    eventually(lambda: all(map(cut_off, cases)))
    broker.kill()
    assert {len(attempts[place]) for place, (allowed, _) in cases.items() if allowed == steps} == {steps}
    for place, (_, goal) in cases.items():
        parents[place].edit(v=goal)
    lab.own_broker()

    for place, (_, goal) in cases.items():
        kube = parents[place].kube
        eventually(lambda kube=kube, goal=goal: (values(kube), claims(kube)) == (goal * 3, {goal: "abc"}), place)
    requests = [request for request in lab.audit.requests(WIDGET) if request.is_write]
    for place, (allowed, goal) in cases.items():
        writes = [(request.verb, request.name) for request in requests if request.namespace == place]
        deleted, created = allowed // 4 + (allowed % 4 == 3), allowed // 4
        assert writes == replacements("abc" if goal == "2" else "abc"[:deleted] + "abc"[:created]), (allowed, goal)


def test_drift_of_a_child_on_an_old_revision_is_repaired(lab, kube):
    parent = lab.composite(widgets, children=[rolling("RollingInPlace")]).parent(v="1")
    parent.settle()
    parent.edit(v="2")
    wait_rollout(parent, "RolloutWaiting")
    kube.patch(WIDGET, "c", {"spec": {"v": "9"}})
    parent.wait_call(lambda call: call.children(WIDGET)["c"]["spec"]["v"] == "9")
    parent.settle()
    assert values(kube) == "211"


def test_two_rolling_controllers_share_a_parent(lab, kube):
    first = lab.composite(widgets, children=[rolling(checks=None)])
    second = lab.composite(
        lambda call: {"children": [CONFIG_MAP("c", data={"v": call.spec["v"]})]},
        children=[rolling(checks=None, kind=CONFIG_MAP)],
        parent_rule={"labelSelector": {"matchLabels": first.parent_labels}},
    )
    second.wait_ready()
    parent = first.parent(v="1")
    eventually(lambda: claims(kube) == {"1": "abcc"})
    parent.edit(v="2")
    eventually(lambda: claims(kube) == {"2": "abcc"} and values(kube) == "222")
    parent.settle()
    lab.audit.clear()
    parent.sync_again()
    assert lab.audit.writes(REVISION) == []


def test_drifted_children_that_would_be_recreated_wait_for_their_turn(lab, kube):
    parent = lab.composite(widgets, children=[rolling()]).parent(v="1")
    parent.settle()
    parent.edit(v="2")
    kube.wait_for(WIDGET, "a", lambda widget: widget["spec"]["v"] == "2")
    parent.settle()
    for name in "bc":
        kube.patch(WIDGET, name, {"spec": {"v": "9"}})
    parent.wait_call(lambda call: call.children(WIDGET).get("c", {}).get("spec", {}).get("v") == "9")
    parent.sync_again()
    assert values(kube) == "299"


def test_a_rolling_controller_with_no_children_does_not_fight_another_over_revisions(lab, kube):
    history = {"revisionHistory": {"fieldPaths": ["spec.other"]}}
    childless = lab.composite({}, children=[rolling(checks=None, kind=CONFIG_MAP)], parent_rule=history)
    selector = {"labelSelector": {"matchLabels": childless.parent_labels}}
    lab.composite(widgets, children=[rolling(checks=None)], parent_rule=selector).wait_ready()
    parent = childless.parent(v="1", other="x")
    kube.wait_for(WIDGET, "c")
    parent.sync_again()
    assert [verb for verb, *_ in lab.audit.writes(REVISION)] == ["create"]


def test_a_rollout_waits_for_a_moved_child_that_somebody_has_edited(lab, kube):
    parent = lab.composite(widgets, children=[rolling()]).parent(v="1", names="ab")
    for name in "ab":
        kube.wait_for(WIDGET, name)
        make_ready(kube, name)
    parent.settle()
    healthy = kube.get(WIDGET, "a")
    parent.edit(v="2", names="abc")
    wait_rollout(parent, "RolloutWaiting", "waiting for child Widget c")
    parent.settle()
    assert_survives(kube, healthy)

    kube.patch(WIDGET, "c", {"spec": {"v": "debug"}})
    kube.wait_for(WIDGET, "c", lambda obj: obj["spec"]["v"] == "2")
    parent.settle()
    assert_survives(kube, healthy)


def test_a_rollout_goes_on_pruning_although_a_large_child_was_taken_away(lab, kube):
    def sync(call):
        children = [WIDGET(name, spec={"v": call.spec["v"], "pad": "x" * 3000}) for name in "ab"]
        return {"children": children + [CONFIG_MAP("old")] * (call.spec["v"] == "1")}

    lab.own_broker()  # or another test's rule may keep the body
    parent = lab.composite(sync, children=[rolling(), CONFIG_MAP.rule()]).parent(v="1")
    parent.settle()
    kube.label(WIDGET, "a", {"controller-uid": None})
    kube.wait_for(WIDGET, "a", lambda obj: not owners(obj))
    make_ready(kube, "a")
    kube.annotate(WIDGET, "b", {"seen": "1"})
    parent.wait_call(lambda call: call.children(WIDGET)["b"]["metadata"]["annotations"]["seen"])

    parent.edit(v="2")

    kube.wait_gone(CONFIG_MAP, "old")


def test_an_older_revision_need_not_meet_a_narrowed_selector(lab, kube):
    def sync(call):
        return {"children": [WIDGET(name, labels=call.spec["selector"]["matchLabels"]) for name in call.spec["names"]]}

    controller = lab.composite(sync, children=[rolling()], generateSelector=False)
    parent = controller.parent(selector={"matchLabels": {"app": "x"}}, names="abc")
    parent.settle()
    for name in "abc":
        wait_seen(lab, kube.label(WIDGET, name, {"tier": "web"}))

    parent.edit(selector={"matchLabels": {"app": "x", "tier": "web"}}, names="ab")

    kube.wait_gone(WIDGET, "c")


def test_an_older_revision_need_not_have_the_field_that_a_new_related_rule_reads(lab, kube):
    controller = lab.composite(widgets, children=[rolling()])
    parent = controller.parent(v="1")
    parent.settle()
    controller.edit(relatedResources=[CONFIG_MAP.rule(namesFrom="parent.spec.settings")])
    parent.wait_error("namesFrom")

    parent.edit(settings="s", names="ab")

    kube.wait_gone(WIDGET, "c")


def test_a_related_hooks_failure_for_an_older_revision_names_that_revision(lab, kube):
    parent = half_rolled(lab, related={})
    (older,) = (obj["metadata"]["name"] for obj in kube.list(REVISION) if obj["parentPatch"]["spec"]["v"] == "1")

    parent.controller.hooks["related"].answer = lambda call: Reply(status=500) if call.spec["v"] == "1" else {}
    parent.annotate({"again": "1"})

    parent.wait_error("500", older)
