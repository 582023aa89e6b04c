"""The parts of a document that an LLM is shown."""

from functools import cached_property

import numpy as np

from spanmill.reader.finishing.llm.prompt import Inquiry
from spanmill.reader.guide.document import Document
from spanmill.reader.guide.sentences.features import Features
from spanmill.reader.guide.sentences.ranker import SentenceRanker
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.result import Result
from spanmill.reader.rows import Row
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.tokens import Tokeniser
from spanmill.reader.values.excerpt import Span

_WHOLE_TEXT = 2000  # characters; a text up to this is its own best passage
_PASSAGES = 6  # of about a hundred tokens
_TAUGHT_PLACES = 4


class PassagePicker:
    """Our own answer's passage, the opening, and those that the guide or else BM25 ranks best."""

    def __init__(self, prepared: PreparedModel) -> None:
        self._prepared = prepared
        self._last: TokenisedPairs | None = None  # a document's questions tend to come together

    @cached_property
    def _tokeniser(self) -> Tokeniser:
        return Tokeniser(self._prepared.file("tokenizer.json"), threads=1)

    def inquiry(self, row: Row, result: Result) -> Inquiry:
        start = result.best.start if result.best else None
        return Inquiry(row.question, row.context, row.request.type, start, self._passages(row, start))

    def _passages(self, row: Row, start: int | None) -> list[Span]:
        """In the order of the text."""
        if len(row.context) <= _WHOLE_TEXT:
            return [Span(0, len(row.context))]
        if (tokens := self._last) is None or tokens.pairs[0][1] != row.context:
            template = self._prepared.manifest.template
            self._last = tokens = TokenisedPairs([("?", row.context)], self._tokeniser, template, row.request)
        document = tokens.document(0)
        passages = document.passages
        edges = passages.sentence_chars[passages.first_sentences].astype(np.int32)
        starts, ends = document.cleaned.original(edges[:-1], edges[1:])
        lesson, wanted = row.request.lesson_for(row.question), [] if start is None else [start]
        if isinstance(lesson, SentenceRanker):
            logits = lesson.sentence_logits(Features.of(document), passages.passage_of)
            scores = np.maximum.reduceat(logits, passages.first_sentences[:-1])
        else:
            scores = document.passage_terms.bm25(row.question)
            options = lesson.options(Document(row.context))[:_TAUGHT_PLACES] if lesson else []
            wanted += [0, *(option.span.start for option in options)]
        scores[np.maximum(0, starts.searchsorted(wanted, "right") - 1)] = np.inf

        spans: list[Span] = []
        chosen = sorted(np.argsort(-scores, kind="stable")[:_PASSAGES].tolist())
        for at in chosen:
            span = Span(int(starts[at]), int(ends[at]))
            spans.append(spans.pop().joined(span) if at - 1 in chosen else span)
        return spans
