"""A project made of the chart in shop/, with Helm's own program."""

import json
from base64 import b64decode, b64encode

import pytest

from broker.helm import chart as chart_module
from broker.helm.release import unpacked
from broker.sdk.kinds import ConfigMap, Deployment, HorizontalPodAutoscaler, Job, Secret
from broker.testing.cluster import RefusedError
from broker.testing.memory import MemoryCluster
from tests.support.live import ForkedCluster

SHOP, RELEASE = "ChartShop", "hello.chartshop.release"


@pytest.fixture
def cluster(request, shop_project):
    directory, live = shop_project[0], getattr(request, "param", "memory") == "live"
    with ForkedCluster(directory, request.getfixturevalue("control_plane")) if live else MemoryCluster(directory) as it:
        yield it


@pytest.fixture
def renders(monkeypatch):
    calls, template = [], chart_module.template
    monkeypatch.setattr(chart_module, "template", lambda *arguments: calls.append(1) or template(*arguments))
    return calls


def restart_hook(cluster):
    hook = cluster.project.module
    hook.chart = chart_module.Chart(cluster.project.directory / "chart")


def install(cluster):
    cluster.apply("sample.yaml")
    for kind, name in ((Job, "hello-schema"), (Job, "hello-migrate"), (Deployment, "hello"), (Job, "hello-announce")):
        cluster.make_ready(kind, name)


def secrets(cluster):
    return {secret.name: secret.data for secret in cluster.all(Secret) if secret.name != RELEASE}


def pod_annotations(cluster):
    return cluster.get(Deployment, "hello").spec["template"]["metadata"]["annotations"]


@pytest.mark.parametrize("cluster", ["live"], indirect=True)
def test_a_release_is_installed_upgraded_and_removed_in_helms_order(cluster, renders):
    cluster.apply("sample.yaml")
    assert (cluster.names(Job), cluster.names(Secret)) == (["hello-schema"], ["hello-key", RELEASE])
    cluster.make_ready(Job, "hello-schema")
    assert (cluster.names(Job), cluster.names(Deployment)) == (["hello-migrate", "hello-schema"], [])
    cluster.make_ready(Job, "hello-migrate")
    assert cluster.get(ConfigMap, "hello").data == {"greeting": "hello from hello"}
    assert "hello-announce" not in cluster.names(Job)
    restart_hook(cluster)
    cluster.make_ready(Deployment, "hello")
    assert not cluster.get(SHOP, "hello").ready
    cluster.make_ready(Job, "hello-announce")
    assert cluster.get(SHOP, "hello").ready
    assert cluster.names(Job) == ["hello-migrate", "hello-schema"]
    assert len(renders) == 2  # one revision, twice to find what is random

    generated, checksum, migration = secrets(cluster), pod_annotations(cluster), cluster.get(Job, "hello-migrate").uid
    cluster.edit(SHOP, "hello", spec={"autoscaling": {"enabled": True}})
    assert cluster.get(Job, "hello-migrate").uid != migration
    assert cluster.names(HorizontalPodAutoscaler) == []
    cluster.make_ready(Job, "hello-migrate")
    assert (cluster.names(HorizontalPodAutoscaler), cluster.names(Job)) == (["hello"], ["hello-migrate"])
    assert (secrets(cluster), pod_annotations(cluster)) == (generated, checksum)
    cluster._wait(lambda: cluster.get("PodDisruptionBudget", "hello").ready, lambda: "nothing tends the budget")

    cluster.delete(SHOP, "hello")
    assert cluster.names(Deployment) == ["hello"]
    cluster.make_ready(Job, "hello-backup")
    cluster._wait(lambda: "hello-farewell" in cluster.names(Job), lambda: "no post-delete hook")
    assert (cluster.names(Deployment), cluster.names(HorizontalPodAutoscaler)) == ([], [])
    cluster.make_ready(Job, "hello-farewell")
    cluster._wait(lambda: not cluster.names(SHOP), lambda: "the parent stays")
    assert (cluster.names(Job), secrets(cluster)) == ([], {"hello": generated["hello"]})


def test_a_generated_password_outlasts_edits_its_release_secret_and_its_parent(cluster):
    install(cluster)
    password, checksum = cluster.get(Secret, "hello").text("password"), pod_annotations(cluster)
    cluster.edit(SHOP, "hello", spec={"database": {"host": "other"}})
    cluster.make_ready(Job, "hello-migrate")
    assert cluster.get(Secret, "hello").text("url") == f"postgres://shop:{password}@other/shop"
    assert pod_annotations(cluster) != checksum

    generated = secrets(cluster)
    cluster.delete(Secret, RELEASE)
    cluster.make_ready(Job, "hello-migrate")
    assert secrets(cluster) == generated
    cluster.edit(SHOP, "hello", spec={"database": {"host": "third"}})
    cluster.make_ready(Job, "hello-migrate")
    assert cluster.get(Secret, "hello").text("url") == f"postgres://shop:{password}@third/shop"

    cluster.delete(SHOP, "hello", cascade="Foreground")
    cluster.make_ready(Job, "hello-backup")
    cluster.make_ready(Job, "hello-farewell")
    assert cluster.names(SHOP) == []
    install(cluster)
    assert cluster.get(Secret, "hello").text("password") == password


def test_bad_values_leave_the_children_alone_and_show_no_secret(cluster, renders):
    with pytest.raises(RefusedError, match="replicas"):
        cluster.apply(cluster.project.module.ChartShop.new("wrong", spec={"replicas": "lots"}))
    install(cluster)
    versions = lambda: [obj.raw["metadata"] for kind in (Secret, Deployment, Job) for obj in cluster.all(kind)]  # noqa: E731
    before = versions()

    renders.clear()
    cluster.edit(SHOP, "hello", spec={"database": {"password": 'open "sesame"'}})
    cluster.settle()
    stalled = cluster.get(SHOP, "hello").condition("Stalled")
    assert (stalled.message.partition(":")[0], len(renders)) == ("RenderFailed", 1)
    assert 'the password "<database.password>" has a space' in stalled.message

    binding = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "x"}}
    cluster.edit(SHOP, "hello", spec={"database": None, "extraObjects": [binding]})
    assert cluster.get(SHOP, "hello").condition("Synced").reason == "UndeclaredKind"
    assert versions() == before

    parent, generated = cluster.get(SHOP, "hello"), cluster.get(Secret, "hello")
    shown = json.dumps([parent.status, parent.metadata.annotations, before, cluster.events(SHOP, "hello")], default=str)
    assert not [text for text in ("sesame", generated.text("password"), generated.data["password"]) if text in shown]

    cluster.delete(SHOP, "hello")  # with the hooks of the last good release
    cluster.make_ready(Job, "hello-backup")
    cluster.make_ready(Job, "hello-farewell")
    assert cluster.names(SHOP) == []


def test_an_edited_release_secret_is_not_believed(cluster):
    install(cluster)
    generated, migration = secrets(cluster), cluster.get(Job, "hello-migrate").uid
    release = unpacked(b64decode(cluster.get(Secret, RELEASE).data["release"]))
    release.objects.append(ConfigMap.new("uninvited"))
    cluster.edit(Secret, RELEASE, data={"release": b64encode(release.packed()).decode()})
    assert cluster.names(ConfigMap) == ["hello"]
    assert (secrets(cluster), cluster.get(Job, "hello-migrate").uid) == (generated, migration)
    assert cluster.get(SHOP, "hello").ready


def test_an_edit_during_the_install_skips_no_install_hook(cluster):
    cluster.apply("sample.yaml")
    cluster.make_failed(Job, "hello-schema")
    cluster.edit(SHOP, "hello", spec={"image": {"tag": "1.1"}})
    cluster.make_ready(Job, "hello-schema")
    cluster.make_ready(Job, "hello-migrate")
    cluster.edit(SHOP, "hello", spec={"image": {"tag": "1.2"}})
    assert cluster.names(Job) == ["hello-migrate"]
    cluster.make_ready(Job, "hello-migrate")
    cluster.make_ready(Deployment, "hello")
    assert cluster.names(Job) == ["hello-announce", "hello-migrate"]


@pytest.mark.parametrize("cluster", ["live"], indirect=True)
def test_what_a_hook_of_both_install_and_upgrade_left_outlasts_the_revisions_that_render_it(cluster):
    hook = ConfigMap.new("both", annotations={"helm.sh/hook": "pre-install,pre-upgrade"})
    cluster.apply(cluster.project.module.ChartShop.new("hello", spec={"extraObjects": [hook]}))
    for kind, name in ((Job, "hello-schema"), (Job, "hello-migrate"), (Deployment, "hello"), (Job, "hello-announce")):
        cluster.make_ready(kind, name)
    installed = cluster.get(ConfigMap, "both").uid
    for spec in ({"database": {"host": "other"}}, {"extraObjects": []}):
        cluster.edit(SHOP, "hello", spec=spec)
        cluster.make_ready(Job, "hello-migrate")
        cluster.make_ready(Deployment, "hello")
    assert cluster.get(ConfigMap, "both").uid == installed
