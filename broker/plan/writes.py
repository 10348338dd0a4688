"""The writes that give a child its desired form, under each apply strategy."""

from dataclasses import replace
from uuid import uuid4

from broker.definition.controller import Definition
from broker.model import names
from broker.model.actions import Action, How, Verb, edit_metadata, identity
from broker.model.stored import Stored
from broker.plan.desired import TTL, DesiredChild
from broker.plan.field_transfers import as_if_applied, following_the_kind
from broker.plan.forms import ChildForms
from broker.plan.given_up_fields import after_emptying, keeping_unheld
from broker.plan.ignored_fields import with_nulls_of, without_ignored
from broker.plan.managed_fields import applied_fields, entries_of, fields_at_stake, without_removed
from broker.plan.manifests import (
    SERVER_KEPT,
    as_recorded,
    comparable,
    recorded_as_empty,
    with_metadata,
)
from broker.plan.merge import as_admitted, empties, map_values, unless_emptied
from broker.util.cached import cached_property
from broker.util.jsontext import Json, canonical, dig, go_json, same, without, without_nulls

_ANNOTATIONS_LIMIT = 256 * 1024
_ROOM_FOR_OTHERS = 4096
# An apply with a version conflicts with an existing object of any other, and so can only create.
_NO_SUCH_VERSION = "1"


class ChildWrites(ChildForms):
    def __init__(
        self, desired: DesiredChild, live: Stored | None, server_side: bool, manager: str, asked: Json | None = None
    ) -> None:
        super().__init__(desired, live, manager, asked)
        self._prefers_server_side = server_side

    @cached_property
    def _annotation(self) -> str | None:
        """None for a child that is server-side applied, as is one too large to be repeated in an annotation."""
        if self._prefers_server_side:
            return None
        manifest = self._manifest
        if self._ignored and self.live:  # they are recorded as they were last written
            compared = without_ignored(manifest, self._ignored)
            manifest = with_nulls_of(compared, self._with_ignored(compared, self._last_written))
        text = go_json(as_recorded(manifest, self._empty_keys) if self.desired.resource.is_secret else manifest)
        beside = {
            **(self.live.annotations if self.live else {}),
            **(self.desired_content["metadata"].get("annotations") or {}),
        }
        size = len(text.encode()) + len(canonical(beside))
        return text if size + _ROOM_FOR_OTHERS <= _ANNOTATIONS_LIMIT else None

    @property
    def is_server_side(self) -> bool:
        return self._annotation is None

    def create(self) -> Action:
        manifest = self._manifest
        if self.desired.withholds_ttl and isinstance(manifest.get("spec"), dict):
            manifest = {**manifest, "spec": without(manifest["spec"], TTL)}
        if self._annotation is None:
            content = comparable(manifest, self._parent_uid)
            return self._apply(Verb.CREATE, content, {"resourceVersion": _NO_SUCH_VERSION})
        manifest = {**manifest, "metadata": without(manifest["metadata"], *SERVER_KEPT)}
        return self._action(Verb.CREATE, How.CREATE, self._with_ours(manifest))

    def create_twin(self) -> Action:
        """For a dry run: what the server would make of this child, were its name free."""
        return self.trial_create(self._free_name())

    def apply_twin(self) -> Action | None:
        """For a dry run, if the child is created by an apply, which fails on a field that the server does not know."""
        if not self.is_server_side:
            return None
        name = self._free_name()
        content = with_metadata(comparable(self._manifest, self._parent_uid), name=name)
        return replace(self._apply(Verb.CREATE, content, {}), name=name, live=None)

    def _free_name(self) -> str:
        return f"{self.desired.key.name[:40].rstrip('.-')}-{uuid4().hex[:8]}"

    def as_child(self, twin: Json | None) -> Json | None:
        """The result of `create_twin`, as it can be compared with the live child."""
        return twin and with_metadata(self.comparable(twin), name=self.desired.key.name)

    def sparing_admitted(self, twin: Json | None) -> "ChildWrites":
        """The writes that leave alone what differs from the answer only by admission's doing."""
        new = self.as_child(twin) or self.asked
        last = self.asked if self.answer_unchanged and not self.desired.resource.is_secret else self.last
        asked = without_removed(self.asked, last, self.current, self._manager)
        if self._recorded is None:  # so nothing shows that an empty value is new, and was not filled in for us
            empty = ("",) if self._prefers_server_side else ("", Json())
            asked = map_values(
                lambda value, live: live if live and value in empty else value, without_nulls(asked), self.live_content
            )
        return self._sparing(asked, new, last)

    def _sparing(self, asked: Json, new: Json, last: Json) -> "ChildWrites":
        spared = as_admitted(asked, self.live_content, new, last, self._still_ours(recreating=True))
        asked = unless_emptied(spared, self.asked, self.live_content)
        return ChildWrites(self.desired, self.live, self._prefers_server_side, self._manager, asked)

    def trial_create(self, name: str) -> Action:
        twin = self.desired.marks.added_to(with_metadata(comparable(self._manifest, self._parent_uid), name=name))
        return replace(self._action(Verb.CREATE, How.CREATE, twin), name=name, live=None)

    def update(self, *, in_one_step: bool = False) -> Action:
        if self._prefers_server_side and self._switches_a_union:
            # An apply cannot remove a field that the server filled in. The next sync hands the child back.
            dynamic = ChildWrites(self.desired, self.live, False, self._manager, self._asked_instead)
            return dynamic.update(in_one_step=in_one_step)
        if not self.is_server_side or (in_one_step and self._has_annotation):
            whole = self.merged
            if self._ignored:
                whole = self._with_ignored(whole, self.current, last=self._last_written)
            return self._replace(Verb.UPDATE, self._without_rivals(whole))
        if self._has_annotation:
            return self._hand_over(Verb.UPDATE)
        apply = self._apply_again(Verb.UPDATE, is_trial=in_one_step)
        if in_one_step:
            return apply
        assert self.live and isinstance(apply.body, dict)
        write = self._with_emptying(apply)
        if entries := keeping_unheld(self.current, self._manager, apply.body) or self._moved:
            keeping = edit_metadata(Verb.UPDATE, self.desired.resource, self.live, {"managedFields": entries})
            return replace(keeping, then=write)
        return write

    def _with_emptying(self, apply: Action) -> Action:
        """Adds the steps that leave a collection empty."""
        if empties(without_nulls(self.asked), applied_fields(self._as_applied, self._manager) or {}):
            apply.then = self._apply_again(apply.verb)  # the first takes an object away with its last field
        return after_emptying(apply, self._as_applied)

    @cached_property
    def _moved(self) -> list[Json] | None:
        """The `managedFields` to store if the child was applied at another version."""
        return following_the_kind(self.current, self._manager, self.desired.resource.has_status)

    def follow_its_kind(self) -> Action | None:
        """No apply works, not even as a dry run, while `managedFields` name a version that the CRD has dropped."""
        assert self.live
        if not (self.is_server_side and self._moved):
            return None
        if self.digest_is_outdated and self.answer_unchanged:  # which only those entries show
            return self.annotate(names.APPLIED_DIGEST, self._stable_digest)
        return edit_metadata(Verb.MARK, self.desired.resource, self.live, {"managedFields": self._moved})

    def trial_update(self) -> Action:
        """For a dry run, which cannot take two steps."""
        return self.update(in_one_step=True)

    def trial_without_change(self) -> Action:
        return self._action(Verb.UPDATE, How.REPLACE, self.current)

    @property
    def _switches_a_union(self) -> bool:
        sides = (self._with_ignored(side, self.current) for side in (self._merged_with_rivals, self.live_content))
        return any(self._without_rivals(side) != side for side in sides)

    def record(self) -> Action | None:
        """For a child whose content is right: the write that brings its annotation up to date, if it needs one."""
        if self.is_passing_echo:
            return self.blank_recorded_values() if self.desired.resource.is_secret else None
        if self._annotation is not None:
            return None if self._is_recorded else self.annotate(names.LAST_APPLIED, self._annotation)
        if self._has_annotation:  # the hook's own values would undo what admission made of them
            return self._sparing(self.asked, self.asked, self.asked)._hand_over(Verb.MARK)
        is_outdated = self.digest_is_outdated or self._moved
        return self.annotate(names.APPLIED_DIGEST, self._stable_digest) if is_outdated else None

    @property
    def _is_recorded(self) -> bool:
        return self._recorded == (as_recorded(self._answer, self._empty_keys) if self._empty_keys else self._answer)

    @cached_property
    def is_passing_echo(self) -> bool:
        """An echo that changes nothing, and that must not pass for what the hook last asked for.

        It has the server's defaults, and the hook's usual answer could recreate the child for dropping them.
        """
        if not (self.live and self._manifest["metadata"].get("uid") == self.live.uid):
            return False
        if self._recorded is None and (self._stored_digest is None or self._moved):
            return False
        if self._annotation is None:
            is_needed = self._has_annotation and not self._may_recreate  # it is yet to be handed over
        else:  # a later echo may drop one of its fields in place, and a group that waits repairs from the record
            can_wait = names.DEPENDS_ON in self.desired.marks.annotations
            is_needed = (can_wait or not self._may_recreate) and not self._is_recorded
        return not is_needed and same(self.merged, self.live_content)

    def annotate(self, key: str, value: str) -> Action:
        assert self.live
        patch = self.desired.marks.as_patch(self.live)
        patch["annotations"][key] = value
        if entries := self._moved:
            patch["managedFields"] = entries
        return replace(edit_metadata(Verb.MARK, self.desired.resource, self.live, patch), manager=self._manager)

    def blank_recorded_values(self) -> Action | None:
        """For a Secret that is left alone otherwise. Metacontroller repeats its values in the annotation."""
        recorded = self._last_applied
        if recorded is None or same(recorded, blank := as_recorded(recorded, recorded_as_empty(recorded))):
            return None
        return self.annotate(names.LAST_APPLIED, go_json(blank))

    def _hand_over(self, verb: Verb) -> Action:
        """From dynamic-apply to server-side-apply: our updates become an apply, which the real one then replaces."""
        apply, handed_over = self._apply_again(verb), self._as_applied
        assert isinstance(apply.body, dict)
        entries = keeping_unheld(handed_over, self._manager, apply.body) or entries_of(handed_over)
        # It changes no field, or the server would note that field under a new update of ours.
        first = self._replace(verb, comparable(self.current, self._parent_uid), entries)
        if verb is Verb.UPDATE:  # the record changes with the content, in the apply, so a failure leaves them in step
            assert isinstance(first.body, dict)
            annotations = without(first.body["metadata"].get("annotations") or {}, names.APPLIED_DIGEST)
            record = self.current["metadata"]["annotations"][names.LAST_APPLIED]
            first.body = with_metadata(first.body, annotations=annotations | {names.LAST_APPLIED: record})
        return replace(first, then=self._with_emptying(apply))

    @cached_property
    def _as_applied(self) -> Json:
        """The child with the `managedFields` that an apply will meet."""
        if not self._has_annotation:
            return self.current
        recorded = self._with_ignored(self.last, self.current)
        return with_metadata(self.current, managedFields=as_if_applied(self.current, self._manager, recorded))

    @property
    def _has_annotation(self) -> bool:
        return dig(self.current, "metadata", "annotations", names.LAST_APPLIED) is not None

    def _with_ours(self, manifest: Json) -> Json:
        marked = self.desired.marks.added_to(manifest)
        if self._annotation is not None:
            marked["metadata"].setdefault("annotations", {})[names.LAST_APPLIED] = self._annotation
        elif not self.desired.resource.is_secret:
            # managedFields cannot tell a new answer from a value that admission rewrote.
            marked["metadata"].setdefault("annotations", {})[names.APPLIED_DIGEST] = self._stable_digest
        return marked

    def _replace(self, verb: Verb, content: Json, managed_fields: list[Json] | None = None) -> Action:
        kept = {field: self.current["metadata"].get(field) for field in SERVER_KEPT} | {"managedFields": managed_fields}
        status = {"status": self.current["status"]} if "status" in self.current else {}
        return self._action(verb, How.REPLACE, {**with_metadata(self._with_ours(content), **kept), **status})

    def _apply_again(self, verb: Verb, *, is_trial: bool = False) -> Action:
        """It names the version, or one that lands late would put its marks on a child that was orphaned or released."""
        assert self.live
        if not self._ignored:
            return self._apply(verb, self.asked, {"uid": self.live.uid} if is_trial else identity(self.live))
        # An apply removes what it held and no longer sends, so those are sent as they are in exactly this version.
        held = fields_at_stake(self._as_applied, self._manager, self.asked)
        return self._apply(verb, self._with_ignored(self.asked, self.current, held), identity(self.live))

    def _apply(self, verb: Verb, content: Json, precondition: Json) -> Action:
        """Without nulls, which would take a field from whoever holds it."""
        return self._action(verb, How.APPLY, with_metadata(self._with_ours(without_nulls(content)), **precondition))

    def _action(self, verb: Verb, how: How, body: Json) -> Action:
        return Action(
            verb=verb,
            how=how,
            resource=self.desired.resource,
            namespace=self.desired.key.namespace,
            name=self.desired.key.name,
            body=body,
            live=self.live,
            manager=self._manager,
            force=how is How.APPLY,
        )


def writes_for(definition: Definition, desired: DesiredChild, live: Stored | None) -> ChildWrites:
    return ChildWrites(desired, live, definition.server_side, definition.defaults.field_manager)
