"""Children and related objects in another cluster."""

import json
import socket
from contextlib import contextmanager

import pytest

from tests.support.groups import answer_from_spec, declared, group, module_from_spec, wait_message, wait_states
from tests.support.kinds import (
    CLUSTER_ROLE,
    CONFIG_MAP,
    DEPLOYMENT,
    POD,
    SECRET,
    SERVICE_ACCOUNT,
    WIDGET,
    uid,
    version,
    workload_spec,
)
from tests.support.lab import rules_from_spec
from tests.support.proxy import Proxy
from tests.support.remote import FLEET, REMOTE_ONLY
from tests.support.roles import allow, token_of
from tests.support.waiting import eventually


def there(cluster, *children, name="far"):
    return group(name, *children, cluster=cluster.name)


def view(call, cluster):
    return call["clusters"][cluster.name]


@contextmanager
def stopped(fleet, proxy):
    fleet.plane.stop_api_server()
    try:
        yield
    finally:
        fleet.plane.start_api_server()
        fleet.plane.restart_controller_manager()


def hanging(fleet, proxy):
    return proxy.holding(lambda exchange: True)


@pytest.fixture
def proxy(lab, fleet):
    proxy = Proxy(fleet.plane)
    lab.cleanup.callback(proxy.close)
    return proxy


@pytest.fixture
def proxied(fleet, proxy):
    return fleet.register(fleet.plane.kubeconfig_for(server=proxy.url).read_text())


def test_remote_children_are_created_observed_repaired_pruned_and_removed_with_their_parent(fleet, kube):
    cluster, far = fleet.register(labels={"tier": "prod"}), fleet.kube
    assert cluster.wait_ready() and cluster.get()["status"]["version"].startswith("v1.")

    def sync(call):
        gateway = view(call, cluster).get("children", {}).get(REMOTE_ONLY.key, {}).get(f"{far.namespace}/gate", {})
        return {"groups": call.spec["groups"], "status": {"address": gateway.get("status", {}).get("address", "")}}

    kept = [CONFIG_MAP("a", data={"v": "1"}), REMOTE_ONLY("gate"), DEPLOYMENT("app", spec=workload_spec(replicas=1))]
    rules = [kind.rule() for kind in (CONFIG_MAP, REMOTE_ONLY, DEPLOYMENT)]
    parent = fleet.composite(sync, children=rules).parent(groups=[there(cluster, *kept, CONFIG_MAP("b"))])
    wait_states(parent, far="Ready")
    assert (far.names(CONFIG_MAP), kube.names(CONFIG_MAP)) == ({"a", "b"}, set())
    call = parent.poke()
    assert view(call, cluster)["labels"]["tier"] == "prod"
    assert REMOTE_ONLY.key not in call["children"]
    original = far.get(CONFIG_MAP, "a")["metadata"]
    assert "ownerReferences" not in original
    far.create(CONFIG_MAP("copy", labels=original["labels"], annotations=original["annotations"]))

    far.patch(REMOTE_ONLY, "gate", {"status": {"address": "10.0.0.1"}}, subresource="status")
    parent.wait_status(address="10.0.0.1")
    far.patch(CONFIG_MAP, "a", {"data": {"v": "drifted"}})
    far.wait_for(CONFIG_MAP, "a", lambda obj: obj["data"] == {"v": "1"})
    parent.edit(groups=[there(cluster, *kept)])
    far.wait_gone(CONFIG_MAP, "b")

    parent.delete()
    parent.wait_gone()
    assert (far.names(CONFIG_MAP), far.names(REMOTE_ONLY), far.names(DEPLOYMENT)) == ({"copy"}, set(), set())
    eventually(lambda: not far.list(POD), "the remote garbage collector")


def test_a_remote_related_object_wakes_the_parent_and_only_what_is_used_is_watched(fleet, proxy, proxied):
    fleet.kube.create(SECRET("key", data={"v": "MQ=="}))
    parent = fleet.composite(relatedResources=[SECRET.rule(names=["key"], cluster=proxied.name)]).parent()
    key = f"{fleet.kube.namespace}/key"
    assert parent.wait_call(lambda call: view(call, proxied)["related"][SECRET.key][key])["related"] == {}

    fleet.kube.patch(SECRET, "key", {"data": {"v": "Mg=="}})
    parent.wait_call(lambda call: view(call, proxied)["related"][SECRET.key][key]["data"] == {"v": "Mg=="})
    assert {exchange.path.rpartition("/")[2] for exchange in proxy.exchanges if exchange.is_watch} == {
        "configmaps",
        "secrets",
    }


@pytest.mark.parametrize("outage", [stopped, hanging])
def test_in_an_outage_home_goes_on_nothing_is_lost_and_all_catches_up(fleet, kube, proxy, proxied, outage):
    controller = fleet.composite()
    parent = controller.parent(children=[CONFIG_MAP("old")], groups=[there(proxied, CONFIG_MAP("old"))])
    wait_states(parent, far="Ready")

    before = len(parent.calls())
    with outage(fleet, proxy):
        down = parent.wait_call(lambda call: not view(call, proxied)["ready"], after=before)
        assert view(down, proxied).keys() == {"labels", "ready"}
        proxied.wait_not_ready()
        parent.edit(children=[CONFIG_MAP("new")], groups=[there(proxied, CONFIG_MAP("new"))])
        wait_message(parent, "far", "unreachable")
        parent.wait_event(proxied.name, reason="ClusterUnreachable")
        homebound = controller.parent("homebound", children=[CONFIG_MAP("passing")])
        kube.wait_for(CONFIG_MAP, "passing")
        homebound.edit(children=[])
        kube.wait_gone(CONFIG_MAP, "passing")
        assert kube.names(CONFIG_MAP) == {"old", "new"}

    eventually(lambda: kube.names(CONFIG_MAP) == fleet.kube.names(CONFIG_MAP) == {"new"})


def test_a_parent_deleted_in_an_outage_waits_through_a_restart_unless_its_cluster_is_given_up(
    lab, fleet, proxy, proxied
):
    broker = lab.own_broker()
    abandoned = fleet.register(fleet.plane.kubeconfig_for(server=proxy.url).read_text())
    controller = fleet.composite()
    patient, released = (
        controller.parent(name, groups=[there(cluster, CONFIG_MAP(name))])
        for name, cluster in (("patient", proxied), ("released", abandoned))
    )
    for parent in (patient, released):
        wait_states(parent, far="Ready")

    with proxy.refusing(lambda exchange: True, 503):
        broker.kill()
        patient.delete()
        released.delete()
        broker.start()
        for parent, cluster in ((patient, proxied), (released, abandoned)):
            wait_message(parent, f"cluster/{cluster.name}", "unreachable")
        abandoned.delete()
        released.wait_gone()
        assert patient.finalizers

    patient.wait_gone()
    assert fleet.kube.names(CONFIG_MAP) == {"released"}


def test_a_cluster_that_stops_matching_keeps_its_children(fleet):
    cluster = fleet.register()
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")

    before = len(parent.calls())
    cluster.label({FLEET: None})
    parent.wait_call(lambda call: not view(call, cluster)["ready"], after=before)
    parent.edit(groups=[])
    parent.sync_again()
    assert fleet.kube.names(CONFIG_MAP) == {"a"}


def test_rotated_credentials_take_effect_once_they_work_and_touch_no_child(fleet):
    far = fleet.kube
    for account in ("first", "second"):
        far.create(SERVICE_ACCOUNT(account))
        rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]}]
        allow(far, account, f"{far.namespace}-{account}", rules, everywhere=True)
    first, second = (fleet.plane.kubeconfig_for(token_of(far, name)).read_text() for name in ("first", "second"))
    cluster = fleet.register(first)
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")
    child = far.get(CONFIG_MAP, "a")

    fleet.set_kubeconfig(cluster.name, fleet.plane.kubeconfig_for("expired-token").read_text())
    assert "expired-token" not in cluster.wait_not_ready("401", "previous credentials")["message"]
    assert view(parent.poke(), cluster)["ready"]
    fleet.set_kubeconfig(cluster.name, second)
    cluster.wait_ready()
    far.delete(CLUSTER_ROLE, f"{far.namespace}-first")

    parent.edit(groups=[there(cluster, CONFIG_MAP("a"), CONFIG_MAP("b"))])
    far.wait_for(CONFIG_MAP, "b")
    assert version(far.get(CONFIG_MAP, "a")) == version(child)


@pytest.mark.parametrize("readable", [["configmaps"], ["configmaps", "namespaces"]], ids=["by address", "by UID"])
def test_a_rotated_token_lists_nothing_again(fleet, proxy, readable):
    far, tokens = fleet.kube, []
    for account in ("first", "second"):
        far.create(SERVICE_ACCOUNT(account))
        rules = [{"apiGroups": [""], "resources": readable, "verbs": ["*"]}]
        allow(far, account, f"{far.namespace}-{account}", rules, everywhere=True)
        tokens.append(token_of(far, account))
    first, second = (fleet.plane.kubeconfig_for(token, proxy.url).read_text() for token in tokens)
    cluster = fleet.register(first)
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")
    exchanges, calls = len(proxy.exchanges), len(parent.calls())

    def is_rotated(exchange):
        return exchange.headers["Authorization"] == f"Bearer {tokens[1]}"

    fleet.set_kubeconfig(cluster.name, second)
    eventually(lambda: sum(is_rotated(each) and each.path == "/version" for each in proxy.exchanges) > 1, "a probe")
    proxy.drop_watches()
    assert is_rotated(proxy.wait_for(lambda each: each.is_watch, after=exchanges))
    far.delete(CONFIG_MAP, "a")
    far.wait_for(CONFIG_MAP, "a")

    assert [each.path for each in proxy.exchanges[exchanges:] if each.query.get("limit", "1") != "1"] == []
    assert all(view(call, cluster)["ready"] for call in parent.calls()[calls:])


def test_a_kubeconfig_that_would_run_or_read_something_is_refused_before_anything_is_dialled(lab, fleet, tmp_path):
    (token := tmp_path / "token").write_text(fleet.plane.token)
    users = {
        "exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "touch", "args": [str(tmp_path / "ran")]},
        "auth-provider": {"name": "oidc"},
        "tokenFile": str(token),
        "client-key": str(token),
    }
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        config = json.loads(
            fleet.plane.kubeconfig_for(server=f"https://127.0.0.1:{server.getsockname()[1]}").read_text()
        )
        for field, value in users.items():
            config["users"][0]["user"] = {field: value}
            fleet.register(json.dumps(config)).wait_not_ready(field)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "ran").exists()


def test_a_malformed_or_missing_secret_is_on_the_condition_without_its_content(lab, fleet, kube):
    cluster = fleet.register("token: hunter2: {")
    assert "hunter2" not in cluster.wait_not_ready("kubeconfig")["message"] + lab.broker.log
    kube.delete(SECRET, cluster.name)
    cluster.wait_not_ready("does not exist")


def test_an_unlisted_cluster_or_a_namespace_outside_the_scope_fails_the_sync_with_nothing_written(fleet, kube):
    cluster, unselected = fleet.register(), fleet.register(labels={FLEET: "another"})
    parent = fleet.composite().parent(children=[CONFIG_MAP("near")], groups=[there(unselected, CONFIG_MAP("a"))])
    parent.wait_error("groups[0].cluster", unselected.name)
    cluster.wait_ready()
    parent.edit(groups=[there(cluster, CONFIG_MAP("a"), CONFIG_MAP("b", namespace="default"))])
    parent.wait_error("groups[0].children[1]", "scope: Cluster")
    assert kube.names(CONFIG_MAP) == fleet.kube.names(CONFIG_MAP) == set()


def test_another_homes_child_of_a_parent_of_the_same_name_is_never_touched(fleet, kube):
    cluster = fleet.register()
    controller = fleet.composite()
    parent = controller.parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")
    # Another home's controller, parent and cluster may have these very names. Only the parent's UID differs.
    theirs = fleet.kube.label(CONFIG_MAP, "a", {"hookbroker.io/parent-uid": "of-another-home"})

    parent.wait_error("not this parent's", "remove its label hookbroker.io/parent-uid")
    parent.delete()
    parent.wait_gone()
    assert fleet.kube.get(CONFIG_MAP, "a") == theirs


def test_home_goes_on_while_a_cluster_answers_probes_but_no_list(lab, fleet, kube, proxy):
    broker = lab.own_broker()
    cluster = fleet.register(fleet.plane.kubeconfig_for(server=proxy.url).read_text())
    cluster.wait_ready()
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")
    broker.kill()
    with proxy.holding(lambda exchange: "configmaps" in exchange.path):
        parent.edit(children=[CONFIG_MAP("home")])
        broker.start()
        kube.wait_for(CONFIG_MAP, "home")


def test_deleting_the_remote_cluster_releases_a_parent_with_a_related_rule_there(fleet):
    cluster = fleet.register()
    related = [SECRET.rule(names=["key"], cluster=cluster.name)]
    parent = fleet.composite(relatedResources=related, finalize={"finalized": True}).parent()
    parent.settle()
    cluster.delete()
    parent.wait_error("no RemoteCluster")
    parent.delete()
    parent.wait_gone()


def test_a_declared_group_lives_in_its_cluster_and_goes_when_it_is_switched_off(lab, fleet, kube):
    cluster, hook = fleet.register(), lab.hook(module_from_spec)
    groups = [declared("far", hook, cluster=cluster.name, enabledWhen="parent.spec.enabled")]
    parent = fleet.composite(None, groups=groups).parent(enabled=True, far={"children": [CONFIG_MAP("a")]})
    wait_states(parent, far="Ready")
    assert (fleet.kube.names(CONFIG_MAP), kube.names(CONFIG_MAP)) == ({"a"}, set())
    hook.wait_for(lambda call: list(call.children(CONFIG_MAP)) == ["a"])

    parent.edit(enabled=False)
    wait_states(parent, far="Disabled")
    assert fleet.kube.names(CONFIG_MAP) == set()


def test_a_decorator_has_remote_attachments_that_go_with_its_target(lab, fleet):
    cluster = fleet.register()
    cluster.wait_ready()
    controller = lab.decorator(answer_from_spec, clusterSelector=fleet.selector)
    target = controller.parent(groups=[there(cluster, CONFIG_MAP("a"))])
    target.wait_call(lambda call: view(call, cluster)["attachments"][CONFIG_MAP.key][f"{lab.name}/a"])

    target.delete()
    target.wait_gone()
    assert fleet.kube.names(CONFIG_MAP) == set()


def test_without_a_cluster_selector_no_cluster_is_shown_read_or_written(lab, fleet):
    cluster = fleet.register()
    cluster.wait_ready()
    writing = lab.composite(answer_from_spec).parent("writing", groups=[there(cluster, CONFIG_MAP("a"))])
    reading = lab.composite(relatedResources=[SECRET.rule(cluster=cluster.name)]).parent("reading")

    writing.wait_error("groups[0].cluster", cluster.name)
    reading.wait_error(cluster.name, "clusterSelector")
    assert "clusters" not in writing.wait_call()
    assert (reading.calls(), fleet.kube.names(CONFIG_MAP)) == ([], set())


def test_a_cluster_that_appears_is_relabelled_or_goes_wakes_the_parents(fleet):
    parent = fleet.composite().parent()
    assert parent.settle()["clusters"] == {}

    cluster = fleet.register()
    parent.wait_call(lambda call: view(call, cluster)["ready"])
    parent.settle()
    cluster.label({"tier": "prod"})
    parent.wait_call(lambda call: view(call, cluster)["labels"]["tier"] == "prod")
    parent.settle()
    before = len(parent.calls())
    cluster.delete()
    parent.wait_call(lambda call: call["clusters"] == {}, after=before)


def test_nothing_is_pruned_while_the_cluster_of_a_related_rule_is_unreachable(fleet, kube):
    cluster = fleet.register("not a kubeconfig")
    parent = fleet.composite(relatedResources=[SECRET.rule(cluster=cluster.name)]).parent(children=[CONFIG_MAP("old")])
    kube.wait_for(CONFIG_MAP, "old")

    parent.edit(children=[CONFIG_MAP("new")])
    parent.wait_event(cluster.name, reason="ClusterUnreachable")
    parent.sync_again()
    assert kube.names(CONFIG_MAP) == {"old", "new"}

    fleet.set_kubeconfig(cluster.name, fleet.plane.kubeconfig.read_text())
    kube.wait_gone(CONFIG_MAP, "old")


def test_a_deleted_parent_waits_for_a_cluster_that_stopped_matching(fleet):
    cluster = fleet.register()
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    wait_states(parent, far="Ready")
    before = len(parent.calls())
    cluster.label({FLEET: None})
    parent.wait_call(lambda call: not view(call, cluster)["ready"], after=before)

    parent.delete()
    wait_message(parent, f"cluster/{cluster.name}", "unreachable")
    assert fleet.kube.names(CONFIG_MAP) == {"a"}

    cluster.label({FLEET: fleet.lab.name})
    parent.wait_gone()
    assert fleet.kube.names(CONFIG_MAP) == set()


def test_follow_stays_in_its_rules_cluster_and_scope_limits_namespaces_there(lab, fleet, kube):
    cluster = fleet.register()
    fleet.kube.create(WIDGET("account", spec={"secret": "key"}))
    far = fleet.kube.create(SECRET("key"))
    kube.create(SECRET("key"))
    follow = [SECRET.rule(namesFrom="source.spec.secret")]
    rule = WIDGET.rule(cluster=cluster.name, namespaceFrom="parent.spec.look", follow=follow)
    parent = fleet.composite(relatedResources=[rule]).parent(look=lab.name)

    call = parent.wait_call(lambda call: view(call, cluster)["related"][SECRET.key])
    assert [uid(secret) for secret in view(call, cluster)["related"][SECRET.key].values()] == [uid(far)]
    assert call["related"] == {}

    parent.edit(look="default")
    parent.wait_error("namespaceFrom", "scope: Cluster")


def test_a_namesake_takes_back_a_remote_child_that_was_released(fleet):
    cluster = fleet.register()
    controller = fleet.composite(children=[CONFIG_MAP.rule(deletionPolicy="Retain")])
    groups = [group("far", CONFIG_MAP("a"), cluster=cluster.name)]
    first = controller.parent(groups=groups)
    wait_states(first, far="Ready")
    child = fleet.kube.get(CONFIG_MAP, "a")
    first.delete()
    first.wait_gone()

    second = controller.parent(groups=groups)
    wait_states(second, far="Ready")
    taken = fleet.kube.get(CONFIG_MAP, "a")
    assert (uid(taken), taken["metadata"]["labels"]["hookbroker.io/parent-uid"]) == (uid(child), second.uid)


def test_credentials_that_may_not_list_are_on_the_condition_and_home_goes_on(fleet, kube):
    fleet.kube.create(SERVICE_ACCOUNT("powerless"))
    token = token_of(fleet.kube, "powerless")
    cluster = fleet.register(fleet.plane.kubeconfig_for(token).read_text())
    fleet.composite().parent(children=[CONFIG_MAP("near")], groups=[there(cluster, CONFIG_MAP("a"))])

    assert token not in cluster.wait_not_ready("configmaps", "forbidden")["message"]
    eventually(lambda: kube.names(CONFIG_MAP) == {"near"}, "the child at home")


def test_the_kubeconfig_may_be_under_another_key(lab, fleet, kube):
    cluster = fleet.register("not a kubeconfig")
    cluster.wait_not_ready("kubeconfig")
    kube.patch(SECRET, cluster.name, {"stringData": {"admin.conf": fleet.plane.kubeconfig.read_text()}})

    cluster.edit(kubeconfigSecretRef={"key": "admin.conf"})

    assert cluster.wait_ready()["reason"] == "Connected"


def test_finalizing_waits_for_the_cluster_of_a_related_rule_until_that_is_given_up(fleet):
    cluster = fleet.register("nonsense")
    cluster.wait_not_ready()
    rules = [SECRET.rule(cluster=cluster.name)]
    parent = fleet.composite(relatedResources=rules, finalize={"finalized": True}).parent()
    parent.settle()
    parent.delete()
    parent.wait_event("finalizing", cluster.name, reason="ClusterUnreachable")
    assert parent.finalizers

    cluster.delete()
    parent.wait_gone()


def test_a_parent_goes_after_credentials_that_could_not_create_its_child_were_replaced(fleet):
    far = fleet.kube
    far.create(SERVICE_ACCOUNT("reader"))
    rules = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "watch"]}]
    allow(far, "reader", f"{far.namespace}-reader", rules, everywhere=True)
    cluster = fleet.register(fleet.plane.kubeconfig_for(token_of(far, "reader")).read_text())
    parent = fleet.composite().parent(groups=[there(cluster, CONFIG_MAP("a"))])
    parent.wait_error("cannot create", "forbidden")
    fleet.set_kubeconfig(cluster.name, fleet.plane.kubeconfig.read_text())
    far.wait_for(CONFIG_MAP, "a")

    parent.delete()

    parent.wait_gone()
    assert far.names(CONFIG_MAP) == set()


def test_finalizing_waits_for_the_cluster_of_a_related_rule_that_stopped_matching(fleet, kube):
    def copies(call):
        secrets = call["clusters"].get(cluster.name, {}).get("related", {}).get(SECRET.key, {})
        return {"children": [CONFIG_MAP("copy") for _ in secrets], "finalized": not secrets}

    cluster = fleet.register()
    fleet.kube.create(SECRET("source"))
    parent = fleet.composite(copies, finalize=copies, relatedResources=[SECRET.rule(cluster=cluster.name)]).parent()
    kube.wait_for(CONFIG_MAP, "copy")
    parent.delete()
    parent.wait_call(hook="finalize")

    cluster.label({FLEET: None})

    parent.wait_error(cluster.name, "clusterSelector")
    assert kube.names(CONFIG_MAP) == {"copy"}
    cluster.delete()
    parent.wait_gone()


@pytest.mark.parametrize("named_by", ["groups", "rules"])
def test_an_older_revision_that_names_a_cluster_which_was_given_up_holds_nothing_up(fleet, kube, named_by):
    cluster = fleet.register()
    cluster.wait_ready()
    uses = {"groups": [there(cluster, CONFIG_MAP("a"))], "rules": [SECRET.rule(cluster=cluster.name)]}
    controller = fleet.composite(children=[CONFIG_MAP.rule("RollingInPlace")], related=rules_from_spec)
    parent = controller.parent(children=[CONFIG_MAP("old")], **{named_by: uses[named_by]})
    kube.wait_for(CONFIG_MAP, "old")
    cluster.delete()
    parent.wait_error(cluster.name, "clusters")

    parent.edit(children=[], **{named_by: []})

    kube.wait_gone(CONFIG_MAP, "old")
