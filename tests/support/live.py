"""`LiveCluster` with a forked broker. tests/testing/test_live.py uses the class itself."""

from broker.sandbox.errors import SandboxError
from broker.testing.live import LiveCluster
from tests.support.forked import ForkedBroker, can_fork
from tests.support.process import ROOT


class ForkedCluster(LiveCluster):
    _starts = 0

    def _run_broker(self, flags):
        if not can_fork():
            return super()._run_broker(flags)
        self._starts += 1
        return _Process(["run", *flags], ROOT, self._log, start=self._starts)


class _Process(ForkedBroker):
    """With the parts of the sandbox's `Process` that `LiveCluster` uses."""

    status = ForkedBroker.returncode

    def check(self):
        if self.status is not None:
            raise SandboxError(f"The broker exited with status {self.status}")

    def stop(self):
        self.kill()
        self.wait()
