"""The kinds that tests use, and terse ways to write objects and rules of them."""

from dataclasses import dataclass

METADATA_FIELDS = ("namespace", "labels", "annotations", "finalizers", "ownerReferences")
LAST_APPLIED = "metacontroller.k8s.io/last-applied-configuration"
ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


@dataclass(frozen=True)
class Kind:
    api_version: str
    kind: str
    resource: str
    namespaced: bool = True

    def __call__(self, name, **fields):
        """An object of this kind. `labels`, `namespace` and the like go under `metadata`."""
        metadata = {"name": name} | {key: fields.pop(key) for key in METADATA_FIELDS if key in fields}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": metadata, **fields}

    @property
    def key(self):
        """Its key in a request's `children` and `related`."""
        return f"{self.kind}.{self.api_version}"

    def rule(self, method=None, **fields):
        """A parent, child or related rule."""
        strategy = {"updateStrategy": {"method": method}} if method else {}
        return {"apiVersion": self.api_version, "resource": self.resource, **strategy, **fields}

    def crd(self, *, schema=ANYTHING, status=True):
        group, version = self.api_version.split("/")
        served = {"name": version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
        return CRD(
            f"{self.resource}.{group}",
            spec={
                "group": group,
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "names": {"kind": self.kind, "plural": self.resource},
                "versions": [served | ({"subresources": {"status": {}}} if status else {})],
            },
        )


CONFIG_MAP = Kind("v1", "ConfigMap", "configmaps")
SECRET = Kind("v1", "Secret", "secrets")
SERVICE = Kind("v1", "Service", "services")
SERVICE_ACCOUNT = Kind("v1", "ServiceAccount", "serviceaccounts")
POD = Kind("v1", "Pod", "pods")
VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
EVENT = Kind("v1", "Event", "events")
NAMESPACE = Kind("v1", "Namespace", "namespaces", namespaced=False)
DEPLOYMENT = Kind("apps/v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps/v1", "ReplicaSet", "replicasets")
STATEFUL_SET = Kind("apps/v1", "StatefulSet", "statefulsets")
JOB = Kind("batch/v1", "Job", "jobs")
CLUSTER_ROLE = Kind("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Kind(CLUSTER_ROLE.api_version, "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
CRD = Kind("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
COMPOSITE = Kind("metacontroller.k8s.io/v1alpha1", "CompositeController", "compositecontrollers", namespaced=False)
DECORATOR = Kind(COMPOSITE.api_version, "DecoratorController", "decoratorcontrollers", namespaced=False)
REVISION = Kind(COMPOSITE.api_version, "ControllerRevision", "controllerrevisions")

PARENT = Kind("lab.test/v1", "Parent", "parents")
CLUSTER_PARENT = Kind("lab.test/v1", "ClusterParent", "clusterparents", namespaced=False)
WIDGET = Kind("lab.test/v1", "Widget", "widgets")
NO_SUBRESOURCE = Kind("lab.test/v1", "NoSubresource", "nosubresources")
NARROW_STATUS = Kind("lab.test/v1", "NarrowStatus", "narrowstatuses")

# Installed once, because the garbage collector can take half a minute to learn a kind. Add to these
# rather than installing a CRD in a test.
LAB_CRDS = [
    PARENT.crd(),
    CLUSTER_PARENT.crd(),
    WIDGET.crd(),
    NO_SUBRESOURCE.crd(status=False),
    NARROW_STATUS.crd(
        schema={
            "type": "object",
            "properties": {"spec": ANYTHING, "status": {"type": "object", "properties": {"kept": {"type": "string"}}}},
        }
    ),
]


def pod_spec(image="app:1", **container):
    return {"containers": [{"name": "main", "image": image, **container}]}


def workload_spec(image="app:1", *, replicas=0, **container):
    """The spec of a Deployment or StatefulSet. It has no Pods unless asked to, which keeps a test cheap."""
    labels = {"app": "lab"}
    template = {"metadata": {"labels": labels}, "spec": pod_spec(image, **container)}
    return {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}


def uid(obj):
    return obj["metadata"]["uid"]


def version(obj):
    return obj["metadata"]["resourceVersion"]


def owners(obj):
    return [reference["uid"] for reference in obj["metadata"].get("ownerReferences", [])]


def owner_reference(obj, **flags):
    return {
        "apiVersion": obj["apiVersion"],
        "kind": obj["kind"],
        "name": obj["metadata"]["name"],
        "uid": uid(obj),
    } | flags


def condition(obj, type_):
    return {entry["type"]: entry for entry in obj["status"]["conditions"]}[type_]
