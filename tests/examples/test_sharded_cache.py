from tests.admission.support import admission_flags, apply, send
from tests.support.kinds import CONFIG_MAP, CRD, Kind

OLD, CACHE = (Kind(f"examples.hookbroker.io/{version}", "Cache", "caches") for version in ("v1", "v2"))


def test_it_defaults_refuses_warns_and_converts(example, lab, kube):
    secret = f"{lab.name}/certificates"
    example("sharded-cache", f"--admission-secret={secret}", run_flags=admission_flags(secret))
    # Without its conversion webhook, the kind could not be listed, and no namespace could be deleted.
    lab.cleanup.callback(kube.patch, CRD, "caches.examples.hookbroker.io", {"spec": {"conversion": None}})
    assert kube.get(CACHE, "sessions")["spec"] == {"memoryMb": 1536, "shards": 4}
    assert kube.get(OLD, "sessions")["spec"] == {"size": 1536, "shards": 4}
    assert kube.wait_for(CONFIG_MAP, "sessions-3")["data"] == {"maxmemory": "384mb"}
    kube.wait_for(CACHE, "sessions", lambda cache: cache["status"]["observedGeneration"] == 1)

    for shards, why in ((6, "4 shards can only be split or merged evenly"), (2, "a shard would hold 768 MB")):
        succeeded, said = send(lab, OLD("sessions", spec={"size": 1536, "shards": shards}))
        assert not succeeded
        assert why in said
    succeeded, said = apply(lab, CACHE("sessions", spec={"memoryMb": 1024, "shards": 2}), "--dry-run=server")
    assert succeeded
    assert f"ConfigMap {lab.name}/sessions-3 would be deleted" in said
    assert kube.patch(CACHE, "sessions", {"spec": {"memoryMb": 1024, "shards": None}})["spec"]["shards"] == 4

    assert kube.create(OLD("pages", spec={"size": 600}))["spec"] == {"size": 600, "shards": 2}
    assert kube.wait_for(CONFIG_MAP, "pages-1")["data"] == {"maxmemory": "300mb"}
