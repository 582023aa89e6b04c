"""Prose that is set in columns is read one column after the other. A form's columns stay side by side."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median

from spanmill.jobs.inputs.documents.pages.layout.lines import Line, PrintedCell, regrouped, step

_FEWEST_LINES = 3  # of a column
_MOST_GUTTERS = 8  # that are tried on a page
_WIDEST_STEP = 2.6  # ems from one line of a paragraph to the next


def blocks(lines: list[Line]) -> Iterator[list[Line]]:
    """The page's parts in reading order."""
    for gutter in _gutters(lines):
        if found := _stretches_in_columns(lines, gutter):
            done = 0
            for start, end in found:
                yield from blocks(lines[done:start])
                for side in _sides(lines[start:end], gutter):
                    yield from blocks(regrouped(cell for line in side for cell in line))
                done = end
            yield from blocks(lines[done:])
            return
    if lines:
        yield lines


def _is_prose(text: str) -> bool:
    """Several words that are not all names or figures, or as much of a script without spaces."""
    if text.count(" ") < 2:
        return len(text) > 9 and text[4] >= "\u2e80"
    return len(text) > 15 and not text.istitle() and sum(map(str.isalpha, text[:20])) > 10


def _gutters(lines: Sequence[Line]) -> list[float]:
    """Places just left of where several lines start, if they are prose or have prose to their left."""
    prose = [cell for line in lines for cell in line if len(cell.text) > 9 and _is_prose(cell.text)]
    margin = min((cell.right for cell in prose), default=0)
    beside = [
        line[1] for line in lines if len(line) == 2 and line[0].text[0].islower() and _is_prose(line[0].text)
    ]
    cells = [cell for cell in prose if cell.left > margin] + [
        cell for cell in beside if not _is_prose(cell.text)
    ]
    starts = {round(cell.left / cell.size): cell for cell in cells}
    counts = Counter(round(cell.left / cell.size) for cell in cells)
    common = (starts[place] for place, count in counts.most_common(_MOST_GUTTERS) if count > 1)
    return sorted(cell.left - 0.6 * cell.size for cell in common)


def _sides(lines: Sequence[Line], gutter: float) -> tuple[list[Line], list[Line]]:
    left = ([cell for cell in line if cell.left < gutter] for line in lines)
    right = ([cell for cell in line if cell.left >= gutter] for line in lines)
    return list(filter(None, left)), list(filter(None, right))


def _stretches_in_columns(lines: list[Line], gutter: float) -> list[tuple[int, int]]:
    crossing = [at for at, line in enumerate(lines) if any(cell.left < gutter < cell.right for cell in line)]
    found = []
    for before, end in pairwise([-1, *crossing, len(lines)]):
        if end - before <= _FEWEST_LINES:
            continue
        # A letterhead above the columns, or a table below them, may leave the gutter clear too.
        steps = [step(*pair) for pair in pairwise(lines[before + 1 : end])]
        widest = max(1.6, 1.3 * median(steps))
        gaps = [at for at, down in enumerate(steps, before + 2) if down > widest or _is_table_row(lines[at])]
        bands = [
            band for band in pairwise([before + 1, *gaps, end]) if _has_prose(lines[slice(*band)], gutter)
        ]
        if bands and _are_columns(*_beside(lines[bands[0][0] : bands[-1][1]], gutter)):
            found.append((bands[0][0], bands[-1][1]))
    return found


def _is_table_row(line: Line) -> bool:
    return len(line) > 3 and not any(cell.text[0].islower() or _is_prose(cell.text) for cell in line)


def _has_prose(lines: Sequence[Line], gutter: float) -> bool:
    runs_on = any(_run_on(*pair) for side in _beside(lines, gutter) for pair in pairwise(side))
    return runs_on and not _is_table_row(lines[0])


def _beside(lines: Sequence[Line], gutter: float) -> tuple[list[PrintedCell], list[PrintedCell]]:
    """The text next to the gutter, on each side."""
    left, right = _sides(lines, gutter)
    return [_phrase(line[::-1]) for line in left], [_phrase(line) for line in right]


def _phrase(cells: Line) -> PrintedCell:
    """The first cell, with any short ones next to it that only justification has set apart."""
    found = cells[0]
    for cell in cells[1:]:
        first, second = (cell, found) if cell.left < found.left else (found, cell)
        if second.left - first.right > 2 * cell.size or (_is_prose(found.text) and _is_prose(cell.text)):
            break
        found = first._replace(right=second.right, text=f"{first.text} {second.text}")
    return found


def _run_on(above: PrintedCell, below: PrintedCell) -> bool:
    """Whether a sentence seems to go on from one line to the next."""
    start = below.text[0]
    return (
        (
            start.islower()
            or (start.isalpha() and not start.isupper())
            or above.text.rpartition(" ")[2].islower()
        )
        and above.text[-1] not in ".:?!"
        and below.baseline - above.baseline < _WIDEST_STEP * below.size
        and below.left < above.left + 3 * below.size
        and _is_prose(above.text)
    )


def _are_columns(left: Sequence[PrintedCell], right: Sequence[PrintedCell]) -> bool:
    """Both sides are running text, or the left one is, with something else set beside it."""

    def flows(cells: Sequence[PrintedCell], share: float) -> bool:
        running = sum(_run_on(above, below) for above, below in pairwise(cells))
        return running >= max(_FEWEST_LINES - 1, share * len(cells))

    if flows(left, 0.3) and flows(right, 0.3):
        return not _are_rows(left, right)
    # Amounts beside their descriptions are no block of text, and neither are values beside their labels.
    is_block = all(below.baseline - above.baseline < 1.6 * below.size for above, below in pairwise(right))
    is_words = 2 * sum(cell.text[0].isalpha() for cell in right) > len(right) >= _FEWEST_LINES
    starts_small = sum(cell.text[0].islower() for cell in left)
    return is_block and is_words and flows(left, 0.6) and 2 * starts_small > len(left)


def _are_rows(left: Sequence[PrintedCell], right: Sequence[PrintedCell]) -> bool:
    """In a table of wrapped text, the two sides start their paragraphs together, again and again."""

    def starts(cells: Sequence[PrintedCell]) -> set[int]:
        return {
            round(below.baseline)
            for above, below in pairwise(cells)
            if below.baseline - above.baseline > 1.5 * below.size and not below.text[0].islower()
        }

    first, second = starts(left), starts(right)
    return len(first & second) >= max(2, 0.8 * len(first | second))
