"""How each language writes months, currencies and scales such as "million". The names are Unicode CLDR's."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import regex
from babel import Locale
from babel.core import get_global


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Not Croatian: its "listopad" is October, which in Polish and Czech is November.
_LANGUAGES = word_set("en de fr es it pt nl sv da nb fi pl cs sk hu ro el ru uk tr id ms ar he hi")

# Of the scripts that put spaces between words. A Chinese character beside a figure is not joined to it.
LETTER = "[A-Za-zÀ-ÖØ-öø-ɏ\u0300-\u052f\u05d0-\u05ea\u0620-\u065f\u0900-\u0963\u1e00-\u1fff]"
WORD = re.compile(f"{LETTER}+")
_WORD_BEFORE = regex.compile(rf"(?r)({LETTER}{{1,20}}|#)[.:]?[^\S\n]?")  # (?r) matches backwards

# A number after one of these names a thing. It is no day, and no thousands: "room 12 300 people".
LABELS = word_set(
    "no nr number page room item line section clause article chapter table figure step week grade"
    " issue volume vol unit suite floor route version rev size qty #"
)

# The languages whose numbers are read in words, each with common words that the others lack.
_COMMON_WORDS = {
    "en": "the and with are shall for is of to this that by from it has have were will be which",
    "de": "der die das und ist mit für von den dem im auf wird sind beträgt nach zu bei",
    "fr": "le les et est pour dans sur du au aux une sont par qui à",
    "es": "el los las y es del por con para una son",
    "it": "il di è che della gli sono dei alla nel",
    "pt": "os do da dos é não com em uma são ao foi",
    "nl": "het een van voor met zijn wordt op bedraagt binnen",
}
_LANGUAGE_OF_WORD = {word: language for language, words in _COMMON_WORDS.items() for word in words.split()}
_FEW_WORDS = 50  # for each of which a text is searched by itself
_SAMPLE = 2000  # characters that tell a text's language


def language_of(text: str) -> str | None:
    """None for a text with no prose, or in another language."""
    votes = Counter(filter(None, map(_LANGUAGE_OF_WORD.get, text[:_SAMPLE].lower().split())))
    # One foreign word may be part of a name, as in Los Angeles.
    votes = Counter({language: count for language, count in votes.items() if count > 1 or language == "en"})
    return max(votes, key=lambda language: (votes[language], language == "en"), default=None)


def word_before(text: str, start: int) -> str:
    """In lower case. Empty if anything but a full stop, a colon or one space stands between."""
    found = _WORD_BEFORE.match(text, 0, start)
    return found[1].lower() if found else ""


@lru_cache(1)  # a text's dates and its numbers are looked for one after the other
def _vocabulary(text: str) -> frozenset[str]:
    return frozenset(WORD.findall(" ".join(set(text.split()))))


def words_where(is_wanted: Callable[[str], bool], text: str) -> list[re.Match[str]]:
    """In order. A text has few distinct words, and testing those alone is several times quicker."""
    wanted = set(filter(is_wanted, _vocabulary(text)))
    if len(wanted) > _FEW_WORDS:
        return [word for word in WORD.finditer(text) if word[0] in wanted]
    found = []
    for each in wanted:
        at = text.find(each)
        while at >= 0:
            word = WORD.match(text, at, at + len(each) + 1)
            if word and word[0] == each and not (at and WORD.match(text, at - 1, at)):
                found.append(word)
            at = text.find(each, at + len(each))
    return sorted(found, key=re.Match.start)


def _locales() -> Iterator[Locale]:
    return map(Locale, sorted(_LANGUAGES))


@cache
def months() -> dict[str, int]:
    """By their names in lower case, whole and short."""
    numbers = defaultdict(set, {"mrz": {3}, "jänner": {1}, "setiembre": {9}, "febr": {2}})
    for locale in _locales():
        for use in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in locale.months[use][width].items():
                    numbers[name.lower().rstrip(".")].add(number)
    return {name: min(found) for name, found in numbers.items() if len(found) == 1 and len(name) > 2}


@cache
def scales(length: str) -> dict[str, dict[str, int]]:
    """For each "long" or "short" scale word in lower case, its power of ten in each language that has it."""
    powers: dict[str, dict[str, int]] = defaultdict(dict)
    for locale in _locales():
        for patterns in locale.compact_decimal_formats[length].values():
            for size, form in patterns.items():
                words = WORD.findall(form.pattern)
                if len(words) == 1 and form.pattern.count("0") == 1:
                    powers[words[0].lower()][locale.language] = len(size) - 1
    return dict(powers)


@cache
def currencies() -> frozenset[str]:
    """The codes, and the symbols that are written in letters, without their full stops."""
    symbols = {symbol.rstrip(".") for locale in _locales() for symbol in locale.currency_symbols.values()}
    local = word_set(
        "RMB Rs RS Re Rp RP Fr SFr Sfr Kr KSh Ksh KSH Tk Dh Dhs DM NIS TL Php rm R K P N Q L руб"
    )
    return frozenset(filter(WORD.fullmatch, symbols)).union(get_global("all_currencies"), local)


@cache
def countries() -> frozenset[str]:
    """In English."""
    return frozenset(Locale("en").territories.values())
