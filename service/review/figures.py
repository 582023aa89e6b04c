"""What tells a reviewer when to stop."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from spanmill.reader.guide.reviews import Review
from spanmill.service.review.sample import SampledCell, SampledDocument
from spanmill.service.review.shapes import QuestionFigures, Tally

_LATELY = 10  # decisions; older ones judged an older guide
_MOST_QUESTIONS = 60


def question_figures(
    documents: Iterable[SampledDocument],
    came_at_random: Collection[SampledDocument],
    advice: Mapping[str, str],
) -> list[QuestionFigures]:
    """Of the questions that several documents share."""
    cells: dict[str, list[tuple[SampledDocument, SampledCell]]] = defaultdict(list)
    for document in documents:
        for cell in document.cells:
            cells[cell.request.name or cell.key].append((document, cell))
    figures = []
    for own in [own for own in cells.values() if len(own) > 1][:_MOST_QUESTIONS]:
        decided = [(document, cell.decision) for document, cell in own if cell.decision]
        sure = [
            cell.suggestion.result.sure
            for document, cell in own
            if document.drawn_at_random and not cell.decision
        ]
        figures.append(
            QuestionFigures(
                label=own[0][1].label,
                lately=_tally([review for _, review in decided]),
                at_random=_tally([review for document, review in decided if document in came_at_random]),
                sure_share=sure.count(True) / len(sure) if sure.count(None) < len(sure) else None,
                advice=advice.get(own[0][1].key),
            )
        )
    return figures


def _tally(reviews: Sequence[Review]) -> Tally:
    latest = sorted(reviews, key=lambda review: review.made_at.timestamp() if review.made_at else 0)[
        -_LATELY:
    ]
    return Tally(right=sum(not review.corrected for review in latest), of=len(latest))
