import pytest

from broker.sandbox.cluster import Cluster
from broker.sandbox.errors import SandboxError
from broker.sandbox.installer import Installer
from broker.sandbox.local_hooks import LocalHooks
from broker.sandbox.project import Project
from tests.support.kinds import COMPOSITE, CONFIG_MAP, CRD, PARENT, SECRET, Kind, version


@pytest.fixture
def cluster(lab):
    return Cluster(lab.plane.kubeconfig, lab.name)


def test_a_controller_that_someone_else_deployed_is_not_taken_over(lab, kube, cluster, tmp_path):
    spec = {"parentResource": PARENT.rule(), "hooks": {"sync": {"webhook": {"url": "http://127.0.0.1:1/sync"}}}}
    deployed = lab.create(COMPOSITE(lab.name, spec=spec))
    project = Project(tmp_path, [CONFIG_MAP("sample"), COMPOSITE(lab.name, spec=spec)], {}, {})
    with pytest.raises(SandboxError, match=f"{lab.name} is already in the cluster"):
        Installer(project, cluster, LocalHooks()).apply()
    assert version(kube.get(COMPOSITE, lab.name)) == version(deployed)
    assert not kube.find(CONFIG_MAP, "sample")


@pytest.mark.parametrize("is_from_dev", [False, True])
def test_a_stand_in_replaces_only_a_crd_that_came_from_dev(lab, kube, cluster, tmp_path, is_from_dev):
    kind = Kind(f"{lab.name}.vendor.test/v1", "Monitor", "monitors")
    real, stand_in = (kind.crd(schema={"type": "object", "properties": {name: {"type": "string"}}}) for name in "ab")
    cluster.apply([stand_in])
    if is_from_dev:
        cluster.apply([real])
    else:
        kube.patch(CRD, real["metadata"]["name"], {"spec": real["spec"]})
    lab.delete_afterwards(CRD, real["metadata"]["name"])
    Installer(Project(tmp_path, [stand_in], {}, {}), cluster, LocalHooks()).apply()
    assert (kube.get(CRD, real["metadata"]["name"])["metadata"]["generation"] > 2) == is_from_dev


def test_pasted_kubectl_output_can_be_applied(kube, cluster):
    pasted = kube.create(CONFIG_MAP("a", data={"k": "v"}))
    kube.delete(CONFIG_MAP, "a")
    cluster.apply([pasted])
    assert kube.get(CONFIG_MAP, "a")["data"] == {"k": "v"}


def test_a_refused_object_is_named_with_the_cause_but_no_secret_value(cluster):
    for obj, message in [
        (CONFIG_MAP("a", dat={}), r"ConfigMap a was refused: .*\.dat"),
        (CONFIG_MAP("a", namespace="absent"), "ConfigMap a: there is no namespace absent"),
        (Kind("absent.test/v1", "Thing", "things")("a"), "Thing a: the cluster has no such kind"),
        (SECRET("a", stringData={"pin": 987654}), "Secret a was refused: (?!.*987654)"),
    ]:
        with pytest.raises(SandboxError, match=message):
            cluster.apply([obj])
