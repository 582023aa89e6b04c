"""Reading by a guide's lessons, on the text as it is. The model reads only the excerpts that they ask for."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from spanmill.reader.guide.document import Document, recent_document
from spanmill.reader.guide.lesson import Lesson, Opinion
from spanmill.reader.guide.options import Decision, Option
from spanmill.reader.request import Request
from spanmill.reader.result import Candidate, Result, without_overlaps
from spanmill.reader.schema import GUIDE, joined_notes
from spanmill.reader.text.pairs import Pairs
from spanmill.reader.values.excerpt import Span

GUIDED = "text skipped: read by the guide"
UNFAMILIAR = "unlike the documents that were taught"

_MODEL_CANDIDATES = 3  # of each excerpt
_WAITING_CHARACTERS = 500_000  # of documents that are held while their excerpts gather into a batch

Ask = Callable[[Pairs, Sequence[Request]], list[Result]]


@dataclass
class Draft:
    """A lesson's options for one document, on their way to a result."""

    lesson: Lesson
    document: Document
    request: Request
    options: list[Option]
    milliseconds: float = 0.0
    failure: Result | None = None

    @property
    def excerpts(self) -> list[tuple[Option, Span]]:
        return self.lesson.excerpts(self.document, self.options, self.request.margin)


def lessons_of(pairs: Pairs, requests: Sequence[Request]) -> dict[int, Lesson]:
    found = (request.lesson_for(question) for (question, _), request in zip(pairs, requests, strict=True))
    return {at: lesson for at, lesson in enumerate(found) if isinstance(lesson, Lesson)}


def read_taught(
    pairs: Pairs, requests: Sequence[Request], lessons: Mapping[int, Lesson], ask: Ask
) -> list[Result]:
    """A result for each pair in `lessons`, in their order."""
    results: dict[int, Result] = {}
    waiting: dict[int, Draft] = {}

    def finish_waiting() -> None:
        consult_model(list(waiting.values()), ask)
        results.update((at, _result(draft)) for at, draft in waiting.items())
        waiting.clear()

    held = 0
    for context, group in groupby(lessons, key=lambda at: pairs[at][1]):
        started = time.perf_counter()
        document = recent_document(context)
        for at in group:
            draft = Draft(lessons[at], document, requests[at], lessons[at].options(document))
            draft.milliseconds, started = 1000 * (time.perf_counter() - started), time.perf_counter()
            if draft.excerpts:
                waiting[at] = draft
            else:
                results[at] = _result(draft)
        held = held + len(context) if waiting else 0
        if held > _WAITING_CHARACTERS:
            finish_waiting()
    finish_waiting()
    return [results[at] for at in lessons]


def consult_model(drafts: Sequence[Draft], ask: Ask) -> None:
    """Let the model have its say in each draft's options."""
    untaught: dict[tuple[int, bool], Request] = {}  # equal requests share batches only as one object
    pairs, requests, excerpts = [], [], [draft.excerpts for draft in drafts]
    for draft, own in zip(drafts, excerpts, strict=True):
        key = id(draft.request), draft.lesson.type == "list"
        if key not in untaught:
            untaught[key] = _for_excerpts(draft.request, is_list=key[1])
        pairs += [(draft.lesson.question, draft.document.text[slice(*span)]) for _, span in own]
        requests += [untaught[key]] * len(own)
    answers = iter(ask(pairs, requests))
    for draft, own in zip(drafts, excerpts, strict=True):
        results = list(islice(answers, len(own)))
        draft.milliseconds += sum(result.latency_ms or 0 for result in results)
        draft.failure = next((result for result in results if not result.is_valid), None)
        opinions = [_opinion(draft, *excerpt, result) for excerpt, result in zip(own, results, strict=True)]
        draft.options = draft.lesson.with_opinions(draft.document, draft.options, opinions)


def _for_excerpts(request: Request, is_list: bool) -> Request:
    changes = {
        "taught": None,
        "type": "list" if is_list else "text",
        "top_k": max(request.top_k, _MODEL_CANDIDATES),
        "always_answer": True,
        "no_answer_margin": 0,
    }
    return request.for_model().model_copy(update=changes)


def _opinion(draft: Draft, option: Option, excerpt: Span, result: Result) -> Opinion:
    spans = [
        (Span(excerpt.start + each.start, excerpt.start + each.end), each.score) for each in result.candidates
    ]
    if spans and draft.lesson.type == "list":
        items = draft.document.lists.items(draft.lesson.question, [span for span, _ in spans])
        spans = [(item, spans[at][1]) for item, at in items]
    return Opinion(option, spans, result.gap or 0)


def _result(draft: Draft) -> Result:
    lesson, request, options = draft.lesson, draft.request, draft.options
    calibration, is_list = lesson.calibration, lesson.type == "list"
    # What was measured for single values says nothing of lists, nor the other way round.
    is_measured = calibration.is_measured and is_list == (request.type == "list")
    if draft.failure:
        return replace(draft.failure, sure=False if is_measured else None)
    usual = lesson.decide(options)
    decision = lesson.decide(options, request.no_answer_margin)
    if request.always_answer and not decision.chosen:
        decision = lesson.decide(options[:1], math.inf)
    is_familiar = calibration.familiarity.knows(draft.document.sketch)
    is_sure = is_familiar and decision.chosen == usual.chosen and calibration.curve_for(usual).is_sure(usual)

    candidates = tuple(_candidates(draft, decision))
    blank = calibration.blanks.probability(lesson.decide(options, -math.inf))
    result = Result(
        no_answer_score=min(blank, 1 - candidates[0].score) if decision.chosen else blank,
        candidates=candidates,
        note=joined_notes(None if is_familiar else UNFAMILIAR, None if lesson.spans else GUIDED),
        latency_ms=draft.milliseconds,
        source=GUIDE,
        sure=is_sure if is_measured else None,
        value=decision.chosen[0].value if decision.chosen else None,
        whole=is_list and request.type == "list",
        gap=lesson.thresholds[0] - options[0].logit if options else math.inf,
    )
    return result.answering(candidates) if decision.chosen else result


def _candidates(draft: Draft, decision: Decision) -> Iterable[Candidate]:
    """With no answer, those that it beat."""
    lesson, text, options = draft.lesson, draft.document.text, draft.options
    if not options:
        return []
    answered = decision if decision.chosen else lesson.decide(options[:1], math.inf)
    score = lesson.calibration.answers.probability(answered)
    if lesson.type == draft.request.type == "list":
        return [Candidate.at(text, option.span, score) for option in answered.chosen]
    # The others share what is left, by their logits.
    masses = [math.exp(option.logit - options[0].logit) for option in options]
    rest = sum(masses[1:]) + math.exp(min(lesson.thresholds[0] - options[0].logit, 50))
    scores = [score, *(min(score, (1 - score) * mass / (rest or 1)) for mass in masses[1:])]
    found = [Candidate.at(text, option.span, own) for option, own in zip(options, scores, strict=True)]
    return without_overlaps(found)[: draft.request.top_k]
