"""What the SDK answers on a hook's behalf destroys nothing that the hook's author did not give up."""

import pytest
from fastapi.testclient import TestClient

from broker import sdk
from broker.model import names
from broker.sdk.kinds import ConfigMap, Job, Secret
from tests.support.groups import declared
from tests.support.hook import Reply
from tests.support.kinds import CONFIG_MAP, JOB, PARENT, SECRET, pod_spec, uid

STRATEGIES = ["dynamic-apply", "server-side-apply"]


class Parent(sdk.Object, api_version=PARENT.api_version): ...


def served(app, path):
    return lambda call: TestClient(app).post(path, content=call.raw).raise_for_status().json()


def keeping(lab, kind, rule, strategy):
    """A controller whose hook returns the spec's `children`, or keeps the one named a while the spec says `keep`."""
    app = sdk.CompositeController(Parent)
    app.sync(lambda parent, call: call.keep(kind, "a") if parent.spec.get("keep") else parent.spec["children"])
    return lab.composite(served(app, "/sync"), version="v2", applyStrategy=strategy, children=[rule])


def test_a_parent_that_an_earlier_version_of_the_hook_refused_keeps_its_related_objects(lab, kube):
    class SmallSpec(sdk.Model):
        size: int = 1

    class Earlier(Parent):
        spec: SmallSpec

    def hook_for(kind):
        app = sdk.CompositeController(kind)
        app.related(lambda _: [Secret])
        app.sync(lambda _, call: [ConfigMap.new(key.split("/")[1]) for key in call.related.raw.get(SECRET.key, ())])
        return {name: served(app, f"/{name}") for name in ("sync", "related")}

    kube.create(SECRET("a"))
    controller = lab.composite(**hook_for(Earlier), version="v2")
    parent, child = controller.parent(), kube.wait_for(CONFIG_MAP, "a")
    parent.edit(size="large")
    parent.wait_event("spec.size", reason="InvalidSpec")

    for name, answer in hook_for(Parent).items():
        controller.hooks[name].answer = answer
    kube.label(CONFIG_MAP, "a", {"touched": "yes"})
    parent.wait_call(lambda call: call.children(CONFIG_MAP)[f"{lab.name}/a"]["metadata"]["labels"]["touched"])
    parent.sync_again()
    assert uid(kube.get(CONFIG_MAP, "a")) == uid(child)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("method", ["OnDelete", "InPlace"])
def test_keep_does_not_end_the_protection_that_an_unwritten_response_asked_for(lab, kube, method, strategy):
    parent = keeping(lab, ConfigMap, CONFIG_MAP.rule(method), strategy).parent(
        children=[CONFIG_MAP("a", immutable=True, data={"k": "1"})]
    )
    kube.wait_for(CONFIG_MAP, "a")
    retained = {names.DELETION_POLICY: "Retain"}
    parent.edit(children=[CONFIG_MAP("a", immutable=True, data={"k": "2"}, annotations=retained)])
    kube.wait_for(CONFIG_MAP, "a", lambda child: child["metadata"]["annotations"][names.RETAIN])
    parent.edit(keep=True)
    parent.settle()
    parent.edit(keep=False, children=[])
    parent.sync_again()
    assert kube.find(CONFIG_MAP, "a")


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("kind", [Job, Secret])
def test_to_keep_a_child_and_then_ask_for_it_as_before_does_not_recreate_it(lab, kube, kind, strategy):
    pod = pod_spec(resources={"limits": {"cpu": "1000m"}}) | {"restartPolicy": "Never"}
    wanted = JOB("a", spec={"template": {"spec": pod}}) if kind is Job else SECRET("a")
    stored = kube.kind_of(wanted)
    parent = keeping(lab, kind, stored.rule("Recreate"), strategy).parent(children=[wanted])
    child = kube.wait_for(stored, "a")
    for keep in (True, False):
        parent.edit(keep=keep)
        parent.settle()
        assert uid(kube.get(stored, "a")) == uid(child)


@pytest.mark.parametrize("is_used", [False, True])
def test_a_cluster_that_is_down_holds_only_the_deleted_parents_that_use_it(lab, kube, fleet, is_used):
    cluster, app = fleet.register(), sdk.CompositeController(Parent)
    far = [sdk.Group("far", [ConfigMap.new("far")], cluster=cluster.name)] * is_used
    app.sync(lambda parent, call: [ConfigMap.new("a"), *far])
    app.finalize(lambda parent, call: None)
    parent = fleet.composite(served(app, "/sync"), finalize=served(app, "/finalize"), version="v2").parent()
    (fleet.kube if is_used else kube).wait_for(CONFIG_MAP, "far" if is_used else "a")
    kube.delete(SECRET, cluster.name)
    cluster.wait_not_ready()

    parent.delete()

    if is_used:
        parent.wait_event("finalizing waits", reason="ClusterUnreachable")
        assert any(name.startswith("metacontroller.io/") for name in parent.finalizers)
    else:
        parent.wait_gone()


def finalizing(lab, finalize, **options):
    app = sdk.CompositeController(Parent)
    app.sync(lambda parent, call: [ConfigMap.new("a")])
    app.finalize(finalize)
    parent = lab.composite(served(app, "/sync"), finalize=served(app, "/finalize"), version="v2", **options).parent()
    lab.kube.wait_for(CONFIG_MAP, "a")
    parent.delete()
    return parent


@pytest.mark.parametrize("empty", [list, iter])
def test_an_empty_group_from_finalize_holds_no_parent(lab, empty):
    finalizing(lab, lambda parent, call: [sdk.Group("db", empty([]))]).wait_gone()


def test_a_group_from_a_declared_groups_hook_is_refused(lab, kube, caplog):
    app = sdk.CompositeController(Parent)

    @app.group("db")
    def db(parent, call):
        return [sdk.Group("inner", [ConfigMap.new("a")]) if parent.spec.get("grouped") else ConfigMap.new("a")]

    client = TestClient(app, raise_server_exceptions=False)

    def hook(call):
        reply = client.post("/groups/db", content=call.raw)
        return reply.json() if reply.is_success else Reply(status=reply.status_code)

    parent = lab.composite({}, groups=[declared("db", lab.hook(hook))]).parent(grouped=False)
    child = kube.wait_for(CONFIG_MAP, "a")

    parent.edit(grouped=True)

    parent.wait_event("500")
    assert "only sync and finalize can return a Group" in caplog.text
    assert uid(kube.get(CONFIG_MAP, "a")) == uid(child)


def test_finalize_can_end_while_its_last_child_exists(lab, kube):
    def finalize(parent, call):
        if (backup := call.children.get(ConfigMap, "backup")) and "done" in backup.metadata.labels:
            call.finish()
        return [ConfigMap.new("backup"), *call.keep(ConfigMap, "a")]

    parent = finalizing(lab, finalize)
    kube.wait_for(CONFIG_MAP, "backup")
    parent.sync_again("finalize")

    kube.label(CONFIG_MAP, "backup", {"done": "yes"})

    parent.wait_gone()
