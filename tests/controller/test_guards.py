"""`deleteLimit`, `serviceAccountRef` and `--namespaces`."""

from tests.kinds.test_map import mapper
from tests.support.commands import saved
from tests.support.groups import answer_from_spec, group, wait_states
from tests.support.kinds import COMPOSITE, CONFIG_MAP, PARENT, SECRET, SERVICE_ACCOUNT, WIDGET, uid
from tests.support.roles import allow, forbidden, least_privileged, rule
from tests.support.waiting import eventually

RESYNC = "hookbroker.io/resync"


def one_child(call):
    return {"children": [CONFIG_MAP(call.parent["metadata"]["name"])]}


def test_a_hook_that_turns_empty_for_200_parents_loses_no_more_than_the_limit_also_after_a_restart(lab, kube):
    broker = lab.own_broker()
    controller = lab.composite(one_child, deleteLimit={"objects": 10, "per": "1h"}, resyncPeriodSeconds=1)
    parents = [controller.parent(f"p{number}") for number in range(200)]
    eventually(lambda: len(kube.list(CONFIG_MAP)) == 200)

    controller.sync.answer = {}
    controller.wait_not_ready("deleteLimit", RESYNC)
    eventually(lambda: len(kube.list(CONFIG_MAP)) == 190)
    broker.kill()
    broker.start()
    controller.sync.answer = {"status": {"written": True}}
    eventually(lambda: all(parent.get("status", {}).get("written") for parent in kube.list(PARENT)))
    assert len(kube.list(CONFIG_MAP)) == 190
    controller.wait_not_ready("deleteLimit")
    spared = next(parent for parent in parents if kube.find(CONFIG_MAP, parent.name))
    spared.wait_event("deleteLimit", reason="DeleteLimit")

    controller.sync.answer = lambda call: {} if uid(call.parent) == spared.uid else one_child(call)
    eventually(lambda: len(kube.list(CONFIG_MAP)) == 200)
    controller.annotate({RESYNC: "1"})
    controller.wait_ready()
    kube.wait_gone(CONFIG_MAP, spared.name)


def test_a_release_after_the_hook_is_mended_does_not_let_its_next_mistake_through(lab, kube):
    controller = lab.composite(deleteLimit={"objects": 1, "per": "1h"})
    children = [CONFIG_MAP(name) for name in "abc"]
    parent = controller.parent(children=children)
    parent.settle()
    parent.edit(children=[])
    controller.wait_not_ready("deleteLimit")
    parent.edit(children=children)
    parent.sync_again()
    controller.annotate({RESYNC: "1"})
    controller.wait_ready()

    parent.edit(children=[])
    controller.wait_not_ready("deleteLimit")
    assert kube.names(CONFIG_MAP) == set("abc")


def test_a_standby_that_missed_a_release_does_not_let_as_many_through_again(lab, kube):
    flags, proxy = ["--leader-election", f"--leader-election-namespace={lab.name}"], lab.proxy()
    leader = lab.own_broker(*flags)
    controller = lab.composite(deleteLimit={"objects": 1, "per": "1h"})
    parent = controller.parent(children=[CONFIG_MAP(name) for name in "abcd"])
    kube.wait_for(CONFIG_MAP, "d")
    parent.edit(children=[CONFIG_MAP(name) for name in "cd"])
    controller.wait_not_ready("deleteLimit")
    lab.own_broker(*flags, proxy=proxy)
    eventually(lambda: proxy.open_watches(COMPOSITE))
    proxy.silence_watches(COMPOSITE)
    controller.annotate({RESYNC: "1"})
    controller.wait_ready()
    parent.settle()

    controller.sync.answer = {"status": {"written": True}}
    leader.stop()
    parent.wait_status(written=True)
    assert kube.names(CONFIG_MAP) == set("cd")


def test_a_sync_that_would_pass_the_limit_deletes_none_and_recreating_counts_but_clean_up_does_not(lab, kube):
    rules = [CONFIG_MAP.rule("Recreate"), WIDGET.rule(scope="Cluster")]
    controller = lab.composite(children=rules, deleteLimit={"objects": 2, "per": "1h"})
    away = kube.within(lab.namespace())
    leaving = controller.parent("leaving", children=[WIDGET(name, namespace=away.namespace) for name in "xyz"])
    parent = controller.parent(children=[CONFIG_MAP(name) for name in "abc"])
    parent.settle()

    parent.edit(children=[CONFIG_MAP("a", data={"new": "1"}), CONFIG_MAP("d")])
    kube.wait_for(CONFIG_MAP, "d")
    controller.wait_not_ready("deleteLimit")
    assert [verb for verb, _ in lab.audit.writes(CONFIG_MAP)] == ["create"] * 4

    eventually(lambda: len(away.list(WIDGET)) == 3)
    leaving.delete()
    leaving.wait_gone()
    assert away.list(WIDGET) == []


def test_children_and_patches_are_written_as_the_account_and_only_where_it_may(lab, kube):
    account = {"namespace": lab.name, "name": "tenant"}
    controller = lab.composite(
        lambda call: call.spec,
        children=[CONFIG_MAP.rule(scope="Cluster")],
        patchResources=[WIDGET.rule()],
        serviceAccountRef=account,
    )
    controller.wait_not_ready("ServiceAccount", "tenant", "does not exist")
    allow(kube, "tenant", "tenant", [rule(PARENT, "list"), rule(CONFIG_MAP, "list", "create"), rule(WIDGET, "patch")])
    kube.create(SERVICE_ACCOUNT("tenant"))
    kube.create(WIDGET("target"))
    elsewhere = lab.namespace()
    children = [CONFIG_MAP("near"), CONFIG_MAP("far", namespace=elsewhere)]
    parent = controller.parent(children=children, patches=[WIDGET("target", spec={"a": 1})], status={"a": 1})

    parent.wait_error("far", "forbidden")
    parent.wait_status(a=1)
    kube.wait_for(WIDGET, "target", lambda obj: obj["spec"] == {"a": 1})
    assert (kube.names(CONFIG_MAP), kube.names(CONFIG_MAP, namespace=elsewhere)) == ({"near"}, set())
    writers = {
        request.user for kind in (CONFIG_MAP, WIDGET) for request in lab.audit.requests(kind) if request.is_write
    }
    assert writers == {f"system:serviceaccount:{lab.name}:tenant"}


def test_a_hook_is_shown_only_what_the_account_may_list(lab, kube):
    kube.create(SERVICE_ACCOUNT("tenant"))
    allow(kube, "tenant", "tenant", [rule(kind, "list") for kind in (PARENT, CONFIG_MAP)])
    for place in (lab.name, lab.namespace()):
        kube.create(SECRET("key", namespace=place, labels={"of": lab.name}))
    everywhere = SECRET.rule(scope="Cluster", labelSelector={"matchLabels": {"of": lab.name}})
    account = {"namespace": lab.name, "name": "tenant"}
    parent = lab.composite(relatedResources=[everywhere], serviceAccountRef=account).parent()

    parent.wait_error("tenant", "may not list", "secrets")
    assert parent.calls() == []
    allow(kube, "tenant", "secrets", [rule(SECRET, "list")])
    assert list(parent.wait_call().related(SECRET)) == ["key"]


def test_the_printed_roles_cover_impersonation_credentials_and_the_finalizer_policy(lab, kube, tmp_path):
    kube.create(SERVICE_ACCOUNT("tenant"))
    kube.create(SECRET("login", stringData={"token": "letmein"}))
    lab.own_broker().kill()  # so that no other serves the controller
    login = {"authorization": {"secretRef": {"namespace": lab.name, "name": "login", "key": "token"}}}
    account = {"namespace": lab.name, "name": "tenant"}
    controller = lab.composite(finalize={}, webhook=login, serviceAccountRef=account, finalizerPolicy="Remove")
    lab.own_broker(token=least_privileged(kube, saved(tmp_path / "controller.json", controller.get())))

    parent = controller.parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")
    assert parent.wait_call().headers["Authorization"] == "Bearer letmein"
    controller.delete()
    kube.wait_gone(COMPOSITE, controller.name)
    assert (parent.finalizers, forbidden(lab)) == ([], [])


def test_with_namespaces_nothing_outside_them_is_watched_written_or_taken_for_empty(lab, kube, tmp_path):
    second, outside = lab.namespace(), lab.namespace()
    flag = f"--namespaces={lab.name},{second}"
    lab.own_broker().kill()
    controller = lab.composite(
        children=[CONFIG_MAP.rule(scope="Cluster")],
        relatedResources=[WIDGET.rule(scope="Cluster", namespaceFrom="parent.spec.look")],
    )
    lab.own_broker(flag, token=least_privileged(kube, saved(tmp_path / "controller.json", controller.get()), flag))
    stranger = controller.parent("stranger", metadata={"namespace": outside}, look="")
    parent = controller.parent(children=[CONFIG_MAP("a", namespace=second)], look=second)
    kube.wait_for(CONFIG_MAP, "a", namespace=second)

    parent.edit(look=outside, children=[])
    parent.wait_error(outside, "--namespaces", "relatedResources[0]")
    parent.edit(look="", children=[CONFIG_MAP("b", namespace=outside)])
    parent.wait_error(outside, "--namespaces", "children[0]")
    assert kube.find(CONFIG_MAP, "a", namespace=second)
    assert (stranger.calls(), forbidden(lab)) == ([], [])


def tenant(lab, kube, *rules):
    kube.create(SERVICE_ACCOUNT("tenant"))
    allow(kube, "tenant", "tenant", list(rules))
    return {"namespace": lab.name, "name": "tenant"}


def test_a_related_hook_is_not_shown_a_parent_that_the_account_may_not_list(lab, kube):
    ref = tenant(lab, kube, rule(CONFIG_MAP, "list"))
    controller = lab.decorator({}, parent=SECRET, related={}, serviceAccountRef=ref)
    parent = controller.create_parent(SECRET("key", stringData={"password": "hunter2"}))
    parent.wait_error("may not list")
    assert [call.parent["data"] for call in controller.hooks["related"].calls] == []


def test_a_refused_delete_does_not_trip_the_brake(lab, kube):
    ref = tenant(lab, kube, rule(PARENT, "list"), rule(CONFIG_MAP, "list", "create"))
    controller = lab.composite(serviceAccountRef=ref, deleteLimit={"objects": 3, "per": "1h"})
    parent = controller.parent(children=[CONFIG_MAP("a")])
    kube.wait_for(CONFIG_MAP, "a")
    parent.edit(children=[])
    parent.wait_error("cannot delete")
    for _ in range(3):
        parent.sync_again()
    allow(kube, "tenant", "deleting", [rule(CONFIG_MAP, "delete")])
    kube.wait_gone(CONFIG_MAP, "a")


def test_a_namespace_that_holds_the_account_and_a_parent_can_be_deleted(lab, kube):
    ref = tenant(lab, kube, rule(PARENT, "list"), rule(CONFIG_MAP, "*"))
    controller = lab.composite(answer_from_spec, serviceAccountRef=ref)
    parent = controller.parent(groups=[group("g", CONFIG_MAP("a"))])
    wait_states(parent, g="Ready")
    kube.delete(SERVICE_ACCOUNT, "tenant")  # as the namespace controller would
    controller.wait_not_ready("tenant")
    kube.delete(CONFIG_MAP, "a")
    parent.delete()
    parent.wait_gone()


def test_children_and_inputs_that_the_account_may_not_list_reach_no_hook(lab, kube):
    kube.create(SERVICE_ACCOUNT("tenant"))
    kube.create(SECRET("input"))
    allow(kube, "tenant", "tenant", [rule(PARENT, "list"), rule(CONFIG_MAP, "create")])
    account = {"namespace": lab.name, "name": "tenant"}
    parent = lab.composite(serviceAccountRef=account).parent(children=[CONFIG_MAP("a")])
    mapping = mapper(lab, inputs=[SECRET], serviceAccountRef=account).parent("mapping")

    parent.wait_error("may not list", "configmaps")
    mapping.wait_error("may not list", "secrets")
    assert kube.find(CONFIG_MAP, "a") and not any(call.children(CONFIG_MAP) for call in parent.calls())
    assert mapping.calls("map") == []
