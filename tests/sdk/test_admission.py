import pytest
from pydantic import SecretStr

from broker.sdk import CompositeController, CustomResource, Model, PermanentError
from broker.sdk.answers import as_json
from broker.sdk.models import with_changes
from broker.sdk.objects import Metadata
from broker.sdk.schema import structural_schema
from tests.sdk.shops import Shop, Spec, answer, post, shop


class OldSpec(Model):
    size: int


class ShopV1beta1(CustomResource, api_version="sdk.test/v1beta1", kind="Shop"):
    spec: OldSpec


class ShopV1alpha1(CustomResource, api_version="sdk.test/v1alpha1", kind="Shop"):
    spec: OldSpec


app = CompositeController(Shop)


@app.mutate
def mutate(parent, review):
    parent.metadata.labels["by"] = review.username
    parent.spec.replicas = max(parent.spec.replicas, 2)


@app.validate
def validate(parent, review):
    review.warn("looked")
    if review.old and parent.spec.replicas < review.old.spec.replicas:
        raise PermanentError("it cannot shrink")
    return False if parent.spec.replicas == 13 else None


@app.convert(ShopV1beta1, Shop)
def upgrade(old):
    return Shop(spec=Spec(replicas=old.spec.size), status=old.status)


@app.convert(Shop, ShopV1alpha1)
def downgrade(new):
    return ShopV1alpha1(spec=OldSpec(size=new.spec.replicas), status=new.status)


def test_a_mutation_changes_what_the_hook_edited_and_nothing_else():
    parent = shop(
        spec={"replicas": 1, "unknownToTheModel": True}, metadata={"creationTimestamp": "2020-01-01T00:00:00Z"}
    )
    mutated = answer(app, "/mutate", parent=parent, operation="CREATE", user={"username": "ann"})["parent"]
    metadata = parent["metadata"] | {"labels": {"by": "ann"}}
    assert mutated == parent | {"metadata": metadata, "spec": {"replicas": 2, "unknownToTheModel": True}}


def test_validation_refuses_by_the_hook_and_by_the_model_and_a_returned_value_is_no_consent():
    def review(new, old):
        parents = {"parent": shop(spec={"replicas": new}), "oldParent": shop(spec={"replicas": old})}
        return post(app, "/validate", operation="UPDATE", **parents)

    assert review(3, 2).json() == review(1, "broken").json() == {"allowed": True, "warnings": ["looked"]}
    assert review(1, 2).json() == {"allowed": False, "message": "it cannot shrink", "warnings": ["looked"]}
    assert "spec.replicas" in review("lots", 2).json()["message"]
    assert review(13, 2).status_code == 500


def test_a_conversion_goes_by_way_of_the_stored_version_and_keeps_identity_and_conditions():
    status = {"readyReplicas": 4, "observedGeneration": 1, "conditions": [{"type": "Ready", "status": "True"}]}
    old = shop(spec={"size": 4}, status=status, metadata={"labels": {"a": "b"}}) | {"apiVersion": "sdk.test/v1beta1"}
    assert answer(app, "/convert", object=old, desiredAPIVersion="sdk.test/v1")["object"]["spec"]["replicas"] == 4
    oldest = answer(app, "/convert", object=old, desiredAPIVersion="sdk.test/v1alpha1")["object"]
    assert oldest == old | {"apiVersion": "sdk.test/v1alpha1"}
    assert "nothing converts from" in post(app, "/convert", object=oldest, desiredAPIVersion="sdk.test/v1").text


def test_a_conversion_that_sets_only_annotations_keeps_the_labels_that_select_the_parent():
    app = CompositeController(Shop)
    app.convert(ShopV1beta1, Shop)(lambda _: Shop(spec=Spec(), status={}, metadata=Metadata(annotations={})))
    old = shop(spec={"size": 4}, metadata={"labels": {"a": "b"}, "annotations": {"c": "d"}})
    old["apiVersion"] = "sdk.test/v1beta1"
    metadata = answer(app, "/convert", object=old, desiredAPIVersion="sdk.test/v1")["object"]["metadata"]
    assert (metadata["labels"], metadata.get("annotations")) == ({"a": "b"}, None)


def test_a_conversion_keeps_an_annotation_that_it_assigns_to_its_result():
    app = CompositeController(Shop)

    @app.convert(ShopV1beta1, Shop)
    def convert(old):
        new = Shop(spec=Spec(), status={})
        new.metadata.annotations["size"] = "4"
        return new

    old = shop(spec={"size": 4}, metadata={"annotations": {"a": "b"}}) | {"apiVersion": "sdk.test/v1beta1"}
    converted = answer(app, "/convert", object=old, desiredAPIVersion="sdk.test/v1")["object"]
    assert converted["metadata"]["annotations"] == {"a": "b", "size": "4"}
    assert Shop(spec=Spec(), status={}).metadata.annotations == {}


@pytest.mark.parametrize("key", ["name", "no merge key"])
@pytest.mark.parametrize(
    ("edited", "origins"),
    [
        ("a1 b1 c1", "ab-"),
        ("c1 a1 b1", "-ab"),
        ("b1 a1", "ba"),
        ("b1", "b"),
        ("a2 b1 c1", "ab-"),
        ("a1 c1", "ab"),
        ("b1 c1", "b-"),
    ],
)
def test_an_item_of_an_edited_list_keeps_the_fields_that_its_model_lacks(key, edited, origins):
    def items(text):
        return [{key: word[0], "image": word[1]} for word in text.split()]

    before = items("a1 b1")
    raw = [item | {"env": item[key]} for item in before]
    result = with_changes(raw, before, items(edited))
    assert "".join(item.pop("env", "-") for item in result) == origins
    assert result == items(edited)


def test_a_named_item_stays_itself_although_it_gets_the_port_that_another_had():
    before, after = ([{"name": "a", "port": port}, {"name": "b", "port": port + 1}] for port in (1, 2))
    raw = [item | {"volume": item["name"]} for item in before]
    assert with_changes(raw, before, after) == [item | {"volume": item["name"]} for item in after]


def test_a_uniquely_named_item_is_recognised_beside_namesakes():
    before = [{"name": "data", "path": "a"}, {"name": "twin", "path": "b"}, {"name": "twin", "path": "c"}]
    raw = [item | {"subPath": item["path"]} for item in before]
    result = with_changes(raw, before, [{"name": "new"}, {"name": "data", "path": "z"}, *before[1:]])
    assert [item.get("subPath") for item in result] == [None, "a", "b", "c"]


def test_pydantics_secret_types_are_written_with_their_values():
    class Login(Model):
        user_password: SecretStr
        others: list[dict[str, SecretStr]]
        by_number: dict[int, set[SecretStr]] = {1: {SecretStr("d")}}
        stars: str = "*" * 10

    login = Login(user_password="a", others=[{"key": "b"}])
    written = {"userPassword": "a", "others": [{"key": "b"}], "byNumber": {"1": ["d"]}, "stars": "*" * 10}
    assert as_json([login, SecretStr("c")]) == [written, "c"]
    assert structural_schema(Login, "spec", [])["properties"]["byNumber"]["default"] == {"1": ["d"]}


def test_the_named_item_is_removed_although_the_model_has_reordered_the_list():
    assert with_changes([3, 2, 1], [1, 2, 3], [2, 3]) == [2, 3]
    raw = [{"port": port, "unknown": port} for port in (3, 2, 1)]
    before = [{"port": port, "default": 0} for port in (1, 2, 3)]
    assert with_changes(raw, before, before[1:]) == [raw[1], raw[0]]
    raw = [{"backend": {"name": name, "unknown": name}} for name in "ba"]
    before = [{"backend": {"name": name}} for name in "ab"]
    assert with_changes(raw, before, before[1:]) == [raw[0]]
    raw = [{"port": 80, "unknown": 1}, {"port": 80, "unknown": 1}, {"port": 80, "host": "a", "unknown": 2}]
    before = [{"port": 80, "host": "a"}, {"port": 80}]
    assert with_changes(raw, before, before[1:]) == [raw[0]]


def test_items_that_trade_a_value_keep_their_own_fields():
    before, after = (
        [{"weight": n, "backend": {"name": b}} for n, b in zip(ns, "ab", strict=True)] for ns in ((1, 0), (0, 1))
    )
    raw = [item | {"unknown": item["backend"]["name"]} for item in before]
    assert [item["unknown"] for item in with_changes(raw, before, after)] == ["a", "b"]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_items_that_look_alike_to_the_model_or_that_it_renames_keep_their_own_fields(is_sorted):
    raw = [{"host": "x", "path": "/api", "to": "a"}, {"host": "x", "to": "b"}, {"name": "Web", "to": "c"}]
    before = [{"host": "x"}, {"host": "x"}, {"name": "web"}]
    before = before[::-1] if is_sorted else before
    result = with_changes(raw, before, [item | {"timeout": 1} for item in before])
    assert "".join(item["to"] for item in result) == ("cab" if is_sorted else "abc")
