from tests.support.controller import Handle
from tests.support.kinds import Kind
from tests.support.waiting import eventually

CLAIM = Kind("v1", "PersistentVolumeClaim", "persistentvolumeclaims")
SCHEDULE = Kind("examples.hookbroker.io/v1", "SnapshotSchedule", "snapshotschedules")
SNAPSHOT = Kind(SCHEDULE.api_version, "VolumeSnapshot", "volumesnapshots")


def test_matching_claims_get_snapshots_that_outlive_them_until_they_expire(example, kube):
    def snapshots_of(claim):
        return {name for name in kube.names(SNAPSHOT) if name.startswith(f"{claim}-")}

    example("snapshot-schedule")
    schedule = Handle(kube, kube.get(SCHEDULE, "backup"))
    schedule.wait_status(inputs={CLAIM.resource: {"total": 2}}, outputs={SNAPSHOT.resource: {"total": 2}})
    assert sorted(each["spec"]["source"]["persistentVolumeClaimName"] for each in kube.list(SNAPSHOT)) == [
        "invoices",
        "orders",
    ]
    of_orders = snapshots_of("orders")

    kube.delete(CLAIM, "orders")
    schedule.wait_status(inputs={CLAIM.resource: {"total": 1}})
    schedule.edit(everySeconds=1)
    eventually(lambda: len(snapshots_of("invoices")) >= 3, "further snapshots")
    assert snapshots_of("orders") == of_orders

    schedule.edit(everySeconds=3600, keepSeconds=1)
    eventually(
        lambda: not snapshots_of("orders") and len(snapshots_of("invoices")) == 1, "all but the newest to expire"
    )


def test_a_snapshot_that_is_being_deleted_does_not_count_as_the_newest(example, kube):
    def snapshots_of(claim):
        found = (each["metadata"] for each in kube.list(SNAPSHOT) if each["metadata"]["name"].startswith(claim))
        return sorted(found, key=lambda each: each["creationTimestamp"])

    example("snapshot-schedule")
    schedule = Handle(kube, kube.get(SCHEDULE, "backup"))
    schedule.edit(everySeconds=2)
    eventually(lambda: snapshots_of("orders")[1:] and snapshots_of("invoices")[1:], "second snapshots")
    schedule.edit(everySeconds=3600)
    newest = snapshots_of("orders")[-1]["name"]
    kube.patch(SNAPSHOT, newest, {"metadata": {"finalizers": ["lab.test/csi"]}})
    kube.delete(SNAPSHOT, newest)
    schedule.edit(keepSeconds=1)
    eventually(lambda: len(snapshots_of("invoices")) == 1, "all but the newest to expire")
    assert [each for each in snapshots_of("orders") if "deletionTimestamp" not in each]
    kube.patch(SNAPSHOT, newest, {"metadata": {"finalizers": None}})
