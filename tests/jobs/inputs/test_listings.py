"""Every file is read once, or is named."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest
from reading import by_id, read
from tables import ROOT, answers, write

from spanmill.configs import SpanmillError
from spanmill.jobs.inputs.files import list_files
from spanmill.jobs.runtime.local_disk import LocalDisk
from spanmill.jobs.runtime.store import Store

LATIN_1 = os.fsdecode("Mäller".encode("latin-1"))


def listed(spark, location):
    with closing(Store(spark, location)) as store:
        listing = list_files(store)
        skipped = {name: reason for reason, names in listing.skipped_names().items() for name in names}
        return [file.name for file in listing.files], skipped


def test_links_lead_to_each_file_once_and_the_rest_are_named(spark, tmp_path):
    root = tmp_path / "in"
    for number in range(40):  # enough for Spark to be offered the whole folder
        write(root / f"real/{number:02}.parquet", id=[number])
    write(tmp_path / "elsewhere/far.parquet", id=[40])
    write(tmp_path / "beside.parquet", id=[-1])
    links = {
        "a": "real",
        "b.parquet": "real/00.parquet",
        "broken.parquet": "gone",
        "circle": "circle",
        "far": "../elsewhere",
        "far again": "../elsewhere",
        "loop": ".",
        "real/loop": "..",
        "up": "..",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.parquet")
    write(root / "_old/x.parquet", id=[-1])
    (root / "_SUCCESS").touch()
    for location in (root, root / "*"):
        files, skipped = listed(spark, location)
        assert len(files) == len(set(files)) == 41
        assert skipped.keys() == links.keys() - {"far"} | {"pipe.parquet", "_old"}
        assert skipped["broken.parquet"] == skipped["circle"] == "broken links"
    assert [row["id"] for row in by_id(read(root))] == list(range(41))
    assert listed(spark, root / "{real/0[12]*,far/*}")[0] == ["far.parquet", "01.parquet", "02.parquet"]
    with pytest.raises(SpanmillError, match=r"holds no table file.*broken links: broken\.parquet"):
        read(root / "br*")


def test_names_that_the_jvm_cannot_open_are_read(spark, tmp_path):
    (folder := tmp_path / f"tables/city={LATIN_1} 100%").mkdir(parents=True)
    write(tmp_path / "a.parquet", id=[1]).rename(folder / "a.parquet")
    write(tmp_path / "a.parquet", id=[2]).rename(tmp_path / "tables/at 10:30.parquet")
    assert by_id(read(tmp_path / "tables")) == [{"id": 1, "city": r"M\xe4ller 100%"}, {"id": 2, "city": None}]
    (tmp_path / f"{LATIN_1}.txt").write_text("Hello")
    [row] = read(tmp_path / "*.txt", questions={"who": "Who?"})
    assert (row["path"], row["context"]) == (r"M\xe4ller.txt", "Hello")


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_the_folder_of_a_table_that_keeps_old_files_is_refused(spark, tmp_path, log):
    write(tmp_path / "t" / log, id=[1])
    with pytest.raises(SpanmillError, match="/t is a table that keeps old files"):
        listed(spark, tmp_path)


def test_a_saved_pages_icons_are_not_documents(spark, tmp_path):
    for name in ("Shop.html", "Shop_files/logo.png", "case_files/scan.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    skipped = {"Shop_files/logo.png": "images of a saved web page"}
    assert listed(spark, tmp_path) == (["Shop.html", "scan.png"], skipped)


def test_on_a_cluster_such_a_name_is_named(tmp_path):
    (tmp_path / "Müller.txt").touch()
    [file] = LocalDisk("ascii", may_link=False).children(f"file:{tmp_path}")
    assert (file.name, "LC_ALL=C.UTF-8" in file.problem) == ("Müller.txt", True)


OWN_SESSION = """
import sys
from pyspark.sql import SparkSession
from spanmill.configs import SpanmillError
from spanmill.jobs import answer_files, stream_files

source, output, model = sys.argv[1:]
SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
settings = {"model": model, "questions": {"who": "Who?"}}
answer_files(source, output, **settings)
assert stream_files(source, output + "-stream", drain=True, **settings)["rows"] == 3
assert answer_files(source + "/city=Z\\xfcrich/*.txt", output + "-pattern", **settings)["rows"] == 1
for place, more in ((output + "-\\xfc", {}), (output + "-cities", {"partition_by": "city"})):
    try:
        answer_files(source, place, **settings, **more)
        sys.exit("the JVM would have written question marks")
    except SpanmillError as error:
        assert "LC_ALL=C.UTF-8" in str(error)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("way", "locale"),
    [("command", "C"), ("command", "xx_XX.UTF-8"), ("spark-submit", "C"), ("own session", "C")],
)
def test_no_file_vanishes_under_a_locale_without_utf_8(tiny, tmp_path, way, locale):
    source, output = tmp_path / "in", tmp_path / "out"
    names = ["Müller.txt", "city=Zürich/a.txt", "plain.txt"]
    for name in names:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(f"This is {name}", encoding="utf-8")
    (source / "broken.txt").symlink_to("gone")
    arguments = [source, output, "--model", tiny, "--question", "who=Who?"]
    command = {
        "command": ["spanmill", "answer", *arguments],
        "spark-submit": ["spark-submit", "--master", "local[2]", ROOT / "jobs/answer.py", *arguments],
        "own session": [sys.executable, "-c", OWN_SESSION, source, output, tiny],
    }[way]
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith("PYSPARK_GATEWAY")
    }
    result = subprocess.run(command, capture_output=True, text=True, env=environment | {"LC_ALL": locale})
    assert result.returncode == 0, result.stderr[-2000:]
    rows = answers(output, "path")
    assert [(row["path"], row["context"]) for row in rows] == [(name, f"This is {name}") for name in names]
    assert [row["city"] for row in rows] == [None, "Zürich", None]
    assert json.loads((output / "run.json").read_text())["skipped"] == {"broken links": ["broken.txt"]}
