"""The cluster in memory, with controllers of each kind."""

import socket
import textwrap

import pytest

from broker.sdk.kinds import ConfigMap, PersistentVolumeClaim, Pod, Secret
from broker.testing.cluster import RefusedError
from broker.testing.memory import MemoryCluster
from tests.support.commands import saved
from tests.support.process import ROOT

EXAMPLES = ROOT / "hooks-examples"
HOOK = """
    import time
    from broker import sdk
    from broker.sdk.kinds import ConfigMap, Secret

    class Spec(sdk.Model):
        mode: str = "plain"

    class Thing(sdk.CustomResource, api_version="kit.test/v1"):
        spec: Spec

    app = sdk.CompositeController(Thing, children=[ConfigMap], related=[Secret], patches=[Secret])

    @app.sync
    def sync(thing, call):
        assert thing.spec.mode != "crash", "it crashed"
        for secret in call.related.all(Secret) if thing.spec.mode == "patch" else ():
            call.patch(secret, {"metadata": {"labels": {"by": thing.name}}})
        return [ConfigMap.new(thing.name, data={"v": str(time.time_ns()) if thing.spec.mode == "clock" else "1"})]

    @app.mutate
    def mutate(thing, review):
        thing.metadata.labels["operation"] = review.operation
        if thing.spec.mode == "rename":
            thing.metadata.name = "other"

    @app.validate
    def validate(thing, review):
        if thing.spec.mode == "forbidden":
            raise sdk.PermanentError("not that mode")
"""


def thing(name="a", **spec):
    return {"apiVersion": "kit.test/v1", "kind": "Thing", "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    (tmp_path / "hook.py").write_text(textwrap.dedent(HOOK))
    for method in ("bind", "connect"):
        monkeypatch.setattr(socket.socket, method, lambda *_: pytest.fail("it used a port"))
    with MemoryCluster(tmp_path) as cluster:
        yield cluster


def test_a_hook_that_crashes_or_never_settles_fails_the_test(cluster):
    with pytest.raises(AssertionError, match=r"the sync of a failed.*it crashed"):
        cluster.apply(thing(mode="crash"))
    cluster.allow_failures = True
    cluster.settle()
    with pytest.raises(AssertionError, match=r"not settled.*update ConfigMap default/a"):
        cluster.apply(thing(mode="clock"))


def test_the_schema_and_the_admission_hooks_judge_a_parent(cluster):
    cluster.apply(thing())
    assert cluster.get("Thing", "a").metadata.labels == {"operation": "CREATE"}
    for spec, message in [
        ({"mode": "forbidden"}, "not that mode"),
        ({"mode": "rename"}, "may not change metadata.name"),
        ({"mode": 3}, "spec.mode"),
        ({"mod": "x"}, "spec.mod"),
    ]:
        with pytest.raises(RefusedError, match=message):
            cluster.edit("Thing", "a", spec=spec)
    assert cluster.get("things.kit.test", "a").spec == {"mode": "plain"}


def test_a_patch_is_applied_and_withdrawn(cluster):
    cluster.apply(Secret.new("s", labels={"own": "1"}), thing(mode="patch"))
    assert cluster.get(Secret, "s").metadata.labels == {"own": "1", "by": "a"}
    cluster.restart_broker()
    cluster.delete("Thing", "a")
    assert (cluster.get(Secret, "s").metadata.labels, cluster.names("Thing")) == ({"own": "1"}, [])


@pytest.mark.parametrize(("cascade", "left"), [("Background", []), ("Foreground", []), ("Orphan", ["a"])])
def test_the_garbage_collector_follows_the_cascade(cluster, cascade, left):
    cluster.apply(thing())
    cluster.delete("Thing", "a", cascade=cascade)
    assert (cluster.names("Thing"), cluster.names(ConfigMap)) == ([], left)


def test_captured_objects_keep_their_identity_so_nothing_is_recreated(cluster, tmp_path):
    cluster.namespace = "production"
    cluster.apply(thing())
    child = cluster.get(ConfigMap, "a")
    (captured := tmp_path / "captured").mkdir()
    saved(captured / "objects.yaml", child.raw, cluster.get("Thing", "a").raw, *cluster.project.controllers)
    with MemoryCluster(tmp_path) as other:
        other.load("captured")
        assert (other.namespace, other.get(ConfigMap, "a").uid) == ("production", child.uid)


def test_a_rolling_update_moves_one_pod_at_a_time():
    with MemoryCluster(EXAMPLES / "ordered-set") as cluster:
        cluster.apply("sample.yaml")
        for number in range(3):
            assert len(cluster.names(Pod)) == number + 1
            cluster.make_ready(Pod, f"store-{number}")
        cluster.edit("OrderedSet", "store", spec={"image": "new"})
        assert [pod.spec["containers"][0]["image"] for pod in cluster.all(Pod)] == ["redis:7.4", "redis:7.4", "new"]
        cluster.delete("OrderedSet", "store")
        assert cluster.names(Pod) == cluster.names("OrderedSet") == []


def test_a_map_follows_its_inputs():
    with MemoryCluster(EXAMPLES / "snapshot-schedule") as cluster:
        cluster.apply("sample.yaml")
        cluster.make_ready(PersistentVolumeClaim, "orders")
        cluster.delete(PersistentVolumeClaim, "orders")
        status = cluster.get("SnapshotSchedule", "backup").status
        assert (status["inputs"]["persistentvolumeclaims"]["total"], len(cluster.names("VolumeSnapshot"))) == (1, 1)


def test_a_bare_function_needs_no_sdk():
    with MemoryCluster(EXAMPLES / "copy-to-namespaces") as cluster:
        cluster.apply("sample.yaml")
        assert [cluster.names(Secret, namespace) for namespace in ("team-a", "team-b")] == [["registry-login"], []]


def test_a_second_delete_replaces_the_policy_of_the_first(cluster):
    cluster.apply(thing())
    cluster.edit("Thing", "a", metadata={"finalizers": ["kit.test/hold"]})
    cluster.delete("Thing", "a")
    cluster.delete("Thing", "a", cascade="Orphan")
    cluster.edit("Thing", "a", metadata={"finalizers": None})
    assert (cluster.names("Thing"), cluster.names(ConfigMap)) == ([], ["a"])
