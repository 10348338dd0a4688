"""What a release must not lose, with a chart that renders whatever its values list."""

import json

import pytest

from broker.helm.annotations import HOOK
from broker.model.names import PAUSED
from broker.scaffold.chart_project import write_chart_project
from broker.sdk.kinds import ConfigMap, Deployment, Job, Namespace, PersistentVolumeClaim, Secret
from tests.support.kinds import CRD, Kind, pod_spec, workload_spec
from tests.support.live import ForkedCluster
from tests.support.waiting import eventually

KIND, KEEP = "Bundle", {"helm.sh/resource-policy": "keep"}
GATES = [Kind(f"{group}.charts.test/v1", "Gate", "gates") for group in ("one", "two")]
DEFAULTS = [ConfigMap.new("a", namespace="elsewhere"), Job.new("a"), PersistentVolumeClaim.new("a")]
DEFAULTS += [Deployment.new("a"), CRD("a"), *(gate("a") for gate in GATES)]
CHART = {
    "Chart.yaml": "{apiVersion: v2, name: bundle, version: 1.0.0}",
    "values.yaml": json.dumps({"objects": DEFAULTS}),
    "crds/gates.yaml": "\n---\n".join(json.dumps(gate.crd()) for gate in GATES),
    "templates/all.yaml": "{{ range .Values.objects }}\n---\n{{ tpl (toYaml .) $ }}\n{{ end }}",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("bundle")
    for name, text in CHART.items():
        (root / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "chart" / name).write_text(text)
    write_chart_project(root / "bundle", root / "chart", "charts.test", None)
    return root / "bundle"


@pytest.fixture
def cluster(project, control_plane):
    with ForkedCluster(project, control_plane) as it:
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


def test_an_install_hooks_object_stays_beside_its_namesake_in_another_api_group(cluster, kube):
    install(cluster, GATES[0]("a", annotations={HOOK: "pre-install"}))
    upgrade(cluster, GATES[1]("a"))
    assert all(kube.find(gate, "a", namespace=cluster.namespace) for gate in GATES)


def test_a_lost_release_does_not_claim_what_others_added_to_an_install_hooks_object(cluster):
    install(cluster, Secret.new("left", annotations={HOOK: "pre-install"}, stringData={"ours": "1"}))
    cluster.edit(Secret, "left", metadata={"annotations": KEEP}, stringData={"theirs": "2"})
    cluster.delete(Secret, "hello.bundle.release")
    assert cluster.get(Secret, "left").text("ours") == "1"
    upgrade(cluster, Secret.new("left", stringData={"ours": "1"}))
    cluster.delete(KIND, "hello")
    assert cluster.names(Secret) == ["left"]
    assert cluster.get(Secret, "left").text("theirs") == "2"


def test_a_lost_release_does_not_make_a_keep_in_the_cluster_permanent(cluster):
    install(cluster, ConfigMap.new("left", annotations={HOOK: "pre-install"}))
    cluster.edit(ConfigMap, "left", metadata={"annotations": KEEP})
    cluster.delete(Secret, "hello.bundle.release")
    cluster.edit(ConfigMap, "left", metadata={"annotations": dict.fromkeys(KEEP)})
    cluster.delete(KIND, "hello")
    assert cluster.names(ConfigMap) == []


def test_no_release_is_kept_for_a_job_that_cannot_be(cluster):
    pod = pod_spec(args=["x{{ randAlphaNum 20 }}"]) | {"restartPolicy": "Never"}
    install(cluster, Job.new("job", annotations=KEEP | {HOOK: "post-install"}, spec={"template": {"spec": pod}}))
    cluster.delete(KIND, "hello")
    assert (cluster.names(KIND), cluster.names(Job), cluster.names(Secret)) == ([], [], [])


def hook_job(event, **pod):
    template = {"spec": pod_spec() | {"restartPolicy": "Never"} | pod}
    return Job.new("job", annotations={HOOK: event}, spec={"template": template})


@pytest.mark.parametrize("slip", [[], [Secret.new("key", stringData={"key": "typo"})]], ids=["dropped", "given"])
def test_a_password_outlasts_an_upgrade_that_was_never_applied(cluster, slip):
    install(cluster, random_secret(None))
    key = cluster.get(Secret, "key").text("key")
    upgrade(cluster, *slip, hook_job("pre-upgrade"))
    upgrade(cluster, random_secret(None))
    assert cluster.get(Secret, "key").text("key") == key


def test_a_password_that_was_replaced_does_not_come_back(cluster):
    install(cluster, random_secret(None))
    key = cluster.get(Secret, "key").text("key")
    upgrade(cluster, Secret.new("key", stringData={"key": "given"}))
    upgrade(cluster, random_secret(None))
    assert cluster.get(Secret, "key").text("key") not in (key, "given")


def test_a_release_goes_although_its_hooks_mount_its_claim(cluster):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    workload = workload_spec(replicas=1)
    workload["template"]["spec"] |= {"nodeName": "a", "volumes": volumes, "terminationGracePeriodSeconds": 0}
    hooks = [
        hook_job("post-install", nodeName="a", volumes=volumes),
        Deployment.new("a", annotations={HOOK: "post-install"}, spec=workload),
    ]
    install(cluster, PersistentVolumeClaim.new("data", spec=spec), *hooks)
    cluster.make_ready(PersistentVolumeClaim, "data")
    cluster.make_ready(Job, "job")
    cluster.delete(KIND, "hello")
    eventually(lambda: not (cluster.names(KIND) or cluster.names(PersistentVolumeClaim)), "the release to go")


def test_a_password_in_a_file_outlasts_an_upgrade_that_dropped_its_line_and_was_never_applied(cluster):
    def file(*users):
        return Secret.new("key", stringData={"key": "".join(user + "={{ randAlphaNum 20 }}\n" for user in users)})

    install(cluster, file("alice", "bob"))
    before = cluster.get(Secret, "key").text("key")
    upgrade(cluster, file("alice"), hook_job("pre-upgrade"))
    upgrade(cluster, file("alice", "bob"))
    assert cluster.get(Secret, "key").text("key") == before


def test_a_pre_delete_hooks_object_is_there_for_the_post_delete_job(cluster):
    install(
        cluster, ConfigMap.new("dump", annotations={HOOK: "pre-delete"}), ConfigMap.new("a"), hook_job("post-delete")
    )
    cluster.delete(KIND, "hello")
    eventually(lambda: cluster.names(Job), "the post-delete Job")
    cluster.settle()
    assert cluster.names(ConfigMap) == ["dump"]


def test_the_delete_hooks_run_although_the_releases_checksum_never_reached_the_status(cluster, kube):
    kube, bundle = kube.within(cluster.namespace), Kind("charts.test/v1", KIND, "bundles")
    install(cluster, ConfigMap.new("data"), hook_job("pre-delete"))
    kube.annotate(bundle, "hello", {PAUSED: "true"})
    kube.patch(bundle, "hello", {"status": {"checksums": ["earlier"]}}, subresource="status")
    kube.delete(bundle, "hello")

    kube.annotate(bundle, "hello", {PAUSED: None})

    eventually(lambda: cluster.names(Job), "the pre-delete Job")
    assert cluster.names(ConfigMap) == ["data"]


def test_only_the_hooks_object_that_mounts_anothers_claim_goes_before_the_post_delete_job(cluster, kube):
    def hook(name):
        return GATES[0](name, annotations={HOOK: "pre-install"}, spec={"persistentVolumeClaim": {"claimName": name}})

    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    own = PersistentVolumeClaim.new("other", annotations=KEEP | {HOOK: "pre-install"}, spec=spec)
    install(cluster, own, ConfigMap.new("a"), hook("data"), hook("other"), hook_job("post-delete"))
    cluster.delete(KIND, "hello")
    eventually(lambda: cluster.names(Job), "the post-delete Job")
    assert kube.within(cluster.namespace).names(GATES[0]) == {"other"}


def test_a_crd_that_is_a_hook_is_never_deleted(cluster, admin):
    crd = Kind(f"{cluster.namespace}.test/v1", "Gizmo", "gizmos").crd()
    crd["metadata"]["annotations"] = {HOOK: "pre-install", f"{HOOK}-delete-policy": "hook-succeeded"}
    install(cluster, crd, ConfigMap.new("a"))
    eventually(lambda: cluster.names(ConfigMap) == ["a"])  # the API server takes a moment to establish the CRD
    cluster.settle()
    upgrade(cluster)
    cluster.delete(KIND, "hello")
    assert cluster.names(KIND) == []
    assert "deletionTimestamp" not in admin.get(CRD, crd["metadata"]["name"])["metadata"]
    admin.delete(CRD, crd["metadata"]["name"])


def test_a_hook_that_is_a_test_too_is_applied(cluster):
    install(
        cluster,
        *(
            ConfigMap.new(name, annotations={HOOK: events})
            for name, events in [("a", "pre-install,test"), ("b", "test")]
        ),
    )
    assert cluster.names(ConfigMap) == ["a"]
