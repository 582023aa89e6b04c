import re

import pytest
from tables import ROOT

from spanmill.configs import (
    RequestSettings,
    Settings,
    SpanmillError,
    load_settings,
)


def test_overrides_win_over_a_file_saved_by_windows(tmp_path):
    path = tmp_path / "job.toml"
    text = '\ufefftop_k = 3\r\nprefix = "a_"\r\n[spark]\r\nspark.task.cpus = 2\r\n"spark.x" = "1"\r\n'
    path.write_bytes(text.encode())
    settings = load_settings(path, top_k="5", spark={"spark.x": "2"})
    assert (settings.top_k, settings.prefix) == (5, "a_")
    assert settings.spark == {"spark.task.cpus": 2, "spark.x": "2"}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"topk": 2}, "unknown setting 'topk'.*'top_k'"),
        ({"models": [{"model": "a", "shar": 1}]}, "'share'"),
        ({"top_k": 0}, "top_k.*greater than or equal to 1"),
        ({"precision": "fp8"}, "precision.*'int8'"),
        ({"window": 128}, "window .128. must exceed"),
        ({"wide": True}, "wide needs questions"),
        ({"questions": [" "]}, "must not be blank"),
        ({"questions": {"a": {"text": "b", "type": "day"}}}, "question 'a': bad setting type.*'date'"),
        ({"questions": {"a": {"text": "b", "typ": "date"}}}, "question 'a': unknown setting 'typ'.*'type'"),
        ({"questions": {"a": {"text": "b", "model": "c"}}}, "question 'a': model holds for every question"),
        ({"questions": {"a": {"type": "date"}}}, "questions.a.text"),
        ({"no_answer_margin": "nan"}, "finite"),
        ({"device": "cuda", "precision": "int8"}, "int8 runs only on a CPU"),
        ({"config": "absent.toml"}, "cannot read absent.toml"),
    ],
)
def test_a_bad_setting_gets_one_line(given, message):
    with pytest.raises(SpanmillError, match=message) as caught:
        load_settings(**given)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", ["laptop", "cpu-cluster", "gpu-cluster"])
def test_example_files_load(name):
    assert load_settings(ROOT / "configs" / f"{name}.toml").spark


def test_every_setting_is_documented():
    page = (ROOT / "docs/reference/settings.md").read_text()
    documented = set(re.findall(r"^\| `([a-z_]+)`", page, re.MULTILINE))
    assert documented == set(Settings.model_fields)


def test_every_setting_belongs_to_one_group():
    groups = [list(group.model_fields) for group in Settings.__bases__]
    assert sorted(key for group in groups for key in group) == sorted(Settings.model_fields)
    assert RequestSettings.of(Settings(top_k=3, device="cpu")) == RequestSettings(top_k=3)
