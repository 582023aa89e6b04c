"""Numbers in words, in the language of the text."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache

import regex
from text_to_num import alpha2digit

from spanmill.reader.values.locales import WORD, word_set
from spanmill.reader.values.numbers.number import NOT_READ, Number

_HALF = r"half|halbe?n?|halve|demie?|medi[oa]|mei[oa]|mezz[oa]"
_HALVES = word_set("half halbe halben halve demi medio meio mezzo")
_STARTS = frozenset({*_HALVES, "quarter", "dozen", "lakh", "crore"})  # text2num reads none of these
_ARTICLES = word_set("ein eine eins un une uno una um uma een")
_GAP = r"(?:[^\S\n]*\n[^\S\n]*|[^\S\n]{1,3}|-\n?)"  # no blank line
_INSIDE = re.compile(
    rf"{_GAP}(?:(?P<and>and|et|y|e|und|en){_GAP}|(?:point|virgule|komma|coma|vírgula|virgola){_GAP})?"
    rf"|(?:(?<=thousand)|(?<=illion)),{_GAP}",
    re.IGNORECASE,
)
_PART = re.compile(
    rf"{_GAP}(?:(half|halves)|(quarters?|fourths?)|(fifths?)|(tenths?)|thirds?|(?:six|seven|eigh|nin)ths?"
    r"|(?:hundred|thousand)ths?)\b",
    re.IGNORECASE,
)
_PARTS = (2, 4, 5, 10)  # by the groups of _PART
_OF_A = re.compile(rf"(?:{_GAP}of)?(?:{_GAP}an?)?(?={_GAP}(?:[mb]il|trillion|dozen))", re.IGNORECASE)
_ORDINAL = re.compile(r"(?i)[-\s](?:first|(?<=-)second|third|fourth|fifth|sixth|seventh|eighth|ninth)\b")
_ARTICLE_BEFORE = regex.compile(rf"(?ri)\b(?:a|{'|'.join(_ARTICLES)}){_GAP}")
_PER_BEFORE = regex.compile(r"(?ri)\b(?:per|pour|por|vom)\s")
_ENGLISH_SCALES = word_set("hundred thousand million billion trillion dozen lakh crore")
_OWN_SCALE = re.compile(
    r"(?i)(?:b|tr)il+[ij]|mil+(?:[ij]?ard|[ij]?[oóh])"
)  # `affixes` reads them by language

AND_A_HALF = re.compile(
    rf"{_GAP}(?:and|et|y|e|und|en){_GAP}(?:(?:a|one|einen?|een){_GAP})?(?:{_HALF})\b", re.IGNORECASE
)
_MOST_WORDS = 30


def in_words(text: str, language: str | None) -> Iterator[Number]:
    language = language or "en"
    known = {word for word in set(WORD.findall(text)) if _is_number_word(word, language)}
    run: list[re.Match[str]] = []
    for word in (each for each in WORD.finditer(text) if each[0] in known) if known else ():
        if run and not _INSIDE.fullmatch(text, run[-1].end(), word.start()):
            yield from _read_run(text, run, language)
            run = []
        run.append(word)
    if run:
        yield from _read_run(text, run, language)


@lru_cache(65536)
def _is_number_word(word: str, language: str) -> bool:
    word = word.lower()
    return word in _STARTS or word in _ARTICLES & {"ein", "eine"} or _cardinal(word, language) is not None


def _cardinal(words: str, language: str) -> Decimal | None:
    digits = alpha2digit(words, language, 0).replace(",", ".")
    return Decimal(digits) if digits.isascii() and digits.replace(".", "", 1).isdigit() else None


def _read_run(text: str, run: list[re.Match[str]], language: str) -> Iterator[Number]:
    """Words that follow one another are one number, or two with "and" between them, or are not read."""
    start, first = run[0].start(), run[0][0].lower()
    if len(run) > _MOST_WORDS:
        yield Number(start, run[-1].end(), (), NOT_READ)
        return
    if first in _ARTICLES and len(run) > 1 and run[1][0].lower() in _HALVES:
        first, run = run[1][0].lower(), run[1:]
    if first in _HALVES or first == "quarter":
        if scale := _OF_A.match(text, run[0].end()):  # "half a million"
            yield Number(start, scale.end(), (Decimal("0.25" if first == "quarter" else "0.5"),))
        return
    if _PER_BEFORE.match(text, 0, start) or (first in _ARTICLES and len(run) == 1):
        return
    article = _ARTICLE_BEFORE.match(text, 0, start)
    if (first in _ENGLISH_SCALES or _OWN_SCALE.match(first)) and not article:  # "several hundred"
        yield Number(start, run[-1].end(), (), NOT_READ)
        return
    if len(run) == 1 and article and (first in _STARTS or _OWN_SCALE.match(first)):
        yield Number(article.start(), article.end() - 1, (Decimal(1),))
        return

    # The last scale word is left to `affixes`, if the number has no other: "two | million".
    for count in range(len(run), 0, -1):
        end, last = run[count - 1].end(), run[count - 1][0].lower()
        value = _cardinal(_spelt(text[start:end]), language) if count > 1 or first not in _ARTICLES else 1
        is_scaled = count == 2 and _OWN_SCALE.match(last)
        if value is not None and not is_scaled and not (count > 1 and _ends_in_part(text, run[count - 1])):
            break
    else:
        yield Number(start, run[-1].end(), (), NOT_READ)
        return
    number = Number(
        article.start() if article and first in _ENGLISH_SCALES else start, end, (Decimal(value),)
    )
    rest = run[count:]
    between = _INSIDE.fullmatch(text, end, rest[0].start()) if rest else None
    following = rest[0][0].lower() if rest else ""
    if between and not between["and"] and not (following in _STARTS or _OWN_SCALE.match(following)):
        yield Number(start, run[-1].end(), (), NOT_READ)  # "nineteen ninety"
        return
    _read_part(text, number)
    yield number
    if between and between["and"]:
        yield from _read_run(text, rest, language)


def _spelt(words: str) -> str:
    return " ".join(words.lower().replace(",", "").replace("-\n", "-").split())


def _ends_in_part(text: str, word: re.Match[str]) -> bool:
    """The "one" of "a hundred and one half" is not part of the whole number."""
    return word[0].lower() == "one" and bool(_PART.match(text, word.end()))


def _read_part(text: str, number: Number) -> None:
    """As in "three quarters". "Twenty-first" is no number."""
    if (part := _PART.match(text, number.end)) and number.meanings[0] < 20:
        scale = _OF_A.match(text, part.end())
        number.end = (scale or part).end()
        if not part.lastindex:
            number.meanings, number.doubt = (), NOT_READ
        elif scale or part.lastindex != 2 or "-" in part[0]:
            number.multiply(Decimal(1) / _PARTS[part.lastindex - 1])
        else:
            number.may_multiply(Decimal("0.25"), "quarters may be a fraction or a time")
    elif ordinal := _ORDINAL.match(text, number.end) if number.meanings[0] >= 20 else None:
        number.end, number.meanings, number.doubt = ordinal.end(), (), NOT_READ
