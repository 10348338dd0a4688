"""A cache with a ConfigMap for each shard, whose edits are checked when they are applied."""

from math import ceil
from typing import Annotated

from pydantic import Field, PositiveInt

from broker import sdk
from broker.sdk.kinds import ConfigMap

SHARD_MB = 512  # the most that one shard holds


class Spec(sdk.Model):
    memory_mb: Annotated[PositiveInt, Field(le=64 * SHARD_MB), sdk.Column("Memory")]
    shards: Annotated[PositiveInt | None, Field(le=64), sdk.Column("Shards")] = None
    """By default, the smallest power of two that holds the memory."""


class Cache(sdk.CustomResource, api_version="examples.hookbroker.io/v2"):
    spec: Spec


class SpecV1(sdk.Model):
    size: Annotated[PositiveInt, Field(le=64 * SHARD_MB)]
    """In MB. It is memoryMb in v2."""
    shards: Annotated[PositiveInt | None, Field(le=64)] = None


class CacheV1(sdk.CustomResource, api_version="examples.hookbroker.io/v1", kind="Cache"):
    spec: SpecV1


app = sdk.CompositeController(Cache, name="sharded-cache", children=[ConfigMap], admission={"dryRunSync": True})


def shards_of(spec: Spec) -> int:
    """Parents that were stored before `mutate` existed have not been through it."""
    return spec.shards or 1 << (ceil(spec.memory_mb / SHARD_MB) - 1).bit_length()


@app.mutate
def mutate(cache: Cache, review: sdk.Review[Cache]) -> None:
    if cache.spec.shards is None:  # also after `kubectl replace`, which must not cost a shard
        cache.spec.shards = max(shards_of(cache.spec), shards_of((review.old or cache).spec))
        review.warn(f"spec.shards was set to {cache.spec.shards}")


@app.validate
def validate(cache: Cache, review: sdk.Review[Cache]) -> None:
    old, new = shards_of((review.old or cache).spec), shards_of(cache.spec)
    if max(old, new) % min(old, new):
        raise sdk.PermanentError(f"{old} shards can only be split or merged evenly, and not into {new}")


@app.convert(CacheV1, Cache)
def to_v2(cache: CacheV1) -> Cache:
    return Cache(spec=Spec(memory_mb=cache.spec.size, shards=cache.spec.shards))


@app.convert(Cache, CacheV1)
def to_v1(cache: Cache) -> CacheV1:
    return CacheV1(spec=SpecV1(size=cache.spec.memory_mb, shards=cache.spec.shards))


@app.sync
def sync(cache: Cache, call: sdk.SyncCall) -> sdk.Children:
    shards = shards_of(cache.spec)
    if (each := ceil(cache.spec.memory_mb / shards)) > SHARD_MB:
        raise sdk.PermanentError(f"a shard would hold {each} MB, and the most is {SHARD_MB}", reason="TooFewShards")
    return [ConfigMap.new(f"{cache.name}-{number}", data={"maxmemory": f"{each}mb"}) for number in range(shards)]


if __name__ == "__main__":
    app.run()
