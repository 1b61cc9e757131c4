"""A PDF's tables that have no rules: a bold line, and lines below it with gaps where it has."""

from collections.abc import Iterable, Iterator

from twincore.interfaces.importing.documents._layout import Line, joined


def table(rows: list[list[str]]) -> Line:
    """The first row is the header."""
    rows = [[cell.replace("|", "\\|") for cell in row] for row in rows if any(row)]
    rows[1:1] = [["---"] * len(rows[0])] if rows else []
    return Line("\n".join(f"| {' | '.join(row)} |" for row in rows))


def with_tables(lines: Iterable[Line]) -> Iterator[Line]:
    run: list[Line] = []
    for line in lines:
        if run and not _continues(run, line):
            yield _whole(run)
            run = []
        run.append(line)
    if run:
        yield _whole(run)


def _continues(run: list[Line], line: Line) -> bool:
    header = run[0]
    # A number or a bullet before a tab is no column.
    if not header.bold or len(header.cells) < 2 or sum(map(str.isalpha, header.cells[0].text)) < 2:
        return False
    if line.bold or not 0 < line.bottom - run[-1].bottom < 3 * line.size:
        return False
    if not line.cells:  # the rest of a last cell that was wrapped
        return len(run) > 1 and line.left > header.cells[-2].right + line.size
    return len(line.cells) == len(header.cells) and all(
        line.cells[n].right < header.cells[n + 1].left
        and header.cells[n].right < line.cells[n + 1].left
        for n in range(len(line.cells) - 1)
    )


def _whole(run: list[Line]) -> Line:
    if len(run) == 1:
        return run[0]
    rows: list[list[list[Line]]] = []
    for line in run:
        if line.cells:
            rows.append([[cell] for cell in line.cells])
        else:
            rows[-1][-1].append(line)
    return table([[joined(cell) for cell in row] for row in rows])
