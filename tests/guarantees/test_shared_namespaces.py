"""A Namespace is one input's or controller's child, and holds another's."""

from tests.guarantees.helpers import let_broker_work, no_broker
from tests.guarantees.test_cascades import assert_namespace_stays, from_input
from tests.kinds.test_map import mapper
from tests.support.kinds import CONFIG_MAP, NAMESPACE, WIDGET
from tests.support.waiting import eventually


def shared_namespace(lab, kube, hook=from_input):
    """Input a has a Namespace, and input b a ConfigMap in it."""
    name = lab.unique_name()
    inside = kube.within(name)
    controller = mapper(lab, hook, outputs=(NAMESPACE, CONFIG_MAP), rule={"scope": "Cluster"})
    parent = controller.parent()
    kube.create(WIDGET("a", spec={"outputs": [NAMESPACE(name)]}))
    controller.hooks["map"].wait_for(lambda call: call["outputs"][NAMESPACE.key])
    kube.wait_for(NAMESPACE, name, lambda obj: obj["status"]["phase"] == "Active")
    let_broker_work(lab)
    kube.create(WIDGET("b", spec={"outputs": [CONFIG_MAP("b", namespace=name)]}))
    controller.hooks["map"].wait_for(lambda call: call["outputs"][CONFIG_MAP.key])
    return controller, parent, inside


def test_a_namespace_stays_for_an_output_that_went_just_before_the_holders_input(lab, kube):
    controller, _, inside = shared_namespace(lab, kube)
    hook = controller.hooks["map"]
    with hook.held():
        before = len(hook.calls)
        inside.delete(CONFIG_MAP, "b")
        eventually(lambda: any(not call["outputs"][CONFIG_MAP.key] for call in hook.calls[before:]), "b's call")
        kube.delete(WIDGET, "a")
        assert_namespace_stays(lab, inside.namespace)
    inside.wait_for(CONFIG_MAP, "b")


def test_a_namespace_stays_for_an_output_whose_recreation_a_restart_interrupts(lab, kube):
    lab.own_broker()
    _, _, inside = shared_namespace(lab, kube)
    kube.delete(WIDGET, "a")
    assert_namespace_stays(lab, inside.namespace)
    with no_broker(lab):
        inside.delete(CONFIG_MAP, "b")
    assert_namespace_stays(lab, inside.namespace)
    inside.wait_for(CONFIG_MAP, "b")


def test_a_change_of_one_input_does_not_call_the_hook_for_the_input_with_its_namespace(lab, kube):
    controller, _, inside = shared_namespace(lab, kube)
    hook = controller.hooks["map"]
    kube.label(WIDGET, "a", {"n": "1"})
    hook.wait_for(lambda call: call["input"]["metadata"]["labels"])
    let_broker_work(lab)
    before = len(hook.calls)
    kube.patch(WIDGET, "b", {"spec": {"outputs": [CONFIG_MAP("b", namespace=inside.namespace, data={"n": "2"})]}})
    inside.wait_for(CONFIG_MAP, "b", lambda obj: obj["data"])
    let_broker_work(lab)
    assert {call["input"]["metadata"]["name"] for call in hook.calls[before:]} == {"b"}
