"""What a release of the brake lets through, with and without a restart in between."""

import pytest

from broker.controller.delete_brake import DeleteBrake
from broker.definition.controller import Quota


def controller(resync, status=None):
    return {"metadata": {"annotations": {"hookbroker.io/resync": resync}}, "status": status or {}}


def started(content):
    brake = DeleteBrake(lambda: None)
    brake.observe(content)
    brake.set_limit(Quota(3, 600))
    return brake


def deletes(brake, uids, subject="parent"):
    budget = brake.budget(subject)
    allowed = sum(uid not in budget.exempt for uid in uids) <= budget.remaining
    brake.count(subject, *((uids, ()) if allowed else ((), uids)))
    return allowed


@pytest.mark.parametrize("restart", ["never", "before the release", "during the release"])
def test_a_release_lets_through_what_was_pending_and_then_the_limit_holds_again(restart):
    brake = started(controller("1"))
    assert not deletes(brake, "abcd")
    status = brake.as_status()
    if restart != "never":
        brake = started(controller("1" if restart == "before the release" else "2", status))
    assert brake.tripped == (restart != "during the release")
    brake.observe(controller("2", status))

    assert deletes(brake, "abcd")
    assert deletes(brake, "efg")
    assert not deletes(brake, "h")


@pytest.mark.parametrize("restarts", [False, True])
def test_removing_the_resync_annotation_releases_nothing(restarts):
    brake = started(controller("1"))
    assert not deletes(brake, "abcd")
    replaced = {"metadata": {}, "status": brake.as_status()}
    brake = started(replaced) if restarts else brake
    brake.observe(replaced)
    brake.observe(controller("1", brake.as_status()))
    assert not deletes(brake, "abcd")
    brake.observe(controller("2", brake.as_status()))
    assert deletes(brake, "abcd")


@pytest.mark.parametrize("restarts", [False, True])
def test_a_release_covers_only_the_parents_that_still_have_something_pending(restarts):
    brake = started(controller("1"))
    assert not deletes(brake, "abcd", "mended")
    assert not deletes(brake, "efgh")
    status = brake.as_status()
    if restarts:
        brake = started(controller("1", status))
    brake.settle("mended")
    brake.observe(controller("2", status))

    assert deletes(brake, "efgh")
    assert not deletes(brake, "abcd", "mended")


@pytest.mark.parametrize("is_carried_out", [False, True])
def test_a_standby_keeps_a_release_only_until_the_leader_has_carried_it_out(is_carried_out):
    status = {"deleteBrake": {"resync": "1", "pending": 4}}
    brake = started(controller("1", status))
    brake.observe(controller("2", status), serving=False)
    if is_carried_out:
        brake.observe(controller("2"), serving=False)
    assert deletes(brake, "abcd") != is_carried_out
