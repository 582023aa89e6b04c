"""Text in capitals, put back in the case that a model expects. Its own vocabulary is the dictionary.

A vocabulary is in order of frequency, so of a word's lower, title and upper forms, the one with the lowest
token id is how it is usually written.
"""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import regex

# Two words in capitals, one after the other. The first pattern is the quick one, for ASCII.
_TWO_ASCII_WORDS = re.compile(r"[A-Z](?:[^a-zA-Z]++[A-Z]{2}|[A-Z][^a-zA-Z]++[A-Z](?![a-z]))")
_TWO_WORDS = regex.compile(r"\p{Lu}(?:\P{L}++\p{Lu}{2}|\p{Lu}\P{L}++\p{Lu}(?!\p{Ll}))")
_WORD = r"\p{Lu}[\p{Lu}\p{M}ß]*+(?:['’]\p{Lu}{1,2}+(?!\p{L}))?(?!\p{Ll})"
_WORDS = regex.compile(_WORD)
_RUN = regex.compile(rf"(?<!\p{{L}}){_WORD}(?:\P{{L}}++{_WORD})*")
_LETTER = regex.compile(r"\p{L}")
_SENTENCE_END = re.compile(r"""(?:^|[.!?]["'”’)]*\s)["'“‘(\s]*$""")
_VOWEL = re.compile("[AEIOUY]|[^A-Z]")
_REMEMBERED_WORDS = 50_000
_LONGEST_WORD = 40
_LONGEST_NAME = 6  # words
_NEARLY_AS_COMMON = 1.0  # in the logarithm of a token id


class _Forms(NamedTuple):
    usual: str
    may_be_name: bool  # its title form is nearly as common
    ordinary: bool  # a word that the vocabulary knows, and not as an acronym


def may_have_capitals(text: str) -> bool:
    return text.isupper() or bool((_TWO_ASCII_WORDS if text.isascii() else _TWO_WORDS).search(text))


class Recaser:
    def __init__(self, token_ids: Callable[[str], Sequence[int]]) -> None:
        """`token_ids` gives those of a word in the middle of a sentence."""
        self._token_ids = token_ids
        self._is_cased = token_ids("The") != token_ids("the")
        self._forms = lru_cache(_REMEMBERED_WORDS)(self._look_up)

    def __call__(self, text: str) -> str:
        """Every character keeps its place."""
        if not (self._is_cased and may_have_capitals(text)):
            return text
        return _RUN.sub(self._recase, text)

    def _recase(self, run: "regex.Match[str]") -> str:
        text = run.string
        found = list(_WORDS.finditer(text, *run.span()))
        is_everything = not (_LETTER.search(text, 0, run.start()) or _LETTER.search(text, run.end()))
        if len(found) < 2 and not is_everything:
            return run[0]
        forms = [self._forms(word[0]) for word in found]
        ordinary = [
            word[0] for word, form in zip(found, forms, strict=True) if form.ordinary and len(word[0]) > 1
        ]
        if not (is_everything or any(len(word) > 3 for word in ordinary) or len(ordinary) > 3):
            return run[0]  # acronyms, as in "the US, UK and EU"

        gaps = [text[before.end() : after.start()] for before, after in pairwise(found)]
        words = _with_whole_names(forms, gaps)
        if len(found) <= _LONGEST_NAME and not is_everything:  # among lower case, it is a name or a heading
            words = [word.capitalize() if word.islower() and len(word) > 3 else word for word in words]
        for at, word in enumerate(found):
            words[at] = _in_its_place(words[at], word, follows_initial=at > 0 and len(words[at - 1]) == 1)
        recased = "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=True))
        return recased if len(recased) == len(run[0]) else run[0]

    def _look_up(self, word: str) -> _Forms:
        stem, ending = re.fullmatch("([^'’]*)(.*)", word).groups()  # type: ignore[union-attr]
        lower, title = stem.lower(), stem.capitalize()
        if len(lower) != len(stem) or len(title) != len(stem) or len(stem) > _LONGEST_WORD:
            return _Forms(word, False, False)
        if len(stem) == 1:
            return _Forms((lower if stem == "A" else stem) + ending.lower(), False, False)
        ids = {form: self._token_ids(form) for form in (lower, title, stem)}
        rarity = {form: sum(math.log(1 + token) for token in tokens) for form, tokens in ids.items()}
        known = [form for form, tokens in ids.items() if len(tokens) == 1]
        if known:
            usual = min(known, key=rarity.__getitem__)
        elif len(stem) < 4 or not _VOWEL.search(stem):
            usual = stem
        else:
            usual = lower if rarity[lower] < rarity[title] else title
        may_be_name = usual == lower and rarity[title] - rarity[lower] < _NEARLY_AS_COMMON
        return _Forms(usual + ending.lower(), may_be_name, bool(known) and usual != stem)


def _with_whole_names(forms: list[_Forms], gaps: list[str]) -> list[str]:
    """A name's words are capitalised together, as in "New York" and "United States"."""
    words = [form.usual for form in forms]
    neighbours = [(at, at + 1) for at, gap in enumerate(gaps) if gap == " "]
    for name, other in [*((right, left) for left, right in reversed(neighbours)), *neighbours]:
        if len(words[name]) > 1 and words[name].istitle() and forms[other].may_be_name:
            words[other] = words[other].capitalize()
    return words


def _in_its_place(word: str, given: "regex.Match[str]", follows_initial: bool) -> str:
    text, (start, end) = given.string, given.span()
    if text[start - 1 : start].isdigit():
        return given[0].lower() if given[0] in ("S", "ST", "ND", "RD", "TH") else given[0]  # 19th, 1960s, 3D
    is_initial = len(word) == 1 and text.startswith(".", end)
    starts_sentence = not follows_initial and _SENTENCE_END.search(text[max(0, start - 6) : start])
    return word[0].upper() + word[1:] if is_initial or starts_sentence else word
