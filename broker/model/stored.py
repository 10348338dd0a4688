"""An object as the broker holds it: a small typed header, and its bytes when somebody needs them."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from operator import attrgetter
from sys import intern
from typing import Any, TypeVar

import msgspec

from broker.model import names
from broker.model.errors import ClusterError
from broker.model.keys import Resource, full_name
from broker.util.jsontext import Json, decode, encode, read_number
from broker.util.outline import decode_outline

T = TypeVar("T")

_NONE: dict[str, str] = {}
_CHANGED_BY_ANY_WRITE = ("resourceVersion", "managedFields", "generation")


class _Owner(msgspec.Struct, gc=False, rename="camel"):
    uid: str = ""
    kind: str = ""
    api_version: str = ""
    controller: bool | None = None


class _Manager(msgspec.Struct, gc=False):
    manager: str = ""


class _Metadata(msgspec.Struct, gc=False, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str | int = ""
    generation: int = 0
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None
    owner_references: list[_Owner] | None = None
    finalizers: tuple[str, ...] | None = None
    deletion_timestamp: str | None = None
    deletion_grace_period_seconds: int | None = None
    managed_fields: list[_Manager] | None = None


class _Envelope(msgspec.Struct, gc=False):
    metadata: _Metadata
    kind: str = ""


class _Parts(msgspec.Struct):
    spec: Any = None
    status: Any = None


_decode_envelope = msgspec.json.Decoder(_Envelope, strict=False).decode
_decode_parts = msgspec.json.Decoder(_Parts, float_hook=read_number).decode
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Stored(msgspec.Struct, gc=False, eq=False, kw_only=True):
    namespace: str
    name: str
    uid: str
    version: int
    generation: int
    labels: dict[str, str]
    annotations: dict[str, str]  # without the last-applied ones, which are as large as the object
    owner: str  # the UID of its controller
    owner_kind: str
    owner_api_version: str
    finalizers: tuple[str, ...]
    deleting: bool
    gone: bool  # a reply to the write that removed it
    patchers: tuple[str, ...]  # the field managers of parents that patch it
    body: bytes | None
    owners_if_tracked: tuple[str, ...] = ()  # the UIDs of all its owners, if it is or was a tracked child
    views: dict[Any, Any] | None = None  # what each related rule sees of it, for when the body is dropped

    def decoded(self) -> Json:
        """A copy of its own for the caller."""
        content: Json = self._read(decode)
        return content

    def spec_and_status(self) -> Json:
        """Less all metadata but the generation. The rest, with its managedFields, takes longest to decode."""
        parts = self._read(_decode_parts)
        return {"metadata": {"generation": self.generation}, "spec": parts.spec, "status": parts.status}

    def _read(self, decoder: Callable[[bytes], T]) -> T:
        assert self.body is not None, "the body was not fetched"
        try:
            return decoder(self.body)
        except (RecursionError, UnicodeDecodeError) as error:
            problem = "nested too deeply to read" if isinstance(error, RecursionError) else "not UTF-8"
            raise ClusterError(f"the object {full_name(self.namespace, self.name)} is {problem}") from None

    def raw(self) -> msgspec.Raw:
        assert self.body is not None, "the body was not fetched"
        return msgspec.Raw(self.body)

    @property
    def paused(self) -> bool:
        return self.annotations.get(names.PAUSED) == "true"

    @property
    def group(self) -> str:
        return self.annotations.get(names.GROUP, "")


def raw_bodies(objects: Iterable[Stored]) -> Iterator[msgspec.Raw]:
    """`raw` of each, without a Python call for each of thousands."""
    return map(msgspec.Raw, map(attrgetter("body"), objects))


@lru_cache(maxsize=256)
def _shared(*labels: tuple[str, str]) -> dict[str, str]:
    """Siblings, and versions of one object, mostly have the same labels."""
    return {intern(key): intern(value) for key, value in labels}


def version_number(resource_version: str | int) -> int:
    """0 when there is none, or when it is not a number, as an aggregated API's need not be."""
    try:
        return int(resource_version)
    except ValueError:
        return 0


def read_stored(body: bytes, resource: Resource) -> Stored:
    envelope, body = decode_outline(_decode_envelope, body)
    if not envelope.kind:  # items of a built-in kind's list come without their type
        body = b"%b,%b" % (encode({"kind": resource.kind, "apiVersion": resource.ref.api_version})[:-1], body[1:])
    metadata = envelope.metadata
    annotations = metadata.annotations
    if annotations:
        annotations.pop(names.LAST_APPLIED, None)
        annotations.pop(names.KUBECTL_LAST_APPLIED, None)
    owner = owner_kind = owner_api_version = ""
    for reference in metadata.owner_references or ():
        if reference.controller:
            owner, owner_kind = intern(reference.uid), intern(reference.kind)
            owner_api_version = intern(reference.api_version)
    owners = metadata.owner_references if annotations and names.TRACKED_BY in annotations else None
    patchers: tuple[str, ...] = ()
    for entry in metadata.managed_fields or ():
        if entry.manager.startswith(names.OURS):
            patchers += (entry.manager,)
    deleting = metadata.deletion_timestamp is not None
    return Stored(
        namespace=intern(metadata.namespace),
        name=metadata.name,
        uid=metadata.uid,
        version=version_number(metadata.resource_version),
        generation=metadata.generation,
        labels=_shared(*metadata.labels.items()) if metadata.labels else _NONE,
        annotations=annotations or _NONE,
        owner=owner,
        owner_kind=owner_kind,
        owner_api_version=owner_api_version,
        finalizers=metadata.finalizers or (),
        deleting=deleting,
        gone=deleting and metadata.deletion_grace_period_seconds == 0 and not metadata.finalizers,
        patchers=patchers,
        body=body,
        owners_if_tracked=tuple(reference.uid for reference in owners) if owners else (),
    )


def beside_status(stored: Stored) -> Json:
    """All that a write to the status alone leaves as it was."""
    content = stored.decoded()
    content.pop("status", None)
    for field in _CHANGED_BY_ANY_WRITE:
        content["metadata"].pop(field, None)
    return content


def same_beside_status(old: Stored, new: Stored) -> bool:
    return changed_annotations(old, new) == set()


def changed_annotations(old: Stored, new: Stored) -> set[str] | None:
    """Their keys, or None when anything else has changed beside the status. Fields of equal bytes are not decoded."""
    (before, had), (after, has) = old._read(_undecoded_fields), new._read(_undecoded_fields)
    if before != after and _beside_annotations(old) != _beside_annotations(new):  # one value has several spellings
        return None
    return {key for key, _ in had.items() ^ has.items()}


def _undecoded_fields(body: bytes) -> tuple[list[dict[str, msgspec.Raw]], dict[str, str]]:
    """Those that `_beside_annotations` gives, and the annotations."""
    fields = _decode_fields(body)
    fields.pop("status", None)
    metadata = _decode_fields(fields.pop("metadata"))
    for field in _CHANGED_BY_ANY_WRITE:
        metadata.pop(field, None)
    annotations = decode(metadata.pop("annotations", b"null"))
    return [fields, metadata], annotations or {}


def _beside_annotations(stored: Stored) -> Json:
    content = beside_status(stored)
    content["metadata"].pop("annotations", None)
    return content
