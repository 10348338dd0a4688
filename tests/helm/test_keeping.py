"""What a release must not lose, with a chart that renders whatever its values list."""

import pytest

from broker.helm.annotations import HOOK
from broker.scaffold.chart_project import write_chart_project
from broker.sdk.kinds import ConfigMap, Namespace, Secret
from broker.testing.live import LiveCluster

KIND, KEEP = "Bundle", {"helm.sh/resource-policy": "keep"}
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: bundle, version: 1.0.0}",
    "values.yaml": "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: elsewhere}}]",
    "templates/all.yaml": "{{ range .Values.objects }}\n---\n{{ tpl (toYaml .) $ }}\n{{ end }}",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundle")
    (root / "chart/templates").mkdir(parents=True)
    for name, text in CHART.items():
        (root / "chart" / name).write_text(text)
    write_chart_project(root / "bundle", root / "chart", "charts.test", None)
    return root / "bundle"


@pytest.fixture
def cluster(project, control_plane):
    with LiveCluster(project, control_plane) as it:
        yield it


def install(cluster, *objects):
    cluster.apply(cluster.project.module.Bundle.new("hello", spec={"objects": list(objects)}))


def upgrade(cluster, *objects):
    cluster.edit(KIND, "hello", spec={"objects": list(objects)})


def random_secret(annotations):
    return Secret.new("key", annotations=annotations, stringData={"key": "{{ randAlphaNum 20 }}"})


def test_an_object_that_was_annotated_in_the_cluster_is_kept(cluster):
    names = ["dropped", "last", "unseen"]
    install(cluster, *map(ConfigMap.new, [*names, "other"]))
    cluster.edit(ConfigMap, "dropped", metadata={"annotations": KEEP})
    upgrade(cluster, ConfigMap.new("{{ fail `no` }}"))
    cluster.edit(ConfigMap, "unseen", metadata={"annotations": KEEP})
    upgrade(cluster, ConfigMap.new("last"))
    assert cluster.names(ConfigMap) == names
    cluster.edit(ConfigMap, "last", metadata={"annotations": KEEP})
    cluster.delete(KIND, "hello")
    assert (cluster.names(KIND), cluster.names(ConfigMap), cluster.names(Secret)) == ([], names, [])


@pytest.mark.parametrize("annotations", [KEEP, KEEP | {HOOK: "pre-install"}], ids=["resource", "hook"])
def test_a_kept_objects_generated_value_outlasts_the_revisions_that_render_it(cluster, annotations):
    install(cluster, random_secret(annotations))
    key = cluster.get(Secret, "key").text("key")
    upgrade(cluster)
    upgrade(cluster, ConfigMap.new("other"))
    cluster.delete(KIND, "hello")
    install(cluster, random_secret(annotations))
    assert cluster.get(Secret, "key").text("key") == key


def test_nothing_stays_once_the_chart_stops_saying_keep(cluster):
    install(cluster, random_secret(KEEP))
    upgrade(cluster, random_secret({}))
    upgrade(cluster)
    cluster.delete(KIND, "hello")
    assert (cluster.names(KIND), cluster.names(Secret)) == ([], [])


def test_an_install_hooks_object_stays_beside_its_namesake_in_another_namespace(cluster):
    other = f"{cluster.namespace}-other"
    cluster.apply(Namespace.new(other))
    install(cluster, ConfigMap.new("a", annotations={HOOK: "pre-install"}))
    upgrade(cluster, ConfigMap.new("a", namespace=other))
    assert cluster.names(ConfigMap) == ["a"]


def test_an_upgrade_that_cannot_be_stored_does_not_become_an_install(cluster):
    resource = ConfigMap.new("resource")
    install(cluster, ConfigMap.new("left", annotations={HOOK: "post-install"}), resource)
    cluster.edit(Secret, "hello.bundle.release", immutable=True)
    with pytest.raises(AssertionError, match="cannot update Secret"):
        upgrade(cluster, resource)
    assert cluster.names(ConfigMap) == ["left", "resource"]
