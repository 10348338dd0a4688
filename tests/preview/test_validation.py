"""The check of a parent against its CRD gives the API server's verdict."""

from broker.model.metadata import metadata_problems
from broker.preview.catalog import Catalog
from broker.preview.validation import schema_problems
from tests.support.kinds import CLUSTER_ROLE, CONFIG_MAP, CRD, NAMESPACE, PARENT, Kind
from tests.support.kube import ApiError

TEXT = {"type": "string"}
FIELDS = {
    "replicas": {"type": "integer", "minimum": 0, "exclusiveMinimum": True},
    "image": {"type": "string", "pattern": "^[a-z]+$", "maxLength": 5},
    "tier": {"type": "string", "enum": ["a", "b"]},
    "port": {"x-kubernetes-int-or-string": True},
    "note": {"type": "string", "nullable": True},
    "zones": {"type": "array", "items": TEXT, "x-kubernetes-list-type": "set"},
    "labels": {"type": "object", "additionalProperties": TEXT},
    "values": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
    "ports": {
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["name"],
        "items": {"type": "object", "required": ["name"], "properties": {"name": TEXT}},
    },
    "even": {"type": "integer", "x-kubernetes-validations": [{"rule": "self % 2 == 0"}, {"rule": "self >= oldSelf"}]},
}
SCHEMA = {"type": "object", "properties": {"spec": {"type": "object", "properties": FIELDS}}}
VALUES = {
    "replicas": [1, 0, "lots", 1.5, True, None],
    "image": ["ab", "AB", "toolong", 3],
    "tier": ["a", "c"],
    "port": [80, "http", 1.5, {}],
    "note": [None, 1],
    "zones": [["a"], ["a", "a"], [1], "a"],
    "labels": [{"a": "b"}, {"a": 1}],
    "values": [{"any": [1]}, []],
    "ports": [[{"name": "a"}], [{}], [{"name": "a"}, {"name": "a"}], [{"name": "a", "nmae": "a"}]],
    "even": [2, 3],
    "misspelt": [1],
}


def test_it_refuses_what_the_api_server_does_and_names_the_field(lab, kube):
    kind = Kind("preview.test/v1", "Checked", "checkeds")
    crd = kind.crd()
    crd["spec"]["versions"][0]["schema"] = {"openAPIV3Schema": SCHEMA}
    lab.delete_afterwards(CRD, crd["metadata"]["name"])
    kube.install(crd)
    for field, value in ((field, value) for field, values in VALUES.items() for value in values):
        obj = kind("a", spec={field: value})
        try:
            kube.request("POST", kube.path(kind), obj, dryRun="All", fieldValidation="Strict")
            expected = []
        except ApiError:
            expected = [True]
        assert [line.startswith(f"spec.{field}") for line in schema_problems(obj, SCHEMA)] == expected, (field, value)


def test_a_rule_about_a_change_needs_the_old_object():
    assert schema_problems({"spec": {"even": 2}}, SCHEMA, {"spec": {"even": 4}}) == [
        "spec.even: failed rule: self >= oldSelf"
    ]


def test_names_labels_and_annotations_get_the_api_servers_verdict(kube):
    texts = ["a", "a.b", "1-a", "A", "a_b", "a:b", "a/b", "A/b", "a/b/c", "-a", "a.", "a..b", "a b", "é", "a\n"]
    texts += ["a" * length for length in (63, 64, 253, 254)]
    objects = [kind(text) for kind in (PARENT, CONFIG_MAP, NAMESPACE) for text in texts] + [CLUSTER_ROLE("a:b")]
    for text in [*texts, ""]:
        objects += [
            PARENT("a", labels={text: "a"}),
            PARENT("a", labels={"a": text}),
            PARENT("a", annotations={text: ""}),
        ]
    for obj in objects:
        try:
            is_valid = bool(kube.request("POST", kube.path(kube.kind_of(obj)), obj, dryRun="All"))
        except ApiError:
            is_valid = False
        resource = Catalog([]).resource_of(obj["apiVersion"], obj["kind"])
        assert is_valid != any(metadata_problems(obj, resource)), obj
