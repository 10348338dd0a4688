"""One broker with an admission server, for all of these tests that do not restart it."""

import pytest

from tests.admission.support import admission_flags
from tests.support.process import Broker


@pytest.fixture(scope="session")
def admitting_broker(control_plane, tmp_path_factory):
    log_file = tmp_path_factory.mktemp("broker") / "admitting.log"
    broker = Broker("admitting", control_plane.kubeconfig, log_file, admission_flags("default/admitting"))
    yield broker
    if broker.running:
        broker.kill()


@pytest.fixture
def admitting(lab, admitting_broker):
    """Makes that broker the one that serves the test's controllers."""
    admitting_broker.forget_log()
    if not admitting_broker.running:
        admitting_broker.start()
    lab.brokers.append(admitting_broker)
    return admitting_broker
