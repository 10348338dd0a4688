"""Which children are taken for the users of a deleted claim."""

from datetime import UTC, datetime, timedelta

import pytest

from broker.model import names
from broker.model.keys import Key
from broker.plan.volumes import STUCK_SECONDS, users_of_deleted_volumes
from tests.support.kinds import CONFIG_MAP, POD, VOLUME, WIDGET, Kind
from tests.support.stored import resource_of, stored

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
MOUNTS = {"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}}
IN_A_GROUP = {"annotations": {names.GROUP: "db"}}


def child(kind, name, **fields):
    resource, obj = resource_of(kind), stored(name, kind=kind, **{"namespace": "home"} | fields)
    return {Key(resource.ref, obj.namespace, name): (resource, obj)}


@pytest.mark.parametrize(
    ("kind", "fields", "is_stuck", "is_user"),
    [
        (POD, {"content": MOUNTS}, False, True),
        (POD, {"content": MOUNTS, **IN_A_GROUP}, False, True),
        (POD, {"content": MOUNTS, "namespace": "other"}, True, False),
        (POD, {}, True, False),
        (CONFIG_MAP, {"content": {"data": {"claimName": "data"}}}, True, False),
        (WIDGET, {"content": {"status": {"claimName": "data"}}, **IN_A_GROUP}, False, True),
        (WIDGET, {}, False, False),
        (WIDGET, {}, True, True),
        (WIDGET, IN_A_GROUP, True, False),
    ],
)
def test_a_user_names_the_claim_or_is_a_plain_custom_resource_beside_a_stuck_one(kind, fields, is_stuck, is_user):
    deleted = datetime.now(UTC) - timedelta(seconds=2 * STUCK_SECONDS if is_stuck else 0)
    claim = child(CLAIM, "data", deletionTimestamp=deleted.isoformat(), finalizers=["kubernetes.io/pvc-protection"])
    other = child(kind, "other", **fields)
    assert users_of_deleted_volumes(claim | other, (), claim) == (other if is_user else {})
    assert users_of_deleted_volumes(claim | other, (), ()) == {}


def test_the_users_of_a_claim_go_with_the_volume_that_it_is_bound_to():
    deleted = {"deletionTimestamp": datetime.now(UTC).isoformat()}
    volume = child(VOLUME, "disk", namespace="", finalizers=["kubernetes.io/pv-protection"], **deleted)
    bound = {"spec": {"volumeName": "disk"}}
    claim = child(CLAIM, "data", content=bound, finalizers=["kubernetes.io/pvc-protection"], **deleted)
    pod = child(POD, "db", content=MOUNTS)
    assert users_of_deleted_volumes(volume | claim | pod, (), volume) == claim | pod
