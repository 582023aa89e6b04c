"""`--dry-run`: what a run would do, and how long it would take, from a sample that really is inferred."""

import time

from pydantic import BaseModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql

from spanmill.jobs.cache.keys import KEY
from spanmill.jobs.cache.result_cache import ResultCache
from spanmill.jobs.inputs.documents.ocr_sample import OCR_WORK
from spanmill.jobs.inputs.source import Source
from spanmill.jobs.pipeline.answering import keyed_pairs, pending_pairs, planned_tasks
from spanmill.jobs.pipeline.planning import Survey, pair_size, survey, weight_of
from spanmill.jobs.pipeline.run import Run
from spanmill.jobs.runtime.cluster import task_slots
from spanmill.udfs.layout import ARM, CONTEXT, QUESTION, RESULT, VARIANT, udf_arguments
from spanmill.udfs.udf import job_udf
from spanmill.udfs.worker_stats import WorkerStatsParam, total

_TASK_BYTES = 120_000  # a few seconds of a core, which is about what one task of a small run holds
_MOST_TASKS = 8
_LONGEST_SAMPLED = 40_000  # characters of a context; beyond that, cost grows in proportion


class Estimate(BaseModel):
    dry_run: bool = True
    rows: int
    reused: int
    to_infer: int  # distinct pairs
    tokens: int
    pages_to_recognise: int  # by OCR
    estimated_seconds: float
    notes: list[str]

    def summary(self) -> str:
        lines = [
            f"{self.rows:,} rows: {self.reused:,} reused, {self.to_infer:,} to infer, "
            f"about {self.tokens:,} tokens"
            + (
                f", {self.pages_to_recognise:,} scanned page(s) to recognise"
                if self.pages_to_recognise
                else ""
            ),
            f"a run would take about {self.estimated_seconds:,.0f} s; nothing was published",
        ]
        return "\n".join([*lines, *(f"note: {note}" for note in self.notes)])


def estimate(run: Run, source: Source, cache: ResultCache) -> Estimate:
    pairs, started = keyed_pairs(source.frame, run), time.time()
    known = cache.look_up(pairs)
    work = survey(pairs, known, run.settings, [])
    # A run makes the pass just made, and then writes and counts its table, which takes about as long again.
    seconds, tokens = time.time() - run.started + time.time() - started, 0.0
    if work.pending:
        inference_seconds, tokens = _inference(run, pending_pairs(pairs, known), work)
        seconds += inference_seconds
    pages, ocr_seconds = _recognition(source.frame)
    return Estimate(
        rows=work.rows,
        reused=work.reused,
        to_infer=work.pending,
        tokens=round(tokens),
        pages_to_recognise=pages,
        estimated_seconds=round(seconds + ocr_seconds, 1),
        notes=[
            *source.notes,
            *(["the LLM was not asked, and its time is not counted"] if run.settings.llm_url else []),
        ],
    )


def _recognition(rows: DataFrame) -> tuple[int, float]:
    """Pages and seconds. Copies of a file are read once, and one task reads all of a file."""
    if OCR_WORK not in rows.columns:
        return 0, 0.0
    files = rows.select(f"{OCR_WORK}.*").distinct()
    [(pages, seconds, longest)] = files.select(
        sql.sum("pages"), sql.sum("seconds"), sql.max("seconds")
    ).collect()
    return pages or 0, max(longest or 0.0, (seconds or 0.0) / task_slots(rows.sparkSession))


def _inference(run: Run, pending: DataFrame, work: Survey) -> tuple[float, float]:
    """Seconds and tokens. The sample is read twice: first as the model loads, and then at its true speed."""
    spark, weight = pending.sparkSession, int(work.weights.sum())
    busy_slots = min(task_slots(spark), planned_tasks(spark, run, work))
    tasks = min(busy_slots, _MOST_TASKS)
    count = tasks * max(1, round(_TASK_BYTES / min(weight / work.pending, _LONGEST_SAMPLED)))
    text = sql.col(CONTEXT)
    shortened = sql.substring(text.cast("string"), 1, _LONGEST_SAMPLED).cast("binary")
    cut = sql.when(sql.length(text) > _LONGEST_SAMPLED, shortened).otherwise(text).alias(CONTEXT)
    sample = (
        pending.select(*KEY, ARM, VARIANT, QUESTION, cut)
        .orderBy(sql.xxhash64(*KEY))
        .limit(count)
        .dropDuplicates(KEY)
    )
    sample = sample.repartition(tasks).localCheckpoint()

    def read() -> tuple[float, int, int]:
        workers, started = spark.sparkContext.accumulator({}, WorkerStatsParam()), time.time()
        result = job_udf(spark, run.models, run.settings, run.request, workers)(*udf_arguments(run.settings))
        rows = sample.select(weight_of(pair_size(), run.settings), result.alias(RESULT)).collect()
        return (
            time.time() - started,
            total(workers.value.values()).counts["tokens"],
            sum(row[0] for row in rows),
        )

    (cold, _, _), (warm, tokens, sampled) = read(), read()
    scale = weight / sampled
    return max(0, cold - warm) + warm * max(1, scale * tasks / busy_slots), tokens * scale
