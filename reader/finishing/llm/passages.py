"""The parts of a document that an LLM is shown."""

from functools import cached_property

import numpy as np

from spanmill.reader.finishing.llm.replies import Inquiry
from spanmill.reader.guide.features import Features
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.tokens import Tokeniser
from spanmill.reader.values.excerpt import Span

_WHOLE_TEXT = 2000  # characters; a text up to this is its own best passage
_PASSAGES = 6  # of about a hundred tokens


class PassagePicker:
    """Our own answer's passage, the opening, and those that the guide or else BM25 ranks best."""

    def __init__(self, prepared: PreparedModel, request: Request) -> None:
        self._prepared, self._request = prepared, request
        self._last: TokenisedPairs | None = None  # a document's questions tend to come together

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self._prepared.file("tokenizer.json"), threads=1)

    def __call__(self, inquiry: Inquiry) -> list[Span]:
        """In the order of the text."""
        if len(inquiry.context) <= _WHOLE_TEXT:
            return [Span(0, len(inquiry.context))]
        if (tokens := self._last) is None or tokens.pairs[0][1] != inquiry.context:
            template = self._prepared.manifest.template
            self._last = tokens = TokenisedPairs(
                [("?", inquiry.context)], self._tokeniser, template, self._request
            )
        document = tokens.document(0)
        passages = document.passages
        edges = passages.sentence_chars[passages.first_sentences].astype(np.int32)
        starts, ends = document.cleaned.original(edges[:-1], edges[1:])
        if lesson := self._request.lesson_for(inquiry.question):
            logits = lesson.sentence_logits(Features.of(document), passages.passage_of)
            scores = np.maximum.reduceat(logits, passages.first_sentences[:-1])
        else:
            scores = document.passage_terms.bm25(inquiry.question)
            scores[0] = np.inf
        if inquiry.start is not None:
            scores[max(0, int(starts.searchsorted(inquiry.start, "right")) - 1)] = np.inf

        spans: list[Span] = []
        chosen = sorted(np.argsort(-scores, kind="stable")[:_PASSAGES].tolist())
        for at in chosen:
            span = Span(int(starts[at]), int(ends[at]))
            spans.append(spans.pop().joined(span) if at - 1 in chosen else span)
        return spans
