"""Fields of built-in kinds that exclude each other. Once the hook chooses one, the others go, whoever set them."""

from collections.abc import Collection
from typing import Any

from broker.plan.list_items import counterparts
from broker.util.jsontext import Json

_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc", "sleep")
_TO_POD_SPEC = ("spec", "template", "jobTemplate")
# By the field that holds them: the members of which only one may be set.
_ONE_OF = {
    **dict.fromkeys(("livenessProbe", "readinessProbe", "startupProbe", "postStart", "preStop"), _HANDLERS),
    "env": ("value", "valueFrom"),
    "valueFrom": ("configMapKeyRef", "secretKeyRef", "fieldRef", "resourceFieldRef", "fileKeyRef"),
    "resourceClaims": ("resourceClaimName", "resourceClaimTemplateName"),
    "volumeMounts": ("subPath", "subPathExpr"),
    "backend": ("service", "resource"),
    "defaultBackend": ("service", "resource"),
    "port": ("name", "number"),
    "clientConfig": ("url", "service"),
    "spec": ("minAvailable", "maxUnavailable"),
}
# By the field that holds them: the members that only one value of `type` allows.
_BY_TYPE = {
    **dict.fromkeys(("strategy", "updateStrategy"), ("RollingUpdate", "rollingUpdate")),
    **dict.fromkeys(("seccompProfile", "appArmorProfile"), ("Localhost", "localhostProfile")),
}


def without_rivals(content: Any, desired: Any, field: str = "") -> Any:
    """`content` without the fields that cannot stand beside what `desired` sets."""
    if isinstance(content, list) and isinstance(desired, list):
        return [without_rivals(*pair, field) for pair in zip(content, counterparts(content, desired), strict=True)]
    if not (isinstance(content, dict) and isinstance(desired, dict)) or field == "metadata":
        return content
    rivals = _rivals(content, desired, field)
    return {
        name: without_rivals(value, desired.get(name), name)
        for name, value in content.items()
        if name not in rivals or _is_set(desired, name)
    }


def with_old_account_name(content: Json) -> Json:
    """For an apply to a built-in kind. Unless it holds both names, giving up the one refills it from the other."""
    account = content.get("serviceAccountName")
    inner = {name: with_old_account_name(content[name]) for name in _TO_POD_SPEC if isinstance(content.get(name), dict)}
    return content | inner | ({"serviceAccount": account} if account else {})


def _rivals(content: Json, desired: Json, field: str) -> Collection[str]:
    if "containers" in content and not content.get("serviceAccountName"):
        return ["serviceAccount"]  # an old name for that field, from which the server would fill it in again
    if field == "subjects" and content.get("kind") == "ServiceAccount" and content.get("apiGroup"):
        return ["apiGroup"]  # the default of the user or group that it was
    if field in _BY_TYPE:
        allowing, member = _BY_TYPE[field]
        return [member] if desired.get("type") not in (None, "", allowing) else []
    members = content.keys() | desired.keys() if field == "volumes" else set(_ONE_OF.get(field, ()))
    members -= {"name"} if field == "volumes" else set()
    return members if any(_is_set(desired, name) for name in members) else ()


def _is_set(desired: Json, name: str) -> bool:
    return desired.get(name) not in (None, "")
