"""DecoratorController: attachments, labels and annotations for objects that have a controller of their own."""

from typing import NamedTuple

from broker.api.protocol import DecoratorAnswer, DecoratorGroupAnswer
from broker.kinds.whole import WholeParent
from broker.model import names
from broker.model.actions import Action, Verb, edit_metadata
from broker.model.health import Health
from broker.model.keys import NAMESPACES, Resource
from broker.model.stored import Stored
from broker.plan.manifests import unreserved
from broker.plan.ownership import Ownership
from broker.plan.parent_updates import Overtaken, ParentUpdate, status_of, status_write
from broker.reconcile.observed import Observed
from broker.reconcile.requests import Vocabulary
from broker.reconcile.responses import Outcome
from broker.reconcile.state import ParentState
from broker.util.jsontext import Json


class Decorator(WholeParent):
    vocabulary = Vocabulary("object", "attachments", DecoratorAnswer, DecoratorGroupAnswer)

    def ownership(self, resource: Resource, parent: Stored, part: str, state: ParentState) -> Ownership:
        name = self.definition.id
        return Ownership(name, resource, parent, parent.uid, annotations={names.DECORATOR: name.name})

    def own_selector(self, parent: Json) -> None:
        return None

    def parent_updates(self, observed: Observed, outcome: Outcome, state: ParentState) -> list[ParentUpdate]:
        response, updates = outcome.response, list[ParentUpdate]()
        # The server refuses a status that is not the namespace controller's own.
        is_terminating = observed.parent.deleting and observed.resource.ref == NAMESPACES
        if response and response.status is not None and not is_terminating:
            updates.append(_Status(status_of(observed.content), response.status, state.status))
        if response and any(response.metadata.values()) and not response.error:
            updates.append(_Decoration(observed.content["metadata"], response.metadata))
        return updates

    def health_updates(self, health: Health, state: ParentState) -> list[ParentUpdate]:
        return []


class _Status(NamedTuple):
    seen: Json
    status: Json
    last_written: tuple[int, int] | None

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        if status_of(parent.decoded()) != self.seen:  # the status is another controller's too
            raise Overtaken
        return status_write(resource, parent, self.seen, self.status, self.last_written)


class _Decoration(NamedTuple):
    seen: Json
    metadata: Json

    def action(self, resource: Resource, parent: Stored) -> Action | None:
        current, patch = parent.decoded()["metadata"], {}
        for field, values in self.metadata.items():
            seen, present = self.seen.get(field) or {}, current.get(field) or {}
            # An echo of what the hook saw must not undo an edit that was made during its call.
            asked = {key: value for key, value in unreserved(values).items() if seen.get(key) != value}
            if changed := {key: value for key, value in asked.items() if present.get(key) != value}:
                patch[field] = changed
        return edit_metadata(Verb.DECORATE, resource, parent, patch) if patch else None
