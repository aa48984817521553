import asyncio
import os
import subprocess
import sys
import time

import psutil
import pytest

from optimizer.core.errors import InputError
from optimizer.hosts.process import MAX_STDOUT_BYTES, run_process

# Leaves three sleepers: a child, a child with an empty environment in a session of its own, and
# an orphan in a session of its own. Prints their ids and its own on one line.
FAMILY = """
import os, subprocess, sys, time
sleep = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]
middle = f"import subprocess as s; print(s.Popen({sleep}, start_new_session=True, stdout=-3).pid)"
pids = [
    os.getpid(),
    subprocess.Popen(sleep).pid,
    subprocess.Popen(sleep, env={}, start_new_session=True).pid,
    int(subprocess.check_output([sys.executable, "-S", "-c", middle])),
]
print(*pids, flush=True)
time.sleep(120)
"""


def python(code, stdin="", timeout=60, **options):
    argv = [sys.executable, "-S", "-c", code]
    return run_process(argv, stdin=stdin, cwd=None, env=None, timeout=timeout, **options)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def assert_all_end(line, count):
    pids = [int(word) for word in line.split()]
    assert len(pids) == count
    deadline = time.monotonic() + 20
    while any(map(is_running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not any(map(is_running, pids))


def test_children_that_exit_at_once_lose_no_output():
    async def many():
        codes = [
            f"import os; os.write(1, b'out{n}'); os.write(2, b'err'); os._exit(3)"
            for n in range(12)
        ]
        return await asyncio.gather(*(python(code, stdin="x" * 500_000) for code in codes))

    finished = asyncio.run(many())
    assert [run.stdout for run in finished] == [f"out{n}" for n in range(12)]
    assert {(run.returncode, run.stderr, run.timed_out) for run in finished} == {(3, "err", False)}


def test_large_input_and_output_do_not_deadlock():
    text = 'é漢字 & "quoted"\n' * 100_000
    echo = "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"
    assert asyncio.run(python(echo, stdin=text)).stdout == text


def test_lines_arrive_whole_and_the_last_needs_no_line_end():
    lines = []
    code = r"import os; os.write(1, b'one\r\n' + b'x' * 300000); os.write(1, b'\n\xff\nlast')"
    finished = asyncio.run(python(code, on_line=lines.append))
    assert lines == ["one", "x" * 300_000, "\ufffd", "last"]
    assert not finished.stopped


def test_on_line_ends_the_whole_tree():
    finished = asyncio.run(python(FAMILY, on_line=lambda line: True))
    assert finished.stopped and not finished.timed_out
    assert_all_end(finished.stdout, 4)


def test_an_exception_in_on_line_ends_the_tree_and_is_raised():
    def explode(line):
        raise ValueError(line)

    with pytest.raises(ValueError, match=r"\d+") as caught:
        asyncio.run(python(FAMILY, on_line=explode))
    assert_all_end(str(caught.value), 4)


def test_cancellation_ends_the_whole_tree():
    async def cancel_once_started():
        lines = asyncio.Queue()
        task = asyncio.create_task(python(FAMILY, on_line=lines.put_nowait))
        line = await lines.get()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return line

    assert_all_end(asyncio.run(cancel_once_started()), 4)


@pytest.mark.parametrize("steps", range(2, 7))
def test_cancellation_while_starting_ends_the_tree_too(tmp_path, steps):
    pids = tmp_path / "pids"
    argv = ["sh", "-c", "sleep 120 & echo $$ $! > new; mv new pids; wait"]

    async def cancel_early():
        task = asyncio.create_task(run_process(argv, stdin="", cwd=tmp_path, env=None, timeout=60))
        for _ in range(steps):
            await asyncio.sleep(0)
        deadline = time.monotonic() + 20
        while not pids.exists() and time.monotonic() < deadline:
            time.sleep(0.01)  # a busy event loop gives the child time to have children
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel_early())
    assert_all_end(pids.read_text("ascii"), 2)


def test_a_timeout_ends_the_tree_and_keeps_the_output_so_far():
    argv = ["sh", "-c", "sleep 120 & echo $$ $!; wait"]
    finished = asyncio.run(run_process(argv, stdin="", cwd=None, env=None, timeout=1.5))
    assert finished.timed_out and not finished.stopped
    assert_all_end(finished.stdout, 2)


def test_a_grandchild_that_holds_the_pipe_neither_hangs_us_nor_survives():
    code = (
        "import subprocess, sys; "
        "print(subprocess.Popen([sys.executable, '-S', '-c', 'import time; time.sleep(120)'], "
        "start_new_session=True).pid)"
    )
    finished = asyncio.run(python(code, stdin="x" * 500_000))
    assert (finished.returncode, finished.timed_out) == (0, False)
    assert_all_end(finished.stdout, 1)


def test_endless_output_is_bounded():
    code = "import os\nwhile True: os.write(1, b'x' * 60000); os.write(2, b'y' * 6000)"
    finished = asyncio.run(python(code))
    assert finished.overflowed
    assert len(finished.stdout) < MAX_STDOUT_BYTES * 1.1
    assert len(finished.stderr) <= 100_000


def test_a_cmd_shim_is_found_and_gets_the_prompt_intact(tmp_path):
    shim = tmp_path / "some-agent.cmd"
    shim.write_text("#!/bin/sh\nexec /bin/cat\n", encoding="utf-8")
    shim.chmod(0o755)
    prompt = 'say "hi" & exit\n%PATH%'
    run = run_process(
        ["some-agent"], stdin=prompt, cwd=None, env={"PATH": str(tmp_path)}, timeout=60
    )
    assert asyncio.run(run).stdout == prompt


def test_a_missing_program_is_an_input_error():
    with pytest.raises(InputError, match="cannot start no-such-program"):
        asyncio.run(run_process(["no-such-program"], stdin="", cwd=None, env=None, timeout=60))


def test_text_is_utf8_under_any_locale():
    code = (
        "import asyncio; from optimizer.hosts.process import run_process; "
        "run = run_process(['cat'], stdin='\\u6f22', cwd=None, env=None, timeout=60); "
        "print(ascii(asyncio.run(run).stdout))"
    )
    env = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).strip() == rb"'\u6f22'"
