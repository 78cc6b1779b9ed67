"""Prints results as Markdown tables, and keeps track of missed targets."""


class Table:
    def __init__(self, title: str, *columns: str) -> None:
        self._title = title
        self._rows = [[*columns, "Target"]]
        self.missed = False

    def add(self, *cells: str, met: bool) -> None:
        self._rows.append([*cells, "met" if met else "MISSED"])
        self.missed |= not met

    def show(self) -> None:
        widths = [max(map(len, column)) for column in zip(*self._rows)]
        header, *rows = self._rows
        print(f"\n{self._title}\n")
        for row in (header, ["-" * width for width in widths], *rows):
            cells = (cell.ljust(width) for cell, width in zip(row, widths))
            print(f"| {' | '.join(cells)} |", flush=True)


def exit_status(*tables: Table) -> int:
    return int(any(table.missed for table in tables))
