"""A child as it is desired, as it was last applied, as it is live, and as the three merge."""

from hashlib import sha256
from typing import Any

from broker.model import names
from broker.model.stored import Stored
from broker.plan.desired import DesiredChild
from broker.plan.ignored_fields import with_ignored, without_ignored
from broker.plan.managed_fields import (
    applied_fields,
    applies_of,
    entries_of,
    fields_edited_later,
    fields_of_others,
    fields_still_ours,
    without_removed,
)
from broker.plan.manifests import (
    comparable,
    last_applied,
    recorded_as_empty,
    with_metadata,
    without_parent_records,
    without_values,
)
from broker.plan.merge import first_difference, map_values, merge, merge_finalizers, outside_of, still_asked
from broker.plan.restore import is_uid
from broker.plan.unions import without_rivals
from broker.util.cached import cached_property
from broker.util.jsontext import Json, canonical, dig, same, without, without_nulls

_UNRECORDED = "?"  # a Secret's value that is not known to have been empty


class ChildForms:
    """For one desired child and, when there is one, the live object. Each form is worked out at most once."""

    def __init__(self, desired: DesiredChild, live: Stored | None, manager: str, asked: Json | None = None) -> None:
        self._asked_instead = asked
        self.desired = desired
        self.live = live
        self._manager = manager
        self._parent_uid = desired.marks.parent_uid
        self._manifest = desired.manifest(self._finalizers_to_keep() if live and live.finalizers else ())
        if live and names.CONTROLLER_UID not in live.labels and self.desired.is_replaced:
            self._manifest = self._as_answer(self._manifest)  # generateSelector came later, which is no new answer
        self._ignored = desired.ignored
        self.desired_content = self.comparable(self._manifest)
        self.digest = hash(canonical(self.desired_content))

    def _finalizers_to_keep(self) -> list[str]:
        """Earlier releases applied copied finalizers. To leave them out now is no reason to replace the child.

        An update takes off only the parent's, since any other may be an echo of one that the child needs.
        """
        finalizers = dig(self._last_written, "metadata", "finalizers")
        copied = () if self.desired.is_replaced else self.desired.ownership.parent.finalizers
        return [name for name in finalizers if name not in copied] if isinstance(finalizers, list) else []

    @cached_property
    def current(self) -> Json:
        assert self.live
        return self.live.decoded()

    @cached_property
    def _last_applied(self) -> Json | None:
        return last_applied(self.current)

    @cached_property
    def live_content(self) -> Json:
        return self.comparable(self.current)

    def comparable(self, manifest: Json) -> Json:
        content = comparable(manifest, self._parent_uid)
        return {"metadata": {}} | without_ignored(content, self._ignored) if self._ignored else content

    def _with_ignored(self, content: Json, source: Json, held: Json | None = None, last: Json | None = None) -> Json:
        if not self._ignored:
            return content
        held = source if held is None else held
        whole: Json = with_ignored(
            content, self._ignored, live=source, desired=self._manifest, held=held, last=held if last is None else last
        )
        return whole

    def _recordable(self, manifest: Json) -> Json:
        return without_values(manifest) if self.desired.resource.is_secret else manifest

    @cached_property
    def _empty_keys(self) -> set[str]:
        """Those of a Secret's `data` for which the answer has no value."""
        data = self.desired_content.get("data") if self.desired.resource.is_secret else None
        return {key for key, value in data.items() if not value} if isinstance(data, dict) else set()

    @cached_property
    def _keys_recorded_as_empty(self) -> set[str]:
        return recorded_as_empty(self._recorded) if self.desired.resource.is_secret else set()

    def _as_answer(self, content: Json) -> Json:
        """Less the label that holds the parent's UID, which a restore changes."""
        labels = content["metadata"].get("labels")
        if not (isinstance(labels, dict) and self.desired.ownership.labels):
            return content
        return with_metadata(content, labels=without(labels, *self.desired.ownership.labels))

    @cached_property
    def _answer(self) -> Json:
        return self._as_answer(self._recordable(self.desired_content))

    @property
    def ends_an_echo(self) -> bool:
        """Then the record says nothing of what the hook usually asks for. Its UID may be from before a restore."""
        was_echo = bool(dig(self._last_applied, "metadata", "uid"))
        return was_echo and self._may_recreate and not self._manifest["metadata"].get("uid")

    @property
    def _may_recreate(self) -> bool:
        return self.desired.is_replaced or self.desired.rule.recreates_immutable

    @cached_property
    def _recorded(self) -> Json | None:
        recorded = self._last_applied
        if recorded is None or self.ends_an_echo:
            return None
        recorded = with_metadata(recorded, namespace=self.desired.key.namespace)  # a restore may have changed it
        return self._without_former_label(self._as_answer(self.comparable(without_parent_records(recorded))))

    def _without_former_label(self, content: Json) -> Json:
        """Less the label from before generateSelector was turned off, which is no new answer."""
        labels = content["metadata"].get("labels")
        if not isinstance(labels, dict) or dig(self._manifest, "metadata", "labels", names.CONTROLLER_UID) is not None:
            return content
        label = self.live.labels.get(names.CONTROLLER_UID, "") if self.live else ""
        # After a restore it names a former parent. Only an update in place risks nothing by taking that for the hook's.
        if label == self._parent_uid or (self.desired.is_replaced and is_uid(label)):
            return with_metadata(content, labels=without(labels, names.CONTROLLER_UID))
        return content

    @cached_property
    def _applied(self) -> Json:
        return applied_fields(self.current, self._manager) or {}

    @property
    def _last_written(self) -> Json:
        """Under either strategy, and with its ignored fields."""
        return self._last_applied or self._applied

    @cached_property
    def last(self) -> Json:
        """What we asked for before, under either strategy."""
        last = self._recorded or self._without_former_label(without_parent_records(self.comparable(self._applied)))
        if not self.desired.resource.is_secret:
            return last
        last = self.comparable(without_values(last))
        if not last.get("data"):
            return last
        data = dict.fromkeys(last["data"], _UNRECORDED) | dict.fromkeys(self._keys_recorded_as_empty, "")
        # The record does not tell a null from an empty string.
        data |= {key: self.desired_content["data"][key] for key in self._keys_recorded_as_empty & self._empty_keys}
        return {**last, "data": data}

    @cached_property
    def asked(self) -> Json:
        """What the answer asks of the live child. Comparing and both ways of writing start from this."""
        if self._asked_instead is not None:
            return self._asked_instead
        theirs = fields_of_others(self.current, self._manager) if b"null" in self.desired.raw else {}
        asked: Json = still_asked(self.desired_content, self.last, self.live_content, theirs, bool(self._recorded))
        return asked

    @cached_property
    def _merged_with_rivals(self) -> Json:
        # Spelt out, so that dropping our last label or annotation takes none of others' with it.
        shared: Json = {"labels": {}, "annotations": {}, "ownerReferences": []}
        finalizers = merge_finalizers(
            *(side.get("metadata") or {} for side in (self.live_content, self.last, self.asked))
        )
        content = {**self.asked, "metadata": shared | self.asked["metadata"] | finalizers}
        if self._ignored:  # a map in which the hook sends only ignored keys is not one that it has dropped
            content = self._with_ignored(content, comparable(self._manifest, self._parent_uid))
        return self.comparable(merge(self.live_content, self.last, content))

    @cached_property
    def merged(self) -> Json:
        """What the child should become."""
        merged = self._merged_with_rivals
        return merged if merged == self.live_content else self._without_rivals(merged)

    @property
    def difference(self) -> tuple[Json, Json]:
        """The child as it is, and as a new one would be."""
        return self._with_ignored(self.live_content, self.current), self._with_ignored(self.merged, self._manifest)

    def _without_rivals(self, content: Json) -> Json:
        return without_rivals(content, self.asked) if self.desired.resource.ref.built_in else content

    @property
    def answer_changed(self) -> bool:
        """Known to differ from the last applied one, in more than nulls and the version of its kind."""
        if self._recorded is not None:
            recorded = without(self._recordable(self._recorded), "apiVersion")
            return not same(recorded, without(self._answer, "apiVersion"))
        if not self.digest_is_outdated:
            return False
        versions = (entry.get("apiVersion") for entry in applies_of(entries_of(self.current), self._manager))
        return not any(map(self._has_digest_at, versions))

    @cached_property
    def digest_is_outdated(self) -> bool:
        """Also for one of an earlier release, which hashed the `apiVersion` too, once that has changed."""
        return self._stored_digest is not None and not any(map(self._has_digest_at, (None, self._answer["apiVersion"])))

    def _has_digest_at(self, api_version: str | None) -> bool:
        stored = self._stored_digest or ""
        namespace = stored.partition("/")[2] or self.desired.key.namespace  # a restore may have changed it
        is_as_desired = api_version is None and namespace == self.desired.key.namespace
        return _hashes(stored) == _hashes(
            self._stable_digest if is_as_desired else self._digest(namespace, api_version)
        )

    @property
    def nulls_changed(self) -> bool:
        return self._recorded is not None and self._recordable(self._recorded) != self._answer

    @property
    def answer_unchanged(self) -> bool:
        """Known to be the last applied one, but for a Secret's values, which are not recorded."""
        return (self._recorded is not None or self._stored_digest is not None) and not self.answer_changed

    @property
    def repeats_live_values(self) -> bool:
        """For a Secret, whose values no record has: the answer is the last applied one, with the live values."""
        if not (self.desired.resource.is_secret and self.answer_unchanged):
            return False
        is_as_empty = self._empty_keys == self._keys_recorded_as_empty
        return is_as_empty and same(self.merged.get("data"), self.live_content.get("data"))

    def is_unedited(self, since: Stored) -> bool:
        """In the fields that were applied then, since an edit takes a field out of an apply's record."""
        before = since.decoded()
        applied = self.comparable(applied_fields(before, self._manager) or {})
        sides = self.comparable(before), self.live_content
        return not any(first_difference(paths, *sides) for paths in (self.last, applied))

    def _still_ours(self, *, recreating: bool, asked: Json | None = None) -> Json:
        return self.comparable(fields_still_ours(self.current, self._manager, recreating=recreating, asked=asked))

    def maybe_edited(self, *, recreating: bool) -> Json:
        """The paths of an unchanged answer that an edit may have taken from our manager. Admission takes none."""
        asked = without_removed(self.asked, self.asked, self.current, self._manager) if recreating else self.asked
        if recreating and self.desired.resource.ref.built_in:
            theirs = fields_of_others(self.current, self._manager)
            asked = map_values(_unless_filled_in, asked, self.live_content, theirs)
        ours = self._still_ours(recreating=recreating, asked=asked)
        paths: Json = outside_of(asked, ours, ordered=not recreating)
        return paths

    @property
    def edited_later(self) -> Json:
        return fields_edited_later(self.current, self._manager)

    @property
    def _stored_digest(self) -> str | None:
        """None also for one that was taken with other fields ignored."""
        digest = self.live.annotations.get(names.APPLIED_DIGEST) if self.live else None
        return digest if digest and _hashes(digest)[16:] == _hashes(self._stable_digest)[16:] else None

    @cached_property
    def _stable_digest(self) -> str:
        return self._digest(self.desired.key.namespace)

    def _digest(self, namespace: str, api_version: str | None = None) -> str:
        if self.desired.applied_digest:
            return self.desired.applied_digest
        ignored = sha256(canonical(sorted(self._ignored))).hexdigest()[:8] if self._ignored else ""
        answer = without_nulls(with_metadata(self._answer, namespace=namespace) | {"apiVersion": api_version})
        return sha256(canonical(answer)).hexdigest()[:16] + ignored + (f"/{namespace}" if namespace else "")


def _unless_filled_in(asked: Any, live: Any, theirs: Any) -> Any:
    """The server drops most zeros and falses before it notes who holds them, so only another's hold shows an edit."""
    return None if asked == 0 and live and theirs is None else asked


def _hashes(digest: str) -> str:
    """Less the namespace, which earlier releases did not add."""
    return digest.partition("/")[0]
