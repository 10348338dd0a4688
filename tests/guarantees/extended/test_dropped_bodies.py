"""The store drops the body of a large object that no event handler needs. A sync that needs it goes on all the same."""

from tests.guarantees.helpers import CLAIM, no_broker, spec_as_answer
from tests.guarantees.test_endless_waits import pod_that_mounts_the_claim
from tests.kinds.test_map import CHOSEN, OUTPUT, mapper, wait_outputs
from tests.reconcile.test_teardown import DATA
from tests.support.groups import group
from tests.support.kinds import CONFIG_MAP, POD, WIDGET, owner_reference

LARGE = {"pad": "x" * 5000}


def test_a_plain_pod_goes_with_the_grouped_child_whose_large_claim_it_mounts(lab, kube):
    lab.own_broker()
    parent = lab.composite(spec_as_answer, children=[WIDGET.rule(), POD.rule(), CONFIG_MAP.rule()]).parent(
        groups=[group("base", CONFIG_MAP("base")), group("storage", WIDGET("db"), after=["base"])],
        children=[pod_that_mounts_the_claim()],
    )
    owner = owner_reference(kube.wait_for(WIDGET, "db"), controller=True, blockOwnerDeletion=True)
    kube.create(CLAIM("data", spec=DATA["spec"], annotations=LARGE, ownerReferences=[owner]))
    kube.wait_for(POD, "app", lambda pod: pod["status"]["phase"] == "Running")

    parent.delete()

    parent.wait_gone()


def test_a_large_output_without_its_key_does_not_stop_its_parent_after_a_restart(lab, kube):
    lab.own_broker()
    kube.create(WIDGET("a", labels={"chosen": "yes"}, spec=LARGE))
    mapper(lab).parent(selector=CHOSEN)
    wait_outputs(kube, "a")

    with no_broker(lab):
        kube.label(OUTPUT, "a", {"hookbroker.io/map-key": None})
        kube.delete(WIDGET, "a")
        kube.create(WIDGET("new", labels={"chosen": "yes"}, spec={}))

    kube.wait_for(OUTPUT, "new")
