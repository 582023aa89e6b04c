"""An OUTPUT caught just before it publishes, so that publishing can be cut short at each step."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pyarrow.parquet as pq
from tables import answers, day, together, write

from spanmill.jobs import answer_files, stream_files
from spanmill.jobs.outputs.folder import Output
from spanmill.jobs.outputs.record import RunRecord

KINDS = ("whole", "append", "stream")


@dataclass
class Swap:
    before: Path  # OUTPUT, with the old table
    staged: Path
    record: RunRecord
    stats: bytes
    old_ids: list
    new_ids: list

    def check(self, output, finished):
        """Where run.json exists, answers/ is the whole table that it describes."""
        if finished or (output / "run.json").exists():
            record, ids = (
                json.loads((output / "run.json").read_text()),
                [row["id"] for row in answers(output)],
            )
            assert ids == (self.new_ids if record["run_id"] == self.record.run_id else self.old_ids)
            assert len(ids) == record["rows"]
            assert pq.read_table(output / "stats").num_rows


def caught_swap(kind, spark, model, folder):
    def night(name, *days):
        if kind == "stream":
            write(folder / f"in/{name}.parquet", together(*days))
            stream_files(folder / "in", folder / "out", drain=True, model=model)
        else:
            lake = {"partition_by": "dt", "append": True} if kind == "append" else {}
            answer_files(write(folder / "in.parquet", together(*days)), folder / "out", model=model, **lake)
        return [row["id"] for row in answers(folder / "out")]

    publish, caught = Output.publish, []

    def catch(output, record, stats):
        staged = shutil.copytree(output.staging.removeprefix("file:") + "/answers", folder / "staged")
        if kind != "append":  # a second file, so that a copy of the folder can stop halfway
            first = next(staged.glob("part-*"))
            rows = pq.read_table(first)
            pq.write_table(rows[:1], first)
            pq.write_table(rows[1:], first.with_name("part-9" + first.name.removeprefix("part-0")))
        caught.extend((staged, record, stats))
        publish(output, record, stats)

    old_ids = night("first", day(1), day(2))
    before = shutil.copytree(
        folder / "out", folder / "before", ignore=shutil.ignore_patterns("*.crc", "results")
    )
    with mock.patch.object(Output, "publish", catch):
        new_ids = night("second", *((day(3), day(4)) if kind == "stream" else (day(2, 3), day(3))))
    return Swap(before, *caught, old_ids, new_ids)
