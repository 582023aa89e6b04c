"""Seeded text with awkward characters, and plans over it with random settings."""

import random

import numpy as np
from tiny_models import WORDS

from spanmill.configs import RequestSettings
from spanmill.reader.model_cache import open_model
from spanmill.reader.text.pairs import TokenisedPairs
from spanmill.reader.text.tokens import Tokeniser
from spanmill.reader.text.windows import WindowPlan

ODD = [
    "  ",
    "\r\n",
    "\u00a0",
    "会議は木曜",
    "ภาษาไทย",
    "🧑‍🔧",
    "re\u0301sume\u0301",
    "[SEP]",
    "</s>",
    "3.5%",
    "x" * 25,
    "\u200b",
]


def random_text(rng, words):
    return "".join(
        rng.choice(ODD if rng.random() < 0.2 else WORDS) + rng.choice(["", " ", " ", " "])
        for _ in range(words)
    )


def random_plan(folder, seed, **fixed):
    rng = random.Random(seed)
    settings = RequestSettings(
        window=rng.randint(28, 48),
        verbatim=True,
        overlap=rng.randint(0, 16),
        max_question_tokens=rng.randint(1, 7),
        max_answer_tokens=rng.randint(1, 12),
        **{"top_k": rng.randint(1, 5)} | fixed,
    )
    prepared = open_model(folder)
    contexts = ["a " + random_text(rng, rng.randint(0, 40)) for _ in range(3)]
    pairs = [("who " + random_text(rng, rng.randint(0, 4)), rng.choice(contexts)) for _ in range(5)]
    tokeniser = Tokeniser(prepared.file("tokenizer.json"), 1)
    tokens = TokenisedPairs(pairs, tokeniser, prepared.manifest.template, settings)
    return WindowPlan.sliding(tokens, settings, np.arange(len(pairs))), settings, tokeniser
