"""Documents and their cells, as the page gets them."""

from typing import get_args

from spanmill.reader.schema import joined_notes
from spanmill.reader.values.parsing import PARSED_TYPES
from spanmill.service.review.places import places_in
from spanmill.service.review.sample import Mode, SampledCell, SampledDocument
from spanmill.service.review.shapes import CellView, DecidedView, DocumentView, Reason

_MOST_RUNNERS_UP = 3


def document_view(document: SampledDocument, reason: Reason | None = None) -> DocumentView:
    places = places_in(document)
    return DocumentView(
        id=document.id,
        label=document.label,
        version=document.version,
        reason=reason,
        has_pages=document.pages is not None,
        has_columns=places.has_columns,
        edges=places.edges,
        cells=[cell_view(document, cell) for cell in document.cells],
    )


def cell_view(document: SampledDocument, cell: SampledCell) -> CellView:
    places, suggestion, decided = places_in(document), cell.suggestion, None
    suggested = [
        places.with_value(each.span, cell.request, suggestion.result.value)
        for each in suggestion.result.answers
    ]
    # The same value in another place is no other choice.
    choices = {place.value or place.text.casefold(): place for place in suggested}
    taken = len(choices)
    for each in suggestion.runners_up:
        place = places.with_value(each.span, cell.request)
        if place.meanings or cell.request.type not in PARSED_TYPES:
            choices.setdefault(place.value or place.text.casefold(), place)
    if review := cell.decision:
        decided = DecidedView(
            answer=[
                places.with_value(span, cell.request, review.value) for span in review.spans_in(document.text)
            ],
            corrected=review.corrected,
            reviewer=review.reviewer,
            made_at=review.made_at,
        )
    doubt = cell.reviews[-1].doubt if cell.reviews else None
    return CellView(
        label=cell.label,
        question=cell.question,
        type=cell.request.type,
        asked_in=[mode for mode in get_args(Mode) if cell.is_asked(mode)],
        suggested=suggested,
        runners_up=list(choices.values())[taken : taken + _MOST_RUNNERS_UP],
        sure=False if doubt else suggestion.result.sure,
        source=suggestion.result.source,
        note=suggestion.result.note if cell.reread is None else joined_notes(doubt, suggestion.result.note),
        decided=decided,
    )
