"""A desired child whose name another object has: whether that is taken over, waited for or left alone."""

from broker.definition.selections import Interest, Selection
from broker.model import names
from broker.model.actions import Verb, edit_metadata
from broker.model.errors import ClusterError
from broker.model.record import Event, StageReport, Wait
from broker.model.stored import Stored
from broker.plan.children import Child, ChildState
from broker.plan.desired import DesiredChild
from broker.plan.ignored_fields import without_ignored
from broker.plan.restore import lost_its_parent, was_a_child
from broker.plan.retention import marks_until_shown
from broker.reconcile.observed import Observed
from broker.reconcile.seams import Reader
from broker.util.jsontext import dig


class Takeover:
    def __init__(self, observed: Observed, reader: Reader, report: StageReport) -> None:
        self._observed = observed
        self._reader = reader
        self._report = report

    async def claim_name(self, child: Child) -> None:
        """For a desired name that an object has which was not observed as a child."""
        desired, holder, ownership, report = child.desired, child.live, self._observed.ownership, self._report
        assert holder
        resource, (ref, namespace, name) = desired.resource, desired.key
        self._reader.follow(Selection(ref, namespace, frozenset([name]), interest=Interest.METADATA))
        if holder.deleting:
            report.waits.append(Wait(desired.title, "its name is taken by an object that is being deleted"))
        elif holder.uid != self._observed.part and await self._take_over(child):
            return
        elif not ownership.would_have(resource, holder):
            hint = ""
            if ref.cluster and names.PARENT_UID in holder.labels:
                hint = f"; if it is this parent's from before, remove its label {names.PARENT_UID}"
            message = f"{desired.title} exists and is not this parent's, so it is left alone{hint}"
            report.problems.append(ClusterError(message))
        elif holder.group or not desired.group or not ownership.owns(resource, holder):
            report.conflicts.append(desired.title)  # it came after the observation
        elif whole := await self._reread(child):  # it was a plain child, until its kind moved into this group
            move_to_its_hook(child, whole)

    async def _take_over(self, child: Child) -> bool:
        """False when the object that has its name may not be taken over."""
        desired, holder, ownership = child.desired, child.live, self._observed.ownership
        assert holder
        resource = desired.resource
        # Two inputs that adopted each other would both stop being inputs, and so both be deleted.
        is_input = names.TRACKED_BY not in holder.annotations and self._observed.inputs.selects(resource.ref, holder)
        is_by_rule = not is_input and ownership.takes_over(resource, desired.rule, holder)
        definition = self._observed.definition
        has_another_way = is_by_rule or (definition.manages_children and resource.ref in definition.children)
        is_restored = lost_its_parent(ownership, resource, holder, self._reader.exists, if_selected=not has_another_way)
        if not (is_by_rule or is_restored):
            return False
        is_taken_back = is_restored or names.TRACKED_BY in holder.annotations
        child.is_unshown = is_taken_back and not self._observed.parent.deleting  # a deleted parent takes nothing
        whole = await self._reread(child)
        if whole is None:
            return True
        manager = definition.defaults.field_manager
        if not (is_by_rule or was_a_child(ownership, resource, whole, manager)):
            child.is_unshown = False
            return False
        if self._observed.parent.deleting:  # its hook could take a former parent's backup for its own
            message = f"{desired.title} exists already, and a deleted parent takes nothing over: it is left alone"
            self._report.notices.append(Event("Warning", "NameTaken", message))
        marks = marks_until_shown(desired.selected_if_owned(whole), whole)
        labels = _labels_to_give(desired, is_taken_back) if desired.is_replaced else None
        child.state, adoption = ChildState.DIFFERS, ownership.adopt(resource, whole, marks, labels)
        if is_taken_back:
            child.mark = adoption  # it was a child already, so no group or rollout holds this back
        else:
            child.write = adoption
        self._report.waits.append(Wait(desired.title, "once it is taken over, the next sync may update it"))
        return True

    async def _reread(self, child: Child) -> Stored | None:
        """The live object with its body. None, and a conflict, when it has changed meanwhile."""
        whole = await self._reader.reread(child.desired.resource, *child.desired.key[1:])
        if whole and child.live and whole.version == child.live.version:
            child.live = whole
            return whole
        self._report.conflicts.append(child.desired.title)
        return None


def _labels_to_give(desired: DesiredChild, is_taken_back: bool) -> dict[str, str]:
    """No update will bring it the hook's labels, and it must not be recreated for the lack of them."""
    asked: dict[str, str] = dig(without_ignored(desired.manifest(), desired.ignored), "metadata", "labels") or {}
    if not is_taken_back:
        return asked
    # The hook has not seen its children, so a checksum or a role may be made up. The parent's new UID is not.
    return {key: value for key, value in asked.items() if desired.marks.parent_uid in (value or "")}


def move_to_its_hook(child: Child, live: Stored) -> Child:
    """Gives the child to the hook that asks for it. What that hook answers counts once it has been shown the child."""
    marks = marks_until_shown(child.desired, live)
    child.state, child.is_unshown = ChildState.DIFFERS, True
    child.mark = edit_metadata(Verb.MARK, child.desired.resource, live, marks.as_patch(live))
    return child
