import pytest

from broker.model import names
from broker.plan.managed_fields import applied_fields, as_if_applied, last_writer, predecessor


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
    obj = live(entry("renamed-binary", annotation | {"f:a": {}}), *others, entry("us", {"f:b": {}}))
    *kept, ours = as_if_applied(obj, "us", {"a": 1})
    assert kept == others
    assert (ours["manager"], ours["operation"], ours["fieldsV1"]) == ("us", "Apply", {"f:a": {}, "f:b": {}})


def test_a_handover_takes_only_the_recorded_list_items_from_the_tool_that_restored_a_child():
    def fields(*ports):
        return {"f:ports": {f'k:{{"port":{port},"protocol":"TCP"}}': {".": {}, "f:port": {}} for port in ports}}

    metadata = {"f:annotations": {f"f:{names.LAST_APPLIED}": {}}, "f:finalizers": {'v:"ours"': {}, 'v:"theirs"': {}}}
    obj = live(entry("velero", {"f:metadata": metadata, "f:replicas": {}} | fields(80, 443)))
    recorded = {"metadata": {"finalizers": ["ours"]}, "ports": [{"port": 80}], "replicas": None}
    (ours,) = as_if_applied(obj, "us", recorded)
    assert ours["fieldsV1"] == {"f:metadata": {"f:finalizers": {'v:"ours"': {}}}} | fields(80)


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


def holding(*members):
    return {"f:list": {".": {}} | {f'v:"{member}"': {} for member in members}}


@pytest.mark.parametrize(
    ("patch", "expected"),
    [
        ({"list": ["x"]}, "x"),
        ({"list": ["x", "y"]}, "xy"),
        ({"list": ["y", "new"]}, "xy"),
        ({"list": ["z"]}, "z"),
        ({"list": ["new"]}, None),
        ({"list": ["later"]}, None),
        ({"list": ["living"]}, None),
        ({"atomic": ["changed"]}, "atomic"),
    ],
)
def test_a_parent_succeeds_the_most_like_of_the_managers_that_were_there_before_it(patch, expected):
    before, created, after = (f"2026-01-0{day}T00:00:00Z" for day in (1, 2, 3))
    target = live(
        *(entry(name, holding(*name), time=before) for name in ("xy", "x")),
        entry("z", holding("z"), time=created),
        entry("later", holding("later"), time=after),
        entry("living", holding("living"), time=before),
        entry("atomic", {"f:atomic": {}}, time=before),
    )

    assert predecessor(target, patch, ["xy", "x", "z", "later", "atomic"], created) == expected
