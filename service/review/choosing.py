"""Which document the reviewer gets next."""

from collections import Counter
from collections.abc import Sequence

from spanmill.service.review.sample import Mode, SampledCell, SampledDocument

_ENOUGH_ANSWERS = 8  # documents that answer a question; until then it gains most from one more
_NO_EVIDENCE = 0.01


def ranked(
    waiting: Sequence[SampledDocument], everything: Sequence[SampledDocument], mode: Mode
) -> list[SampledDocument]:
    """The most worthwhile first. One that was left half done comes before all others."""
    if mode == "unsure":
        worth = {
            document: sum(1 + _doubt(cell) for cell in document.open_cells(mode)) for document in waiting
        }
    else:
        worth = _worth_as_examples(waiting, everything)
    return sorted(waiting, key=lambda document: (not document.is_half_done, -worth[document]))


def _worth_as_examples(
    waiting: Sequence[SampledDocument], everything: Sequence[SampledDocument]
) -> dict[SampledDocument, float]:
    """Doubt is worth settling. A question with few answers also needs the documents likeliest to have one.

    A guide is sure that a rare clause is absent, so what counts there is a document's lead over the others.
    """
    decisions = [(cell.key, cell.decision) for document in everything for cell in document.cells]
    answers = Counter(key for key, decision in decisions if decision and decision.spans)
    blanks = Counter(key for key, decision in decisions if decision and not decision.spans)
    likeliest: dict[str, float] = {}
    for cell in (cell for document in waiting for cell in document.cells):
        likeliest[cell.key] = max(likeliest.get(cell.key, _NO_EVIDENCE), _chance_of_answer(cell))

    def worth(cell: SampledCell) -> float:
        lacking = max(0, 1 - answers[cell.key] / _ENOUGH_ANSWERS)
        rarity = blanks[cell.key] / (1 + answers[cell.key] + blanks[cell.key])
        return _doubt(cell) + 4 * lacking * rarity * _chance_of_answer(cell) / likeliest[cell.key]

    return {document: sum(map(worth, document.open_cells("teach"))) for document in waiting}


def _doubt(cell: SampledCell) -> float:
    result = cell.suggestion.result
    return 1 - (0 if result.best and result.value is None else result.confidence)


def _chance_of_answer(cell: SampledCell) -> float:
    result = cell.suggestion.result
    return result.best.score if result.best else 1 - result.confidence
