"""MapController: for each input, some outputs."""

import pytest

from tests.support.controller import Controller
from tests.support.endpoints import Endpoints
from tests.support.hook import Reply
from tests.support.kinds import (
    COMPOSITE,
    CONFIG_MAP,
    NO_SUBRESOURCE,
    PARENT,
    SECRET,
    WIDGET,
    Kind,
    owners,
    uid,
    version,
)
from tests.support.kube import ApiError
from tests.support.lab import SELECTED_BY
from tests.support.waiting import eventually

MAP = Kind(COMPOSITE.api_version, "MapController", "mapcontrollers", namespaced=False)
OUTPUT = NO_SUBRESOURCE
CHOSEN = {"matchLabels": {"chosen": "yes"}}


def name_of(obj):
    return obj["metadata"]["name"]


def copy_spec(call):
    """One output for an input, with the same name and spec."""
    spec = call["input"].get("spec", {})
    return Reply(status=500) if spec.get("fail") else {"outputs": [OUTPUT(name_of(call["input"]), spec=spec)]}


def keep_all(call):
    return {"outputs": list(call["outputs"][OUTPUT.key].values())}


def mapper(
    lab, map_hook=copy_spec, tombstone=None, *, inputs=(WIDGET,), outputs=(OUTPUT,), webhook=None, rule=None, **spec
):
    name = lab.unique_name()
    hooks = {role: lab.hook(answer) for role, answer in [("map", map_hook), ("tombstone", tombstone)] if answer}
    spec |= {
        "parentResource": PARENT.rule(labelSelector={"matchLabels": {SELECTED_BY: name}}),
        "inputResources": [kind.rule() for kind in inputs],
        "outputResources": [kind.rule("InPlace", **rule or {}) for kind in outputs],
        "hooks": {role: hook.spec(**webhook or {}) for role, hook in hooks.items()},
    }
    created = lab.create(MAP(name, labels=lab.broker.labels, spec=spec))
    return Controller(lab.kube, created, hooks, PARENT, {SELECTED_BY: name})


def wait_outputs(kube, names):
    eventually(lambda: kube.names(OUTPUT) == set(names), f"the outputs {names}")


def change(kube, name, **spec):
    """Change an input, and wait for its output to follow."""
    wanted = kube.patch(WIDGET, name, {"spec": spec})["spec"]
    return kube.wait_for(OUTPUT, name, lambda output: output["spec"] == wanted)


def test_each_matching_input_of_the_namespace_is_mapped_to_outputs_that_the_parent_owns(lab, kube):
    first = kube.create(WIDGET("a", labels={"chosen": "yes"}, spec={"n": 1}))
    kube.create(WIDGET("unchosen"))
    kube.create(WIDGET("elsewhere", namespace=lab.namespace(), labels={"chosen": "yes"}))
    kube.create(SECRET("b", labels={"chosen": "yes"}))
    controller = mapper(lab, inputs=[WIDGET, SECRET])
    parent = controller.parent(selector=CHOSEN)
    controller.wait_ready()
    wait_outputs(kube, "ab")

    call = parent.wait_call(lambda call: name_of(call["input"]) == "a", hook="map")
    assert call.keys() == {"controller", "parent", "mapKey", "input", "outputs"}
    assert (name_of(call["controller"]), call["input"], call["outputs"]) == (controller.name, first, {OUTPUT.key: {}})
    assert owners(change(kube, "a", n=2)) == [parent.uid]
    later = parent.wait_call(lambda call: call["input"]["spec"]["n"] == 2, hook="map")
    assert (later["mapKey"], later["outputs"][OUTPUT.key].keys()) == (call["mapKey"], {"a"})
    assert len({call["mapKey"] for call in parent.calls("map")}) == 2
    controller.wait_status(parents={"total": 1, "failing": 0})

    kube.delete(OUTPUT, "a")
    kube.wait_for(OUTPUT, "a")
    parent.edit(selector=None)
    wait_outputs(kube, ["a", "b", "unchosen"])
    parent.edit(selector=CHOSEN)
    wait_outputs(kube, "ab")
    kube.label(WIDGET, "a", {"chosen": None})
    kube.delete(SECRET, "b")
    wait_outputs(kube, [])


def test_the_status_counts_inputs_outputs_and_true_conditions(lab, kube):
    def set_conditions(name, **statuses):
        conditions = [{"type": type_, "status": status} for type_, status in statuses.items()]
        kube.patch(OUTPUT, name, {"status": {"conditions": conditions}})

    parent = mapper(lab).parent()
    parent.wait_status(inputs={"widgets": {"total": 0}}, outputs={OUTPUT.resource: {"total": 0}})
    for name in "abc":
        kube.create(WIDGET(name))
    wait_outputs(kube, "abc")

    set_conditions("a", Ready="True", ContentBound="True", Total="True")
    set_conditions("b", Ready="True", ContentBound="False")
    counts = {"total": 3, "ready": 2, "contentBound": 1}
    parent.wait_status(inputs={"widgets": {"total": 3}}, outputs={OUTPUT.resource: counts})

    kube.delete(WIDGET, "a")
    set_conditions("b", Ready="False")
    parent.wait_status(inputs={"widgets": {"total": 2}}, outputs={OUTPUT.resource: {"total": 2, "ready": 0}})


def test_one_changed_input_costs_calls_for_that_input_only(lab, kube):
    for name in "abcde":
        kube.create(WIDGET(name))
    parent = mapper(lab).parent()
    for name in "abcde":
        parent.wait_call(lambda call, name=name: call["outputs"][OUTPUT.key][name], hook="map")
    parent.wait_status(outputs={OUTPUT.resource: {"total": 5}})
    before = len(parent.calls("map"))

    change(kube, "a", n=1)
    kube.create(WIDGET("new"))
    parent.wait_status(outputs={OUTPUT.resource: {"total": 6}})
    change(kube, "a", n=2)

    assert {name_of(call["input"]) for call in parent.calls("map")[before:]} == {"a", "new"}


def test_inputs_are_mapped_in_parallel_within_the_controllers_pacing_and_with_its_credentials(lab, kube):
    kube.create(SECRET("login", stringData={"token": "only-a-test"}))
    webhook = {"authorization": {"secretRef": {"namespace": lab.name, "name": "login", "key": "token"}}}
    controller = mapper(lab, webhook=webhook, syncPolicy={"rateLimit": {"calls": 3, "per": "200ms"}})
    for name in "abcdef":
        kube.create(WIDGET(name))

    with controller.hooks["map"].held():
        parent = controller.parent()
        parent.wait_call(hook="map", after=2)
    wait_outputs(kube, "abcdef")

    times = sorted(call.time for call in parent.calls("map"))
    assert min(later - earlier for earlier, later in zip(times, times[3:], strict=False)) >= 0.199
    assert {call.headers["Authorization"] for call in parent.calls("map")} == {"Bearer only-a-test"}


def test_outputs_never_become_inputs_of_any_parent_of_their_controller(lab, kube):
    def derive(call):
        return {"outputs": [WIDGET(f"{name_of(call['input'])}-{name_of(call.parent)}")]}

    controller = mapper(lab, derive, outputs=[WIDGET])
    parents = [controller.parent(name) for name in "pq"]
    downstream = mapper(lab).parent("downstream")
    for name in "ab":
        kube.create(WIDGET(name))
        for parent in parents:
            parent.wait_call(
                lambda call, name=name: call["outputs"][WIDGET.key][f"{name}-{name_of(call.parent)}"], hook="map"
            )

    everything = {"a", "a-p", "a-q", "b", "b-p", "b-q"}
    wait_outputs(kube, everything)  # another controller may map them
    downstream.wait_status(inputs={"widgets": {"total": 6}})
    for parent in parents:
        parent.wait_status(inputs={"widgets": {"total": 2}}, outputs={"widgets": {"total": 2}})
    assert {name_of(call["input"]) for call in controller.hooks["map"].calls} == {"a", "b"}


def test_a_failing_input_keeps_its_outputs_and_stops_no_other(lab, kube):
    for name in "ab":
        kube.create(WIDGET(name))
    controller = mapper(lab)
    parent = controller.parent()
    before = kube.wait_for(OUTPUT, "a")

    kube.patch(WIDGET, "a", {"spec": {"fail": True}})
    parent.wait_error("500", f"Widget {lab.name}/a")
    change(kube, "b", n=1)
    controller.wait_status(parents={"total": 1, "failing": 1})
    assert version(kube.get(OUTPUT, "a")) == version(before)

    change(kube, "a", fail=False)
    controller.wait_status(parents={"total": 1, "failing": 0})


def test_an_input_cannot_take_anothers_output(lab, kube):
    kube.create(WIDGET("a", spec={"by": "a"}))
    parent = mapper(lab, lambda call: {"outputs": [OUTPUT("shared", spec=call["input"]["spec"])]}).parent()
    before = kube.wait_for(OUTPUT, "shared")

    kube.create(WIDGET("b", spec={"by": "b"}))
    parent.wait_event("shared")
    assert version(kube.get(OUTPUT, "shared")) == version(before)

    kube.delete(WIDGET, "a")
    kube.wait_for(OUTPUT, "shared", lambda output: output["spec"] == {"by": "b"})


def test_a_wrong_selector_fails_the_parent_and_deletes_nothing(lab, kube):
    kube.create(WIDGET("a"))
    parent = mapper(lab).parent()
    before = kube.wait_for(OUTPUT, "a")

    parent.edit(selector={"chosen": "yes"})
    parent.wait_error("spec.selector", "chosen")
    parent.edit(selector=None)
    assert uid(change(kube, "a", n=1)) == uid(before)


def test_tombstone_keeps_what_it_lists_unchanged_and_is_asked_at_every_resync(lab, kube):
    def two_outputs(call):
        return {"outputs": [OUTPUT(name, spec={"n": 1}) for name in ("kept", "dropped")]}

    kube.create(WIDGET("a"))
    listed = {"outputs": [OUTPUT("kept", spec={"n": 2}), OUTPUT("invented")]}
    controller = mapper(lab, two_outputs, listed, resyncPeriodSeconds=1)
    parent = controller.parent()
    wait_outputs(kube, ["kept", "dropped"])
    before = kube.get(OUTPUT, "kept")

    kube.delete(WIDGET, "a")
    call = parent.wait_call(hook="tombstone")
    assert call.keys() == {"controller", "parent", "mapKey", "outputs"}
    assert call["mapKey"] == parent.calls("map")[0]["mapKey"]
    assert call["outputs"][OUTPUT.key].keys() == {"kept", "dropped"}
    parent.wait_call(hook="tombstone", after=2)
    assert kube.list(OUTPUT) == [before]

    controller.hooks["tombstone"].answer = {}
    wait_outputs(kube, [])


def test_a_failing_tombstone_deletes_nothing(lab, kube):
    kube.create(WIDGET("a"))
    controller = mapper(lab, tombstone=Reply(status=503))
    tombstone, parent = controller.hooks["tombstone"], controller.parent()
    wait_outputs(kube, "a")

    kube.delete(WIDGET, "a")
    for answer, word in [
        (Reply(status=503), "503"),
        ({"outputs": [{"metadata": {"name": "a"}}]}, "outputs[0]"),
        ({"outputs": [CONFIG_MAP("a")]}, "ConfigMap"),
        ({"error": {"reason": "Unsure", "message": "ask later"}}, "ask later"),
    ]:
        tombstone.answer = answer
        parent.edit(step=word)
        parent.wait_event(word)
    assert lab.audit.writes(OUTPUT) == [("create", "a")]

    tombstone.answer = {}
    parent.edit(step="done")
    wait_outputs(kube, [])
    controller.wait_status(parents={"total": 1, "failing": 0})


def test_inputs_deleted_or_recreated_while_the_broker_is_down_get_their_tombstone_calls(lab, kube):
    broker = lab.own_broker()
    for name in ("deleted", "recreated", "untouched"):
        kube.create(WIDGET(name))
    parent = mapper(lab, lambda call: {"outputs": [OUTPUT(uid(call["input"]))]}, keep_all).parent()
    parent.wait_status(outputs={OUTPUT.resource: {"total": 3}})
    keys = {name_of(call["input"]): call["mapKey"] for call in parent.calls("map")}

    broker.kill()
    for name in ("deleted", "recreated"):
        kube.delete(WIDGET, name)
    successor = kube.create(WIDGET("recreated"))
    broker.start()

    for name in ("deleted", "recreated"):
        parent.wait_call(lambda call, name=name: call["mapKey"] == keys[name], hook="tombstone")
    first = parent.wait_call(lambda call: uid(call["input"]) == uid(successor), hook="map")
    assert first["mapKey"] not in keys.values()
    assert first["outputs"] == {OUTPUT.key: {}}
    parent.wait_status(inputs={"widgets": {"total": 2}}, outputs={OUTPUT.resource: {"total": 4}})
    assert keys["untouched"] not in {call["mapKey"] for call in parent.calls("tombstone")}


def test_outputs_go_with_their_parent_and_tombstone_is_not_asked(lab, kube):
    kube.create(WIDGET("a"))
    controller = mapper(lab, tombstone=keep_all)
    parent = controller.parent()
    wait_outputs(kube, "a")

    parent.delete("Foreground")
    parent.wait_gone()
    wait_outputs(kube, [])
    assert controller.hooks["tombstone"].calls == []


def test_a_parent_deleted_while_the_broker_is_down_goes_after_releasing_its_outputs(lab, kube):
    broker = lab.own_broker()
    kube.create(WIDGET("a"))
    parent = mapper(lab, rule={"deletionPolicy": "Retain"}).parent()
    kube.wait_for(OUTPUT, "a")
    broker.kill()
    parent.delete()
    broker.start()
    parent.wait_gone()
    assert "labels" not in kube.get(OUTPUT, "a")["metadata"]


def test_an_input_is_never_adopted_as_its_own_output(lab, kube):
    original = kube.create(OUTPUT("a", spec={"x": 1}))
    mapper(lab, inputs=[OUTPUT], rule={"adoptSelector": {}}).parent().wait_error("not this parent's")
    assert kube.get(OUTPUT, "a") == original


def test_the_resync_annotation_on_a_parent_maps_its_inputs_again(lab, kube):
    kube.create(WIDGET("a"))
    controller = mapper(lab)
    parent = controller.parent()
    kube.wait_for(OUTPUT, "a")
    parent.annotate({"hookbroker.io/resync": "1"})
    controller.hooks["map"].wait_for(lambda call: call.parent["metadata"]["annotations"]["hookbroker.io/resync"])


def test_a_changed_selector_maps_new_inputs_and_asks_tombstone_about_those_that_stop_matching(lab, kube):
    kube.create(WIDGET("a", labels={"chosen": "yes"}))
    kube.create(WIDGET("b", labels={"chosen": "no"}))
    parent = mapper(lab, tombstone=keep_all).parent(selector=CHOSEN)
    wait_outputs(kube, "a")

    parent.edit(selector={"matchLabels": {"chosen": "no"}})

    assert list(parent.wait_call(hook="tombstone")["outputs"][OUTPUT.key]) == ["a"]
    wait_outputs(kube, "ab")


def test_a_paused_parent_maps_nothing_and_catches_up_afterwards(lab, kube):
    kube.create(WIDGET("a", spec={"n": 1}))
    parent = mapper(lab).parent()
    wait_outputs(kube, "a")
    parent.annotate({"hookbroker.io/paused": "true"})
    witness = lab.composite(relatedResources=[WIDGET.rule()]).parent("witness")
    witness.sync_again()

    kube.create(WIDGET("b", spec={"n": 1}))
    kube.delete(WIDGET, "a")
    witness.wait_call(lambda call: list(call.related(WIDGET)) == ["b"])
    witness.sync_again()
    assert kube.names(OUTPUT) == {"a"}
    assert {name_of(call["input"]) for call in parent.calls("map")} == {"a"}

    parent.annotate({"hookbroker.io/paused": None})
    wait_outputs(kube, "b")


def test_the_delete_limit_keeps_the_outputs_of_inputs_that_go(lab, kube):
    for name in "ab":
        kube.create(WIDGET(name, spec={"n": 1}))
    controller = mapper(lab, deleteLimit={"objects": 0, "per": "1h"})
    controller.parent()
    wait_outputs(kube, "ab")

    kube.delete(WIDGET, "a")
    controller.wait_not_ready("deleteLimit")
    change(kube, "b", n=2)
    assert kube.names(OUTPUT) == {"a", "b"}


def test_its_calls_are_in_the_metrics(lab, kube):
    endpoints = Endpoints()
    lab.own_broker(*endpoints.flags)
    kube.create(WIDGET("a"))
    controller = mapper(lab)
    controller.parent()
    wait_outputs(kube, "a")

    labels = {"controller_name": controller.name, "controller_type": "MapController", "code": "200"}
    assert endpoints.total("metacontroller_map_requests_total", **labels)


def test_a_rolling_method_is_refused_at_admission(lab):
    spec = {
        "parentResource": PARENT.rule(),
        "inputResources": [WIDGET.rule()],
        "outputResources": [OUTPUT.rule("RollingRecreate")],
        "hooks": {"map": lab.hook().spec()},
    }
    with pytest.raises(ApiError, match="a rolling method is not allowed"):
        lab.create(MAP(lab.name, spec=spec))


def test_two_inputs_do_not_adopt_each_other(lab, kube):
    def replicate(call):
        return {"outputs": [OUTPUT(name) for name in "ab" if name != call["input"]["metadata"]["name"]]}

    inputs = [kube.create(OUTPUT(name)) for name in "ab"]
    mapper(lab, replicate, inputs=[OUTPUT], rule={"adoptSelector": {}}).parent().wait_error("not this parent's")
    assert [kube.get(OUTPUT, name) for name in "ab"] == inputs


def test_an_input_that_becomes_another_parents_output_loses_its_own_outputs(lab, kube):
    def copy(call):
        return {"outputs": [OUTPUT(call["input"]["metadata"]["name"] + "-copy")]}

    controller = mapper(lab, copy, inputs=[OUTPUT], rule={"adoptSelector": {}})
    for name in ("a-copy", "a"):
        kube.create(OUTPUT(name, labels={f"for-{name}": "yes"}))
    controller.parent("first", selector={"matchLabels": {"for-a-copy": "yes"}})
    kube.wait_for(OUTPUT, "a-copy-copy")
    controller.parent("second", selector={"matchLabels": {"for-a": "yes"}})
    kube.wait_gone(OUTPUT, "a-copy-copy")
