"""F1 on labelled rows whose text has been made messy, beside the same rows as they were.

python benchmarks/messy.py DATA.parquet [--rows N] [--model M] [--verbatim] [--form NAME ...]
"""

import html
import random
import re
import textwrap
import unicodedata

import click
import numpy as np
from harness import report, sample

from spanmill.configs import DEFAULT_MODEL
from spanmill.jobs.analysis.squad import grade
from spanmill.reader import Reader

rng = random.Random(0)


def indented(text):
    return "".join(f"        {line}\r\n" for line in textwrap.wrap(text, 60, break_on_hyphens=False))


def hyphenated(text):
    def split(word):
        at = rng.randint(3, len(word[0]) - 3)
        return f"{word[0][:at]}-\n{word[0][at:]}" if rng.random() < 0.2 else word[0]

    return re.sub(r"\b[a-z]{7,}\b", split, text)


def marked_up(text):
    def link(word):
        return f'<a href="/wiki/{word[0]}" class="ref">{word[0]}</a>' if rng.random() < 0.3 else word[0]

    return '<div class="body"><p>' + re.sub(r"\b[A-Z][a-z]+\b", link, html.escape(text)) + "</p></div>"


# What each form does to the question, and to the context.
FORMS = {
    "clean": (str, str),
    "context in capitals": (str, str.upper),
    "question in capitals": (str.upper, str),
    "both in capitals": (str.upper, str.upper),
    "wrapped and indented": (str, indented),
    "justified": (str, lambda text: re.sub(" ", lambda _: " " * rng.choice([1, 1, 2, 3]), text)),
    "no-break spaces": (str, lambda text: re.sub(" ", lambda _: rng.choice("   \u00a0"), text)),
    "hyphenated": (str, hyphenated),
    "HTML": (str, marked_up),
    "decomposed": (str, lambda text: unicodedata.normalize("NFD", text)),
}


def as_read(answer):
    """An answer is a slice of the messy text, so it is graded as a person would see it."""
    text = html.unescape(re.sub(r"<[^>]*>", "", answer)).replace("-\n", "")
    return unicodedata.normalize("NFC", text)


@click.command()
@click.argument("data")
@click.option("--model", default=DEFAULT_MODEL)
@click.option("--rows", "count", default=1000)
@click.option("--seed", default=2)
@click.option("--form", "forms", multiple=True, type=click.Choice(list(FORMS)), default=list(FORMS))
@click.option("--verbatim", is_flag=True)
@click.option("--always-answer", is_flag=True)
def main(data, model, count, seed, forms, **settings):
    rows, reader = (
        sample([data], count, seed),
        Reader(model, read="all" if settings["verbatim"] else "best-first", **settings),
    )
    for form in forms:
        question, context = FORMS[form]
        answers = reader.answer(rows.question.map(question), rows.context.map(context))["answer"].to_pylist()
        grades = [
            grade(text and as_read(text), gold)[1] for text, gold in zip(answers, rows.gold, strict=True)
        ]
        report(
            form=form, f1=100 * np.mean(grades), tokens_per_row=reader.stats.take().counts["tokens"] / count
        )


if __name__ == "__main__":
    main()
