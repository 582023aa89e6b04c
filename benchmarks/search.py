"""How well `spanmill search` finds, and how its time grows with the corpus.

python benchmarks/search.py clauses DATA.parquet    # the share of the ten best that show a labelled clause
python benchmarks/search.py answers DATA.parquet [--questions 500]    # exact match, from all contexts
python benchmarks/search.py scale DATA.parquet [--documents 1000 100000]    # the command's seconds
"""

import argparse
import tempfile

import numpy as np
import pandas as pd
from harness import SPANMILL, report, run

from spanmill.configs import Settings
from spanmill.jobs import search_questions
from spanmill.jobs.analysis.squad import words
from spanmill.jobs.runtime.session import job_session


def searched(rows, questions, top):
    """Each document is named by its place among the distinct contexts."""
    contexts = pd.DataFrame({"context": rows.context.unique()}).rename_axis("id").reset_index()
    with job_session(Settings()) as session:
        found = search_questions(session.spark.createDataFrame(contexts), questions, top).toPandas()
    return found.assign(context=contexts.context[found.document.astype(int)].to_numpy())


def clauses(rows, _):
    """Every second statement, in alphabetical order, was used for tuning."""
    asked = rows[["question", "field"]].drop_duplicates().sort_values("question")
    found = searched(rows, [*asked.question, *asked.field], 10)
    for form, column in (("sentence", "question"), ("title", "field")):
        gold = rows.set_index([column, "context"]).gold.to_dict()

        def is_labelled(hit, gold=gold):
            places = ((hit.context.find(text), len(text)) for text in gold[hit.question, hit.context])
            return any(start < hit.end and hit.start < start + size for start, size in places)

        shares = [
            sum(map(is_labelled, found[found.question == each].itertuples())) / 10 for each in asked[column]
        ]
        report(query=form, all=np.mean(shares), tuned_on=np.mean(shares[::2]), held_out=np.mean(shares[1::2]))


def answers(rows, options):
    """Only the rows in odd places are asked, since the others were used for tuning."""
    asked = rows[1::2].drop_duplicates("question").sample(options.questions, random_state=0)
    best = searched(rows, asked.question, 1).set_index("question")
    right = [words(best.answer.get(row.question) or "") in map(words, row.gold) for row in asked.itertuples()]
    own = [best.context.get(row.question) == row.context for row in asked.itertuples()]
    report(questions=len(asked), exact_match=100 * np.mean(right), own_context_first=100 * np.mean(own))


def scale(rows, options):
    """A document is five contexts, drawn at random."""
    contexts, chance = rows.context.unique(), np.random.default_rng(0)
    for count in options.documents:
        texts = ["\n\n".join(own) for own in chance.choice(contexts, (count, 5))]
        with tempfile.TemporaryDirectory() as folder:
            for at, part in pd.DataFrame({"id": range(count), "context": texts}).groupby(
                lambda at: at // 10_000
            ):
                part.to_parquet(f"{folder}/{at}.parquet")
            seconds = run(SPANMILL, "search", folder, rows.question[0])
        report(documents=count, megabytes=sum(map(len, texts)) / 1e6, seconds=seconds)


if __name__ == "__main__":
    measures = {measure.__name__: measure for measure in (clauses, answers, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("data")
    parser.add_argument("--questions", type=int, default=500)
    parser.add_argument("--documents", type=int, nargs="+", default=[1000, 100_000])
    options = parser.parse_args()
    measures[options.measure](pd.read_parquet(options.data), options)
