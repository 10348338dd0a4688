"""Takes snapshots of a volume claim on a schedule, and keeps each until it expires, also once the claim is gone."""

import hashlib
import time

from pydantic import PositiveInt

from broker.sdk import Children, Column, CustomResource, Json, MapCall, MapController, Model, Rule
from broker.sdk.kinds import PersistentVolumeClaim


class Spec(Model):
    selector: Json | None = None
    every_seconds: PositiveInt
    keep_seconds: PositiveInt


class SnapshotSchedule(CustomResource, api_version="examples.hookbroker.io/v1"):
    spec: Spec
    columns = (
        Column("Claims", ".status.inputs.persistentvolumeclaims.total", "integer"),
        Column("Snapshots", ".status.outputs.volumesnapshots.total", "integer"),
    )


class VolumeSnapshot(CustomResource, api_version="examples.hookbroker.io/v1"):
    """Stands in for snapshot.storage.k8s.io/v1, under another group so that it can never overwrite the real one."""

    @property
    def age(self) -> float:
        created = self.metadata.creation_timestamp
        return time.time() - created.timestamp() if created else 0


app = MapController(SnapshotSchedule, inputs=[PersistentVolumeClaim], outputs=[Rule(VolumeSnapshot, method="OnDelete")])


@app.map
def map_claim(schedule: SnapshotSchedule, claim: PersistentVolumeClaim, call: MapCall) -> Children:
    snapshots = sorted(
        (each for each in call.children.all(VolumeSnapshot) if not each.deleting), key=lambda each: each.age
    )
    newest = snapshots[0] if snapshots else None
    # The newest stays however old it is, so that a claim never loses its last snapshot before the next one exists.
    outputs = unexpired(schedule, snapshots[1:], call) + ([newest.keep()] if newest else [])

    if newest and newest.age < schedule.spec.every_seconds:
        call.resync_after(schedule.spec.every_seconds - newest.age)
    elif claim.ready:
        # The name follows from the last one, so that a retry cannot make a second snapshot.
        suffix = hashlib.sha256(str([schedule.uid, call.map_key, newest and newest.uid]).encode()).hexdigest()[:10]
        source = {"persistentVolumeClaimName": claim.name}
        outputs.append(VolumeSnapshot.new(f"{claim.name[:240].rstrip('.')}-{suffix}", spec={"source": source}))
    return outputs


@app.tombstone
def tombstone(schedule: SnapshotSchedule, call: MapCall) -> Children:
    return unexpired(schedule, call.children.all(VolumeSnapshot), call)


def unexpired(schedule: SnapshotSchedule, snapshots: list[VolumeSnapshot], call: MapCall) -> list[Json]:
    kept = [each for each in snapshots if each.age < schedule.spec.keep_seconds]
    for each in kept:
        call.resync_after(schedule.spec.keep_seconds - each.age)
    return [each.keep() for each in kept]


if __name__ == "__main__":
    app.run()
