"""`spec.finalizerPolicy`: a deleted controller takes its finalizers off its parents."""

from collections.abc import Callable, Iterable

from broker.definition.controller import ControllerName
from broker.kube import objects
from broker.kube.cluster import Cluster
from broker.kube.discovery import locate
from broker.kube.listing import list_objects
from broker.model import names
from broker.model.actions import Action, Verb, edit_metadata, remove_finalizers
from broker.model.errors import ApiError, ClusterError
from broker.model.keys import Resource, ResourceRef
from broker.model.stored import Stored
from broker.model.table import Absence
from broker.plan.gate import Evidence, withhold_unsafe
from broker.util.jsontext import Json, dig
from broker.util.tasks import for_each


def wants_finalizer(controller: Json) -> bool:
    return bool(dig(controller, "spec", "finalizerPolicy") == "Remove")


class FinalizerPolicy:
    def __init__(
        self, home: Cluster, name: ControllerName, namespaces: frozenset[str], check: Callable[[], None]
    ) -> None:
        """`check` raises WriteBarred once this replica no longer serves the controller."""
        self._home = home
        self._name = name
        self._namespaces = namespaces
        self._check = check
        self._ours = name.hook_finalizer, name.cleanup_finalizer

    async def enforce(self, resource: Resource, controller: Stored, parent_kinds: Iterable[ResourceRef]) -> None:
        """For a deleted controller, only once it has stopped."""
        holds, wanted = names.CONTROLLER_FINALIZER in controller.finalizers, wants_finalizer(controller.decoded())
        if wanted and not (holds or controller.deleting):
            finalizers = [*controller.finalizers, names.CONTROLLER_FINALIZER]
            addition = edit_metadata(Verb.FINALIZER, resource, controller, {"finalizers": finalizers})
            await self._write(addition, Evidence(controller=self._name))
        elif holds and (controller.deleting or not wanted):
            remaining: list[str] = []
            for ref in parent_kinds if wanted else ():
                try:
                    remaining += filter(None, [await self._free_parents(ref)])
                except ApiError as error:
                    remaining.append(f"cannot find the parents among {ref}: {error}")
            removal = remove_finalizers(resource, controller, names.CONTROLLER_FINALIZER)
            await self._write(removal, Evidence(controller=self._name, remaining=remaining))

    async def _free_parents(self, ref: ResourceRef) -> str:
        """Returns once a live list shows no parent that holds them, or else with why. A failure stops no other."""
        evidence, refusals = Evidence(controller=self._name, uninstalling=True), list[str]()
        resource = await locate(self._home.connection, ref)
        if isinstance(resource, Absence):
            return "" if resource is Absence.GONE else f"no version of {ref} is served, so its parents cannot be freed"

        async def free(parent: Stored) -> None:
            try:
                await self._write(remove_finalizers(resource, parent, *self._ours), evidence)
            except ApiError as error:
                if not error.outdated:
                    refusals.append(f"cannot free {resource.describe(parent.namespace, parent.name)}: {error}")

        while not refusals and (held := await self.holding(resource)):
            await for_each(held, free)
        return min(refusals, default="")

    async def holding(self, resource: Resource) -> list[Stored]:
        """The objects that have one of the controller's finalizers, by a live list."""
        held, finalizers = [], set(self._ours)
        for namespace in self._namespaces if resource.namespaced and self._namespaces else [""]:
            listed = list_objects(self._home.connection, resource, namespace)
            held += [stored async for stored in listed if not finalizers.isdisjoint(stored.finalizers)]
        return held

    async def _write(self, action: Action | None, evidence: Evidence) -> None:
        approved, withheld = withhold_unsafe([action] if action else [], evidence)
        if withheld:
            raise ClusterError(withheld[0].reason)
        for write in approved:
            await objects.write(self._home, write, before_sending=self._check)
