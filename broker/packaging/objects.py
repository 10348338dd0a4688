"""The CRDs, controllers and roles of a package. Placeholders stand for what is known only at installation."""

from collections.abc import Sequence

from broker.controller.finalizer_policy import wants_finalizer
from broker.definition.controller import Defaults
from broker.definition.redirect import redirected, webhooks
from broker.model.errors import SetupError
from broker.packaging.hooks import Hook
from broker.preview.catalog import Catalog
from broker.preview.dry_run import compile_named
from broker.preview.roles import Roles
from broker.util.jsontext import Json, dig, union, without

# Each is a valid name, so that a controller that holds them compiles.
NAMESPACE = "hookbroker-placeholder-namespace"
TOKEN_SECRET = "hookbroker-placeholder-token"
BROKER_NAMESPACE = "hookbroker-placeholder-broker-namespace"
BROKER_ACCOUNT = "hookbroker-placeholder-broker-account"
BROKER_RELEASE = "hookbroker-placeholder-broker-release"
EXTRA_RULES = "hookbroker-placeholder-extra-rules"

KEPT = {
    "helm.sh/resource-policy": "keep",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
}


def kept(obj: Json) -> Json:
    """Helm, Argo CD and Flux then never delete it."""
    return _annotated(obj, KEPT)


def as_written(obj: Json) -> Json:
    """Without what a cluster added to the output of `kubectl get`."""
    metadata = {field: value for field in ("name", "labels", "annotations") if (value := obj["metadata"].get(field))}
    return without(obj, "status") | {"metadata": metadata}


def calling(controller: Json, hooks: Sequence[Hook]) -> Json:
    """A copy whose webhooks call the package's Services, with its token."""
    packaged = redirected(as_written(controller), {hook.service: f"http://{hook.name}.{NAMESPACE}" for hook in hooks})
    for before, webhook in zip(webhooks(controller["spec"]), webhooks(packaged["spec"]), strict=True):
        service, is_packaged, path = (webhook.get("url") or "").removeprefix("http://").partition(f".{NAMESPACE}")
        if is_packaged:
            _refuse_other_security(controller, before)
            del webhook["url"]
            webhook["service"], webhook["path"] = {"name": service, "namespace": NAMESPACE}, path or "/"
            webhook["authorization"] = {"secretRef": {"name": TOKEN_SECRET, "namespace": NAMESPACE, "key": "token"}}
    # Argo CD then waits for the hook before it creates or changes the controller.
    return _annotated(packaged, {"argocd.argoproj.io/sync-wave": "1"})


def broker_roles(name: str, controllers: Sequence[Json], known: Sequence[Json]) -> tuple[list[Json], list[str]]:
    """The ClusterRole that the broker's own aggregates, and Roles for single Secrets and such. With warnings."""
    roles = Roles((BROKER_NAMESPACE, BROKER_ACCOUNT), Catalog(known), frozenset(), leader_election=False)
    for controller in controllers:
        roles.add(compile_named(controller, Defaults()), wants_finalizer(controller))
    own_name = f"hookbroker-controller-{name}"
    warnings = [f"{note} (the value rbac.extraRules takes further rules)" for note in roles.notes]
    manifests = []
    for obj in roles.manifests(own_name):
        if obj["metadata"]["name"] != own_name:
            # An account is named in order to confine a controller, so a package must not widen its rights.
            warnings.append("a controller's serviceAccountRef is given no rights; `broker rbac` prints what it needs")
        elif obj["kind"] == "ClusterRole":
            obj = union(obj, {"metadata": {"labels": {"hookbroker.io/aggregate-to": BROKER_RELEASE}}})
            obj["rules"].append(EXTRA_RULES)
            # The broker takes its finalizers off the parents after the controller is deleted, and needs rights for it.
            manifests.append(kept(obj) if any(map(wants_finalizer, controllers)) else obj)
        elif obj["kind"] != "ClusterRoleBinding":
            manifests.append(obj)
    return manifests, list(dict.fromkeys(warnings))


def _annotated(obj: Json, annotations: dict[str, str]) -> Json:
    return union(obj, {"metadata": {"annotations": annotations}})


def _refuse_other_security(controller: Json, webhook: Json) -> None:
    scheme = webhook["url"].partition(":")[0] if webhook.get("url") else dig(webhook, "service", "protocol")
    used = ["https"] if str(scheme).lower() == "https" else []
    if used := used + [field for field in ("caBundle", "clientTLS", "basicAuth") if webhook.get(field)]:
        raise SetupError(
            f"{controller['kind']}/{controller['metadata']['name']}: a webhook has {used[0]}, but a packaged hook is "
            "called over HTTP with a token. Take that out, or deploy this hook yourself"
        )
