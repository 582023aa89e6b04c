"""Writing inputs and reading outputs, as users do."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tiny_models import pairs

ROOT = Path(__file__).parents[2]


def write(path, table=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns) if table is None else table, path)
    return path


def corpus(count, seed=0, **options):
    questions, contexts = pairs(count, seed, **options)
    return {"id": list(range(count)), "question": questions, "context": contexts}


def answers(output, key="id"):
    """The rows in order, less their latency, which differs from run to run."""
    table = pq.read_table(output / "answers")
    table = table.drop_columns([name for name in table.column_names if name.endswith("latency_ms")])
    return sorted(table.to_pylist(), key=lambda row: (row[key] is None, row[key] or 0))


def expected(reader, rows):
    """What `answers` should give for these input columns."""
    results = reader.answer(rows["question"], rows["context"]).drop_columns("latency_ms").to_pylist()
    columns = (values.to_pylist() if isinstance(values, pa.Array) else values for values in rows.values())
    records = [dict(zip(rows, values, strict=True)) for values in zip(*columns, strict=True)]
    return [
        row | {f"qa_{name}": value for name, value in result.items()}
        for row, result in zip(records, results, strict=True)
    ]


def counts(record):
    return record["rows"], record["inferred"], record["reused"]


def day(number, rows=4, seed=0):
    """One day's rows, with ids and texts of their own."""
    columns = corpus(rows, seed=1000 * seed + number)
    return columns | {"id": [100 * number + at for at in columns["id"]], "dt": [f"day {number}"] * rows}


def together(*days):
    return pa.concat_tables(map(pa.table, days))


def metric(output, name):
    return float(re.search(rf"^spanmill_{name} (.*)", (output / "metrics.prom").read_text(), re.MULTILINE)[1])
