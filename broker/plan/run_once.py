"""Children that run once for each token, and the annotation on their parent that says which have.

The annotation holds digests of names and no UID, so it is as valid on a parent that was restored from a backup.
"""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256

import msgspec

from broker.definition.controller import Definition
from broker.model import names
from broker.model.actions import Action, Verb, edit_metadata
from broker.model.conditions import find_condition
from broker.model.errors import ParentError
from broker.model.keys import Key, Resource
from broker.model.stored import Stored
from broker.plan.children import LiveObjects
from broker.plan.desired import TTL, DesiredChild
from broker.plan.readiness import lagging, unready
from broker.util.jsontext import dig, encode

_MOST_RUNS = 4000  # 130 kB, of the 256 kB that an object's annotations may take


class Runs:
    """The token under which each child was last ready, the oldest first."""

    def __init__(self, definition: Definition, parent: Stored) -> None:
        self._definition, self._parent = definition, parent
        self._annotation = definition.cleanup_finalizer + names.RUNS_SUFFIX
        try:
            self._tokens = msgspec.json.decode(parent.annotations.get(self._annotation, "{}"), type=dict[str, str])
        except msgspec.DecodeError:
            raise ParentError(f"the annotation {self._annotation} cannot be read; correct or remove it") from None

    def has_run(self, key: Key, token: str) -> bool:
        return self._tokens.get(self._name(key)) == _digest(token)

    def record(self, resource: Resource, children: LiveObjects) -> Action | None:
        """The write to the parent that adds the children which are ready."""
        ready = {
            self._name(key): _digest(token)
            for key, (kind, child) in children.items()
            if (token := child.annotations.get(names.RUN_ONCE))
            and not self.has_run(key, token)
            and self._is_ready(kind, child)
        }
        if not ready:
            return None
        tokens = {name: token for name, token in self._tokens.items() if name not in ready} | ready
        text = encode(self._within_limit(tokens, children)).decode()
        return edit_metadata(Verb.FINALIZER, resource, self._parent, {"annotations": {self._annotation: text}})

    def _is_ready(self, resource: Resource, child: Stored) -> bool:
        content, rule = child.decoded(), self._definition.rule_for(resource.ref, child.group)
        # Work that is cancelled may still report success, as a Pod does that exits with 0 on SIGTERM.
        return not (child.deleting or lagging(resource, content) or unready(resource, content, rule.ready_when))

    def _within_limit(self, tokens: Mapping[str, str], children: LiveObjects) -> Mapping[str, str]:
        living = set(map(self._name, children))
        forgotten = set([name for name in tokens if name not in living][: max(len(tokens) - _MOST_RUNS, 0)])
        return {name: token for name, token in tokens.items() if name not in forgotten}

    def _name(self, key: Key) -> str:
        """With the parent's name, which a copy of the parent does not share."""
        namespace = "." if key.namespace == self._parent.namespace else key.namespace
        return _digest("/".join((self._parent.name, key.ref.cluster, *key.ref.group_resource, namespace, key.name)))


def release_ttl(desired: DesiredChild, live: Stored, has_run: bool) -> Action | None:
    """A Job is created without its TTL, which could delete it before its success is stored. This sets it."""
    if not desired.withholds_ttl:
        return None
    content, seconds = live.decoded(), dig(desired.manifest(), "spec", TTL)
    has_failed = find_condition(content.get("status"), "Failed").get("status") == "True"
    if seconds is None or not (has_run or has_failed) or dig(content, "spec", TTL) == seconds:
        return None
    patch = edit_metadata(Verb.UPDATE, desired.resource, live, {})
    assert isinstance(patch.body, dict)
    return replace(patch, body={**patch.body, "spec": {TTL: seconds}})


def _digest(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:13]
