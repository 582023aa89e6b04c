import os
import stat
import subprocess
import sys

import pytest
from tiny_models import pairs

from spanmill.configs import SpanmillError
from spanmill.reader import Reader, model_cache


def test_a_prepared_model_answers_without_spark_or_transformers(tiny):
    script = f"""
import sys
from spanmill.reader import Reader
assert Reader({tiny!r}).answer(["who"], ["the monks"]).num_rows == 1
print(sorted({{"pyspark", "transformers"}} & set(sys.modules)))
"""
    Reader(tiny)
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.fixture
def filled(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("SPANMILL_CACHE", str(tmp_path))
    return Reader(tiny).model.prepared.path


def test_other_users_can_read_a_prepared_model(filled):
    umask = os.umask(0)
    os.umask(umask)
    assert stat.S_IMODE(filled.stat().st_mode) == 0o666 & ~umask


def test_a_cache_that_cannot_be_written_serves_what_it_holds(filled, tiny, family, monkeypatch):
    def refuse(*arguments, **options):  # permissions would not stop root
        raise OSError(30, "Read-only file system")

    monkeypatch.setattr(os, "utime", refuse)
    monkeypatch.setattr(model_cache, "FileLock", refuse)
    assert Reader(tiny).answer(*pairs(2)).num_rows == 2
    with pytest.raises(SpanmillError, match=r"Read-only file system.*set SPANMILL_CACHE"):
        Reader(family("bert", 1))
