"""Captures of jobs that never ran, from tools/synthetic."""

from pathlib import Path

from .paths import BUILD
from .process import run


def generate(folder: Path, ranks: int, timeout: float = 120, **plan: int) -> Path:
    """`plan` has the fields of Plan in tools/synthetic/stencil_job.hpp."""
    settings = (f"{name.replace('_', '-')}={value}" for name, value in plan.items())
    run([BUILD / "tools" / "hpcdiag-synthetic", folder, f"ranks={ranks}", *settings],
        timeout=timeout).expect(0)
    return folder
