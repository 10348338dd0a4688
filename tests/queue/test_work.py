import asyncio
import random
from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import pairwise

import pytest

from broker.queue.work import WorkQueue
from broker.util.tasks import cancel
from tests.support.clock import now, on_virtual_time


@asynccontextmanager
async def working(queue, workers=1, seconds=1):
    """Gives (time, key) of every start. The block ends when all is done."""
    starts = []

    async def work():
        while True:
            key = await queue.take()
            starts.append((now(), key))
            await asyncio.sleep(seconds)
            queue.done(key)

    tasks = [asyncio.create_task(work()) for _ in range(workers)]
    yield starts
    await asyncio.sleep(10_000)
    await cancel(tasks)
    assert (len(queue), queue.running) == (0, 0)


async def add_at(queue, key, *moments):
    for moment in moments:
        await asyncio.sleep(moment - now())
        queue.add(key, fresh=True)


@on_virtual_time
async def test_wake_ups_during_the_work_merge_into_one_more_turn_that_no_idle_worker_starts_early():
    async with working(queue := WorkQueue(), workers=3) as starts:
        await add_at(queue, "a", 0, 0.2, 0.4, 0.6)
    assert starts == [(0, "a"), (1, "a")]


@on_virtual_time
async def test_a_fresh_key_overtakes_the_backlog_also_when_it_was_in_it():
    async with working(queue := WorkQueue()) as starts:
        for key in "abc":
            queue.add(key, fresh=False)
        queue.add("c", fresh=True)
        queue.add("d", fresh=True)
        queue.add("d", fresh=False)
    assert [key for _, key in starts] == list("cdab")


@on_virtual_time
async def test_the_backlog_never_starves():
    async with working(queue := WorkQueue()) as starts:
        for number in range(100):
            queue.add(number, fresh=True)
        for key in "abc":
            queue.add(key, fresh=False)
    assert [start for start in starts if isinstance(start[1], str)] == [(3, "a"), (7, "b"), (11, "c")]


@on_virtual_time
async def test_later_changes_do_not_extend_the_debounce_and_a_resync_skips_it():
    async with working(queue := WorkQueue(debounce=5)) as starts:
        queue.add("resync", fresh=False)
        await add_at(queue, "a", 0, 2, 4.9, 5.5)
    assert starts == [(0, "resync"), (5, "a"), (10.5, "a")]


@on_virtual_time
async def test_the_least_interval_is_per_key_and_delays_no_first_start():
    async with working(queue := WorkQueue(min_interval=10)) as starts:
        await add_at(queue, "a", 0, 2, 3)
        await add_at(queue, "b", 4)
        await add_at(queue, "a", 50)
    assert starts == [(0, "a"), (4, "b"), (10, "a"), (50, "a")]


@on_virtual_time
async def test_the_longest_hold_wins_and_a_hold_alone_wakes_nothing():
    async with working(queue := WorkQueue()) as starts:
        for seconds in (3, 7, 5):
            queue.hold("a", seconds)
            queue.hold("never woken", seconds)
        queue.add("a", fresh=True)
    assert starts == [(7, "a")]


@on_virtual_time
async def test_absorbing_drops_only_earlier_wake_ups():
    async with working(queue := WorkQueue(), workers=2) as starts:
        await asyncio.gather(add_at(queue, "a", 0, 0.5), add_at(queue, "b", 0, 0.5))
        queue.absorb("a")
        queue.absorb("b")
        await add_at(queue, "b", 0.7)
    assert sorted(starts) == [(0, "a"), (0, "b"), (1, "b")]


@on_virtual_time
async def test_a_closed_queue_collects_and_opening_it_wakes_every_worker():
    async with working(queue := WorkQueue(), workers=2) as starts:
        queue.set_open(False)
        await add_at(queue, "a", 1)
        await add_at(queue, "b", 2)
        await asyncio.sleep(1)
        queue.set_open(True)
    assert starts == [(3, "a"), (3, "b")]


@pytest.mark.parametrize("seed", range(20))
@on_virtual_time
async def test_every_wake_up_is_followed_by_a_start_and_a_key_never_overlaps_itself(seed):
    chance = random.Random(seed)
    interval = chance.choice([0, 3])
    last_woken = {}
    async with working(queue := WorkQueue(chance.choice([0, 2]), interval), chance.randint(1, 4)) as starts:
        for _ in range(200):
            await asyncio.sleep(chance.random())
            key = chance.randrange(6)
            queue.add(key, fresh=chance.random() < 0.5)
            last_woken[key] = now()
            queue.set_open(chance.random() < 0.9)
        queue.set_open(True)
    by_key = defaultdict(list)
    for moment, key in starts:
        by_key[key].append(moment)
    for key, woken in last_woken.items():
        assert by_key[key][-1] >= woken
        assert all(later - earlier > max(interval, 1) - 1e-5 for earlier, later in pairwise(by_key[key]))


@on_virtual_time
async def test_failing_keys_leave_workers_for_the_rest_and_all_get_their_turn():
    queue = WorkQueue(workers=2)
    async with working(queue, workers=2) as starts:
        for key in "xyz":
            queue.set_failing(key, True)
        for key in "xyzab":
            queue.add(key, fresh=True)
    assert sorted(starts) == [(0, "a"), (0, "x"), (1, "b"), (1, "y"), (2, "z")]


def by_first_letter(workers):
    return WorkQueue(workers=workers, tenant=lambda key: key[0])


@pytest.mark.parametrize("fresh", [True, False])
@on_virtual_time
async def test_tenants_take_turns_however_many_keys_one_has(fresh):
    async with working(queue := by_first_letter(1)) as starts:
        for key in ("a1", "a2", "a3", "a4", "b1", "b2", "c1"):
            queue.add(key, fresh=fresh)
    assert [key for _, key in starts] == ["a1", "b1", "c1", "a2", "b2", "a3", "a4"]


@on_virtual_time
async def test_a_tenant_whose_keys_hang_does_not_collect_the_workers_of_a_quick_one():
    queue = by_first_letter(3)
    for key in (*(f"a{number}" for number in range(9)), "b1", "b2", "b3"):
        queue.add(key, fresh=True)
    assert [await queue.take() for _ in range(3)] == ["a0", "b1", "a1"]
    for ended, following in (("b1", "b2"), ("b2", "b3")):
        queue.done(ended)
        assert await queue.take() == following


@on_virtual_time
async def test_a_tenant_with_a_failing_key_leaves_a_worker_idle_for_the_others():
    async with working(queue := by_first_letter(4), workers=4, seconds=10) as starts:
        queue.set_failing("a-failed", True)
        for number in range(8):
            queue.add(f"a{number}", fresh=True)
        await add_at(queue, "b", 1)
    assert (1, "b") in starts
    assert len(starts) == 9


async def keep_busy(queue, seconds):
    for turn in range(round(seconds * 50)):
        queue.add(f"other-{turn}", fresh=True)
        await asyncio.sleep(0.02)


@pytest.mark.parametrize(
    ("busy_for", "edited_at", "earliest", "latest"),
    [(0, None, 1, 1), (2, None, 2, 2.5), (60, None, 11, 11.2), (60, 1.5, 1.5, 1.5)],
    ids=["idle", "until_it_is_calm", "ten_seconds_at_most", "an_edit_does_not_wait"],
)
@on_virtual_time
async def test_a_deferred_key_waits_only_while_others_keep_the_queue_busy(busy_for, edited_at, earliest, latest):
    async with working(queue := WorkQueue(), workers=3, seconds=0.01) as starts:
        others = asyncio.create_task(keep_busy(queue, busy_for))
        await asyncio.sleep(1)
        for _ in range(20):
            queue.defer("a")
        if edited_at:
            await add_at(queue, "a", edited_at)
        await others
    (started,) = [moment for moment, key in starts if key == "a"]
    assert earliest - 0.001 <= started <= latest + 0.001
