from tests.support.controller import Handle
from tests.support.kinds import NAMESPACE, SECRET, Kind, version

SECRET_COPY = Kind("examples.hookbroker.io/v1", "SecretCopy", "secretcopies", namespaced=False)
NAME, LABEL = "registry-login", "examples.hookbroker.io/registry"


def test_copies_follow_the_source_and_the_namespaces_and_outlive_a_missing_source(example, lab, kube):
    example("copy-to-namespaces")
    copier = Handle(kube, kube.get(SECRET_COPY, NAME))
    source, team_a, team_b = map(kube.within, ["shared-secrets", "team-a", "team-b"])
    assert team_a.wait_for(SECRET, NAME)["data"] == source.get(SECRET, NAME)["data"]
    assert not team_b.find(SECRET, NAME)

    for namespace in ("team-b", "shared-secrets"):
        kube.label(NAMESPACE, namespace, {LABEL: "true"})
    newcomer = kube.within(lab.namespace({LABEL: "true"}))
    rotated = source.patch(SECRET, NAME, {"stringData": {"password": "rotated"}})
    for each in (team_a, team_b, newcomer):
        each.wait_for(SECRET, NAME, lambda copy: copy["data"] == rotated["data"])
    copier.wait_status(wanted=3, current=3)

    kube.label(NAMESPACE, "team-a", {LABEL: None})
    team_a.wait_gone(SECRET, NAME)

    before = team_b.get(SECRET, NAME)
    source.delete(SECRET, NAME)
    copier.wait_event("shared-secrets/registry-login", reason="NoSource")
    assert version(team_b.get(SECRET, NAME)) == version(before)

    source.create(SECRET(NAME, type="kubernetes.io/basic-auth", stringData={"password": "typed"}))
    team_b.wait_for(SECRET, NAME, lambda copy: copy["type"] == "kubernetes.io/basic-auth")  # an immutable field

    copier.edit(source={"namespace": "team-b", "name": NAME})
    copier.wait_event(reason="SourceIsCopy")
    assert team_b.find(SECRET, NAME)
