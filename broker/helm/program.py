"""Runs `helm template`, with limits, and with no way to reach a cluster."""

import asyncio
import resource
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from broker.helm.annotations import is_only_a_test
from broker.model.manifests import LineError, objects_in
from broker.plan.manifests import fold_string_data
from broker.sandbox.binaries import helm_program
from broker.sdk import PermanentError, TemporaryError
from broker.util.jsontext import Json, yaml_safe_json

CPU_SECONDS = 10
WAIT_SECONDS = 25
MEMORY_BYTES = 2**30
OUTPUT_BYTES = 16 * 2**20

_ENVIRONMENT = {"HOME": "/nonexistent", "KUBECONFIG": "/nonexistent/kubeconfig", "GOMAXPROCS": "2"}
_turns = threading.BoundedSemaphore(2)


class RenderError(PermanentError):
    def __init__(self, message: str) -> None:
        super().__init__(message, reason="RenderFailed")


@dataclass(frozen=True)
class Target:
    """What a chart is told beside its values."""

    name: str
    namespace: str
    is_upgrade: bool = False
    kube_version: str | None = None
    api_versions: Sequence[str] = ()


def template(chart: Path, target: Target, values: Json) -> list[Json]:
    """The objects, hooks included and tests not. An error's message is Helm's, and may quote a value."""
    flags = [f"--namespace={target.namespace}", "--values=-"]  # --skip-tests would drop other hooks too
    flags += ["--is-upgrade"] if target.is_upgrade else []
    flags += [f"--kube-version={target.kube_version}"] if target.kube_version else []
    flags += [f"--api-versions={version}" for version in target.api_versions]
    command = [helm_program(), "template", *flags, "--", target.name, str(chart.absolute())]
    with _turns:
        output = asyncio.run(_run(command, yaml_safe_json(values)))
    try:
        objects = (obj for obj in objects_in(output) if not is_only_a_test(obj))
        return [fold_string_data(obj) if is_secret(obj) else obj for obj in objects]
    except LineError as error:
        sources = [line for line in output.split(b"\n")[: error.line] if line.startswith(b"# Source: ")]
        source = sources[-1].decode(errors="replace").removeprefix("# Source: ") if sources else "the chart"
        raise RenderError(f"{source}: {str(error).partition(': ')[2]}") from None


def is_secret(obj: Json) -> bool:
    return (obj["apiVersion"], obj["kind"]) == ("v1", "Secret")


async def _run(command: list[str], values: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    helm = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, env=_ENVIRONMENT)
    assert helm.stdin and helm.stdout and helm.stderr
    try:
        if sys.platform == "linux":  # in time, since Helm waits for its values
            with suppress(ProcessLookupError):
                resource.prlimit(helm.pid, resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
                resource.prlimit(helm.pid, resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        helm.stdin.write(values)
        helm.stdin.close()
        async with asyncio.timeout(WAIT_SECONDS):
            output, errors = await asyncio.gather(_read(helm, helm.stdout), _read(helm, helm.stderr))
            status = await helm.wait()
    except TimeoutError:  # the machine may be busy
        raise TemporaryError(f"Helm did not finish within {WAIT_SECONDS} s", reason="RenderTimeout") from None
    finally:
        with suppress(ProcessLookupError):
            helm.kill()
        await helm.communicate()
    if len(output) > OUTPUT_BYTES or len(errors) > OUTPUT_BYTES:
        raise RenderError(f"the chart renders more than {OUTPUT_BYTES >> 20} MiB")
    if status:
        raise RenderError(_cause(status, errors.decode(errors="replace")))
    return output


async def _read(helm: asyncio.subprocess.Process, stream: asyncio.StreamReader) -> bytes:
    """Past the limit, this ends Helm and gives one byte too many."""
    try:
        content = await stream.readexactly(OUTPUT_BYTES + 1)
    except asyncio.IncompleteReadError as end:
        return end.partial
    with suppress(ProcessLookupError):
        helm.kill()
    await stream.read()
    return content


def _cause(status: int, errors: str) -> str:
    if status == -signal.SIGKILL:
        return f"Helm was killed: it may use {CPU_SECONDS} s of CPU time, and no more memory than its container has"
    if status != 1 and ("out of memory" in errors or "cannot allocate memory" in errors):
        return f"Helm needs more than {MEMORY_BYTES >> 20} MiB of memory"
    _, found, message = f"\n{errors}".partition("\nError: ")  # warnings come before it
    return (
        message.partition("\nUse --debug")[0].strip()
        if found
        else f"Helm ended with status {status}: {errors.strip()[:500]}"
    )
