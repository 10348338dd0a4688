"""How resources and objects are named. Every name carries its cluster."""

from typing import NamedTuple

HOME = ""

_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration", "apiextensions", "apiregistration", "certificates", "coordination", "discovery",
        "events", "flowcontrol.apiserver", "networking", "node", "rbac.authorization", "resource", "scheduling",
        "storage", "storagemigration",
    )
)  # fmt: skip


class ResourceRef(NamedTuple):
    """A resource as a controller names it, before discovery."""

    api_version: str
    plural: str
    cluster: str = HOME

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def group_resource(self) -> tuple[str, str]:
        """What stays the same across the versions of a kind."""
        return self.group, self.plural

    @property
    def built_in(self) -> bool:
        return "." not in self.group or self.group in _BUILT_IN_GROUPS

    def at(self, cluster: str) -> "ResourceRef":
        return self if cluster == self.cluster else ResourceRef(self.api_version, self.plural, cluster)

    def __str__(self) -> str:
        return f"{self.plural} in {self.api_version}{_in_cluster(self.cluster)}"


class Resource(NamedTuple):
    """A resource as its cluster serves it."""

    ref: ResourceRef
    kind: str
    namespaced: bool
    has_status: bool
    watchable: bool = True

    @property
    def type_key(self) -> str:
        """The key of this type in a hook's request."""
        return f"{self.kind}.{self.ref.api_version}"

    @property
    def is_secret(self) -> bool:
        return self.kind == "Secret" and self.ref.api_version == "v1"

    def is_called(self, word: str) -> bool:
        """As people name it to kubectl: by kind or plural, in any case, with or without its group."""
        noun, _, group = word.lower().partition(".")
        return noun in (self.kind.lower(), self.ref.plural) and group in ("", self.ref.group)

    def describe(self, namespace: str, name: str) -> str:
        return f"{self.kind} {full_name(namespace, name)}{_in_cluster(self.ref.cluster)}"


class Key(NamedTuple):
    ref: ResourceRef
    namespace: str
    name: str


class Subject(NamedTuple):
    """What one sync is about: a parent, or one part of it that syncs alone."""

    parent: Key
    part: str = ""


def full_name(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def _in_cluster(cluster: str) -> str:
    return f" in cluster {cluster}" if cluster else ""


NAMESPACES = ResourceRef("v1", "namespaces")
SECRETS = ResourceRef("v1", "secrets")
CONFIG_MAPS = ResourceRef("v1", "configmaps")
SERVICE_ACCOUNTS = ResourceRef("v1", "serviceaccounts")
CLAIMS = ResourceRef("v1", "persistentvolumeclaims")
STORAGE_CLASSES = ResourceRef("storage.k8s.io/v1", "storageclasses")
REVISIONS = ResourceRef("metacontroller.k8s.io/v1alpha1", "controllerrevisions")
REMOTE_CLUSTERS = ResourceRef("hookbroker.io/v1alpha1", "remoteclusters")
CRDS = ResourceRef("apiextensions.k8s.io/v1", "customresourcedefinitions")
