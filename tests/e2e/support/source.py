"""Finds lines in test programs, so that tests hold no line numbers."""

from pathlib import Path


def line_of(source: Path, text: str) -> int:
    """The number of the one line that holds `text`."""
    numbers = [number for number, line in enumerate(source.read_text().splitlines(), 1)
               if text in line]
    assert len(numbers) == 1, f"{text!r} is on lines {numbers} of {source}"
    return numbers[0]
