"""Comparing a run's rows with the stored ones, for its record and for changes/."""

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as sql

from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.guards.losses import Answers
from spanmill.jobs.outputs.names import CHANGES
from spanmill.jobs.outputs.question_figures import CellCounts, ChangeCounts, QuestionFigures
from spanmill.jobs.outputs.stored import StoredTable
from spanmill.jobs.outputs.table import write_files
from spanmill.jobs.pipeline.changes.cells import (
    NEW,
    OLD,
    all_new,
    cells_of,
    change_of_pair,
    changes_of,
    paired,
    shared_name_columns,
)
from spanmill.jobs.pipeline.changes.falls import RECENT_RUNS, falls
from spanmill.jobs.pipeline.run import Run
from spanmill.reader.schema import ANSWERED

_KINDS = ("new", "changed", "gone")


def measure_changes(
    run: Run, output: Output, tonight: Answers, replaced: StoredTable | None, kept: StoredTable | None
) -> None:
    """Sets the run's `questions` and `falls`. Where documents have names, it stages changes/ and counts them.

    The run's rows take the place of `replaced`, in the table `kept` if there is one. A stream's replace
    nothing, and it has no changes/.
    """
    spark, is_stream = tonight.rows.sparkSession, run.batch is not None
    old = None
    if replaced and replaced.files and replaced.record.layout.questions:
        old = Answers(replaced.read(spark), replaced.record.layout)
    naming = shared_name_columns([old, tonight] if old else [tonight])
    new_cells = cells_of(tonight, naming)
    pairs = paired(cells_of(old, naming), new_cells) if old else all_new(new_cells)
    writes_changes = bool(naming) and not is_stream
    if writes_changes and old:
        pairs = pairs.persist()
    try:
        counted = _count(pairs)
        if writes_changes:
            asked, were_asked = tonight.layout.questions, (old or tonight).layout.questions
            changes = changes_of(
                pairs, [*asked.keys() - were_asked.keys()], [*were_asked.keys() - asked.keys()]
            )
            totals = {kind: sum(row[kind] for row in counted.values()) for kind in _KINDS}
            write_id = write_files(changes.hint("rebalance"), output.store, f"{output.staging}/{CHANGES}")[0]
            run.changes = ChangeCounts(**totals, write_id=write_id)
    finally:
        pairs.unpersist()

    def counts(name: str) -> dict[str, CellCounts]:
        return {question: CellCounts(**row[name].asDict()) for question, row in counted.items()}

    lost, gained, new = counts("lost"), counts("gained"), counts("of_new_texts")
    before, none = _table_counts(kept, tonight) if kept else lost, CellCounts()
    run.questions = {}
    for question in dict.fromkeys([*tonight.layout.questions, *before]):
        table = before.get(question, none) - lost.get(question, none) + gained.get(question, none)
        if table.rows:
            run.questions[question] = QuestionFigures(table=table, new=new.get(question, none))
    recent = [
        each.questions or {} for each in output.history(RECENT_RUNS) if each.succeeded and not each.trial
    ]
    run.falls = falls(run.questions, before, recent)


def _count(pairs: DataFrame) -> dict[str, Row]:
    """By question."""
    old, new = sql.col(OLD), sql.col(NEW)
    counts = pairs.groupBy("question").agg(
        _cell_counts(old).alias("lost"),
        _cell_counts(new).alias("gained"),
        _cell_counts(sql.when(sql.col("is_new_text"), new)).alias("of_new_texts"),
        *(sql.count_if(change_of_pair() == kind).alias(kind) for kind in _KINDS),
    )
    return {row.question: row for row in counts.collect()}


def _table_counts(table: StoredTable, tonight: Answers) -> dict[str, CellCounts]:
    """From its record, so that an append need not read the partitions that it keeps."""
    if table.record.questions is not None:
        return {question: figures.table for question, figures in table.record.questions.items()}
    cells = cells_of(Answers(table.read(tonight.rows.sparkSession), table.record.layout), set())
    counts = cells.groupBy("question").agg(_cell_counts(sql.col("cell")))
    return {question: CellCounts(**row.asDict()) for question, row in counts.collect()}


def _cell_counts(cell: Column) -> Column:
    return sql.struct(
        sql.count(cell).alias("rows"),
        sql.count_if(cell["status"] == ANSWERED).alias("answered"),
        sql.count(cell["value"]).alias("valued"),
        sql.count_if(cell["sure"]).alias("sure"),
    )
