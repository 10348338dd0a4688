"""What hooks answer. Most fields may be missing or null. Objects stay undecoded until they are needed."""

from typing import Annotated, Any, Literal

from msgspec import Raw

from broker.api.rules import RelatedRule
from broker.api.schema import Model, doc


class AnswerError(Model):
    reason: Annotated[str | None, doc("One CamelCase word, the Event's reason.")] = None
    message: Annotated[str | None, doc("What is wrong.")] = None
    permanent: Annotated[bool | None, doc("Retry at the next change, not with backoff.")] = None


class AnswerEvent(Model):
    type: Annotated[Literal["Normal", "Warning"] | None, doc("Normal by default.")] = None
    reason: Annotated[str | None, doc("One CamelCase word.")] = None
    message: Annotated[str | None, doc("What happened.")] = None


class ReturnedGroup(Model):
    name: Annotated[str, doc("The group's name.")]
    children: Annotated[list[Raw] | None, doc("The group's objects.")] = None
    depends_on: Annotated[list[str] | None, doc("The groups that must be ready first.")] = None
    ready: Annotated[bool | None, doc("Decides readiness in place of the children's own.")] = None
    cluster: Annotated[str | None, doc("The RemoteCluster where the group lives.")] = None


class DecoratorGroup(ReturnedGroup):
    attachments: Annotated[list[Raw] | None, doc("The group's objects; the same as children.")] = None


class Feedback(Model):
    resync_after_seconds: Annotated[float | None, doc("Asks for one more sync after this long.")] = None
    error: Annotated[AnswerError | None, doc("Says that the hook cannot say what it wants.")] = None
    events: Annotated[list[AnswerEvent] | None, doc("Events to record on the parent.")] = None


class StatusAnswer(Feedback):
    status: Annotated[dict[str, Any] | None, doc("The status of the parent, or of the group.")] = None


class ParentAnswer(StatusAnswer):
    finalized: Annotated[bool | None, doc("From a finalize hook: the parent may go.")] = None
    patches: Annotated[list[Raw] | None, doc("Partial objects, for objects that the parent does not own.")] = None


class CompositeAnswer(ParentAnswer):
    children: Annotated[list[Raw] | None, doc("Every child that the parent should have.")] = None
    groups: Annotated[list[ReturnedGroup] | None, doc("Named sets of further children.")] = None


class DecoratorAnswer(ParentAnswer):
    attachments: Annotated[list[Raw] | None, doc("Every attachment that the object should have.")] = None
    groups: Annotated[list[DecoratorGroup] | None, doc("Named sets of further attachments.")] = None
    labels: Annotated[dict[str, str | None] | None, doc("Labels to set; null removes one.")] = None
    annotations: Annotated[dict[str, str | None] | None, doc("Annotations to set; null removes one.")] = None


class GroupAnswer(StatusAnswer):
    children: Annotated[list[Raw] | None, doc("Every child that the group should have.")] = None
    ready: Annotated[bool | None, doc("Decides readiness in place of the children's own.")] = None


class DecoratorGroupAnswer(GroupAnswer):
    attachments: Annotated[list[Raw] | None, doc("The group's objects; the same as children.")] = None


class MapAnswer(Feedback):
    outputs: Annotated[list[Raw] | None, doc("The input's outputs; from tombstone, those that stay.")] = None


class RelatedAnswer(Model):
    related_resources: Annotated[list[RelatedRule] | None, doc("The rules that select related objects.")] = None
    error: Annotated[AnswerError | None, doc("Says that the hook cannot say which rules apply.")] = None


class AdmissionAnswer(Model, kw_only=True):
    warnings: Annotated[list[str] | None, doc("Shown to the user, whether or not the request is allowed.")] = None


class CompositeMutateAnswer(AdmissionAnswer):
    parent: Annotated[dict[str, Any] | None, doc("The whole parent as it should be stored. Absent: unchanged.")] = None


class DecoratorMutateAnswer(AdmissionAnswer):
    object: Annotated[dict[str, Any] | None, doc("The whole object as it should be stored. Absent: unchanged.")] = None


class ValidateAnswer(AdmissionAnswer):
    allowed: Annotated[bool, doc("Whether the object may be stored.")]
    message: Annotated[str | None, doc("Why not, for the user.")] = None


class ConvertAnswer(Model):
    object: Annotated[dict[str, Any], doc("The whole parent, in the desired version.")]
