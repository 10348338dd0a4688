"""`broker run` as a child process."""

import json
import os
import subprocess
import sys
from pathlib import Path

from broker.sandbox.process import reserved_port
from tests.support.forked import ForkedBroker, can_fork
from tests.support.waiting import TIMEOUT

ROOT = Path(__file__).parents[2]
BROKER = [sys.executable, "-m", "broker"]
SERVED_BY = "lab.test/broker"
# The default ports are shared with every other test that is running.
NO_PORTS = ["--metrics-address=0", "--health-probe-bind-address=0", "--inspect-address=0"]


def free_address():
    return f"127.0.0.1:{reserved_port()}"


class Broker:
    """Serves the controllers that carry its `labels`. `flags` override the harness's, and are read at each start."""

    def __init__(self, name, kubeconfig, log_file, flags=(), env=None):
        self.name = name
        self.labels = {SERVED_BY: name}
        self.kubeconfig = kubeconfig
        self.flags = list(flags)
        self.env = env or {}
        self.process = None
        self._starts = 0
        self._log_file = log_file
        self._log_start = 0
        self._stopped = True
        log_file.touch()

    def start(self):
        arguments = [
            "run",
            f"--kubeconfig={self.kubeconfig}",
            f"--target-label-selector={SERVED_BY}={self.name}",
            *NO_PORTS,
            *self.flags,
        ]
        self._starts += 1
        if not self.env and can_fork():
            self.process = ForkedBroker(arguments, ROOT, self._log_file, start=self._starts)
        else:
            command, env = [*BROKER, *arguments], os.environ | self.env
            with self._log_file.open("ab") as log:
                self.process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=log, stderr=log)
        self._stopped = False

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def stop(self):
        """SIGTERM. Returns the exit code."""
        self.process.terminate()
        try:
            return self.wait()
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.wait()

    def wait(self):
        """For a broker that is expected to end. Returns the exit code."""
        self._stopped = True
        return self.process.wait(TIMEOUT)

    def restart(self):
        self.stop()
        self.start()

    @property
    def log(self):
        """What it wrote during this test."""
        with self._log_file.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    @property
    def records(self):
        return [json.loads(line) for line in self.log.split("\n")[:-1]]

    def forget_log(self):
        self._log_start = self._log_file.stat().st_size

    def faults(self):
        if not self._stopped and not self.running:
            yield f"broker {self.name} exited with {self.process.returncode}"
        if "Traceback (most recent call last)" in self.log:
            yield f"broker {self.name} logged a traceback"
