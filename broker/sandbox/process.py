"""Child processes that cannot outlive their parent."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from broker.sandbox.errors import SandboxError

# Its stdin closes when we die, however we die.
_WATCHDOG = 'read group || exit; read _; kill -s KILL -- "-$group"'


class Process:
    """A program and all that it starts. Its output goes to `log`, or else to ours."""

    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        log: Path | None = None,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> None:
        self.name = name
        self._log = log
        # Started first, so that the program does not run unwatched for longer than one write.
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        with log.open("ab") if log else contextlib.nullcontext() as output:
            try:
                # In a session of its own, Ctrl-C reaches only us, and we stop things in order.
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    cwd=cwd,
                    pass_fds=pass_fds,
                    env={**os.environ, **(env or {})},
                    start_new_session=True,
                )
            except OSError as error:
                self._watchdog.communicate()
                raise SandboxError(f"Cannot start {name}: {command[0]}: {error.strerror}") from error
        self.pid = self._child.pid
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self.pid)

    @property
    def status(self) -> int | None:
        """Its exit status, or None while it runs."""
        return self._child.poll()

    def check(self) -> None:
        """Raises, with the end of the log, if the program has exited."""
        if self.status is not None:
            raise SandboxError(f"{self.name} exited with status {self.status}{self._log_tail()}")

    def wait_until(self, ready: Callable[[], bool], timeout: float = 120) -> None:
        if not wait(lambda: self.status is not None or ready(), timeout):
            raise SandboxError(f"{self.name} was not ready after {timeout:g} s{self._log_tail()}")
        self.check()

    def stop(self, grace: float = 0) -> None:
        """Kills the program, after SIGTERM and `grace` seconds if any are given. Safe to repeat."""
        if self._watchdog.returncode is not None:
            return
        if grace:
            with contextlib.suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
                os.killpg(self.pid, signal.SIGTERM)
                self._child.wait(grace)
        self._watchdog.communicate()
        self._child.wait()

    def _log_tail(self) -> str:
        return ":\n" + "\n".join(self._log.read_text(errors="replace").splitlines()[-15:]) if self._log else ""


def wait(condition: Callable[[], object], timeout: float) -> bool:
    """Whether the condition came true in time."""
    deadline, pause = time.monotonic() + timeout, 0.02
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return True


def free_ports(count: int) -> list[int]:
    """Distinct loopback ports that nothing listens on now."""
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def reserved_port() -> int:
    """A loopback port for a server that sets SO_REUSEADDR. For about a minute, the kernel gives it to nobody else."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()  # the side that closes first stays in TIME_WAIT
        port: int = listener.getsockname()[1]
        return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
