"""Numbers in words, in the language of the text."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.locales import word_set, words_where
from spanmill.reader.values.numbers.number import NOT_READ, Number

AND = word_set("and und et y e en")
_HALVES = word_set("half halbe halben halb halve demi demie medio media meio meia mezzo mezza")
_ARTICLES = word_set("a ein eine un une uno una um uma een")
_UNCOUNTED = word_set("dozen lakh crore")  # scales that text2num does not know
_MOST_WORDS = 30

_GAP = r"(?:[^\S\n]*+\n[^\S\n]*+|[^\S\n]{1,3}+|-\s{0,2})"  # no blank line
_AND = f"(?:{'|'.join(sorted(AND))})"
_AND_A_HALF = re.compile(rf"(?i){_GAP}{_AND}{_GAP}(?:(?:ein|een){_GAP})?(?:{'|'.join(sorted(_HALVES))})\b")
_AND_SO_MANY = re.compile(rf"(?i){_GAP}and{_GAP}(an?|one|two|three|four|five|six|seven|eight|nine)\b")
_INSIDE = re.compile(
    rf"(?i){_GAP}(?:(?P<and>{_AND}){_GAP}|(?:point|virgule|komma|coma|vírgula|virgola){_GAP})?"
    rf"|(?:(?<=thousand)|(?<=illion)),{_GAP}"
)
# Where one of these ends a short number, it is read as it is after figures: by language, and with halves.
_LARGE = re.compile(r"(?i)(?:b|tr)il+[ijh]|mil+(?:[ij]?ard|[ij]?[oó]|h)|dozen|lakh|crore")
_PART = re.compile(
    rf"(?i){_GAP}(?:(?P<by_2>half|halves)|(?P<by_4>quarters?|fourths?)|(?P<by_5>fifths?)|(?P<by_10>tenths?)"
    r"|thirds?|(?:six|seven|eigh|nin|hundred|thousand)ths?)\b"
)
_OF_A = re.compile(rf"(?i)(?:{_GAP}of)?(?:{_GAP}an?)?(?={_GAP}(?:[mb]il|trillion|dozen|lakh|crore))")
_ORDINAL = re.compile(r"(?i)[-\s](?:first|(?<=-)second|third|fourth|fifth|sixth|seventh|eighth|ninth)\b")
# Patterns with (?r) are matched backwards, from where the number starts.
_ARTICLE_BEFORE = regex.compile(rf"(?ri)\b(?:{'|'.join(sorted(_ARTICLES))})\s")
_PER_BEFORE = regex.compile(r"(?ri)\b(?:per|pour|por|vom)\s")

Run = list[re.Match[str]]  # number words that follow one another


def in_words(text: str, language: str) -> Iterator[Number]:
    runs: list[Run] = []
    for word in words_where(lambda each: _is_number_word(each, language), text):
        if not runs or not _INSIDE.fullmatch(text, runs[-1][-1].end(), word.start()):
            runs.append([])
        runs[-1].append(word)
    for run in runs:
        yield from _read_run(text, run, language)


@lru_cache(65536)
def _is_number_word(word: str, language: str) -> bool:
    word = word.lower()
    return word in _HALVES or word in _UNCOUNTED or word == "quarter" or _cardinal(word, language) is not None


def _cardinal(words: str, language: str) -> Decimal | None:
    spelt = " ".join(words.lower().replace(",", "").split()).replace("- ", "-")
    digits = alpha2digit(spelt, language, 0).replace(",", ".")
    return Decimal(digits) if digits.isascii() and digits.replace(".", "", 1).isdigit() else None


def _read_run(text: str, run: Run, language: str) -> Iterator[Number]:
    """One number, or several with "and" between them. Anything else, like "nineteen ninety", is not read."""
    if run[0][0].lower() in _ARTICLES and (len(run) == 1 or _needs_a_count(run[1][0].lower())):
        run = run[1:]  # it is found again as the article
    if not run or _PER_BEFORE.match(text, 0, run[0].start()):
        return
    first, unread = run[0][0].lower(), Number(run[0].start(), run[-1].end(), (), NOT_READ)
    article = _ARTICLE_BEFORE.match(text, 0, unread.start)
    start = article.start() if article and _needs_a_count(first) else unread.start
    if first in _HALVES or first == "quarter":
        if scale := _OF_A.match(text, run[0].end()):  # "half a million"
            yield Number(start, scale.end(), (Decimal("0.25" if first == "quarter" else "0.5"),))
    elif len(run) > _MOST_WORDS or (_needs_a_count(first) and not article):  # "several hundred"
        yield unread
    elif len(run) == 1 and _LARGE.match(first):
        yield Number(start, unread.start - 1, (Decimal(1),))
    elif longest := _longest_number(text, run, language):
        count, value = longest
        number, rest = Number(start, run[count - 1].end(), (value,)), run[count:]
        link = _INSIDE.fullmatch(text, number.end, rest[0].start()) if rest else None
        if link and not link["and"] and not _needs_a_count(rest[0][0].lower()):
            yield unread
            return
        _read_part(text, number)
        yield number
        if link and link["and"]:
            yield from _read_run(text, rest, language)
    else:
        yield unread


def _needs_a_count(word: str) -> bool:
    return word in _HALVES or word.startswith(("quarter", "hundred", "thousand")) or bool(_LARGE.match(word))


def _longest_number(text: str, run: Run, language: str) -> tuple[int, Decimal] | None:
    """How many of these words make a number, and its value."""
    for count in range(len(run), 0, -1):
        last = run[count - 1]
        is_scale = count == 2 and _LARGE.match(last[0])
        starts_a_fraction = count > 1 and fraction_after(text, run[count - 2].end())
        value = _cardinal(text[run[0].start() : last.end()], language)
        if value is not None and not is_scale and not starts_a_fraction:
            return count, value
    return None


def fraction_after(text: str, at: int) -> tuple[int, Decimal | None] | None:
    """Where "and a half" or "and three quarters" ends, and its value, if decimals can hold that."""
    if half := _AND_A_HALF.match(text, at):
        return half.end(), Decimal("0.5")
    if (count := _AND_SO_MANY.match(text, at)) and (part := _PART.match(text, count.end())):
        return part.end(), (_cardinal(count[1], "en") or 1) * _size(part) if part.lastgroup else None
    return None


def _size(part: re.Match[str]) -> Decimal:
    return 1 / Decimal(str(part.lastgroup).removeprefix("by_"))


def _read_part(text: str, number: Number) -> None:
    """As in "three quarters". "Twenty-first" is no number."""
    found = (_PART if number.meanings[0] < 20 else _ORDINAL).match(text, number.end)
    if not found:
        return
    scale = _OF_A.match(text, found.end())
    number.end = (scale or found).end()
    if not found.lastgroup:
        number.meanings, number.doubt = (), NOT_READ
    elif found.lastgroup == "by_4" and not scale and "-" not in found[0]:
        number.may_multiply(Decimal("0.25"), "quarters may be a fraction or a time")
    else:
        number.multiply(_size(found))
