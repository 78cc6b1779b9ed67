"""Measures alternatives in turns, so that a ratio holds even on a noisy machine."""

import argparse
import contextlib
import tempfile
from pathlib import Path
from typing import Callable, Iterator, Mapping, Optional, TypeVar

from support.hpcdiag import Hpcdiag
from support.mpi import launch_environment

T = TypeVar("T")


def interleave(variants: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    """Runs each variant once a round, in an order that rotates."""
    names = list(variants)
    results: dict[str, list[T]] = {name: [] for name in names}
    for number in range(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(variants[name]())
    return results


def minima(variants: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """The best of interleaved runs: noise only ever adds time."""
    return {name: min(values) for name, values in interleave(variants, rounds).items()}


def argument_parser(description: Optional[str], rounds: Optional[int]) -> argparse.ArgumentParser:
    """`rounds` is None for a benchmark that times nothing."""
    parser = argparse.ArgumentParser(description=description)
    if rounds:
        parser.add_argument("--rounds", type=int, default=rounds, choices=range(1, 1000),
                            metavar="N", help=f"runs of each variant (default {rounds})")
    parser.add_argument("--record", action="store_true",
                        help="write the results into docs/performance.md")
    return parser


@contextlib.contextmanager
def workspace() -> Iterator[Hpcdiag]:
    """The command in a scratch folder, with the environment ready to launch jobs."""
    with launch_environment(), tempfile.TemporaryDirectory(prefix="bench-") as folder:
        yield Hpcdiag(Path(folder))
