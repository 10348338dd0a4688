"""What the chart renders, and the values that it refuses."""

import json
import shutil
import tomllib

import pytest
import yaml

from broker.api.crds import all_crds
from broker.packaging.objects import KEPT
from deploy.generate import CHART, MANIFESTS, plain_manifests
from tests.deploy.tools import RefusedError, render, run
from tests.support.process import ROOT


def only(kind, objects):
    (found,) = (obj for obj in objects if obj["kind"] == kind)
    return found


def metrics_service(objects):
    return only("Service", [obj for obj in objects if obj["metadata"]["name"] != "hb-admission"])


def test_the_plain_manifests_are_not_stale():
    assert MANIFESTS.read_text() == plain_manifests(), "run `make generate`"


def test_the_chart_has_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_every_crd_is_in_the_chart_unchanged_and_in_the_kustomization():
    rendered = {obj["metadata"]["name"]: obj["spec"] for obj in render(crds={"install": True}) if "spec" in obj}
    for crd in all_crds():
        assert rendered[crd["metadata"]["name"]] == crd["spec"]
    listed = yaml.safe_load((ROOT / "crds" / "Kustomization").read_text())["resources"]
    assert sorted(listed) == sorted(path.name for path in (ROOT / "crds").glob("*.yaml"))


def test_no_tool_that_applies_the_chart_may_prune_a_crd():
    crds = [obj for obj in render(crds={"install": True}) if obj["kind"] == "CustomResourceDefinition"]
    assert crds
    assert all(crd["metadata"]["annotations"].items() >= KEPT.items() for crd in crds)


def test_a_copy_without_symlinks_has_the_crds_and_one_without_the_crds_is_refused(tmp_path):
    assert [path for path in CHART.rglob("*") if path.is_symlink()] == []
    chart = shutil.copytree(CHART, tmp_path / "chart", symlinks=True)
    assert run("helm", "template", chart).count("kind: CustomResourceDefinition") == len(all_crds())
    shutil.rmtree(chart / "files" / "crds")
    with pytest.raises(RefusedError, match="lacks files/crds"):
        run("helm", "template", chart)


@pytest.mark.parametrize("name", ["hookbroker", "hookBroker"], ids=["plain", "aliased"])
def test_as_a_subchart_it_takes_a_condition_and_globals(tmp_path, name):
    shutil.copytree(CHART, tmp_path / "charts" / "hookbroker")
    dependency = {"name": "hookbroker", "version": "*", "alias": name, "condition": f"{name}.enabled"}
    umbrella = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": [dependency]}
    (tmp_path / "Chart.yaml").write_text(json.dumps(umbrella))

    def rendered(enabled):
        values = {"global": {"region": "eu"}, name: {"enabled": enabled, "crds": {"install": False}}}
        return run("helm", "template", "hb", tmp_path, "--values=-", stdin=json.dumps(values))

    assert only("Deployment", filter(None, yaml.safe_load_all(rendered(True))))["metadata"]["name"].islower()
    assert not rendered(False).strip()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"replicas": "two"}, "/replicas"),
        ({"image": {"repository": "example.com/hookbroker:1.0"}}, "/image/repository"),
        ({"namespaces": ["a,b"]}, "/namespaces/0"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "/resources/limits/memory"),
        ({"rbac": {"mode": "custom", "rules": [{"resources": ["pods"]}]}}, "verbs"),
        ({"rbac": {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}}, "rbac.mode=custom"),
        ({"leaderElection": {"enabled": False}}, "replicas above 1 need leaderElection"),
        ({"leaderElection": {"enabled": False}, "replicas": 1, "shards": 4}, "shards need leaderElection"),
        ({"serviceAccount": {"create": False}}, "serviceAccount.name"),
        ({"prometheusRule": {"enabled": True}}, "serviceMonitor.enabled"),
        ({"extraArgs": ["--leader-election=false"]}, "--leader-election=false"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    with pytest.raises(RefusedError, match=named):
        render(**values)


def test_values_reach_the_pod_as_they_were_written():
    digest = "sha256:" + "ab" * 32
    proxy = {"name": "HTTPS_PROXY", "value": "http://proxy.example:3128"}
    objects = render(
        image={"repository": "registry.example:5000/ops/hookbroker", "digest": digest, "pullSecrets": ["pull"]},
        targetLabelSelector="team in (web, no)",
        extraArgs=["--zap-encoder", "a: #b"],
        extraEnv=[proxy],
        podLabels={"app.kubernetes.io/name": "other", "cost-centre": "007"},
        nodeSelector={"dedicated": "true"},
        serviceAccount={"create": False, "name": "123"},
        leaderElection={"namespace": "metacontroller", "id": "metacontroller"},
    )

    deployment = only("Deployment", objects)["spec"]
    pod = deployment["template"]["spec"]
    (container,) = pod["containers"]
    assert container["image"] == f"registry.example:5000/ops/hookbroker@{digest}"
    assert container["args"][-5:] == [
        "--leader-election-namespace=metacontroller",
        "--leader-election-id=metacontroller",
        "--target-label-selector=team in (web, no)",
        "--zap-encoder",
        "a: #b",
    ]
    assert container["env"] == [proxy]
    assert deployment["template"]["metadata"]["labels"] == deployment["selector"]["matchLabels"] | {
        "cost-centre": "007"
    }
    assert (pod["nodeSelector"], pod["imagePullSecrets"]) == ({"dedicated": "true"}, [{"name": "pull"}])
    binding = only("RoleBinding", objects)
    assert binding["metadata"]["namespace"] == "metacontroller"
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": pod["serviceAccountName"], "namespace": "ops"}]
    assert pod["serviceAccountName"] == "123"


def test_without_a_lease_an_upgrade_never_runs_two_pods():
    deployment = only("Deployment", render(replicas=1, leaderElection={"enabled": False}))
    assert deployment["spec"]["strategy"] == {"type": "Recreate"}


def test_the_service_monitor_leads_to_the_pods_metrics_port():
    objects = render(serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor, service = only("ServiceMonitor", objects), metrics_service(objects)
    template = only("Deployment", objects)["spec"]["template"]
    (container,) = template["spec"]["containers"]

    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert service["spec"]["selector"].items() <= template["metadata"]["labels"].items()
    target = {port["name"]: port["targetPort"] for port in service["spec"]["ports"]}[
        monitor["spec"]["endpoints"][0]["port"]
    ]
    number = {port["name"]: port["containerPort"] for port in container["ports"]}[target]
    assert f"--metrics-address=:{number}" in container["args"]


@pytest.mark.parametrize("narrowed", [{"rbac": {"mode": "custom"}}, {"namespaces": ["shop"]}], ids=str)
def test_a_narrowed_release_gets_admission_and_its_rights_only_when_it_asks(narrowed):
    assert "admission" not in json.dumps(render(**narrowed))
    roles = {obj["metadata"]["name"] for obj in render(admission={"enabled": True}, **narrowed) if "rules" in obj}
    assert {"hb-admission", "hb-certificates"} <= roles


def test_rbac_mode_none_makes_no_role():
    assert [obj for obj in render(rbac={"mode": "none"}, admission={"enabled": True}) if "Role" in obj["kind"]] == []


def test_the_alerts_are_narrowed_to_the_release_and_the_dashboard_is_json():
    objects = render(**{name: {"enabled": True} for name in ("serviceMonitor", "prometheusRule", "grafanaDashboard")})
    (group,) = only("PrometheusRule", objects)["spec"]["groups"]
    job = metrics_service(objects)["metadata"]["name"]
    assert group["rules"]
    assert all(f'job="{job}", namespace=' in rule["expr"] for rule in group["rules"])
    assert json.loads(only("ConfigMap", objects)["data"]["hookbroker.json"])["panels"]
