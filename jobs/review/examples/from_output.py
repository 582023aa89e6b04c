"""Examples from an OUTPUT: what reviewers said of its cells, or else its own answers."""

from pyspark.sql import functions as sql

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.analysis.published import Published
from spanmill.jobs.outputs.reviews import store_reviews
from spanmill.jobs.review.documents import MOST_CHARACTERS
from spanmill.jobs.review.examples.teaching_set import TeachingSet, example_of
from spanmill.jobs.review.following import Followed, documents_of, follow, stored_reviews
from spanmill.jobs.review.sheets.reviewed import judge_sheet, read_sheet
from spanmill.jobs.runtime.session import JobSession
from spanmill.jobs.runtime.store import Location
from spanmill.reader import Reader
from spanmill.reader.result import RESULT_JSON
from spanmill.reader.schema import VALID
from spanmill.reader.teaching import Example
from spanmill.reader.values.parsing import PARSED_TYPES
from spanmill.udfs.finishing import document_digest, is_among
from spanmill.udfs.layout import CONTEXT, NAME, QUESTION, RESULT

_SAMPLE = 2000  # documents of a run, unless --limit says otherwise


def from_sheet(
    session: JobSession, sheet: Location, source: Published, name_col: str | None, reader: Reader
) -> TeachingSet:
    """It stores the sheet's reviews. Earlier ones count too, so that each round adds to the last."""
    judged = judge_sheet(read_sheet(session, sheet, reader.settings), source, name_col, reader)
    earlier = stored_reviews(session.spark, source.output)
    reviewed = documents_of(earlier, source.pairs(), source.record.layout, all_texts=True)
    # To confirm a cell that was once corrected changes nothing, so it goes on saying that it was corrected.
    known = follow(earlier, reviewed).cells
    new = [
        review
        for key, (_, review) in judged.reviews.items()
        if key not in known or not review.agrees_with(known[key].verdict)
    ]
    if new:
        store_reviews(source.output, new)

    documents = {each.digest: each for each in (*(own for own, _ in judged.reviews.values()), *reviewed)}
    found = TeachingSet(_as_asked(source, reader.settings))
    _add_reviews(found, follow([*earlier, *new], list(documents.values())))
    if not found.examples:
        cause = "fill it in, and save it"
        if judged.problems:
            cause = "{document!r}, {question!r}: {reason}".format(**judged.problems[0])
        raise SpanmillError(f"no cell of {sheet} is confirmed or corrected ({cause})")
    found.figures = {"review": judged.figures()}
    return found


def from_answers(source: Published, settings: Settings) -> TeachingSet:
    """A sample of its documents, in which a review counts in place of the run's answer."""
    layout, pairs, count = source.record.layout, source.pairs(), settings.limit or _SAMPLE
    if not source.shared_questions():
        raise SpanmillError(
            f"the rows of {source.output.root} each have their own question, and a guide is learned from "
            "many documents that were asked the same"
        )
    found, reviews = (
        TeachingSet(_as_asked(source, settings), True),
        stored_reviews(pairs.sparkSession, source.output),
    )
    followed = follow(reviews, documents_of(reviews, pairs, layout, all_texts=True))
    _add_reviews(found, followed)
    reviewed = {(digest, asked.name or asked.question) for digest, asked in followed.cells}

    valid = pairs.where(sql.col(RESULT)["status"].isin(*VALID))
    sizes = valid.select(document_digest().alias("digest"), sql.length(CONTEXT)).distinct()
    drawn, room = sizes.orderBy("digest").take(count + 1), MOST_CHARACTERS
    digests = [digest for digest, size in drawn[:count] if (room := room - size) >= 0]
    if len(digests) < len(drawn):
        found.notes.append(f"learned from a sample of {len(digests):,} documents")
    asked = sql.struct(NAME, sql.col(QUESTION).cast("string"), sql.to_json(RESULT))
    documents = (
        valid.where(is_among(document_digest(), digests))
        .groupBy(document_digest())
        .agg(sql.first(sql.col(CONTEXT).cast("string")), sql.collect_set(asked))
    )
    for digest, text, cells in documents.toLocalIterator():
        for name, question, stored in (cell for cell in cells if (digest, cell[0]) not in reviewed):
            result = RESULT_JSON.validate_json(stored)
            is_parsed = layout.types.get(name, layout.type) in PARSED_TYPES
            gold = [result.value] if is_parsed and result.value else []
            found.add(name, Example(question, text, gold, [each.span for each in result.answers]))
    return found


def _as_asked(source: Published, settings: Settings) -> Settings:
    """With the run's questions, and their types."""
    layout = source.record.layout
    forms = {key: getattr(layout, key) or getattr(settings, key) for key in ("date_order", "decimal_mark")}
    return settings.model_copy(update={"questions": layout.questions, "type": layout.type, **forms})


def _add_reviews(found: TeachingSet, followed: Followed) -> None:
    found.verdicts = followed.verdicts
    for document, _, verdict, _ in followed.cells.values():
        if not verdict.doubt:
            found.add(verdict.question_name, example_of(verdict, str(document.text), document.label))
