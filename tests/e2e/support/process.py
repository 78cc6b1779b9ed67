"""Runs a command with a time limit, and leaves none of its processes behind."""

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable, Mapping, Optional, Sequence, Union

Word = Union[str, int, Path]
Command = Sequence[Word]
# Changes to the inherited environment; None removes a variable.
Environment = Mapping[str, Optional[str]]

TIMEOUT_S = 120.0


@dataclass
class Result:
    command: list[str]
    returncode: int  # -n after signal n
    stdout: str
    stderr: str
    seconds: float

    def __str__(self) -> str:
        return (f"$ {shlex.join(self.command)}\nexit status {self.returncode}\n"
                f"--- stdout\n{self.stdout[-6000:]}\n--- stderr\n{self.stderr[-6000:]}")

    def expect(self, status: int = 0) -> "Result":
        assert self.returncode == status, f"expected exit status {status}\n{self}"
        return self


def _descendants(pid: int) -> list[int]:
    children: dict[int, list[int]] = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):
            fields = Path("/proc", name, "stat").read_bytes().split(b")")[-1].split()
            children.setdefault(int(fields[1]), []).append(int(name))
    found = [pid]
    for parent in found:
        found += children.get(parent, [])
    return found[1:]


def _text(file: IO[bytes]) -> str:
    # pread leaves alone the offset that the command shares with us.
    return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="replace")


class Process:
    """A running command, in a session of its own. Use it in a `with` statement."""

    def __init__(self, command: Command, *, env: Optional[Environment] = None,
                 cwd: Optional[Path] = None, stdin: str = "") -> None:
        self.command = [str(word) for word in command]
        merged: dict[str, Optional[str]] = dict(os.environ)
        merged.update(env or {})
        # Files rather than pipes, which an orphan could hold open.
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        with tempfile.TemporaryFile() as source:
            source.write(stdin.encode())
            source.seek(0)
            self._started = time.perf_counter()
            self._popen = subprocess.Popen(
                self.command, cwd=cwd, stdin=source, stdout=self._stdout, stderr=self._stderr,
                env={name: value for name, value in merged.items() if value is not None},
                start_new_session=True)
        self.pid = self._popen.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._stdout.close()
        self._stderr.close()

    @property
    def stdout(self) -> str:
        return _text(self._stdout)

    @property
    def stderr(self) -> str:
        return _text(self._stderr)

    def wait_until(self, condition: Callable[[], object], timeout: float = TIMEOUT_S) -> None:
        deadline = time.monotonic() + timeout
        while True:
            ended = self._popen.poll() is not None
            if condition():
                return
            assert not ended, f"ended too soon\n{self._result()}"
            assert time.monotonic() < deadline, f"timed out\n{self._result()}"
            time.sleep(0.02)

    def wait_for_output(self, text: str, count: int = 1) -> None:
        self.wait_until(lambda: self.stdout.count(text) >= count)

    def signal(self, number: int) -> None:
        """Signals the command alone, as kill(1) does."""
        self._popen.send_signal(number)

    def signal_group(self, number: int) -> None:
        """Signals the command's process group, as a terminal does."""
        os.killpg(self.pid, number)

    def kill(self) -> None:
        """Kills the command and its descendants: launchers give each rank its own group."""
        if self._popen.poll() is None:
            for pid in [-self.pid, *_descendants(self.pid)]:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            self._popen.wait()

    def wait(self, timeout: float = TIMEOUT_S) -> Result:
        # Popen.wait with a timeout polls, which would blur the benchmarks' times.
        timer = threading.Timer(timeout, self.kill)
        timer.start()
        try:
            started = time.monotonic()
            self._popen.wait()
        finally:
            timer.cancel()
        assert time.monotonic() - started < timeout, f"timed out\n{self._result()}"
        return self._result()

    def _result(self) -> Result:
        return Result(self.command, self._popen.returncode, self.stdout, self.stderr,
                      time.perf_counter() - self._started)


def run(command: Command, *, env: Optional[Environment] = None, cwd: Optional[Path] = None,
        stdin: str = "", timeout: float = TIMEOUT_S) -> Result:
    with Process(command, env=env, cwd=cwd, stdin=stdin) as process:
        return process.wait(timeout)
