"""The smallest RBAC roles with which the broker can run some controllers."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from broker.api.webhook import ObjectRef
from broker.definition.admission import configuration_name, needed_configurations
from broker.definition.controller import Definition
from broker.definition.related import RelatedRule
from broker.kinds.catalog import KINDS
from broker.model.keys import (
    CLAIMS,
    CONFIG_MAPS,
    CRDS,
    HOME,
    NAMESPACES,
    REMOTE_CLUSTERS,
    REVISIONS,
    SECRETS,
    SERVICE_ACCOUNTS,
    STORAGE_CLASSES,
    ResourceRef,
)
from broker.plan.volumes import kind_may_mount
from broker.preview.catalog import Catalog
from broker.util.jsontext import Json

Account = tuple[str, str]  # namespace and name

_RBAC = "rbac.authorization.k8s.io"
_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "impersonate")
_EVENTS = ResourceRef("v1", "events")
_LEASES = ResourceRef("coordination.k8s.io/v1", "leases")


class _Subject(NamedTuple):
    group: str
    resource: str
    name: str


class Roles:
    """`namespaces` are those of `broker run --namespaces`. `notes` say what cannot be known from a controller."""

    def __init__(self, broker: Account, catalog: Catalog, namespaces: frozenset[str], leader_election: bool) -> None:
        self.notes: list[str] = []
        self._broker = broker
        self._catalog = catalog
        self._namespaces = sorted(namespaces) or [""]
        self._grants: dict[tuple[Account, str], dict[_Subject, set[str]]] = {}  # by account and namespace
        for ref in (*(kind.ref for kind in KINDS.values()), REMOTE_CLUSTERS):
            self._grant(ref, "list watch")
        self._grant(_EVENTS, "create patch")
        if leader_election:
            self._grant(_LEASES, "get list watch create update delete", only=ObjectRef(namespace=broker[0], name=""))

    def add(self, definition: Definition, removes_finalizers: bool) -> None:
        itself, own_ref = ObjectRef(namespace="", name=definition.id.name), KINDS[definition.id.kind].ref
        self._grant(own_ref, "patch", "status", only=itself)
        if removes_finalizers:
            self._grant(own_ref, "patch", only=itself)
        self._add_reading(definition)
        self._add_writing(definition)
        for ref, named in _credentials(definition):
            self._grant(ref, "list watch", only=named)
        if account := definition.service_account:
            self._grant(
                SERVICE_ACCOUNTS, "list watch impersonate", only=ObjectRef(namespace=account[0], name=account[1])
            )
        if definition.clusters is not None:
            self._grant(REMOTE_CLUSTERS, "patch", "status")
        self.notes += [f"{definition.id}: {note}" for note in _notes(definition)]

    def add_admission(self, definition: Definition, secret: ObjectRef, tls_secret: ObjectRef | None) -> None:
        """For its webhooks, if it has any. The Secrets are those of `broker run`'s flags."""
        configurations = needed_configurations(definition.admission, definition.hooks)
        itself = ObjectRef(namespace="", name=configuration_name(*definition.id))
        for resource in configurations:
            self._grant(resource.ref, "get list watch create patch delete", only=itself)
        for ref in definition.parents if "convert" in definition.hooks else ():
            self._grant(CRDS, "list watch patch", only=ObjectRef(namespace="", name=f"{ref.plural}.{ref.group}"))
        if configurations or "convert" in definition.hooks:
            self._grant(SECRETS, "create", only=ObjectRef(namespace=secret.namespace, name=""))  # a POST has no name
            self._grant(SECRETS, "list watch patch", only=secret)
            if tls_secret:
                self._grant(SECRETS, "list watch", only=tls_secret)

    def manifests(self, name: str) -> Iterator[Json]:
        for (account, namespace), grants in sorted(self._grants.items()):
            kind = "Role" if namespace else "ClusterRole"
            role = name if account == self._broker else f"{name}:{account[0]}:{account[1]}"
            metadata = {"name": role} | ({"namespace": namespace} if namespace else {})
            yield {"apiVersion": f"{_RBAC}/v1", "kind": kind, "metadata": metadata, "rules": _rules(grants)}
            yield {
                "apiVersion": f"{_RBAC}/v1",
                "kind": f"{kind}Binding",
                "metadata": metadata,
                "roleRef": {"apiGroup": _RBAC, "kind": kind, "name": role},
                "subjects": [{"kind": "ServiceAccount", "namespace": account[0], "name": account[1]}],
            }

    def _add_reading(self, definition: Definition) -> None:
        rules = [rule for rule in _all_rules(definition) if rule.ref.cluster == HOME]
        shown = [*definition.parents, *definition.all_children, *definition.inputs, *(rule.ref for rule in rules)]
        for ref in (*shown, *(rule.ref for rule in definition.patches)):
            self._grant(ref, "get list watch")
            if not ref.built_in:  # to tell a CRD that is gone from one that is only not served
                self._grant(CRDS, "get", only=ObjectRef(namespace="", name=f"{ref.plural}.{ref.group}"))
        for ref in shown if definition.service_account else ():
            self._grant(ref, "list", to=definition.service_account)
        if any(rule.namespace_selector is not None for rule in rules):
            self._grant(NAMESPACES, "list watch")
        if any(ref.group_resource == CLAIMS.group_resource for ref in definition.all_children):
            self._grant(STORAGE_CLASSES, "get list watch")
        # A clean-up, even another controller's, may wait for a claim that one of these children mounts.
        if any(kind_may_mount(self._catalog.resource(ref)) for ref in definition.all_children):
            self._grant(CLAIMS, "get list watch")

    def _add_writing(self, definition: Definition) -> None:
        writer = definition.service_account
        for ref in definition.parents:
            self._grant(ref, "patch")
            self._grant(ref, "patch", "status")
            # Admission may ask for this from whoever sets blockOwnerDeletion.
            for account in {writer, None} if definition.rolls else {writer}:
                self._grant(ref, "update", "finalizers", to=account)
            if not self._catalog.resource(ref).namespaced and self._namespaces != [""]:
                self._grant(_EVENTS, "create patch", only=ObjectRef(namespace="default", name=""))
        for ref, rules in definition.all_children.items():
            self._grant(
                ref, "create update patch" + ("" if all(rule.retain for rule in rules) else " delete"), to=writer
            )
        for rule in definition.patches:
            self._grant(rule.ref, "patch", to=writer)
            self._grant(rule.ref, "patch", "status", to=writer)
        # A finalize hook may have a child deleted that was retained earlier, and so is a tracked one.
        if definition.all_children and (definition.may_track or "finalize" in definition.hooks):
            self._add_markers(definition)
        if definition.rolls:
            has_cluster_scoped_parents = not all(self._catalog.resource(ref).namespaced for ref in definition.parents)
            if has_cluster_scoped_parents and not {"", self._broker[0]}.intersection(self._namespaces):
                self.notes.append(f"{definition.id}: its revisions are in {self._broker[0]}; add that to --namespaces")
            self._grant(REVISIONS, "get list watch create patch delete")

    def _add_markers(self, definition: Definition) -> None:
        """Also if every rule retains its children, since a parent keeps the deletion marker from before that."""
        self._grant(REVISIONS, "get list watch create delete")
        if self._namespaces != [""] and not all(self._catalog.resource(ref).namespaced for ref in definition.parents):
            self._grant(REVISIONS, "get list watch create delete", only=ObjectRef(namespace=self._broker[0], name=""))

    def _grant(
        self, ref: ResourceRef, verbs: str, sub: str = "", *, only: ObjectRef | None = None, to: Account | None = None
    ) -> None:
        places = [only.namespace] if only else self._namespaces if self._catalog.resource(ref).namespaced else [""]
        guess = f"{ref} are taken to be namespaced; if they are not, give their CRD too"
        if not only and places != [""] and not self._catalog.knows(ref) and guess not in self.notes:
            self.notes.append(guess)
        subject = _Subject(ref.group, f"{ref.plural}/{sub}" if sub else ref.plural, only.name if only else "")
        for namespace in places:
            grants = self._grants.setdefault((to or self._broker, namespace), {})
            grants.setdefault(subject, set()).update(verbs.split())


def _rules(grants: dict[_Subject, set[str]]) -> list[Json]:
    resources: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for (group, resource, name), verbs in sorted(grants.items()):
        resources.setdefault((group, name, tuple(sorted(verbs, key=_VERBS.index))), []).append(resource)
    return [
        {"apiGroups": [group], "resources": listed, "verbs": list(verbs)} | ({"resourceNames": [name]} if name else {})
        for (group, name, verbs), listed in resources.items()
    ]


def _all_rules(definition: Definition) -> list[RelatedRule]:
    rules = [*definition.related, *(rule for group in definition.groups.values() for rule in group.related)]
    for rule in rules:  # which grows meanwhile
        rules += rule.follow
    return rules


def _credentials(definition: Definition) -> Iterator[tuple[ResourceRef, ObjectRef]]:
    for security in (hook.security for hook in definition.all_hooks):
        for holder in (security.ca_bundle, security.client_tls, security.basic_auth, security.authorization):
            if holder and holder.secret_ref:
                yield SECRETS, holder.secret_ref
        if security.ca_bundle and security.ca_bundle.config_map_ref:
            yield CONFIG_MAPS, security.ca_bundle.config_map_ref


def _notes(definition: Definition) -> Iterable[str]:
    for role in definition.hooks.keys() & {"related", "customize"}:
        yield f"only its {role} hook knows the kinds that it asks for; add get, list and watch on those"
    if definition.clusters is not None:
        yield "add list and watch on each RemoteCluster's Secret; in a remote cluster, its kubeconfig's rights count"
    for ref in (ref for ref in definition.all_children if ref.group == _RBAC):
        needed = "bind on the roles that they name" if ref.plural.endswith("bindings") else f"escalate on {ref.plural}"
        yield f"its {ref.plural} can grant only what their writer holds; for more, add {needed}"
