"""The one place where a row's answer is decided. Every interface brings its stored results here."""

from collections.abc import Sequence

import pyarrow as pa

from spanmill.reader.finishing.llm.asking import Llm
from spanmill.reader.finishing.llm.replies import Reply, reply_counts, with_reply
from spanmill.reader.finishing.review import with_review
from spanmill.reader.local_model import LocalModel
from spanmill.reader.result import Result, results_of, table_of
from spanmill.reader.rows import Row, for_every_place, groups_of
from spanmill.reader.schema import answers_of


def finish(row: Row, result: Result, reply: Reply | None = None) -> Result:
    """An LLM's reply overrules the model or the guide, and a review overrules them all."""
    if not result.is_valid:
        return result
    from spanmill.reader.finishing.value import with_value  # its patterns take a while to compile

    if reply:
        result = with_reply(row, result, reply)
    return with_value(row, with_review(row, result))


def finish_all(
    rows: Sequence[Row], results: pa.Table, typed: bool, model: LocalModel, llm: Llm | None
) -> pa.Table:
    """From the rows' stored results to their answers, with values if `typed`. It may wait for the LLM."""
    if not (typed or llm or any(row.request.verdicts for row in rows)):
        return answers_of(results, typed)  # `finish` would change nothing that is shown
    repeats = groups_of((row.question, row.context, id(row.request), row.problem) for row in rows)
    distinct = [rows[group[0]] for group in repeats]
    stored = results_of(results.take(pa.array([group[0] for group in repeats], pa.int64())))
    replies = llm.replies(distinct, stored, model.prepared) if llm else [None] * len(stored)
    model.stats.counts.update(reply_counts(filter(None, replies)))
    return for_every_place(answers_of(table_of(map(finish, distinct, stored, replies)), typed), repeats)
