"""The `spanmill` command. Commands import what they need, so that help and refusals are quick."""

import json
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, get_args, get_origin

import click

from spanmill import jobs
from spanmill.configs import JobSettings, ServiceSettings, Settings, SpanmillError, load_settings
from spanmill.configs.settings import Text
from spanmill.jobs.runtime.process import is_command

_Command = Callable[..., None]
_SPARK_KEYS = ("master", "spark", "verbose")
_FILE_KEYS = ("format", "encoding", "delimiter", "escape", "no_quotes", "skip_lines", *_SPARK_KEYS)
_TEACH_KEYS = (
    *("sure_precision", "questions", "type", "date_order", "decimal_mark", "ocr"),
    *("model", "device", "precision", "threads", "verbatim", "question_col", "context_col", "limit"),
    *_FILE_KEYS,
)
_SEARCH_KEYS = (
    *("model", "device", "precision", "threads", "verbatim", "always_answer", "no_answer_margin"),
    *("context_col", "max_context_chars", "ocr", *_FILE_KEYS),
)
_JOB_KEYS = [
    key
    for key in Settings.model_fields
    if key not in ("models", "sure_precision", *ServiceSettings.model_fields)
]
_SERVE_KEYS = [
    *(key for key in Settings.model_fields if key not in JobSettings.model_fields),
    "questions",
    "split_col",
]


def _option(key: str) -> Callable[[_Command], _Command]:
    """A flag for a setting. Its value stays text, for the settings model to check."""
    field = Settings.model_fields[key]
    flag, text = "--" + key.replace("_", "-"), field.description
    if key == "questions":
        return click.option("--question", key, multiple=True, metavar="TEXT", help=text)
    if key == "partition_by":
        return click.option(flag, key, multiple=True, metavar="COLUMN", help=text)
    if key == "spark":
        return click.option(
            "--conf", key, multiple=True, metavar="KEY=VALUE", help="A Spark property; repeatable."
        )
    if field.annotation is bool:
        # Both forms, so that a flag can turn off what the settings file turns on.
        opposite = flag.replace("--no-", "--") if flag.startswith("--no-") else flag.replace("--", "--no-")
        return click.option(f"{flag}/{opposite}", key, default=None, help=text)
    kinds = get_args(field.annotation) or (field.annotation,)
    metavar = (
        "|".join(kinds)
        if get_origin(field.annotation) is Literal
        else "|".join(get_args(kinds[0]))
        if get_origin(kinds[0]) is Literal
        else "TEXT"
        if {str, Text} & set(kinds)
        else "N"
    )
    return click.option(
        flag, key, metavar=metavar, help=text if field.default is None else f"{text} [{field.default}]"
    )


def _settings(keys: Iterable[str]) -> Callable[[_Command], _Command]:
    def decorate(command: _Command) -> _Command:
        for key in reversed(list(keys)):
            command = _option(key)(command)
        return click.option("--config", metavar="FILE.toml", help="Settings; flags override them.")(command)

    return decorate


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value not in (None, ())}
    if "spark" in given:
        if not all("=" in item for item in given["spark"]):
            raise SpanmillError("--conf takes KEY=VALUE")
        given["spark"] = dict(item.split("=", 1) for item in given["spark"])
    settings = {key: value for key, value in given.items() if key == "config" or key in Settings.model_fields}
    if load_settings(**settings).verbose:
        logging.getLogger("spanmill").setLevel(logging.DEBUG)
    return given


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="spanmill")
def command() -> None:
    """Extractive question answering over large corpora, on Spark."""


_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_characters = click.option("--characters", is_flag=True, help="F1 over characters, for unspaced scripts.")
_null_gold = click.option(
    "--null-gold", type=click.Choice(["unanswerable", "unlabelled"]), help="What a blank or null label means."
)
_name_col = click.option("--name-col", help="The column that names a document [path, title, id or the like].")
_gold_col = click.option("--gold-col", help="Accepted answers: text, a list, or an `answers` struct.")
_labels = click.option(
    "--labels",
    metavar="VALUES",
    help="A row per document and a column per question; or, with --gold-col, any file of labels.",
)


@command.command()
@click.argument("input")
@click.argument("output")
@_json
@_settings(_JOB_KEYS)
def answer(input: str, output: str, as_json: bool, **flags: Any) -> None:
    """Answer every row of INPUT (files or a table) into OUTPUT. Run it again to resume or update."""
    given = _given(flags)
    from spanmill.jobs.outputs.record import RunRecord
    from spanmill.jobs.pipeline.estimate import Estimate

    result = jobs.answer_files(input, output, **given)
    kind = Estimate if result.get("dry_run") else RunRecord
    click.echo(json.dumps(result, indent=2) if as_json else kind(**result).summary())


@command.command()
@click.argument("input")
@click.argument("output")
@click.option("--drain", is_flag=True, help="Answer the files that are there, and exit.")
@_settings(_JOB_KEYS)
def stream(input: str, output: str, drain: bool, **flags: Any) -> None:
    """Answer files as they arrive in the folder INPUT, each row exactly once."""
    jobs.stream_files(input, output, drain=bool(drain), **_given(flags))


@command.command()
@click.argument("output")
@_gold_col
@_null_gold
@click.option(
    "--by", metavar="COLUMN", help="Also give figures for each value of this column, or each `question`."
)
@_labels
@_name_col
@_characters
@_json
@_settings(_FILE_KEYS)
def evaluate(output: str, as_json: bool, **flags: Any) -> None:
    """Exact match and F1 of OUTPUT's answers, and how often its sure cells are right."""
    from spanmill.jobs.analysis.terminal import evaluation_text

    result = jobs.evaluate_output(output, **_given(flags))
    click.echo(json.dumps(result, indent=2) if as_json else evaluation_text(result))


@command.command()
@click.argument("output_a")
@click.argument("output_b")
@click.option("--gold-col", help="Also compare F1 against this column of OUTPUT_A.")
@_name_col
@_null_gold
@_characters
@_json
@_settings(_SPARK_KEYS)
def compare(output_a: str, output_b: str, as_json: bool, **flags: Any) -> None:
    """Agreement, speed and accuracy of two outputs, on the pairs that they share."""
    from spanmill.jobs.analysis.terminal import comparison_text

    result = jobs.compare_outputs(output_a, output_b, **_given(flags))
    click.echo(json.dumps(result, indent=2) if as_json else comparison_text(result))


@command.command()
@click.argument("output")
@_gold_col
@_labels
@_null_gold
@_name_col
@_settings(_FILE_KEYS)
def report(output: str, **flags: Any) -> None:
    """Write OUTPUT/report.html: one page that fetches nothing. With labels, it shows accuracy too."""
    click.echo(jobs.write_report(output, **_given(flags)))


@command.command()
@click.argument("output")
@click.argument("file")
@click.option(
    "--review",
    type=click.IntRange(1),
    metavar="N",
    help="Only the N documents most worth checking, with columns to judge them in.",
)
@click.option("--changed", is_flag=True, help="Only the documents with a value that the last run changed.")
@_name_col
@_json
@_settings(_SPARK_KEYS)
def export(output: str, file: str, as_json: bool, **flags: Any) -> None:
    """Write OUTPUT's answers to FILE.xlsx or FILE.csv, a row per document, with unsure cells marked."""
    from spanmill.jobs.review.terminal import export_text

    result = jobs.export_sheet(output, file, **_given(flags))
    click.echo(json.dumps(result, indent=2) if as_json else export_text(result))


@command.command()
@click.argument("labels")
@click.argument("guide")
@click.option(
    "--gold-col", default="gold", help="Right answers, as the context has them; empty for none [gold]."
)
@click.option("--documents", metavar="INPUT", help="LABELS is a table of these documents' values.")
@_null_gold
@_name_col
@click.option("--answers", metavar="OUTPUT", help="LABELS is a reviewed sheet that was exported from this.")
@click.option("--compare", is_flag=True, help="Also show the result without the guide, which is slow.")
@_json
@_settings(_TEACH_KEYS)
def teach(labels: str, guide: str, as_json: bool, **flags: Any) -> None:
    """Learn each question's answers from LABELS, and write GUIDE for `answer --guide`.

    LABELS is a table of known values (with --documents), a reviewed sheet (with --answers), the OUTPUT of
    a run, or rows of question, context and gold.
    """
    from spanmill.jobs.review.terminal import teaching_text

    result = jobs.teach_guide(labels, guide, **_given(flags))
    click.echo(json.dumps(result, indent=2) if as_json else teaching_text(result))


@command.command()
@click.argument("input")
@click.argument("question")
@click.option(
    "--top", type=click.IntRange(1), default=10, metavar="N", help="How many documents to give [10]."
)
@_name_col
@_json
@_settings(_SEARCH_KEYS)
def search(input: str, question: str, as_json: bool, **flags: Any) -> None:
    """The documents of INPUT (files, a table or an OUTPUT) that best match QUESTION, with their passages."""
    from spanmill.jobs.analysis.terminal import search_text

    found = jobs.search_documents(input, question, **_given(flags))
    click.echo(json.dumps(found, indent=2) if as_json else search_text(found))


@command.command()
@click.argument("output")
@click.option("--guide", metavar="GUIDE", help="Write what is learned to this file, after each document.")
@click.option("--unsure", is_flag=True, help="Start on the cells that are not sure, and not on teaching.")
@click.option("--documents", metavar="INPUT", help="Where the files are, if they have moved.")
@_name_col
@_settings(("host", "port", "sure_precision", "model", "device", "threads", *_SPARK_KEYS))
def review(output: str, **flags: Any) -> None:
    """Check and correct OUTPUT's answers in the browser, each in its document, and teach a guide."""
    jobs.review_output(output, **_given(flags))


@command.command()
@_settings(_SERVE_KEYS)
def serve(**flags: Any) -> None:
    """Answer over HTTP, as the job would: POST /answer, GET /health, GET /metrics. No Spark is started."""
    jobs.serve(**_given(flags))


def main(arguments: Sequence[str] | None = None) -> None:
    is_command.set()
    log = logging.getLogger("spanmill")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%dT%H:%M:%S%z"))
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # A handler on the root keeps py4j from printing its own tracebacks.
    logging.getLogger().addHandler(logging.NullHandler())
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
        logging.getLogger(name).disabled = True
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        sys.exit(command.main(arguments, "spanmill", standalone_mode=False))
    except SpanmillError as error:
        log.debug("the error in full:", exc_info=True)
        click.echo(f"spanmill: {error}", err=True)
        sys.exit(1)
    except click.ClickException as error:
        message = error.format_message()
        click.echo(message if "\n" in message else f"spanmill: {message}", err=True)
        sys.exit(2)
    except click.Abort:
        click.echo("spanmill: stopped; the same command resumes", err=True)
        sys.exit(130)
