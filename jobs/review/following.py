"""Following stored reviews to the cells that they are about, as documents and questions change."""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from spanmill.configs import Settings
from spanmill.jobs.analysis.published import Published
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.review_counts import MOST_NAMED, Lapse, ReviewCounts
from spanmill.jobs.outputs.reviews import review_files, upgrade_file
from spanmill.jobs.outputs.stored import stored_table
from spanmill.jobs.review.documents import (
    ID_PREFIX,
    AskedQuestion,
    Name,
    ReviewedDocument,
    find_documents,
    unique_names,
)
from spanmill.reader.guide.reviews import LapsedError, Review, standing
from spanmill.reader.guide.verdicts import Compact, Verdict, question_key
from spanmill.reader.request import Request

LAPSED = "its review has lapsed"


class ReviewedCell(NamedTuple):
    document: ReviewedDocument
    review: Review
    verdict: Verdict  # for the document's present text
    lapse: Lapse | None = None


@dataclass
class Followed:
    """The latest review of each cell."""

    cells: dict[tuple[str, AskedQuestion], ReviewedCell] = field(default_factory=dict)
    # Those that found no cell, with a lapse unless the document is merely absent.
    strays: dict[tuple[object, ...], tuple[Verdict, Lapse | None]] = field(default_factory=dict)

    @property
    def verdicts(self) -> list[Verdict]:
        strays = (verdict for verdict, _ in self.strays.values())
        return [*strays, *(cell.verdict for cell in self.cells.values())]

    def counts(self) -> ReviewCounts:
        strays = [lapse for verdict, lapse in self.strays.values() if not verdict.doubt]
        lapses = list(filter(None, [*(cell.lapse for cell in self.cells.values()), *strays]))
        return ReviewCounts(
            held=sum(not cell.verdict.doubt for cell in self.cells.values()),
            lapsed=len(lapses),
            absent=strays.count(None),
            lapses=lapses[:MOST_NAMED],
        )


def follow_reviews(
    reviews: Sequence[Review], pairs: DataFrame, layout: Settings, request: Request, is_whole: bool = True
) -> tuple[Request, ReviewCounts | None]:
    """The request with the reviews' verdicts on these pairs, which have their results.

    `is_whole` says that the pairs are the whole table, and not a partition or a micro-batch.
    """
    if not reviews:
        return request, None
    followed = follow(reviews, documents_of(reviews, pairs, layout), is_whole)
    return request.with_verdicts(followed.verdicts), followed.counts()


def documents_of(
    reviews: Sequence[Review], pairs: DataFrame, layout: Settings, all_texts: bool = False
) -> list[ReviewedDocument]:
    names = (name for review in reviews for name in review.document_names)
    return find_documents(pairs, layout, {review.document for review in reviews}, names, all_texts)


def follow(
    reviews: Sequence[Review], documents: Sequence[ReviewedDocument], is_whole: bool = True
) -> Followed:
    by_digest: dict[str | None, list[ReviewedDocument]] = defaultdict(list)
    by_name: dict[Name, list[ReviewedDocument]] = defaultdict(list)
    for document in documents:
        for digest in {document.digest, document.compact_digest}:
            by_digest[digest].append(document)
        for name in document.names:
            by_name[name].append(document)

    followed = Followed()
    for review in reviews:
        unchanged = [each for each in by_digest[review.document] if _is_unchanged(each, review)]
        # A name that still has the old text says nothing of its other texts.
        named = [by_name[name] for name in review.document_names]
        named = [own for own in named if not any(_is_unchanged(each, review) for each in own)]
        changed = [own[0] for own in named if len(own) == 1 and own[0].digest]
        cells = {
            (str(document.digest), asked): _cell(review, document, asked)
            for document in (*unchanged, *changed)
            for asked in _asked_in(document, review)
        }
        followed.cells |= cells
        if not cells:
            found = [*unchanged, *chain(*named)]
            key = review.document, review.question_name or question_key(review.question)
            followed.strays[key] = review.verdict, _why_astray(review, found, changed or unchanged, is_whole)
    return followed


def _is_unchanged(document: ReviewedDocument, review: Review) -> bool:
    return review.document == (document.compact_digest if review.compact else document.digest)


def _asked_in(document: ReviewedDocument, review: Review) -> list[AskedQuestion]:
    if named := [each for each in document.asked if each.name and each.name == review.question_name]:
        return named
    return [each for each in document.asked if question_key(each.question) == question_key(review.question)]


def _cell(review: Review, document: ReviewedDocument, asked: AskedQuestion) -> ReviewedCell:
    question = {"question": asked.question, "question_name": asked.name, "type": asked.type}
    if _is_unchanged(document, review):
        return ReviewedCell(document, review, review.verdict.model_copy(update=question))
    try:
        verdict = review.followed(Compact(str(document.text)), asked.answer)
        return ReviewedCell(document, review, verdict.model_copy(update=question))
    except LapsedError as error:
        marked: dict[str, object] = {
            "document": document.compact_digest,
            "spans": [],
            "value": None,
            "doubt": LAPSED,
        }
        lapse = Lapse(document=document.label, question=asked.name or asked.question, reason=str(error))
        return ReviewedCell(document, review, review.verdict.model_copy(update=question | marked), lapse)


def _why_astray(
    review: Review, found: list[ReviewedDocument], readable: list[ReviewedDocument], is_whole: bool
) -> Lapse | None:
    if readable:
        reason = "its question is no longer asked"
    elif found:
        reason = "several documents have its name" if found[1:] else "its document could not be read"
    elif is_whole and not review.document_names:
        reason = "its document has changed or gone, and has no name to be known by"
    else:
        return None
    label = review.label or ID_PREFIX + review.document
    return Lapse(document=label, question=review.question_name or review.question, reason=reason)


def stored_reviews(spark: SparkSession, output: Output, save: bool = False) -> list[Review]:
    """Those that stand, the oldest first.

    An earlier release kept only verdicts. The published table has their texts and their names, so a run
    must `save` what it finds there before it replaces that table.
    """
    files = review_files(output)
    bare = {name: reviews for name, reviews in files.items() if not all(review.id for review in reviews)}
    if bare and (table := stored_table(spark, output, may_drop=True)) and table.files:
        pairs = Published(output, table.record, table.read(spark), None).pairs()
        documents = documents_of(list(chain(*bare.values())), pairs, table.record.layout, all_texts=True)
        by_digest = {str(document.digest): document for document in documents}
        names = unique_names(pairs, None, by_digest)
        for name, reviews in bare.items():
            files[name] = list(chain(*(_upgraded(each, by_digest, names) for each in reviews)))
            if save:
                upgrade_file(output, name, files[name])
    return standing(list(chain(*files.values())))


def _upgraded(
    bare: Review, documents: dict[str, ReviewedDocument], names: dict[str, list[Name]]
) -> Iterator[Review]:
    if not (document := documents.get(bare.document)):
        yield bare.model_copy(update={"id": uuid.uuid4().hex})  # it holds if that very text comes back
        return
    for asked in _asked_in(document, bare) or [AskedQuestion(bare.question, None, "text")]:
        fields = bare.model_dump(include={"spans", "corrected", "value", "made_at"})
        yield document.review(asked, names.get(bare.document, []), **fields)
