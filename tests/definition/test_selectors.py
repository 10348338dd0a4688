import msgspec
import pytest

from broker.api.rules import AnnotationSelector
from broker.definition.selectors import compile_selector, parse_selector, selector_from
from broker.model.errors import DefinitionError

LABELS = {"none": {}, "a": {"k": "a"}, "b": {"k": "b", "x.io/y": "1"}, "empty": {"k": ""}}


def requiring(operator, *values):
    return {"matchExpressions": [{"key": "k", "operator": operator, "values": list(values)}]}


@pytest.mark.parametrize(
    ("spec", "text", "matched"),
    [
        ({}, " ", "none a b empty"),
        ({"matchLabels": {"k": "a"}}, "k=a", "a"),
        ({"matchLabels": {"k": ""}}, "k=", "empty"),
        ({"matchLabels": {"k": "b", "x.io/y": "1"}}, "k == b, x.io/y=1", "b"),
        (requiring("In", "a", "b"), "k in (a, b)", "a b"),
        (requiring("NotIn", "a"), "k!=a", "none b empty"),
        (requiring("NotIn", "a", "b"), "k notin (a,b)", "none empty"),
        (requiring("Exists"), "k", "a b empty"),
        (requiring("DoesNotExist"), "!k", "none"),
        (requiring("In", "a") | {"matchLabels": {"x.io/y": "1"}}, "k in (a),x.io/y=1", ""),
    ],
)
def test_both_notations_match_as_kubernetes_does(spec, text, matched):
    for selector in (selector_from(spec, "selector"), parse_selector(text, "selector")):
        assert [name for name, labels in LABELS.items() if selector.matches(labels)] == matched.split()


def test_a_value_that_looks_like_a_selector_stays_text():
    selector = selector_from({"matchLabels": {"k": "b,x.io/y=1"}}, "selector")
    assert not any(map(selector.matches, LABELS.values()))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"app": "a"}, "selector: .*unknown field `app`"),
        ("app=a", "selector: expected `object"),
        ({"matchLabels": {"k": 1}}, r"selector\.matchLabels.*expected `str`"),
        (requiring("In"), r"selector\.matchExpressions\[0\]: In needs values"),
        (requiring("NotIn", "a,b"), "not a valid label value"),
        (requiring("NotIn", "a", "b "), "not a valid label value"),
        (requiring("Exists", "a"), "Exists takes no values"),
        (requiring("Equals", "a"), r"matchExpressions\[0\]\.operator"),
    ],
)
def test_a_wrong_selector_is_refused_not_read_as_everything(spec, message):
    with pytest.raises(DefinitionError, match=message):
        selector_from(spec, "selector")


@pytest.mark.parametrize("text", ["=a", "k in a", "k in (a", "k=a b", "k=a,,b", "!k=a", "k>1"])
def test_a_wrong_flag_is_refused(text):
    with pytest.raises(DefinitionError, match="is not a label selector"):
        parse_selector(text, "--flag")


@pytest.mark.parametrize(
    "key", ["", "no such key!", "k ", "x.io/", "x.io//k", "x.io/k.", "k" * 64, "X.io/k", "x." * 127 + "io/k"]
)
@pytest.mark.parametrize("term", [{"operator": "DoesNotExist"}, {"operator": "NotIn", "values": ["a"]}])
def test_a_key_that_no_object_can_have_does_not_select_them_all(key, term):
    with pytest.raises(DefinitionError, match="the key is not a valid one"):
        selector_from({"matchExpressions": [{"key": key, **term}]}, "selector")


@pytest.mark.parametrize("prefix", ["kubectl.kubernetes.io", "metacontroller.k8s.io"])
def test_a_selector_for_an_annotation_that_the_stores_drop_is_refused(prefix):
    term = {"key": f"{prefix}/last-applied-configuration", "operator": "Exists"}
    with pytest.raises(DefinitionError, match="does not index the annotation"):
        compile_selector(msgspec.convert({"matchExpressions": [term]}, AnnotationSelector), "annotationSelector")
