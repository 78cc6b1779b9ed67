"""Prints results as Markdown tables, and keeps track of missed targets."""

from typing import Optional


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        self._title = title
        self._rows = [[*columns, "Target"]]
        self.missed = False

    def add(self, *cells: str, met: Optional[bool]) -> None:
        """`met` is None for a row that has no target."""
        self._rows.append([*cells, "" if met is None else "met" if met else "MISSED"])
        self.missed |= met is False

    def show(self) -> None:
        if len(self._rows) == 1:
            return
        widths = [max(map(len, column)) for column in zip(*self._rows)]
        header, *rows = self._rows
        print(f"\n{self._title}\n")
        for row in (header, ["-" * width for width in widths], *rows):
            cells = (cell.ljust(width) for cell, width in zip(row, widths))
            print(f"| {' | '.join(cells)} |", flush=True)


def exit_status(*tables: Table) -> int:
    return int(any(table.missed for table in tables))
