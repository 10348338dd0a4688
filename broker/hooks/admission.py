"""Calling a controller's mutate, validate and convert hooks, and checking what they answer."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from time import monotonic, time
from typing import Any, NamedTuple, TypeVar

from msgspec import Raw

from broker.api import protocol
from broker.api.decoding import read_answer
from broker.api.requests import User
from broker.api.schema import Model
from broker.definition.controller import Definition
from broker.definition.hooks import Hook
from broker.hooks.webhook import Tagged
from broker.model import names
from broker.model.errors import DefinitionError, HookError
from broker.model.record import HookCall
from broker.util.jsontext import Json, canonical, same, without

M = TypeVar("M", bound=Model)

_IDENTITY = ("name", "generateName", "namespace", "uid")
_TEXT_MAPS = ("labels", "annotations")


class Edit(NamedTuple):
    """A parent that somebody is about to create or update."""

    new: Json
    old: Json | None
    user: User
    dry_run: bool

    @property
    def operation(self) -> str:
        return "CREATE" if self.old is None else "UPDATE"


@dataclass(slots=True)
class Decision:
    refusal: str = ""  # empty: admitted
    warnings: list[str] = field(default_factory=list)
    mutated: Json | None = None


@dataclass(slots=True)
class AdmissionHooks:
    """Its methods raise a HookError that names the hook. `calls` collects what was called."""

    definition: Definition
    controller: Raw  # as hooks get it
    call: Callable[[Hook, bytes, None], Awaitable[tuple[bytes, Tagged | None]]]
    calls: list[HookCall] = field(default_factory=list)

    async def mutate(self, edit: Edit) -> Decision:
        if "mutate" not in self.definition.hooks:
            return Decision()
        answer: protocol.AdmissionAnswer
        if self._is_decorator:
            answer = decorated = await self._ask("mutate", self._request(edit), protocol.DecoratorMutateAnswer)
            wanted = decorated.object
        else:
            answer = composed = await self._ask("mutate", self._request(edit), protocol.CompositeMutateAnswer)
            wanted = composed.parent
        return Decision("", answer.warnings or [], None if wanted is None else mutated(edit.new, wanted))

    async def validate(self, edit: Edit) -> Decision:
        if "validate" not in self.definition.hooks:
            return Decision()
        answer = await self._ask("validate", self._request(edit), protocol.ValidateAnswer)
        refusal = "" if answer.allowed else answer.message or "the validate hook does not allow it, and gave no message"
        return Decision(refusal, answer.warnings or [])

    async def convert(self, stored: Json, api_version: str) -> Json:
        if "convert" not in self.definition.hooks:
            raise DefinitionError("it has no convert hook, though its parents' CRD still asks for one")
        request = {"object": stored, "desiredAPIVersion": api_version}
        return converted(stored, (await self._ask("convert", request, protocol.ConvertAnswer)).object, api_version)

    @property
    def _is_decorator(self) -> bool:
        return self.definition.id.kind == "DecoratorController"

    def _request(self, edit: Edit) -> Json:
        new, old = ("object", "oldObject") if self._is_decorator else ("parent", "oldParent")
        return {new: edit.new, old: edit.old, "operation": edit.operation, "user": edit.user, "dryRun": edit.dry_run}

    async def _ask(self, role: str, request: Json, model: type[M]) -> M:
        hook = self.definition.hooks[role]
        call, started = HookCall(hook.title, hook.shown_url, time()), monotonic()
        self.calls.append(call)
        try:
            body, _ = await self.call(hook, canonical({"controller": self.controller, **request}), None)
            limits = self.definition.defaults.limits
            return read_answer(body, model, strict=hook.strict, max_depth=limits.answer_depth, limits=limits.sizes)
        except (HookError, DefinitionError) as error:
            call.error = str(error)
            raise HookError(f"{hook.title}: {call.error.removeprefix(f'{hook.title}: ')}") from None
        finally:
            call.seconds = monotonic() - started


def mutated(original: Json, wanted: Json) -> Json:
    """The hook's object, with the status and the metadata that it left out, and with the broker's own records."""
    before = original["metadata"]
    metadata = _metadata("mutate", original, wanted, original["apiVersion"], _IDENTITY)
    finalizers = metadata.get("finalizers", [])
    if not isinstance(finalizers, list):
        raise HookError("mutate hook: metadata.finalizers must be a list")
    # Whatever waits for a finalizer would be lost with it, so a mutation can only add one.
    held = before.get("finalizers", [])
    metadata["finalizers"] = [*held, *(name for name in finalizers if name not in held)]
    status = {"status": original["status"]} if "status" in original else {}
    return {**status, **wanted, "metadata": _without_empty(metadata)}


def converted(original: Json, wanted: Json, api_version: str) -> Json:
    fixed = [key for key in _fields(wanted.get("metadata")) if key not in _TEXT_MAPS]
    return {**wanted, "metadata": _without_empty(_metadata("convert", original, wanted, api_version, fixed))}


def _metadata(role: str, original: Json, wanted: Json, api_version: str, fixed: Iterable[str]) -> Json:
    """Labels and annotations are the hook's, but for the broker's own. Any other field that it left out stays."""
    for key, expected in (("apiVersion", api_version), ("kind", original["kind"])):
        if wanted.get(key) != expected:
            raise HookError(f"{role} hook: the answer's {key} must be {expected}")
    if not isinstance(wanted.get("metadata"), dict):
        raise HookError(f"{role} hook: the answer has no metadata; it must be the whole object")
    before, after = original["metadata"], _fields(wanted["metadata"])
    for key in fixed:
        if (after.get(key) or before.get(key)) and not same(after.get(key, before.get(key)), before.get(key)):
            raise HookError(f"{role} hook: it may not change metadata.{key[:80]}")
    for key in _TEXT_MAPS:
        values = after.setdefault(key, {})
        if not (isinstance(values, dict) and all(isinstance(text, str) for text in values.values())):
            raise HookError(f"{role} hook: metadata.{key} must be an object of strings")
        ours = {name: text for name, text in (before.get(key) or {}).items() if _is_ours(name)}
        after[key] = {name: text for name, text in values.items() if not names.is_reserved(name)} | ours
    return {**before, **after}


def _is_ours(name: str) -> bool:
    """A hook that sets its own labels or annotations must not lose a ledger, a pause or the tie to an owner."""
    return name.startswith(names.OURS) or name == names.CONTROLLER_UID or names.is_reserved(name)


def _fields(metadata: Any) -> Json:
    return {key: value for key, value in metadata.items() if value is not None} if isinstance(metadata, dict) else {}


def _without_empty(metadata: Json) -> Json:
    return without(metadata, *(key for key in (*_TEXT_MAPS, "finalizers") if not metadata.get(key)))
