"""Starts `broker` by forking a process that has already imported it, which saves over a second of CPU a start."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
from multiprocessing import forkserver
from pathlib import Path
from unittest.mock import patch

_context = multiprocessing.get_context("forkserver")
_starting = threading.Lock()


def _server(*modules):
    server = forkserver.ForkServer()
    server.set_forkserver_preload([__name__, *modules])
    return server


_FOR_COMMANDS = _server("broker.cli.main", "broker.cli.serve", "broker.preview.plan", "broker.preview.render")
# A broker's starts take these in turn, so that a restart changes the hash seed, on which nothing stored may depend.
_FOR_BROKERS = [_server("tests.support.preloaded") for _ in range(2)]


def _environment():
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


_initial_environment = _environment()


def can_fork():
    """Libraries read variables as they are imported, so a changed environment needs a new interpreter."""
    return sys.platform == "linux" and _environment() == _initial_environment


class ForkedBroker:
    """A process that runs `broker ARGUMENTS`, with the parts of `subprocess.Popen` that tests use.

    For `broker run`, `start` counts the starts of this broker from 1.
    """

    def __init__(self, arguments, cwd, log_file, error_file=None, *, start=0):
        files = log_file, error_file or log_file
        self._process = _context.Process(target=_main, args=(arguments, cwd, files), daemon=True)
        server = _FOR_BROKERS[start % 2] if start else _FOR_COMMANDS
        with _starting, patch.object(forkserver, "connect_to_new_process", server.connect_to_new_process):
            self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired("broker", timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def run_forked(arguments, cwd):
    """As `subprocess.run` with the output captured as text."""
    with tempfile.TemporaryDirectory() as directory:
        files = Path(directory, "out"), Path(directory, "err")
        process = ForkedBroker(arguments, cwd, *files)
        try:
            status = process.wait()
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, status, *(path.read_text() for path in files))


def _main(arguments, cwd, files):
    from broker.cli.main import main

    for descriptor, path in enumerate(files, 1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), descriptor)
    os.chdir(cwd)
    sys.argv = ["broker", *arguments]
    main()
