"""An instance in an outside service, a password for it, a migration, and then the app."""

from typing import Annotated

import cloud
from pydantic import PositiveInt

from broker import sdk
from broker.sdk.kinds import Deployment, Job, Secret


class Spec(sdk.Model):
    image: str
    """The app's image. Each new one migrates the database before it runs."""
    size_gb: Annotated[PositiveInt, sdk.Column("Size")] = 10
    """It can only grow."""


class Status(sdk.Model):
    host: Annotated[str | None, sdk.Column("Host")] = None


class Database(sdk.CustomResource, api_version="examples.hookbroker.io/v1"):
    spec: Spec
    status: Status


children: sdk.Rules = [Secret, Job, sdk.Rule(Deployment, ignore_fields=["spec.replicas"])]  # an autoscaler's field
related = [sdk.Rule(kind, names_from="parent.metadata.name") for kind in (Secret, Deployment)]  # also when no children
app = sdk.CompositeController(Database, children=children, related=related)


@app.sync
def sync(db: Database, call: sdk.SyncCall) -> sdk.Children:
    password, instance = call.password(db.name, "PGPASSWORD"), cloud.find(db.uid)
    if not instance and (earlier := call.related.first(Secret)) and earlier.text("PGHOST"):
        raise sdk.PermanentError(f"Secret {db.name} names an instance whose owner is not {db.uid}", reason="NotOurs")
    if instance and db.spec.size_gb < instance.size_gb:
        raise sdk.PermanentError(f"spec.sizeGb cannot shrink below {instance.size_gb}", reason="CannotShrink")
    if not call.dry_run:
        instance = cloud.configure(instance or cloud.create(db.uid), db.spec.size_gb, password)
    if not (ready := bool(instance and instance.ready)):
        call.resync_after(1)
    db.status.host = instance.host if instance else None

    secret = Secret.new(db.name, stringData={"PGHOST": db.status.host or "", "PGPASSWORD": password})
    container = {"name": "app", "image": db.spec.image, "envFrom": [{"secretRef": {"name": db.name}}]}
    migrate = {"spec": {"restartPolicy": "Never", "containers": [container | {"args": ["migrate"]}]}}
    job = Job.new(f"{db.name}-migrate", run_once=db.spec.image, spec={"template": migrate})
    pods = {"metadata": {"labels": {"database": db.name}}, "spec": {"containers": [container]}}
    workload = {"replicas": 1, "selector": {"matchLabels": {"database": db.name}}, "template": pods}
    return [
        sdk.Group("instance", [secret], ready=ready),
        sdk.Group("migration", [job], depends_on=["instance"]),
        sdk.Group("app", [Deployment.new(db.name, spec=workload)], depends_on=["migration"]),
    ]


@app.finalize
def finalize(db: Database, call: sdk.SyncCall) -> None:
    if call.children or call.dry_run or not (instance := cloud.find(db.uid)):  # the app goes first
        return
    # After --cascade=orphan there are no children either, but the app still runs.
    is_named = any(secret.text("PGHOST") == instance.host for secret in call.related.all(Secret))
    if is_named or call.related.first(Deployment):
        call.event("InstanceKept", f"the orphaned app may still use {instance.host}", warning=True)
    else:
        cloud.delete(instance)


if __name__ == "__main__":
    app.run()
