"""A job's LLM stage: ask about the unsure pairs that no stored reply covers, and keep what comes back."""

import logging
import math
from collections import Counter

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import BinaryType, StructType

from spanmill.configs import Settings, SpanmillError
from spanmill.jobs.cache.keys import KEY, hash_of
from spanmill.jobs.cache.segment_cache import Contents, SegmentCache
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.cluster import task_slots
from spanmill.reader.finishing.llm import prompt, replies
from spanmill.reader.schema import FAILED
from spanmill.udfs import llm
from spanmill.udfs.columns import INTERNAL
from spanmill.udfs.layout import CONTEXT, QUESTION, REPLY, RESULT, VARIANT

_INQUIRY = INTERNAL + "inquiry"
_ROUND = 250  # rows for each request under way; a kill loses one round's replies at most

log = logging.getLogger("spanmill")


def reply_contents() -> Contents:
    schema = StructType().add(_INQUIRY, BinaryType()).add(REPLY, from_arrow_schema(replies.REPLY_SCHEMA))
    came = sql.col(REPLY)["outcome"] != FAILED
    return Contents("replies", schema, [_INQUIRY], serves=came, worth_keeping=came)


def _inquiry_key(settings: Settings) -> Column:
    """The server's address is no part of it, so a server that moves keeps its replies."""
    tasks = map(prompt.task_of, settings.variant_types)
    asked = sql.array(*(sql.lit(hash_of(prompt.VERSION, settings.llm_model, task)) for task in tasks))
    key = sql.unhex(sql.sha2(sql.concat(*KEY, asked[sql.col(VARIANT)].cast("binary")), 256))
    return sql.when(llm.unsure_pairs(settings), key).alias(_INQUIRY)


def with_replies(pairs: DataFrame, run: Run, cache: SegmentCache, allowed: float) -> DataFrame:
    """Adds REPLY. `allowed` is how many rows may fail."""
    pairs = pairs.select("*", _inquiry_key(run.settings))
    unsure = pairs.where(sql.col(_INQUIRY).isNotNull())
    known = cache.reuse(unsure)
    pending = unsure.join(known, _INQUIRY, "left_anti") if known else unsure
    pending = pending.select(_INQUIRY, RESULT, QUESTION, CONTEXT, VARIANT).dropDuplicates([_INQUIRY])
    run.llm = Counter(llm_reused=known.count() if known else 0)
    _ask(pending.localCheckpoint(), run, cache, allowed)
    stored = cache.own_rows().where(sql.col(REPLY)["outcome"].isNotNull())
    return pairs.join(stored, _INQUIRY, "left")


def _ask(pending: DataFrame, run: Run, cache: SegmentCache, allowed: float) -> None:
    spark, settings, count = pending.sparkSession, run.settings, pending.count()
    tasks, rounds = (
        llm.llm_tasks(settings, task_slots(spark)),
        math.ceil(count / _ROUND / settings.llm_concurrency),
    )
    reply = llm.replies(spark, run.models, settings, run.request, tasks).alias(REPLY)
    for turn in range(rounds):
        own = pending.where(sql.pmod(sql.xxhash64(CONTEXT), sql.lit(rounds)) == turn)
        cache.add(own.repartition(tasks).sortWithinPartitions(CONTEXT).select(_INQUIRY, reply))
        counts, cause = _counts(cache.added())
        run.llm = Counter(llm_reused=run.llm["llm_reused"], **counts)
        if (failed := counts[f"llm_{FAILED}"]) > allowed:
            raise SpanmillError(
                f"the LLM failed for {failed:,} row(s) ({cause}), over the budget of {int(allowed):,}, "
                "so nothing was published: check --llm-url, and run again; only those rows are sent"
            )
        if rounds > 1:
            log.info("%d of %d rows sent to the LLM", counts["llm_sent"], count)


def _counts(stored: DataFrame) -> tuple[Counter[str], str | None]:
    """As the reader counts them, and the cause of some failure."""
    groups = stored.select(f"{REPLY}.*").dropna(subset="outcome").groupBy("outcome")
    tokens = [sql.sum(name).alias(name) for name in replies.TOKENS]
    rows = groups.agg(sql.count("*").alias("rows"), sql.max("cause").alias("cause"), *tokens).collect()
    counts: Counter[str] = Counter()
    for row in rows:
        counts.update({f"llm_{name}": row[name] for name in replies.TOKENS})
        counts.update({"llm_sent": row["rows"], f"llm_{row.outcome}": row["rows"]})
    return counts, next((row.cause for row in rows if row.cause), None)
