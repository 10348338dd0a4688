"""A hook's address and settings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from yarl import URL

from broker.api import webhook
from broker.definition.durations import parse_duration
from broker.model.errors import DefinitionError
from broker.util.network import is_http_url

_DEFAULT_TIMEOUT = 10.0
_DEFAULT_PORTS = {"http": 80, "https": 443}
_USER_AND_PASSWORD = re.compile(r"^([^/]*//)[^/?#]*@")


@dataclass(frozen=True, eq=False)
class Hook:
    role: str  # sync, finalize, customize, related, group, map or tombstone
    title: str  # how messages call it
    url: str
    version: str
    timeout: float
    strict: bool
    etag_lifetime: float | None  # None: no ETags
    security: webhook.Security

    @cached_property
    def shown_url(self) -> str:
        """The URL as written, but without a user and password."""
        return _USER_AND_PASSWORD.sub(r"\1", self.url)


def compile_hook(
    spec: webhook.Hook, role: str, place: str, endpoints: Sequence[webhook.EndpointConfig], title: str = ""
) -> Hook:
    place += ".webhook"
    hook = spec.webhook
    if hook is None:
        raise DefinitionError(f"{place} is missing")
    url = _url(hook, place)
    timeout = parse_duration(hook.timeout, f"{place}.timeout") if hook.timeout else 0
    etag = hook.etag if hook.etag and hook.etag.enabled else None
    mode = hook.response_un_marshall_mode or ("strict" if spec.version == "v2" else "loose")
    return Hook(
        role=role,
        title=title or f"{role} hook",
        url=url,
        version=spec.version,
        timeout=timeout if timeout > 0 else _DEFAULT_TIMEOUT,
        strict=mode == "strict",
        etag_lifetime=None if etag is None else max(etag.cache_timeout_seconds, 0) or float("inf"),
        security=_checked(_security(hook, url, endpoints), place),
    )


def _url(hook: webhook.Webhook, place: str) -> str:
    if hook.url:
        url = hook.url
    elif hook.service and hook.path is not None:
        service, path = hook.service, hook.path.removeprefix("/")
        url = f"{service.protocol}://{service.name}.{service.namespace}:{service.port}/{path}"
    else:
        raise DefinitionError(f"{place}: set url, or service and path")
    if not is_http_url(url):  # not quoted: it may hold a password
        raise DefinitionError(f"{place}: the URL must be http:// or https://, with a host and a valid port")
    return url


def _security(hook: webhook.Webhook, url: str, endpoints: Sequence[webhook.EndpointConfig]) -> webhook.Security:
    if hook.ca_bundle or hook.authorization or hook.basic_auth or hook.client_tls:
        return hook
    parts = URL(url, encoded=True)
    default_port = f":{_DEFAULT_PORTS[parts.scheme]}"
    host = f"{parts.host_subcomponent}:{parts.port}".lower().removesuffix(default_port)
    return next((entry for entry in endpoints if entry.host.lower().removesuffix(default_port) == host), hook)


def _checked(security: webhook.Security, place: str) -> webhook.Security:
    """Repeats the admission rules, which Metacontroller's own CRDs lack."""
    bundle = security.ca_bundle
    if bundle and sum(source is not None for source in (bundle.inline, bundle.secret_ref, bundle.config_map_ref)) != 1:
        raise DefinitionError(f"{place}.caBundle: set exactly one of inline, secretRef and configMapRef")
    if security.authorization and security.basic_auth:
        raise DefinitionError(f"{place}: set only one of authorization and basicAuth")
    if security.authorization and security.authorization.type.strip().lower() == "basic":
        raise DefinitionError(f"{place}.authorization: for type Basic, use basicAuth")
    return security
