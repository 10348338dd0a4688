"""List items that share a merge key cost nobody an item."""

import pytest

from tests.guarantees.helpers import assert_survives
from tests.support.roles import ROLE_BINDING


def account(namespace):
    return {"kind": "ServiceAccount", "name": "default", "namespace": namespace}


def binding(*namespaces):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": "none"}
    return ROLE_BINDING("b", roleRef=role, subjects=list(map(account, namespaces)))


@pytest.mark.parametrize("method", ["InPlace", "Recreate"])
def test_anothers_subject_of_the_same_name_stays_and_recreates_nothing(lab, kube, method):
    parent = lab.composite(children=[ROLE_BINDING.rule(method)]).parent(children=[binding("a")])
    child = kube.wait_for(ROLE_BINDING, "b")

    kube.patch(ROLE_BINDING, "b", [{"op": "add", "path": "/subjects/0", "value": account("theirs")}])
    parent.wait_call(lambda call: b'"theirs"' in call.raw)
    parent.settle()

    assert_survives(kube, child)
    if method == "InPlace":
        parent.edit(children=[binding("b", "c")])
        updated = kube.wait_for(ROLE_BINDING, "b", lambda obj: account("c") in obj["subjects"])
        assert updated["subjects"] == binding("theirs", "b", "c")["subjects"]


def test_a_user_goes_when_an_account_of_that_name_takes_its_place(lab, kube):
    as_user = binding() | {"subjects": [{"kind": "User", "name": "default"}]}
    parent = lab.composite(children=[ROLE_BINDING.rule("InPlace")]).parent(children=[as_user])
    kube.wait_for(ROLE_BINDING, "b")

    parent.edit(children=[binding("a")])

    kube.wait_for(ROLE_BINDING, "b", lambda obj: obj["subjects"] == [account("a")])
