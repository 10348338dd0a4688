import asyncio
import json

from broker.kube.cluster import Cluster
from broker.kube.connection import Connection
from broker.kube.discovery import discover
from broker.kube.informer import WatchSettings
from broker.kube.login import login_source
from broker.kube.own_status import OwnStatus, Report
from broker.model.keys import ResourceRef
from broker.model.stored import read_stored
from tests.support.kinds import CLUSTER_PARENT, SERVICE_ACCOUNT
from tests.support.roles import allow, rule, token_of
from tests.support.waiting import eventually

REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


def test_a_status_is_written_after_a_conflict_without_the_right_to_get(lab, kube):
    kube.create(SERVICE_ACCOUNT("broker"))
    patching = rule(CLUSTER_PARENT, "patch") | {"resources": [f"{CLUSTER_PARENT.resource}/status"]}
    allow(kube, "broker", lab.name, [rule(CLUSTER_PARENT, "list"), patching], everywhere=True)
    review = {"user": f"system:serviceaccount:{lab.name}:broker"}
    review["resourceAttributes"] = {"group": "lab.test", "resource": CLUSTER_PARENT.resource, "verb": "list"}
    eventually(lambda: kube.request("POST", REVIEWS, {"spec": review})["status"]["allowed"], "the role")
    outdated = lab.create(CLUSTER_PARENT(lab.name))
    kube.label(CLUSTER_PARENT, lab.name, {"edited": "yes"})

    async def report():
        source = login_source(lab.plane.kubeconfig_for(token_of(kube, "broker")))
        cluster = Cluster(WatchSettings(), Connection(await source(False), source))
        try:
            resource = await discover(
                cluster.connection, ResourceRef(CLUSTER_PARENT.api_version, CLUSTER_PARENT.resource)
            )
            stored = read_stored(json.dumps(outdated).encode(), resource)
            await OwnStatus(cluster, lambda: None).write(resource, stored, Report(True, "Running", "", {}))
        finally:
            await cluster.close()

    asyncio.run(report())
    assert kube.get(CLUSTER_PARENT, lab.name)["status"]["conditions"][0]["reason"] == "Running"
