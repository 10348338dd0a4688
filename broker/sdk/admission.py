"""The mutate, validate and convert hooks."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar

from broker.plan.manifests import with_metadata
from broker.sdk.answers import as_json
from broker.sdk.app import invoke
from broker.sdk.errors import PermanentError
from broker.sdk.models import dump, with_changes
from broker.sdk.objects import Object
from broker.sdk.observed import parent_in
from broker.sdk.status import BROKER_FIELDS
from broker.util.jsontext import Json, dig

P = TypeVar("P", bound=Object)
Converters = Mapping[tuple[str, str], tuple[type[Object], Callable[..., Any]]]  # by the two apiVersions


class Review(Generic[P]):
    """What `mutate` and `validate` get beside the parent."""

    def __init__(self, request: Json, kind: type[P]) -> None:
        self.request = request
        self.operation: str = request["operation"]
        self.username: str = dig(request, "user", "username") or ""
        self.user_groups: list[str] = dig(request, "user", "groups") or []
        self.dry_run = bool(request.get("dryRun"))
        self.warnings: list[str] = []
        self.old: P | None = None
        """None on create, and when the model refuses what is stored, so that such a parent can be corrected."""
        if stored := request.get("oldParent") or request.get("oldObject"):
            with suppress(PermanentError):
                self.old = kind.read(stored)

    def warn(self, message: str) -> None:
        """Adds a warning, which kubectl prints."""
        self.warnings.append(message)


async def mutated(function: Callable[..., Any], kind: type[Object], request: Json) -> Json:
    try:
        parent = kind.read(parent_in(request))
    except PermanentError:  # the CRD's schema and `validate` come next, and they can refuse
        return {}
    review, before = Review(request, kind), dump(parent)
    await _invoke_for_effect(function, parent, review, "edit the parent in place")
    word = "parent" if "parent" in request else "object"
    return {word: with_changes(parent.raw, before, dump(parent)), "warnings": review.warnings}


async def validated(function: Callable[..., Any], kind: type[Object], request: Json) -> Json:
    review = Review(request, kind)
    try:
        await _invoke_for_effect(function, kind.read(parent_in(request)), review, "raise PermanentError to refuse")
    except PermanentError as error:
        return {"allowed": False, "message": str(error), "warnings": review.warnings}
    return {"allowed": True, "warnings": review.warnings}


async def _invoke_for_effect(function: Callable[..., Any], parent: Object, review: Review[Any], advice: str) -> None:
    """A `return False` must not pass for consent."""
    if await invoke(function, parent, review) is not None:
        raise TypeError(f"an admission hook returns nothing: {advice}")


async def converted(converters: Converters, stored_version: str, request: Json) -> Json:
    """Goes by way of the stored version where there is no direct conversion."""
    obj, wanted = request["object"], request["desiredAPIVersion"]
    for version in [wanted] if (obj["apiVersion"], wanted) in converters else [stored_version, wanted]:
        if version != obj["apiVersion"]:
            if (obj["apiVersion"], version) not in converters:
                raise LookupError(f"nothing converts from {obj['apiVersion']} to {version}")
            kind, function = converters[obj["apiVersion"], version]
            source = kind.read(obj)
            obj = _in_place_of(source, await invoke(function, source))
    return {"object": obj}


def _in_place_of(source: Object, result: Object) -> Json:
    """The metadata that the function did not set, and the part of the status that the broker keeps, carry over."""
    metadata, given = result.metadata, result.metadata.model_fields_set
    maps = {
        field: ({} if field in given else getattr(source.metadata, field)) | getattr(metadata, field)
        for field in ("labels", "annotations")
    }
    obj = {**source.raw, "apiVersion": result.api_version, "spec": as_json(result.spec)}
    if (stored := source.raw.get("status")) is not None:
        obj["status"] = as_json(result.status) | {field: stored[field] for field in BROKER_FIELDS if field in stored}
    return with_metadata(obj, **maps)
