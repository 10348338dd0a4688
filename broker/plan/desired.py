"""The objects of an answer, checked against what the controller allows, and left undecoded until needed."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple, cast

import msgspec

from broker.api.decoding import describe_invalid
from broker.definition.resources import ChildRule, ChildRules
from broker.definition.selectors import Selector
from broker.model import names
from broker.model.errors import HookError
from broker.model.keys import HOME, Key, Resource, ResourceRef
from broker.model.plurals import usual_plural
from broker.model.stored import Stored
from broker.model.table import Watched
from broker.plan.manifests import (
    fold_string_data,
    with_metadata,
    without_ours,
    without_parent_finalizers,
    without_parent_records,
)
from broker.plan.ownership import Marks, Ownership
from broker.util.jsontext import Json, decode, encode, without_nulls

TTL = "ttlSecondsAfterFinished"


class _Reference(msgspec.Struct):
    uid: str | None = None


class Metadata(msgspec.Struct, rename="camel", gc=False):
    name: str | None = None
    namespace: str | None = None
    uid: str | None = None
    labels: dict[str, str | None] | None = None
    annotations: dict[str, str | None] | None = None
    owner_references: list[_Reference] | None = None


class _Header(msgspec.Struct, rename="camel", gc=False):
    api_version: str | None = None
    kind: str | None = None
    metadata: Metadata | None = None


class _SecretValues(msgspec.Struct, rename="camel"):
    data: dict[str, str | None] | None = None
    string_data: dict[str, str | None] | None = None


_decode_header = msgspec.json.Decoder(_Header).decode
_decode_secret = msgspec.json.Decoder(_SecretValues).decode


class Heading(msgspec.Struct, frozen=True):
    """What an object of an answer says it is."""

    api_version: str
    kind: str
    name: str
    metadata: Metadata


def read_heading(raw: msgspec.Raw, place: str) -> Heading:
    try:
        header = _decode_header(raw)
        if header.kind == "Secret" and header.api_version == "v1":
            _decode_secret(raw)
    except msgspec.ValidationError as error:
        raise HookError(describe_invalid(error, place, bytes(raw))) from None
    metadata = header.metadata or Metadata()
    if not (header.api_version and header.kind and metadata.name):
        missing = "kind" if not header.kind else "apiVersion" if not header.api_version else "metadata.name"
        raise HookError(f"{place} has no {missing}")
    if metadata.name in (".", "..") or "/" in metadata.name or len(metadata.name) > 253:
        raise HookError(f"{place}: {metadata.name[:80]!r} cannot be an object's name")
    return Heading(header.api_version, header.kind, metadata.name, metadata)


def place_namespace(heading: Heading, watched: Watched, parent_namespace: str, cluster_scope: bool, place: str) -> str:
    """The namespace that the object goes to, when the rule allows it."""
    namespace = (heading.metadata.namespace or parent_namespace) if watched.resource.namespaced else ""
    if watched.resource.namespaced and not namespace:
        raise HookError(f"{place}: {heading.kind} {heading.name} needs a namespace, since its parent has none")
    if parent_namespace and namespace != parent_namespace and not cluster_scope:
        where = f"in namespace {namespace[:63]}" if namespace else "cluster-scoped"
        raise HookError(
            f"{place}: {heading.kind} {heading.name} is {where}, outside the parent's namespace {parent_namespace};"
            " that needs scope: Cluster on its rule"
        )
    if not watched.covers(namespace):
        raise HookError(f"{place}: namespace {namespace[:63]} is not watched (--namespaces)")
    return namespace


def decode_object(raw: bytes, place: str) -> Json:
    try:
        content: Json = decode(raw)
    except ValueError:
        raise HookError(f"{place} holds a number that is out of range") from None
    return content


class DesiredChild(msgspec.Struct, eq=False, kw_only=True):
    key: Key
    resource: Resource
    rule: ChildRule
    raw: bytes
    place: str
    group: str
    marks: Marks
    ownership: Ownership
    token: str = ""  # of run-once
    applied_digest: str = ""  # of the response that it stands for, when it is rebuilt from a live child

    @property
    def withholds_ttl(self) -> bool:
        return bool(self.token) and self.key.ref.group_resource == ("batch", "jobs")

    @property
    def is_replaced(self) -> bool:
        """Whether a difference is settled by a new child, and not by an update."""
        return bool(self.token) or self.rule.method_in(self.group) != "InPlace"

    @property
    def ignored(self) -> tuple[str, ...]:
        """The paths that no update touches. `run_once.py` sees to those that are added here."""
        if not self.token:
            return self.rule.ignored
        ttl = [f"spec.{TTL}"] if self.withholds_ttl else []
        return (*self.rule.ignored, f"metadata.annotations.{names.RUN_ONCE}", *ttl)

    @property
    def title(self) -> str:
        return self.resource.describe(self.key.namespace, self.key.name)

    @property
    def owner_uids(self) -> list[str]:
        """Those that the hook gives it."""
        metadata = _decode_header(self.raw).metadata
        return [owner.uid for owner in (metadata and metadata.owner_references) or () if owner.uid]

    def selected_if_owned(self, live: Stored) -> "DesiredChild":
        """A tracked child need not match the parent's selector. The mark that makes it an owned one sees to that."""
        if not self.would_stray(live.labels):
            return self
        return msgspec.structs.replace(self, marks=self.marks._replace(selected_by=self.to_select(live.labels)))

    def would_stray(self, labels: Mapping[str, str]) -> bool:
        selector = self.ownership.selector
        return bool(selector and self.marks.owner and not selector.matches({**labels, **self.ownership.labels}))

    def to_select(self, labels: Mapping[str, str]) -> dict[str, str | None]:
        """Its own value of each label for which the parent's selector misses `labels`."""
        asked, selector = self.manifest()["metadata"].get("labels") or {}, self.ownership.selector
        return {key: asked.get(key) for key in (selector.unmet_keys(labels) if selector else ())}

    def manifest(self, applied_finalizers: Collection[str] = ()) -> Json:
        """The child as it is recorded: with its namespace and what identifies it as ours, and without marks.

        A broker's finalizer is left out, since nobody takes a copy off, and a child that is a parent gets its own.
        """
        ownership = self.ownership
        manifest = without_parent_records(without_ours(decode_object(self.raw, self.place), ownership.parent.uid))
        manifest = without_parent_finalizers(manifest, applied_finalizers)
        metadata = manifest["metadata"]
        additions: Json = {"namespace": self.key.namespace}
        if ownership.labels:
            additions["labels"] = ownership.labels | (metadata.get("labels") or {})
        if ownership.annotations:
            additions["annotations"] = (metadata.get("annotations") or {}) | ownership.annotations
        manifest = with_metadata(manifest, **additions)
        return fold_string_data(manifest) if self.resource.is_secret else manifest


class Uninstalled(NamedTuple):
    """A desired child whose kind the cluster does not serve."""

    kind: str
    name: str
    recognised: bool  # its kind is spelt as that of a declared resource usually is

    @property
    def title(self) -> str:
        return f"{self.kind[:63]} {self.name}"


class Destination(msgspec.Struct, kw_only=True):
    """Where one list of an answer's children goes."""

    ownership: Ownership
    rules: ChildRules
    kinds: Mapping[ResourceRef, Watched]  # those that are loaded, of every cluster
    cluster: str = HOME
    group: str = ""
    after: frozenset[str] = frozenset()  # all the groups that it depends on
    is_older: bool = False  # the answer is for an older revision, and `marked_like` sees to the selected labels
    _owned: Marks | None = None  # the marks of all its children that are not tracked

    def read(self, children: Iterable[msgspec.Raw], place: str) -> tuple[list[DesiredChild], list[Uninstalled]]:
        known: dict[tuple[str, str], tuple[ChildRule, Watched]] = {}
        for ref, rule in self.rules.items():
            if watched := self.kinds.get(ref.at(self.cluster)):
                known[ref.api_version, watched.resource.kind] = (rule, watched)
        desired, uninstalled = [], []
        for position, raw in enumerate(children):
            child_place = f"{place}[{position}]"
            heading = read_heading(raw, child_place)
            if found := known.get((heading.api_version, heading.kind)):
                desired.append(self._desired(bytes(raw), heading, *found, child_place))
            else:
                uninstalled.append(self._uninstalled(heading, child_place))
        return desired, uninstalled

    def _uninstalled(self, heading: Heading, place: str) -> Uninstalled:
        closest = closest_resource(heading, self.rules)
        if closest is None or closest.at(self.cluster) in self.kinds:
            kind = f"{heading.kind[:63]}.{heading.api_version[:253]}"
            where = f" for group {self.group}" if self.group else ""
            raise HookError(f"{place} is a {kind}, a kind that the controller does not declare{where}")
        return Uninstalled(heading.kind, heading.name, recognised=closest.plural == usual_plural(heading.kind[:63]))

    def _desired(self, raw: bytes, heading: Heading, rule: ChildRule, watched: Watched, place: str) -> DesiredChild:
        ownership, resource = self.ownership, watched.resource
        namespace = place_namespace(heading, watched, ownership.parent.namespace, rule.cluster_scope, place)
        key = Key(resource.ref, namespace, heading.name)
        rule = _with_own_policy(rule, heading, place) if heading.metadata.annotations else rule
        marks = self._owned if not rule.retain and ownership.reaches(resource, namespace) else None
        if marks is None:
            marks = ownership.marks(resource, *key[1:], retain=rule.retain, group=self.group, after=self.after)
            self._owned = marks if marks.owner else self._owned
        labels = {**ownership.labels, **(heading.metadata.labels or {})}
        if ownership.selector and marks.owner and not (self.is_older or _is_selected(ownership.selector, labels)):
            raise HookError(f"{place}: the labels of {heading.kind} {heading.name} do not match the parent's selector")
        return DesiredChild(
            key=key,
            resource=resource,
            rule=rule,
            raw=raw,
            place=place,
            group=self.group,
            marks=marks,
            ownership=ownership,
            token=(heading.metadata.annotations or {}).get(names.RUN_ONCE) or "",
        )


def closest_resource(heading: Heading, declared: Iterable[ResourceRef]) -> ResourceRef | None:
    """Only the cluster knows a resource's kind. Without that, a kind stands for the closest declared plural."""
    by_plural = {ref.plural: ref for ref in declared if ref.api_version == heading.api_version}
    closest = get_close_matches(usual_plural(heading.kind[:63]), by_plural, n=1, cutoff=0.5)
    return by_plural[closest[0]] if closest else None


def _is_selected(selector: Selector, labels: dict[str, str | None]) -> bool:
    """One way of writing stores a null as an empty label, and the other leaves it out."""
    if None not in labels.values():
        return selector.matches(cast(dict[str, str], labels))
    given = {key: value for key, value in labels.items() if value is not None}
    return selector.matches(given) and selector.matches(dict.fromkeys(labels, "") | given)


def _with_own_policy(rule: ChildRule, heading: Heading, place: str) -> ChildRule:
    """A child may ask to be retained though its rule does not. It is then never recreated."""
    annotations = heading.metadata.annotations or {}
    if (policy := annotations.get(names.DELETION_POLICY)) is None:
        return rule
    if policy != "Retain":
        raise HookError(f"{place}: {names.DELETION_POLICY} can only be Retain")
    if rule.method == "Recreate" or annotations.get(names.RUN_ONCE):
        raise HookError(f"{place}: {names.DELETION_POLICY} cannot go with a recreating method or {names.RUN_ONCE}")
    return replace(rule, retain=True, recreates_immutable=False)


def marked_like(older: Collection[DesiredChild], newest: Iterable[DesiredChild]) -> list[DesiredChild]:
    """Marks do not roll. A child that is written from an older revision has those of the newest answer."""
    by_key = {child.key: child for child in newest} if older else {}
    return [_marked_like(child, by_key[child.key]) if child.key in by_key else child for child in older]


def _marked_like(older: DesiredChild, newest: DesiredChild) -> DesiredChild:
    """With an owner reference come the selected labels, which a child that was tracked did not need."""
    child, manifest = msgspec.structs.replace(older, marks=newest.marks), decode_object(older.raw, older.place)
    labels, selector = newest.ownership.labels | (manifest["metadata"].get("labels") or {}), newest.ownership.selector
    if not (selector and newest.marks.owner) or _is_selected(selector, labels):
        return child
    labels = without_nulls(labels)
    labels = without_nulls(labels | newest.to_select(labels))
    return msgspec.structs.replace(child, raw=encode(with_metadata(manifest, labels=labels)))


def refuse_duplicates(desired: Iterable[DesiredChild]) -> None:
    seen: dict[Key, DesiredChild] = {}
    for child in desired:
        first = seen.setdefault(child.key, child)
        if first is not child:
            one, other = (f"{item.place} (group {item.group})" if item.group else item.place for item in (first, child))
            raise HookError(f"{child.title} is wanted twice: at {one} and at {other}")
