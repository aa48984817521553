"""Run a program to its end, and leave none of its descendants behind."""

import asyncio
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from optimizer.core.errors import InputError

MAX_STDOUT_BYTES = 20_000_000
_KEPT_STDERR_BYTES = 100_000
_DRAIN_SECONDS = 1.0  # how long a descendant may hold the pipes open after the program's exit
_STDIN, _STDOUT, _STDERR = range(3)


@dataclass(frozen=True)
class Finished:
    returncode: int
    stdout: str
    stderr: str
    """Only its end, if it was long."""
    timed_out: bool
    stopped: bool
    """`on_line` ended it."""
    seconds: float
    overflowed: bool = False
    """It was ended for printing more than MAX_STDOUT_BYTES."""


def find_program(name: str, env: Mapping[str, str] | None = None) -> str | None:
    """The absolute path of a program on `env`'s PATH, or of the `.cmd` shim that npm writes."""
    search = (os.environ if env is None else env).get("PATH")
    found = shutil.which(name, path=search) or shutil.which(f"{name}.cmd", path=search)
    return found and str(Path(found).absolute())


async def run_process(
    argv: Sequence[str],
    *,
    stdin: str,
    cwd: Path | str | None,
    env: Mapping[str, str] | None,
    timeout: float | None,
    on_line: Callable[[str], bool] | None = None,
) -> Finished:
    """Run `argv` without a shell, speaking UTF-8 whatever the locale.

    `on_line` gets each line of stdout as it comes, without its line end. If it returns True or
    raises, and on a timeout or cancellation, the whole process tree is ended. `env=None` passes
    our own environment on. A program that cannot be started raises InputError.
    """
    loop = asyncio.get_running_loop()
    started = time.monotonic()
    child = _Child(loop, stdin.encode("utf-8", "replace"), on_line)
    # Descendants inherit this variable, which identifies them even after their parent has died.
    marker = f"OPTIMIZE_DESCRIPTION_{uuid.uuid4().hex.upper()}"
    starting = asyncio.ensure_future(
        loop.subprocess_exec(
            lambda: child,
            find_program(argv[0], env) or argv[0],
            *argv[1:],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=cwd,
            env={**(os.environ if env is None else env), marker: "1"},
            start_new_session=True,
        )
    )
    try:
        # Cancelled half-way, asyncio would end the child alone, and then wait on its descendants.
        transport, _ = await asyncio.shield(starting)
    except asyncio.CancelledError:
        with suppress(OSError):
            await _end_tree((await starting)[0], child, marker)
        raise
    except OSError as error:
        raise InputError(
            f"cannot start {argv[0]}: {error.strerror}. Check that it is installed and executable, "
            "and that a script begins with a #! line."
        ) from error

    try:
        done, _ = await asyncio.wait(
            [child.exited, child.unwanted], timeout=timeout, return_when=asyncio.FIRST_COMPLETED
        )
        if done and not child.unwanted.done():
            await asyncio.wait([child.drained], timeout=_DRAIN_SECONDS)
    finally:
        await _end_tree(transport, child, marker)

    if child.failure:
        raise child.failure
    returncode = transport.get_returncode()
    return Finished(
        returncode=-1 if returncode is None else returncode,
        stdout=child.stdout.decode("utf-8-sig", "replace"),
        stderr=child.stderr.decode("utf-8", "replace"),
        timed_out=not done,
        stopped=bool(done) and child.stopped,
        seconds=time.monotonic() - started,
        overflowed=child.overflowed,
    )


class _Child(asyncio.SubprocessProtocol):
    """Collects output. Unlike asyncio's streams, it tells an exit from the pipes' closing."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, stdin: bytes, on_line: Callable[[str], bool] | None
    ) -> None:
        self.exited: asyncio.Future[None] = loop.create_future()
        self.drained: asyncio.Future[None] = loop.create_future()
        self.unwanted: asyncio.Future[None] = loop.create_future()
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.stopped = False
        self.overflowed = False
        self.failure: Exception | None = None
        self._stdin = stdin
        self._on_line = on_line
        self._line_start = 0
        self._open_pipes = {_STDOUT, _STDERR}

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        pipe = transport.get_pipe_transport(_STDIN)
        assert isinstance(pipe, asyncio.WriteTransport)
        if not pipe.is_closing():
            pipe.write(self._stdin)
            pipe.close()

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        if fd == _STDERR:
            self.stderr += data
            del self.stderr[:-_KEPT_STDERR_BYTES]
        elif not self.unwanted.done():
            searched = len(self.stdout)
            self.stdout += data
            while self._on_line and (end := self.stdout.find(b"\n", searched)) >= 0:
                self._report_line(end)
                searched = end + 1
            if len(self.stdout) > MAX_STDOUT_BYTES and not self.unwanted.done():
                self.overflowed = True
                self.unwanted.set_result(None)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == _STDOUT and self._line_start < len(self.stdout):
            self._report_line(len(self.stdout))
        self._open_pipes.discard(fd)
        if not self._open_pipes and not self.drained.done():
            self.drained.set_result(None)

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def _report_line(self, end: int) -> None:
        if self._on_line is None or self.unwanted.done():
            return
        line = self.stdout[self._line_start : end].decode("utf-8-sig", "replace")
        self._line_start = end + 1
        try:
            self.stopped = bool(self._on_line(line.removesuffix("\r")))
        except Exception as error:  # the event loop would only log it
            self.failure = error
        if self.stopped or self.failure:
            self.unwanted.set_result(None)


async def _end_tree(transport: asyncio.SubprocessTransport, child: _Child, marker: str) -> None:
    # Nothing is awaited before the kill, so a second cancellation cannot skip it.
    if not (child.exited.done() and child.drained.done()):
        # The search takes long enough for an agent to send another request.
        _signal_group(transport.get_pid(), "SIGSTOP")
        _kill_descendants(None if child.exited.done() else transport.get_pid(), marker)
    _signal_group(transport.get_pid(), "SIGKILL")
    try:
        await asyncio.wait([child.exited, child.drained], timeout=_DRAIN_SECONDS)
    finally:
        transport.close()


def _signal_group(pid: int, name: str) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.Signals[name])


def _kill_descendants(root: int | None, marker: str) -> None:
    """Reach what a process group misses: children in groups of their own, and orphans."""
    import psutil

    doomed = []
    if root is not None:
        with suppress(psutil.Error):
            parent = psutil.Process(root)
            doomed += [parent, *parent.children(recursive=True)]
    born = psutil.Process().create_time()
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.create_time() >= born and marker in process.environ():
                doomed.append(process)
    for process in doomed:
        with suppress(psutil.Error):
            process.kill()
