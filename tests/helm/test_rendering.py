"""Helm's program, its messages, and the random values in what it renders."""

import json
import random
import string
import sys
from base64 import b64encode
from itertools import product

import pytest

from broker.helm import program
from broker.helm.generated import keep_generated
from broker.helm.masking import masked
from broker.helm.phases import keeping
from broker.helm.program import RenderError, Target, template
from broker.model.names import DELETION_POLICY, LAST_APPLIED
from broker.sdk import TemporaryError
from broker.sdk.kinds import ConfigMap
from tests.helm.conftest import SHOP

TARGET = Target("hello", "default")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")
ENDLESS = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"


def test_values_reach_helm_as_data():
    text = '--set=a,b=c @/etc/hostname $(id) "\\ \u2028\x7f\U0001f600\nno: 1e3'
    objects = template(SHOP, TARGET, {"greeting": "{{ .Values.text }}", "text": text})
    assert [obj["data"] for obj in objects if obj["kind"] == "ConfigMap"] == [{"greeting": text}]
    assert "Pod" not in [obj["kind"] for obj in objects]
    with pytest.raises(RenderError, match="release name"):
        template(SHOP, Target("--help", "default"), {})


@pytest.mark.parametrize(
    ("limit", "value", "greeting", "error", "message"),
    [
        ("OUTPUT_BYTES", 2**20, '{{ repeat 2000000 "x" }}', RenderError, "renders more than 1 MiB"),
        ("WAIT_SECONDS", 0.2, ENDLESS, TemporaryError, "did not finish"),
        pytest.param("CPU_SECONDS", 1, ENDLESS, RenderError, "1 s of CPU", marks=on_linux),
        pytest.param("MEMORY_BYTES", 2**30, '{{ repeat 2000000000 "x" }}', RenderError, "1024 MiB", marks=on_linux),
    ],
)
def test_rendering_is_limited(monkeypatch, limit, value, greeting, error, message):
    monkeypatch.setattr(program, limit, value)
    with pytest.raises(error, match=message):
        template(SHOP, TARGET, {"greeting": greeting})


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("bad dsn user:hunter2@db", "bad dsn <db.dsn>"),
        ("got dXNlcjpodW50ZXIyQGRi", "got <db.dsn>"),
        ("line two of it is wrong", "<files.0> is wrong"),
        ("changeme is weak", "<auth.password> is weak"),
        ("from-a-secret is short", "<masked> is short"),
        ("cannot unmarshal !!str `user:hu...` into int", "cannot unmarshal !!str <masked> into int"),
        ("not Xk3jd8Qm2LpZr7Tn4Wb1", "not <masked>"),
        ("a password is needed", "a password is needed"),
        ("mode cluster needs 3 replicas", "mode cluster needs 3 replicas"),
    ],
)
def test_a_message_shows_no_value_that_the_templates_do_not_spell_out(message, shown):
    values = {"db": {"dsn": "user:hunter2@db"}, "files": ["line one\nline two of it"], "mode": "cluster", "replicas": 3}
    secret = {"apiVersion": "v1", "kind": "Secret", "data": {"a": "ZnJvbS1hLXNlY3JldA=="}}
    defaults = {"auth": {"password": "changeme", "passwordKey": "password"}}
    assert masked(message, values, defaults, [secret], 'eq .Values.mode "cluster" .Values.auth.password') == shown


def config(name="a", **data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}


def upgraded(old, new):
    """Each makes objects of a random text. Gives the new ones, which should have the first text."""
    earlier = keep_generated(old("1" * 10), old("2" * 10), {})
    keep_generated(objects := new("3" * 10), new("4" * 10), earlier)
    return objects


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (lambda r: [config(p=r, n="1")], lambda r: [config(p=r, n="2")]),
        (lambda r: [config(url=f"db://me:{r}@one")], lambda r: [config(url=f"db://you:{r}@two")]),
        (lambda r: [config(ini=f"pass={r}\n")], lambda r: [config(ini=f"debug=on\npass={r}\n")]),
        (lambda r: [config(p=r)], lambda r: [config(p=r), config("new", url=f"db://me:{r}@one")]),
        (lambda r: [config(f"a-{r}"), config("b", to=f"a-{r}")],) * 2,
        (lambda r: [config(n=int(r))],) * 2,
        (lambda r: [config(pem=f"-----BEGIN KEY-----\nsame\n{r}\n-----END KEY-----\n")],) * 2,
        (
            lambda r: [config(env=[{"name": "P", "value": r}])],
            lambda r: [config(env=[{"name": "A", "value": "x"}, {"name": "P", "value": r}])],
        ),
    ],
)
def test_an_upgrade_changes_all_but_what_is_random(old, new):
    assert upgraded(old, new) == new("1" * 10)


def test_a_new_random_value_beside_an_old_one_is_new():
    objects = upgraded(lambda r: [config(ini=f"pass={r}")], lambda r: [config(ini=f"salt=s{r[:4]}\npass={r}")])
    assert objects == [config(ini="salt=s3333\npass=1111111111")]


def test_an_object_that_says_keep_only_in_the_cluster_is_asked_for_without_what_others_added():
    asked = ConfigMap.new("a", data={"ours": "1"})
    marks = {"helm.sh/resource-policy": "keep", LAST_APPLIED: json.dumps(asked)}
    live = ConfigMap.new("a", annotations=marks, data={"ours": "1", "theirs": "2"})
    [kept] = keeping(ConfigMap.model_validate(ConfigMap.new("parent")), [], [live])
    assert (kept["data"], kept["metadata"]["annotations"]) == ({"ours": "1"}, {DELETION_POLICY: "Retain"})


@pytest.mark.parametrize("users", [["bob", "alice"], ["bob", "carol"]])
def test_a_password_in_a_list_stays_with_its_user(users):
    def file(names, digit):
        return [config(users="".join(f"{name}={name[0]}{digit * 10}\n" for name in names))]

    earlier = keep_generated(file(["alice", "bob"], "1"), file(["alice", "bob"], "2"), {})
    keep_generated(objects := file(users, "3"), file(users, "4"), earlier)
    assert objects[0]["data"]["users"].splitlines()[0] == "bob=b" + "1" * 10
    assert objects[0]["data"]["users"].count("a" + "1" * 10) == users.count("alice")


def test_a_password_with_punctuation_outlasts_an_upgrade_that_leaves_its_file_alone():
    chance = random.Random(1)

    def render():
        return [config(file=f"user=app\npassword={''.join(chance.choices(string.printable[:95], k=12))}\n")]

    for _ in range(1000):
        earlier = keep_generated(before := render(), render(), {})
        keep_generated(after := render(), render(), earlier)
        assert after == before


@pytest.mark.parametrize("line", ["client-key-data: {}", 'KEY="{}"', "key={} # a comment"])
def test_a_key_in_a_file_is_kept_however_each_render_pads_it(line):
    def file(user, size):
        key = b64encode(chance.randbytes(size)).decode()
        return [{"kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"file": f"{user}\n{line.format(key)}"}}]

    chance = random.Random(0)
    for sizes in product((60, 61, 62), repeat=4):
        earlier = keep_generated(first := file("old", sizes[0]), file("old", sizes[1]), {})
        keep_generated(second := file("newer", sizes[2]), file("newer", sizes[3]), earlier)
        assert second[0]["data"]["file"] == first[0]["data"]["file"].replace("old", "newer", 1), sizes


@pytest.mark.parametrize("added", [{"name": "admin"}, {"name": "b"}, {"name": "0"}, {}])
def test_a_password_outlasts_an_item_that_is_added_to_its_list(added):
    def users(*more):
        return lambda random: [config() | {"users": [{"name": "admin", "password": random}, {"name": "b"}, *more]}]

    assert upgraded(users(), users(added))[0]["users"][0]["password"] == "1" * 10
