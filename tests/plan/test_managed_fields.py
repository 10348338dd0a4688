import pytest

from broker.model import names
from broker.plan.field_transfers import as_if_applied, taking_back
from broker.plan.managed_fields import applied_fields, gives_up_a_field, last_writer


def entry(manager, fields, operation="Update", **more):
    return {"manager": manager, "operation": operation, "fieldsV1": fields, **more}


def live(*entries, **content):
    return {"apiVersion": "v1", "metadata": {"managedFields": list(entries)}, **content}


def test_what_a_manager_applied_is_cut_from_the_object():
    fields = {
        "f:ports": {'k:{"port":53,"protocol":"UDP"}': {".": {}, "f:port": {}, "f:name": {}}},
        "f:set": {'v:"ours"': {}},
        "f:atomic": {},
        "f:held-empty": {".": {}},
        "f:since-removed": {},
    }
    spec = {
        "ports": [{"port": 53, "protocol": "TCP"}, {"port": 53, "protocol": "UDP", "name": "dns", "nodePort": 1}],
        "set": ["theirs", "ours"],
        "atomic": [1, 2],
        "held-empty": {"theirs": 1},
        "theirs": 1,
    }
    obj = live(entry("us", {"f:spec": {"f:theirs": {}}}), entry("us", {"f:spec": fields}, "Apply"), spec=spec)
    ours = {"ports": [{"port": 53, "name": "dns"}], "set": ["ours"], "atomic": [1, 2], "held-empty": {}}
    assert applied_fields(obj, "us") == {"spec": ours}
    assert applied_fields(obj, "us", "status") is None
    assert applied_fields(obj, "them") is None


def test_a_handover_turns_our_updates_under_any_name_into_one_apply():
    annotation = {"f:metadata": {"f:annotations": {f"f:{names.LAST_APPLIED}": {}}}}
    others = [entry("kubectl", {"f:c": {}}), entry("us", {"f:status": {}}, subresource="status")]
    obj = live(entry("renamed-binary", annotation | {"f:a": {}}), *others, entry("us", {"f:b": {}, "f:default": {}}))
    *kept, ours = as_if_applied(obj, "us", {"a": 1, "b": 1})
    assert kept == others
    assert (ours["manager"], ours["operation"], ours["fieldsV1"]) == (
        "us",
        "Apply",
        annotation | {"f:a": {}, "f:b": {}},
    )


def test_a_handover_takes_only_the_recorded_list_items_from_the_tool_that_restored_a_child():
    def fields(*ports):
        return {"f:ports": {f'k:{{"port":{port},"protocol":"TCP"}}': {".": {}, "f:port": {}} for port in ports}}

    metadata = {"f:annotations": {f"f:{names.LAST_APPLIED}": {}}, "f:finalizers": {'v:"ours"': {}, 'v:"theirs"': {}}}
    obj = live(entry("velero", {"f:metadata": metadata, "f:replicas": {}} | fields(80, 443)))
    recorded = {"metadata": {"finalizers": ["ours"]}, "ports": [{"port": 80}], "replicas": None}
    (ours,) = as_if_applied(obj, "us", recorded)
    assert ours["fieldsV1"] == {"f:metadata": metadata | {"f:finalizers": {'v:"ours"': {}}}} | fields(80)


def test_drift_is_blamed_on_the_other_manager_closest_to_the_field():
    obj = live(
        entry("us", {"f:spec": {"f:replicas": {}}}, time="3"),
        entry("autoscaler", {"f:spec": {"f:replicas": {}}}, time="1"),
        entry("labeller", {"f:metadata": {}}, time="2"),
    )
    assert last_writer(obj, "spec.replicas", beside="us") == "autoscaler"
    assert last_writer(live(), "spec.replicas", beside="us") == "another writer"


def test_a_port_without_a_protocol_is_not_somebody_elses_udp_port():
    tcp, udp = (f'k:{{"port":53,"protocol":"{protocol}"}}' for protocol in ("TCP", "UDP"))
    fields = {"f:ports": {key: {".": {}, "f:port": {}} for key in (tcp, udp)}}
    obj = live(entry("velero", fields | {"f:metadata": {"f:annotations": {f"f:{names.LAST_APPLIED}": {}}}}))
    (ours,) = as_if_applied(obj, "us", {"ports": [{"port": 53}]})
    assert list(ours["fieldsV1"]["f:ports"]) == [tcp]


def holding(members):
    return {"f:list": {".": {}} | {f'v:"{member}"': {} for member in members}}


@pytest.mark.parametrize(
    ("sent", "before", "after"),
    [
        ("x", {"gone": "x"}, {"own": "x"}),
        ("xn", {"gone": "xy"}, {"gone": "y", "own": "x"}),
        ("xy", {"gone": "x", "lost": "xyz"}, {"lost": "z", "own": "xy"}),
        ("x", {"gone": "x", "own": "p"}, {"own": "px"}),
        ("x", {"gone": "x", "living": "x", "later": "x"}, {"living": "x", "later": "x", "own": "x"}),
        ("n", {"gone": "x"}, None),
        ("x", {"living": "x", "later": "x"}, None),
    ],
)
def test_a_parent_takes_only_the_fields_that_it_sends_from_managers_that_were_there_before_it(sent, before, after):
    created, later = "2026-01-01T00:00:00Z", "2026-01-01T00:00:01Z"
    entries = (entry(name, holding(held), time=later if name == "later" else created) for name, held in before.items())

    taken = taking_back(live(*entries), "own", {"list": list(sent)}, ["gone", "lost", "later"], created)

    assert (taken and {each["manager"]: each["fieldsV1"] for each in taken}) == (
        after and {name: holding(held) for name, held in after.items()}
    )


@pytest.mark.parametrize(
    ("content", "gives_up"),
    [
        ({"list": ["x"], "ports": [{"port": 1, "name": "changed"}, {"port": 2}]}, False),
        ({"list": [], "ports": [{"port": 1, "name": "a"}]}, True),
        ({"list": ["x"], "ports": [{"port": 1}]}, True),
        ({"list": ["x"], "ports": [{"port": 2, "name": "a"}]}, True),
        ({"list": ["x"], "ports": [{"port": 1, "name": None}]}, True),
        ({}, True),
    ],
)
def test_a_patch_gives_up_what_it_no_longer_sends_outside_the_status(content, gives_up):
    ports = {"f:ports": {'k:{"port":1,"protocol":"TCP"}': {".": {}, "f:port": {}, "f:name": {}, "f:null": {}}}}
    content_now = {"list": ["x", "y"], "ports": [{"port": 1, "protocol": "TCP", "name": "a"}], "status": {"phase": "A"}}
    own = entry("own", holding("x") | ports | {"f:status": {"f:phase": {}}}, "Apply")

    assert gives_up_a_field(live(own, entry("other", holding("y")), **content_now), "own", content) is gives_up
