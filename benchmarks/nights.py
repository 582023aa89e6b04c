"""What a night costs beside its inference. Start-up is included, except on S3.

python benchmarks/nights.py history                  after 1 earlier day, and after 30
python benchmarks/nights.py s3                       many small files; needs `make test-services`
python benchmarks/nights.py dry-run DATA.parquet     the estimate beside the run
python benchmarks/nights.py documents DATA.parquet   folders of PDF, Word, HTML and text files
"""

import html
import io
import json
import subprocess
import textwrap
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import pandas as pd
from harness import SPANMILL, report, run, sample, timed, tiny_model


@click.group()
@click.pass_context
def main(context):
    context.obj = Path(context.with_resource(TemporaryDirectory()))


def printed(*arguments):
    return json.loads(subprocess.check_output([SPANMILL, "answer", *map(str, arguments), "--json"]))


@main.command()
@click.option("--rows", "count", default=10_000, help="In each day.")
@click.pass_obj
def history(folder, count):
    model, pairs = tiny_model(folder / "model")

    def days(numbers):
        frames = []
        for number in numbers:
            questions, contexts = pairs(count, number, words=(5, 30))
            frames.append(pd.DataFrame({"question": questions, "context": contexts, "dt": number}))
        pd.concat(frames).to_parquet(folder / "in.parquet")
        return folder / "in.parquet"

    lake = ["--model", model, "--partition-by", "dt", "--append"]
    for earlier in (1, 30):
        output = folder / str(earlier)
        for first in range(0, earlier, 10):  # all within keep_days, so all still in the cache
            run(SPANMILL, "answer", days(range(first, min(earlier, first + 10))), output, *lake)
        report(earlier_days=earlier, rows=count, seconds=run(SPANMILL, "answer", days([99]), output, *lake))


@main.command()
@click.option("--files", "counts", multiple=True, default=[500, 5000])
@click.pass_obj
def s3(folder, counts):
    model, pairs = tiny_model(folder / "model")
    from s3 import s3_bucket

    from spanmill.configs import Settings
    from spanmill.jobs import answer_files
    from spanmill.jobs.inputs.source import Input
    from spanmill.jobs.runtime.session import job_session

    with s3_bucket() as bucket, job_session(Settings(spark=bucket.properties)) as session:
        for count in counts:
            for at, row in enumerate(zip(*pairs(count), strict=True)):
                content = io.BytesIO()
                pd.DataFrame([row], columns=["question", "context"]).to_parquet(content)
                bucket.put(f"in{count}/{at}.parquet", content.getvalue())
            source = Input(session, bucket.url(f"in{count}"), Settings())
            listing = timed(source.list_files)
            job = timed(answer_files, bucket.url(f"in{count}"), bucket.url(f"out{count}"), model=model)
            report(files=count, listing_seconds=listing, job_seconds=job)


@main.command("dry-run")
@click.argument("data")
@click.option("--rows", "count", default=3000)
@click.pass_obj
def dry_run(folder, data, count):
    sample([data], count).to_parquet(folder / "in.parquet")
    plan, record = (printed(folder / "in.parquet", folder / "out", *flags) for flags in (["--dry-run"], []))
    tokens = int(pd.read_parquet(folder / "out/stats").tokens.sum())
    report(
        estimated_seconds=plan["estimated_seconds"],
        seconds=record["seconds"],
        estimated_tokens=plan["tokens"],
        tokens=tokens,
    )


@main.command()
@click.argument("data")
@click.option("--files", "counts", multiple=True, default=[200, 2000])
@click.pass_obj
def documents(folder, data, counts):
    """A quarter of each kind, from DATA's contexts. A tiny model reads one window of each."""
    model, _ = tiny_model(folder / "model")
    from documents import pdf, word

    def as_pdf(text):
        lines = textwrap.wrap(text, 90)
        return pdf(*(lines[at : at + 38] for at in range(0, len(lines), 38)), header="Confidential")

    writers = {
        "pdf": as_pdf,
        "docx": lambda text: word(*textwrap.wrap(text, 600)),
        "html": lambda text: "".join(f"<p>{html.escape(part)}" for part in textwrap.wrap(text, 600)).encode(),
        "txt": str.encode,
    }
    texts = [" ".join(text.split()) for text in pd.read_parquet(data).context.unique()]
    kinds = list(writers)
    made = [(kinds[at % 4], writers[kinds[at % 4]](text)) for at, text in enumerate(texts)]
    for count in counts:
        (source := folder / f"in{count}").mkdir()
        for at in range(count):
            kind, content = made[at % len(made)]
            # Each file's bytes differ, so each is extracted. All four formats ignore what trails them.
            (source / f"{at}.{kind}").write_bytes(content + b" " * (at // len(made)))
        command = (
            SPANMILL,
            "answer",
            source,
            folder / f"out{count}",
            "--model",
            model,
            "--question",
            "who",
            "--max-windows",
            1,
        )
        first, second = run(*command), run(*command)
        record = json.loads((folder / f"out{count}/run.json").read_text())
        report(
            files=count,
            first_night=first,
            second_night=second,
            extracted_again=record["extracted"],
            **record["statuses"],
        )


if __name__ == "__main__":
    main()
