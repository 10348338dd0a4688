"""`broker rbac`. That the roles suffice is tested with the examples and the guards."""

from tests.support.commands import broker, documents, saved
from tests.support.kinds import CLUSTER_ROLE, CLUSTER_ROLE_BINDING, COMPOSITE, CONFIG_MAP, PARENT, SECRET

HOOK = {"webhook": {"url": "http://hook"}}


def rights(role):
    return {resource: " ".join(rule["verbs"]) for rule in role["rules"] for resource in rule["resources"]}


def rbac(tmp_path, *flags, **spec):
    controller = COMPOSITE("c", spec={"parentResource": PARENT.rule(), "hooks": {"sync": HOOK}} | spec)
    return broker("rbac", saved(tmp_path / "controller.json", controller), *flags)


def test_it_grants_no_more_than_is_needed(tmp_path):
    result = rbac(tmp_path, childResources=[CONFIG_MAP.rule(deletionPolicy="Retain")], relatedResources=[SECRET.rule()])
    role, _ = documents(result.stdout)
    watched = ("compositecontrollers", "decoratorcontrollers", "mapcontrollers", "remoteclusters")
    assert result.stderr == ""
    assert rights(role) == dict.fromkeys(watched, "list watch") | {
        "compositecontrollers/status": "patch",
        "events": "create patch",
        "parents": "get list watch patch",
        "parents/status": "patch",
        "parents/finalizers": "update",
        "configmaps": "get list watch create update patch",
        "secrets": "get list watch",
        "controllerrevisions": "get list watch create delete",  # for a marker from before the rule retained
        "customresourcedefinitions": "get",
    }
    named = [rule.get("resourceNames") for rule in role["rules"] if "customresourcedefinitions" in rule["resources"]]
    assert named == [["parents.lab.test"]]


def test_with_namespaces_only_the_brokers_own_kinds_and_crds_are_cluster_wide(tmp_path):
    printed = documents(rbac(tmp_path, "--namespaces=a,b", childResources=[SECRET.rule()]).stdout)
    everywhere, *roles = printed[::2]
    assert {group for rule in everywhere["rules"] for group in rule["apiGroups"]} == {
        "metacontroller.k8s.io",
        "hookbroker.io",
        "apiextensions.k8s.io",
    }
    assert [(role["metadata"]["namespace"], "secrets" in rights(role)) for role in roles] == [("a", True), ("b", True)]


def test_it_warns_of_what_it_cannot_know(tmp_path):
    children = [CLUSTER_ROLE.rule(), CLUSTER_ROLE_BINDING.rule()]
    related, roles, bindings = rbac(
        tmp_path, childResources=children, hooks={"sync": HOOK, "related": HOOK}
    ).stderr.splitlines()
    assert "related hook" in related and "escalate" in roles and "add bind" in bindings
