"""Runs a command on a terminal of its own."""

import os
import pty
import select
import time
from pathlib import Path
from typing import Optional

from .process import TIMEOUT_S, Command, Environment, Process


class Terminal(Process):
    """A command whose controlling terminal, input and output are one pseudo-terminal."""

    def __init__(self, command: Command, *, env: Optional[Environment] = None,
                 cwd: Optional[Path] = None) -> None:
        self._keyboard, self._device = pty.openpty()
        self._screen = b""
        # A session leader gains a controlling terminal by opening it.
        attach = 'exec "$@" <>"$0" >&0 2>&0'
        super().__init__(["sh", "-c", attach, os.ttyname(self._device), *command], env=env, cwd=cwd)

    def __exit__(self, *details: object) -> None:
        super().__exit__(*details)
        os.close(self._keyboard)
        os.close(self._device)

    @property
    def stdout(self) -> str:
        while select.select([self._keyboard], [], [], 0)[0]:
            self._screen += os.read(self._keyboard, 65536)
        return self._screen.decode(errors="replace")

    def type(self, keys: bytes) -> None:
        os.write(self._keyboard, keys)

    def finish(self) -> int:
        """Reads the screen until the command ends, and returns its exit status."""
        deadline = time.monotonic() + TIMEOUT_S
        while self._popen.poll() is None:
            screen = self.stdout
            assert time.monotonic() < deadline, f"timed out\n{screen}"
            time.sleep(0.02)
        return self._popen.returncode
