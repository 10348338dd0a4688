"""What one test works with: a namespace of its own on a shared control plane, and a broker.

    def test_a_child_that_is_no_longer_wanted_is_deleted(lab, kube):
        parent = lab.composite().parent(children=[CONFIG_MAP("a")])
        kube.wait_for(CONFIG_MAP, "a")
        parent.edit(children=[])
        kube.wait_gone(CONFIG_MAP, "a")

Controllers share the parent kinds, and each selects the parents made through it by a label. When a test ends its
controllers are deleted. Its namespace is left, since deleting one costs more than most tests do.
"""

import itertools
import uuid
from contextlib import ExitStack, suppress

import pytest

from tests.support.audit import Audit
from tests.support.controller import Controller
from tests.support.hook import Hook
from tests.support.kinds import COMPOSITE, CONFIG_MAP, DECORATOR, NAMESPACE, PARENT
from tests.support.kube import ApiError
from tests.support.process import Broker
from tests.support.proxy import Proxy

SELECTED_BY = "lab.test/controller"


def from_spec(call):
    """The default sync hook: it answers what the parent's spec lists."""
    return {key: call.spec[key] for key in ("children", "status") if key in call.spec}


def rules_from_spec(call):
    """A related or customize hook that answers the parent's `spec.rules`."""
    return {"relatedResources": call.spec.get("rules", [])}


class Lab:
    def __init__(self, plane, kube, shared_broker, directory):
        self.plane = plane
        self.name = f"t{uuid.uuid4().hex[:8]}"  # also its namespace; use it in cluster-scoped names
        self.kube = kube.within(self.name)
        self.brokers = []
        self.hooks = []
        self.cleanup = ExitStack()
        self._shared_broker = shared_broker
        self._directory = directory
        self._serial = itertools.count(1)
        self.audit = Audit(plane.audit_log, self.kube)
        self.cleanup.callback(self.audit.close)
        kube.create(NAMESPACE(self.name))

    def needs_kubernetes(self, minor, feature):
        """Skip the test on a control plane before 1.`minor`."""
        if int(self.kube.request("GET", "/version")["minor"].rstrip("+")) < minor:
            pytest.skip(f"{feature} needs Kubernetes 1.{minor}")

    def unique_name(self):
        return f"{self.name}-{next(self._serial)}"

    def namespace(self, labels=None):
        """Create another namespace, and return its name."""
        return self.kube.create(NAMESPACE(self.unique_name(), labels=labels))["metadata"]["name"]

    def create(self, obj):
        """Create an object that is deleted when the test ends."""
        created = self.kube.create(obj)
        metadata = created["metadata"]
        self.delete_afterwards(self.kube.kind_of(obj), metadata["name"], metadata.get("namespace"))
        return created

    def delete_afterwards(self, kind, name, namespace=None):
        def delete():
            with suppress(ApiError):
                if self.kube.delete(kind, name, namespace=namespace)["metadata"].get("finalizers"):
                    self.kube.patch(kind, name, {"metadata": {"finalizers": None}}, namespace=namespace)

        self.cleanup.callback(delete)

    def hook(self, answer=from_spec, **options):
        hook = Hook(answer, **options)
        self.hooks.append(hook)
        return hook

    def proxy(self):
        proxy = Proxy(self.plane)
        self.cleanup.callback(proxy.close)
        return proxy

    @property
    def broker(self):
        """The broker that serves new controllers: the shared one, unless the test has started its own."""
        if not self.brokers:
            self._shared_broker.forget_log()
            if not self._shared_broker.running:
                self._shared_broker.start()
            self.brokers.append(self._shared_broker)
        return self.brokers[-1]

    def own_broker(self, *flags, proxy=None, token=None, env=None):
        """Start a broker for this test. With `env` that costs seconds. A second one serves the same controllers."""
        kubeconfig = self.plane.kubeconfig_for(token=token, server=proxy and proxy.url)
        log_file = self._directory / f"{self.unique_name()}.log"
        return self.start(Broker(self.name, kubeconfig, log_file, flags, env))

    def start(self, broker):
        broker.start()
        self.cleanup.callback(broker.kill)
        self.brokers.append(broker)
        return broker

    def composite(self, sync=from_spec, *, children=None, parent=PARENT, parent_rule=None, **options):
        """Create a CompositeController. By default it has `generateSelector`, and ConfigMaps updated in place."""
        name = options.pop("name", None) or self.unique_name()
        selector = {"matchLabels": {SELECTED_BY: name}}
        spec = {
            "parentResource": parent.rule(labelSelector=selector) | (parent_rule or {}),
            "childResources": [CONFIG_MAP.rule("InPlace")] if children is None else children,
            "generateSelector": True,
        }
        return self.controller(COMPOSITE, name, parent, sync=sync, **spec | options)

    def decorator(self, sync, *, attachments=None, parent=PARENT, parent_rule=None, **options):
        """Create a DecoratorController. By default its attachments are ConfigMaps, updated in place."""
        name = options.pop("name", None) or self.unique_name()
        selector = {"matchLabels": {SELECTED_BY: name}}
        spec = {
            "resources": [parent.rule(labelSelector=selector) | (parent_rule or {})],
            "attachments": [CONFIG_MAP.rule("InPlace")] if attachments is None else attachments,
        }
        return self.controller(DECORATOR, name, parent, sync=sync, **spec | options)

    def controller(self, kind, name, parent_kind, *, version=None, webhook=None, annotations=None, **spec):
        """Create a controller of any kind, whose parents will be labelled `SELECTED_BY: name`.

        `sync`, `finalize`, `customize` and `related` are each a `Hook`, what `Hook` takes, or None. `version` is
        for all of them, or a dict by hook. `webhook` adds fields to each. Other keywords go in the spec.
        """
        answers = {key: spec.pop(key, None) for key in ("sync", "finalize", "customize", "related")}
        hooks = {key: a if isinstance(a, Hook) else self.hook(a) for key, a in answers.items() if a is not None}
        versions = version if isinstance(version, dict) else dict.fromkeys(hooks, version)
        entries = {key: hook.spec(versions.get(key), **webhook or {}) for key, hook in hooks.items()}
        spec["hooks"] = entries | spec.get("hooks", {})
        created = self.create(kind(name, labels=self.broker.labels, annotations=annotations, spec=spec))
        return Controller(self.kube, created, hooks, parent_kind, {SELECTED_BY: name})

    def faults(self):
        """What fails any test, whatever it asserts."""
        crashes = [f"a hook raised:\n{hook.crashes[0]}" for hook in self.hooks if hook.crashes]
        return crashes + [fault for broker in self.brokers for fault in broker.faults()]

    def close(self):
        try:
            self.cleanup.close()
        finally:
            for hook in self.hooks:
                hook.stop()
