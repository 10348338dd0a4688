"""Fixtures for tests on a real control plane. Each pytest process starts one, when a test first needs it."""

import compileall
import gc

import pytest

pytest.register_assert_rewrite("tests.support", "tests.guarantees.helpers")

LOG_TAIL = 12_000
# These wait for Leases, outages or installations. They start first, so that other workers use the CPU meanwhile
# and the run does not end on one of them.
SLOW_FIRST = (
    "tests/faults/test_quick.py",
    "tests/explore/test_slice.py",
    "tests/deploy/",
    "tests/election/",
    "tests/helm/",
    "tests/examples/test_database.py",
    "tests/clusters/",
    "tests/examples/test_node_pool.py",
    "tests/cli/test_install.py",
    "tests/cli/test_dev.py",
    "tests/docs/test_tutorial.py",
    "tests/controller/",
)
# The files of each share something that is slow to set up: a control plane, or Hypothesis's tables.
ONE_WORKER = ("tests/deploy/", "tests/faults/test_fuzz_")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    from xdist.scheduler import LoadFileScheduling

    class Scheduling(LoadFileScheduling):
        def _split_scope(self, nodeid):
            return next(filter(nodeid.startswith, ONE_WORKER), None) or super()._split_scope(nodeid)

    return Scheduling(config, log) if config.getvalue("dist") == "loadfile" else None


def pytest_sessionstart(session):
    """With PYTHONDONTWRITEBYTECODE set, every process that a test starts would compile the package again."""
    if not hasattr(session.config, "workerinput"):  # not in each xdist worker
        compileall.compile_dir(session.config.rootpath / "broker", quiet=2)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting makes millions of objects that stay, which the garbage collector need not look at."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.enable()
        gc.collect()
        gc.freeze()


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on ids, and a long value, such as a token or an archive, may hold the time."""
    return argname if isinstance(val, str | bytes) and len(val) > 40 else None


def pytest_collection_modifyitems(items):
    def rank(item):
        return next((index for index, path in enumerate(SLOW_FIRST) if item.nodeid.startswith(path)), len(SLOW_FIRST))

    items.sort(key=rank)


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    # Imported here, so that tests of pure logic do not pay for it.
    from broker.sandbox.control_plane import ControlPlane

    with ControlPlane(tmp_path_factory.mktemp("control-plane"), audit_log=True) as plane:
        yield plane


@pytest.fixture(scope="session")
def admin(control_plane):
    """A client for the control plane, with the broker's CRDs and the tests' kinds installed."""
    from broker.api.crds import all_crds
    from tests.support.kinds import LAB_CRDS
    from tests.support.kube import Kube

    kube = Kube(control_plane)
    kube.install(*LAB_CRDS, *all_crds())
    control_plane.restart_controller_manager()  # so that the garbage collector knows them at once
    yield kube
    kube.close()


@pytest.fixture(scope="session")
def second_plane(tmp_path_factory):
    """A control plane with its own garbage collector, and a kind that the first lacks. With its client."""
    from broker.sandbox.control_plane import ControlPlane
    from tests.support.kinds import WIDGET
    from tests.support.kube import Kube
    from tests.support.remote import REMOTE_ONLY

    with ControlPlane(tmp_path_factory.mktemp("second-plane"), controller_manager=False) as plane:
        kube = Kube(plane)
        kube.install(REMOTE_ONLY.crd(), WIDGET.crd())
        plane.restart_controller_manager()
        yield plane, kube
        kube.close()


@pytest.fixture
def fleet(lab, second_plane):
    from tests.support.remote import Fleet

    return Fleet(lab, *second_plane)


@pytest.fixture(scope="session")
def shared_broker(control_plane, tmp_path_factory):
    from tests.support.process import Broker

    broker = Broker("shared", control_plane.kubeconfig, tmp_path_factory.mktemp("broker") / "shared.log")
    yield broker
    if broker.running:
        broker.kill()


@pytest.fixture
def lab(control_plane, admin, shared_broker, tmp_path):
    from tests.support.lab import Lab

    lab = Lab(control_plane, admin, shared_broker, tmp_path)
    yield lab
    lab.close()


@pytest.fixture
def kube(lab):
    """A client whose default namespace is the test's own."""
    return lab.kube


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a test whose broker crashed or whose hook raised, and show the brokers' logs with any failure."""
    lab = getattr(item, "funcargs", {}).get("lab")
    if lab is None:
        return (yield)
    try:
        outcome = yield
    finally:
        faults = lab.faults()
        item.add_report_section("call", "faults", "\n".join(faults))
        for broker in lab.brokers:
            item.add_report_section("call", f"log of broker {broker.name}", broker.log[-LOG_TAIL:])
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)
    return outcome
