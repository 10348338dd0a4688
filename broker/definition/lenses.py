"""Evaluates a related rule's `fields`, `wakeOn` and `follow` expressions on an object."""

from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from broker.definition.expressions import Expression
from broker.model.errors import DefinitionError
from broker.model.stored import Stored
from broker.util.jsontext import Json, decode, encode

_ALWAYS_SENT = ("apiVersion", "kind", "metadata.name", "metadata.namespace", "metadata.uid")


class View(NamedTuple):
    projection: bytes | None  # None: the whole object
    wake: Any  # an update triggers a sync only when this value changes
    follow_values: dict[str, Any] | None  # each `follow` expression's value; None when one needs the parent or fails


class Lens:
    """Computes and caches an object's `View`. Create it with `lens`, so that equal rules share the cached views."""

    def __init__(self, fields: tuple[str, ...], wake_on: str | None, follow: tuple[str, ...]) -> None:
        self._paths = (*_ALWAYS_SENT, *fields) if fields else None
        self._wake_on = Expression(wake_on, "wakeOn", "object") if wake_on else None
        self._follow_expressions = [Expression(text, "follow", "parent", "source") for text in follow]
        self.needs_parent = any("parent" in text for text in follow)

    def view(self, stored: Stored) -> View | None:
        """The object's view, or None when none is cached and the store does not hold the object's body."""
        view: View | None = stored.views.get(self) if stored.views else None
        if view is None and stored.body is not None:
            view = self._evaluate(stored)
            stored.views = {**(stored.views or {}), self: view}
        return view

    def _evaluate(self, stored: Stored) -> View:
        content = stored.decoded()
        projection = encode(_pick(content, self._paths)) if self._paths else None
        wake: Any = projection or stored.version
        if self._wake_on:
            wake = None
            with suppress(DefinitionError):
                wake = self._wake_on.evaluate(object=content)
        try:
            return View(
                projection,
                wake,
                {expression.text: expression.evaluate(source=content) for expression in self._follow_expressions},
            )
        except DefinitionError:
            return View(projection, wake, None)

    def follow_values_differ(self, old: Stored, new: Stored, parent: bytes) -> bool:
        """Whether an update changes a `follow` expression's value for this parent. A failure counts as a change."""
        if not (parent and old.body and new.body):
            return True
        content, sources = decode(parent), (old.decoded(), new.decoded())
        try:
            before, after = (
                [expression.evaluate(parent=content, source=source) for expression in self._follow_expressions]
                for source in sources
            )
        except DefinitionError:
            return True
        return before != after


lens = lru_cache(maxsize=4096)(Lens)


def _pick(content: Json, paths: tuple[str, ...]) -> Json:
    """`content` with only those paths. A path goes on in each item of a list."""
    picked = {}
    for key, rests in first_steps(paths).items():
        if key not in content:
            continue
        value = content[key]
        if "" in rests:
            picked[key] = value
        elif isinstance(value, list):
            picked[key] = [_pick(item, rests) if isinstance(item, dict) else item for item in value]
        elif isinstance(value, dict) and (inner := _pick(value, rests)):
            picked[key] = inner
    return picked


@lru_cache(maxsize=4096)
def first_steps(paths: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """What remains of the paths after each key that they may begin with. A key may hold dots: `data.tls.crt`."""
    steps: dict[str, tuple[str, ...]] = {}
    for parts in (path.split(".") for path in paths):
        for length in range(1, len(parts) + 1):
            key = ".".join(parts[:length])
            steps[key] = (*steps.get(key, ()), ".".join(parts[length:]))
    return steps
