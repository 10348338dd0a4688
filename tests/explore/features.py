"""The features that a scenario's controller may have. Each is a function that adds to a `Design`.

They are applied in the order of this file, so one that changes rules or children comes after those that add them.
"""

import random
from dataclasses import dataclass

from tests.explore.kinds import (
    CLUSTER_PARENT,
    GADGET,
    MISSING,
    OLD_GADGET,
    OLD_PARENT,
    PARENT,
    SOURCE,
    WEBHOOKS,
    WIDGET,
)
from tests.faults.judge import SECRET_VALUE, encoded
from tests.support.kinds import CONFIG_MAP, DEPLOYMENT, SECRET, owner_reference, workload_spec

RUN = "explore.test/run"
SWITCHES = ("hookbroker.io/paused", "hookbroker.io/resync")
RETAINED_ALONE = "front"
HOLDER, HELD = "holder", "held"
FEATURES = {}


@dataclass(frozen=True)
class Feature:
    apply: object
    controllers: tuple = ("composite", "decorator", "map")
    chance: float = 0.25
    one_of: str = ""  # a controller has at most one feature of this family
    needs: tuple = ()
    excludes: tuple = ()
    editable: bool = True  # whether a step may add it to a running controller, or take it out


def feature(**options):
    def register(apply):
        FEATURES[apply.__name__.replace("_", "-")] = Feature(apply, **options)

    return register


def fit_together(controller, names):
    families = [FEATURES[name].one_of for name in names if FEATURES[name].one_of]
    return len(families) == len(set(families)) and all(
        controller in each.controllers and set(each.needs) <= set(names) and not set(each.excludes) & set(names)
        for each in map(FEATURES.get, names)
    )


class Design:
    """A controller, and what its hooks want for a parent's spec and a request. It depends on nothing else."""

    def __init__(self, namespace, cluster, features, parent_spec, request=None):
        self.namespace, self.elsewhere, self.cluster = namespace, f"{namespace}-far", cluster
        self.parent_spec, self.version, self.request = parent_spec, str(parent_spec["version"]), request or {}
        self.parent_kind = PARENT
        self.spec = {}  # of the controller
        self.hooks = []  # beside sync or map
        self.rules = {}  # by kind
        self.children = {}  # by name
        self.homes = {}  # each child's group, should there be groups
        self.grouping = None
        self.has_remote_group = False
        self.related_rules = []  # the related hook's
        self.dropped_per_call = 0  # by the finalize hook
        self.answer = {}
        self.given = []  # objects that are there before the parent, and are not its own
        self.adoptable = []  # those that are there before it, and become its own
        self.child(CONFIG_MAP, "plain", data={"version": "any"})
        self.child(CONFIG_MAP, "config", "db", data={"version": self.version})
        self.child(CONFIG_MAP, "front", "app", data={"version": "any"})
        for name, each in FEATURES.items():
            if name in features:
                each.apply(self)

    def child(self, kind, name, group="", *, rule=None, **fields):
        self.rules.setdefault(kind, kind.rule("InPlace")).update(rule or {})
        if name not in self.parent_spec.get("without", ()):
            self.children[name] = kind(name, labels={RUN: self.namespace}, **{"namespace": self.namespace} | fields)
            self.homes[name] = self.parent_spec.get("moved", {}).get(name, group)

    def of_kind(self, kind):
        return [child for child in self.children.values() if child["kind"] == kind.kind]

    def observed(self, kind, name):
        shown = self.request.get("children", self.request.get("attachments", {})).get(kind.key, {})
        return next((child for child in shown.values() if child["metadata"]["name"] == name), None)

    def some(self, *values):
        """Which of them, and in what order, changes with the parent's version."""
        chance = random.Random(self.version)
        return chance.sample(values, chance.randint(1, len(values)))

    def copy_related(self, related, prefix):
        for source in related.get(SOURCE.key, {}).values():
            self.child(CONFIG_MAP, f"{prefix}-{source['metadata']['name']}", data=source["spec"])


WHOLE = ("composite", "decorator")

# Parents


@feature(controllers=WHOLE, one_of="parent", chance=0.12, editable=False)
def cluster_scoped_parent(design):
    design.parent_kind = CLUSTER_PARENT


@feature(one_of="parent", chance=0.12)
def old_parent_version(design):
    design.parent_kind = OLD_PARENT


@feature(controllers=("composite",), editable=False)
def own_selector(design):
    design.spec["generateSelector"] = False


# Children


@feature(chance=0.6)
def widgets(design):
    for name in ("widget-1", "widget-2"):
        stages = [{"name": stage} for stage in design.some("fetch", "build", "ship")]
        design.child(WIDGET, name, "app", spec={"version": design.version, "image": "app", "stages": stages})


@feature()
def secret(design):
    design.child(SECRET, "secret", "db", data={"version": encoded(f"{SECRET_VALUE}-{design.version}")})


@feature(chance=0.15)
def deployment(design):
    """It is paused, so it never has Pods."""
    spec = workload_spec(f"app:{design.version}", env=[{"name": name} for name in design.some("A", "B", "C")])
    spec |= {"paused": True, "replicas": None}
    if len(design.some(1, 2)) == 1:
        spec["strategy"] = {"type": "Recreate"}
    design.child(DEPLOYMENT, "deployment", "app", rule={"readyWhen": "true"}, spec=spec)


@feature(chance=0.35)
def scope(design):
    data = {"version": design.version}
    design.child(CONFIG_MAP, "far", "app", rule={"scope": "Cluster"}, namespace=design.elsewhere, data=data)


@feature()
def optional_kind(design):
    design.child(MISSING, "missing", rule={"optional": True})


def _gadgets(design, kind):
    for name, namespace in (("gadget", design.namespace), ("far-gadget", design.elsewhere)):
        rule = {"optional": True, "scope": "Cluster"}
        design.child(kind, name, rule=rule, namespace=namespace, spec={"version": design.version})


@feature(one_of="gadgets", chance=0.12, editable=False)
def old_gadgets(design):
    """The step `retire-version` turns this into `gadgets`."""
    _gadgets(design, OLD_GADGET)


@feature(one_of="gadgets", chance=0, editable=False)
def gadgets(design):
    _gadgets(design, GADGET)


# Related objects, patches and other people's objects


def _related_rule(design):
    return SOURCE.rule(namespace=design.namespace, names=["one", "two"])


@feature(controllers=WHOLE, one_of="related", chance=0.2)
def related_rule(design):
    design.spec["relatedResources"] = [_related_rule(design)]
    design.copy_related(design.request.get("related", {}), "copy")


@feature(controllers=WHOLE, one_of="related", chance=0.2)
def related_hook(design):
    design.hooks.append("related")
    design.related_rules = [_related_rule(design)]
    design.copy_related(design.request.get("related", {}), "copy")


@feature(controllers=WHOLE)
def patches(design):
    design.spec["patchResources"] = [CONFIG_MAP.rule()]
    design.answer["patches"] = [CONFIG_MAP("target", namespace=design.namespace, data={"patched": design.version})]


@feature(chance=0.15, editable=False)
def bystanders(design):
    design.given.append(CONFIG_MAP("bystander", namespace=design.namespace, data={"version": "theirs"}))


@feature(chance=0.05, editable=False)
def name_taken(design):
    design.given.append(CONFIG_MAP("taken", namespace=design.namespace, data={"version": "theirs"}))
    design.child(CONFIG_MAP, "taken", data={"version": design.version})


@feature(controllers=WHOLE, chance=0.1, editable=False)
def adopt_selector(design):
    design.child(CONFIG_MAP, "found", rule={"adoptSelector": {"matchLabels": {"adopt": "me"}}}, data={"version": "any"})
    if "found" in design.children:
        design.adoptable.append(CONFIG_MAP("found", namespace=design.namespace, labels={"adopt": "me"}))


# Admission


@feature(controllers=WHOLE, chance=0.12)
def admission_hooks(design):
    """Under `Ignore`, since users go on editing while the broker is dead."""
    design.hooks += ["mutate", "validate"]
    design.spec["admission"] = {"failurePolicy": "Ignore"}


@feature(controllers=("composite",), chance=0.1, editable=False, excludes=("admission-hooks",))
def configuration_name_taken(design):
    design.given.append(WEBHOOKS(f"{design.namespace}.compositecontroller.hookbroker.io"))


# Clusters


def _cluster(design):
    design.spec["clusterSelector"] = {"matchLabels": {RUN: design.cluster}}
    return design.request.get("clusters", {}).get(design.cluster, {})


@feature(controllers=WHOLE, chance=0.2, editable=False)
def remote_group(design):
    _cluster(design)
    design.has_remote_group = True
    design.child(CONFIG_MAP, "remote", "edge", data={"version": design.version})


@feature(controllers=WHOLE, chance=0.12, editable=False)
def remote_related(design):
    rule = CONFIG_MAP.rule(cluster=design.cluster, namespace=design.namespace, names=["remote-source"])
    design.spec.setdefault("relatedResources", []).append(rule)
    if _cluster(design).get("related", {}).get(CONFIG_MAP.key):
        design.child(CONFIG_MAP, "copy-remote", data={"version": "any"})


@feature(controllers=WHOLE, chance=0.12, editable=False)
def child_per_ready_cluster(design):
    if _cluster(design).get("ready"):
        design.child(CONFIG_MAP, "cluster-is-ready", data={"version": "any"})


# Groups


@feature(controllers=WHOLE, one_of="groups", chance=0.3)
def returned_groups(design):
    design.grouping = "returned"


@feature(controllers=WHOLE, one_of="groups", chance=0.3, excludes=("rolling-in-place", "rolling-recreate"))
def declared_groups(design):
    design.grouping = "declared"


# How children are written and removed


def _method(name, method, **options):
    def apply(design):
        design.rules[WIDGET]["updateStrategy"] = {"method": method}

    FEATURES[name] = Feature(apply, one_of="method", needs=("widgets",), **options)


_method("on-delete", "OnDelete", chance=0.1)
_method("recreate", "Recreate", chance=0.3)
_method("in-place-or-recreate", "InPlaceOrRecreate", chance=0.15)
_method("rolling-in-place", "RollingInPlace", controllers=("composite",), chance=0.4)
_method("rolling-recreate", "RollingRecreate", controllers=("composite",), chance=0.6)


@feature(needs=("widgets",), chance=0.2, editable=False)
def ignore_fields(design):
    """The field is one that no oracle compares, since it stays as each run first had it."""
    design.rules[WIDGET]["ignoreFields"] = ["spec.replicas"]
    for child in design.of_kind(WIDGET):
        child["spec"]["replicas"] = int(design.version)


@feature(chance=0.15, editable=False)
def run_once(design):
    annotations = {"hookbroker.io/run-once": design.version}
    design.child(WIDGET, "once", "db", annotations=annotations, spec={"version": design.version, "image": "app"})


@feature(needs=("secret",), chance=0.3, editable=False, excludes=("misspelt-field",))
def immutable_secret(design):
    design.rules[SECRET]["updateStrategy"] = {"method": "InPlaceOrRecreate"}
    for child in design.of_kind(SECRET):
        child["immutable"] = True


@feature(chance=0.35)
def server_side_apply(design):
    design.spec["applyStrategy"] = "server-side-apply"


@feature(controllers=("composite", "map"), chance=0.3)
def standard_conditions(design):
    design.spec["standardConditions"] = True


@feature(chance=0.3)
def retain(design):
    design.rules[CONFIG_MAP]["deletionPolicy"] = "Retain"


@feature()
def retain_one(design):
    if child := design.children.get(RETAINED_ALONE):
        child["metadata"]["annotations"] = {"hookbroker.io/deletion-policy": "Retain"}


@feature(controllers=WHOLE, chance=0.2, editable=False)
def holder(design):
    """It owns a retained child, for which the hook asks once it knows the holder's UID."""
    design.child(CONFIG_MAP, HOLDER, data={"version": design.version})
    if HOLDER in design.children and (owner := design.observed(CONFIG_MAP, HOLDER)):
        annotations = {"hookbroker.io/deletion-policy": "Retain"}
        metadata = {"annotations": annotations, "ownerReferences": [owner_reference(owner)]}
        design.child(CONFIG_MAP, HELD, **metadata, data={"version": design.version})


@feature(chance=0, editable=False)
def delete_limit(design):
    """Only the step `trip-brake` has it."""
    design.spec["deleteLimit"] = {"objects": 0, "per": "1h"}


@feature(chance=0.15, editable=False)
def remove_finalizers(design):
    design.spec["finalizerPolicy"] = "Remove"


@feature(controllers=WHOLE, one_of="finalize", chance=0.2)
def finalize(design):
    design.hooks.append("finalize")
    design.dropped_per_call = len(design.children)


@feature(controllers=WHOLE, one_of="finalize", chance=0.2)
def stepwise_finalize(design):
    design.hooks.append("finalize")
    design.dropped_per_call = 1


@feature(controllers=("map",), chance=0.4, editable=False)
def tombstone(design):
    design.hooks.append("tombstone")


# What careless hooks do


@feature(chance=0.15, editable=False)
def copied_annotations(design):
    source = next((design.request[key] for key in ("input", "parent", "object") if key in design.request), {})
    annotations = source.get("metadata", {}).get("annotations", {})
    for child in design.of_kind(CONFIG_MAP):
        copied = {key: value for key, value in annotations.items() if key not in SWITCHES}
        child["metadata"]["annotations"] = copied | child["metadata"].get("annotations", {})


@feature(chance=0.1, editable=False, excludes=("server-side-apply",))  # which refuses an unknown field
def misspelt_field(design):
    for child in (*design.of_kind(CONFIG_MAP), *design.of_kind(SECRET)):
        child["dta"] = child["data"]
