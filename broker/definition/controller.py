"""A controller, validated once and compiled. A sync reads this and never the raw spec."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import sha256
from typing import NamedTuple

from broker.api.sizes import SizeLimits
from broker.definition.admission import Admission
from broker.definition.expressions import Expression
from broker.definition.hooks import Hook
from broker.definition.related import RelatedRule
from broker.definition.resources import ChildRule, ChildRules, ParentRule, PatchRule
from broker.definition.selectors import Selector
from broker.model import names
from broker.model.keys import CRDS, HOME, NAMESPACES, ResourceRef
from broker.model.stored import Stored


class Limits(NamedTuple):
    answer_bytes: int = 64 * 1024 * 1024
    answer_depth: int = 200
    children: int = 20_000
    groups: int = 1_000
    related_rules: int = 1_000
    sizes: SizeLimits = SizeLimits()


class Defaults(NamedTuple):
    """What the broker's flags say about every controller."""

    apply_strategy: str = "dynamic-apply"
    field_manager: str = names.CHILD_MANAGER
    namespace: str = "default"  # the broker's own
    limits: Limits = Limits()


class Quota(NamedTuple):
    """A limit of `most` operations in any period of `seconds`."""

    most: int
    seconds: float


class Deadline(NamedTuple):
    seconds: float
    text: str  # as the controller has it


class Pacing(NamedTuple):
    debounce: float = 0
    min_interval: float = 0
    rate_limit: Quota | None = None
    max_concurrency: int | None = None


@dataclass(frozen=True, slots=True)
class DeclaredGroup:
    name: str
    hook: Hook
    enabled_when: Expression | None
    depends_on: tuple[str, ...]
    children: ChildRules  # includes the rules inherited from the controller
    related: tuple[RelatedRule, ...]
    cluster: str


class ControllerName(NamedTuple):
    """A controller's kind and name. Its finalizers derive from these alone, so an invalid spec cannot change them."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"

    @property
    def hook_finalizer(self) -> str:
        return f"{names.HOOK_FINALIZERS}{self.kind.lower()}-{self.name}"

    @property
    def cleanup_finalizer(self) -> str:
        """Also the key of the parent's annotation that says where to clean up."""
        return _cleanup_finalizer(self)

    @property
    def finalized_annotation(self) -> str:
        """Holds the parent's UID once the finalize hook is done, if the hook's finalizer must stay for the clean-up."""
        return self.cleanup_finalizer + names.FINALIZED_SUFFIX

    def patch_manager(self, parent_uid: str) -> str:
        return f"{self.cleanup_finalizer}/{parent_uid}"

    def patching_parents(self, managers: Iterable[str]) -> list[str]:
        """The UIDs of its parents whose patch managers are among these."""
        prefix = self.patch_manager("")
        return [manager.removeprefix(prefix) for manager in managers if manager.startswith(prefix)]


@lru_cache(maxsize=1024)
def _cleanup_finalizer(controller: ControllerName) -> str:
    return names.OURS + sha256(str(controller).encode()).hexdigest()[:12]


@dataclass
class Definition:
    id: ControllerName
    defaults: Defaults
    parents: dict[ResourceRef, ParentRule]
    children: ChildRules
    hooks: dict[str, Hook]  # by role
    server_side: bool
    resync_period: float | None
    pacing: Pacing
    delete_limit: Quota | None
    service_account: tuple[str, str] | None

    related: tuple[RelatedRule, ...] = ()
    patches: tuple[PatchRule, ...] = ()
    groups: dict[str, DeclaredGroup] = field(default_factory=dict)  # dependencies first
    clusters: Selector | None = None
    send_apply_errors: bool = False
    admission: Admission = field(default_factory=Admission)
    generate_selector: bool = False
    standard_conditions: bool = False
    progress_deadline: Deadline | None = None
    revision_paths: tuple[tuple[str, ...], ...] = ()
    inputs: tuple[ResourceRef, ...] = ()

    @cached_property
    def hook_finalizer(self) -> str:
        return self.id.hook_finalizer

    @cached_property
    def cleanup_finalizer(self) -> str:
        return self.id.cleanup_finalizer

    @property
    def synced_parents(self) -> list[ResourceRef]:
        """One version of each kind, the last that is declared, so that no object is a parent twice."""
        return list({ref.group_resource: ref for ref in self.parents}.values())

    @cached_property
    def user(self) -> str:
        """The user that the broker impersonates for this controller, or an empty string."""
        return "system:serviceaccount:{}:{}".format(*self.service_account) if self.service_account else ""

    @property
    def is_in_one_shard(self) -> bool:
        """Whether it has a limit, which is counted in one process."""
        return bool(self.pacing.rate_limit or self.pacing.max_concurrency or self.delete_limit)

    @cached_property
    def rolls(self) -> bool:
        return any(rule.rolling for rule in self.children.values())

    @cached_property
    def may_track(self) -> bool:
        """Whether a child may be out of the garbage collector's reach."""
        rules = (rule for listed in self.all_children.values() for rule in listed)
        return self.clusters is not None or any(rule.retain or rule.cluster_scope for rule in rules)

    @cached_property
    def may_hold(self) -> bool:
        """Whether a parent with no ledger may have a child that is retained, or that holds another parent's."""
        return self.may_track or any(self.as_declared(container) for container in (NAMESPACES, CRDS))

    @cached_property
    def all_hooks(self) -> list[Hook]:
        return [*self.hooks.values(), *(group.hook for group in self.groups.values())]

    @cached_property
    def all_children(self) -> dict[ResourceRef, list[ChildRule]]:
        """Every kind of child, with the rules that the controller and its groups have for it."""
        found: dict[ResourceRef, list[ChildRule]] = {}
        for rules in (self.children, *(group.children for group in self.groups.values())):
            for ref, rule in rules.items():
                found.setdefault(ref, []).append(rule)
        return found

    @cached_property
    def optional_children(self) -> dict[ResourceRef, bool]:
        """Every kind of child, with whether it `is_optional`."""
        return {ref: self.is_optional(ref) for ref in self.all_children}

    @cached_property
    def related_hook(self) -> Hook | None:
        return self.hooks.get("related") or self.hooks.get("customize")

    @cached_property
    def cluster_scoped(self) -> frozenset[tuple[str, str]]:
        """The groups and resources of which a namespaced parent may have children outside its namespace."""
        kinds = self.all_children.items()
        return frozenset(ref.group_resource for ref, rules in kinds if any(rule.cluster_scope for rule in rules))

    @cached_property
    def manages_children(self) -> bool:
        """False with only a finalize hook, which leaves a living parent's objects alone."""
        return bool(self.groups or self.hooks.keys() & {"sync", "map"})

    @cached_property
    def always_cleans_up(self) -> bool:
        """A finalize hook may ask for the first tracked child when the parent can gain no finalizer any more."""
        return "finalize" in self.hooks and (self.may_track or bool(self.patches))

    @cached_property
    def _declared_refs(self) -> dict[tuple[str, str], ResourceRef]:
        return {ref.group_resource: ref for ref in self.all_children}

    def as_declared(self, ref: ResourceRef) -> ResourceRef | None:
        """The home cluster's child kind of that group and resource, at the version that the controller declares."""
        return self._declared_refs.get(ref.group_resource)

    def rule_for(self, ref: ResourceRef, group: str) -> ChildRule:
        """The rule of an existing child. If its own is gone, another group's `Retain` is not passed on to it."""
        declared = self.as_declared(ref)
        if declared is None:
            return ChildRule(ref=ref)
        rules = self.groups[group].children if group in self.groups else self.children
        return rules.get(declared) or min(self.all_children[declared], key=lambda rule: rule.retain)

    def always_retains(self, ref: ResourceRef) -> bool:
        """Whether children of that kind are retained whatever a hook answers."""
        declared = self.as_declared(ref)
        return declared is not None and all(rule.retain for rule in self.all_children[declared])

    def is_optional(self, ref: ResourceRef) -> bool:
        """Whether syncs go on while a cluster lacks this kind of child."""
        return self.clusters is not None or all(rule.optional for rule in self.all_children[ref.at(HOME)])

    def holds_back(self, ref: ResourceRef, parent: Stored) -> bool:
        """Whether the parent is deleted or deselected, and waits for one of this controller's finalizers."""
        if self.hook_finalizer in parent.finalizers:
            return parent.deleting or not (self.parents[ref].former or self.parents[ref].selects(parent))
        return parent.deleting and self.cleanup_finalizer in parent.finalizers

    def concerns(self, ref: ResourceRef, stored: Stored) -> bool:
        """Whether the object is a parent, or still holds a finalizer from when it was."""
        finalizers = stored.finalizers
        return (
            self.parents[ref].selects(stored)
            or self.hook_finalizer in finalizers
            or self.cleanup_finalizer in finalizers
        )
