"""Text as the model should read it: without the layout and the markup that it never saw in training."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

import regex

from spanmill.reader.text.casing import Recaser, may_have_capitals
from spanmill.reader.text.markup import markup_edits
from spanmill.reader.text.offsets import Edit, EditedText
from spanmill.reader.text.words import UNSPACED

_LINE_BREAK = r"[^\S\r\n]*+[\r\n\f\u2028]\s*+"
# A soft hyphen, a zero-width space, a word joiner, a byte-order mark, and marks of direction.
_INVISIBLE = re.compile(rf"\u00ad{_LINE_BREAK}|[\u00ad\u200b\u2060\ufeff\u200e\u200f\u202a-\u202e]+")
_BLANK = r"[\s\x00-\x1f\x7f-\x9f]"
_GAPS = re.compile(rf"{_BLANK}{{2,}}|(?! ){_BLANK}")
_OUTER_SPACE = re.compile(r"^ | $")
# These two look behind only once they have found their mark, which is many times quicker.
_WORD_PART = r"([\p{L}\p{N}]{1,30})"
_HYPHEN_BREAK = regex.compile(rf"[-\u2010](?<={_WORD_PART}.){_LINE_BREAK}(?={_WORD_PART})")
_UNSPACED_BREAK = regex.compile(rf"\r?\n(?<=(?:{UNSPACED}|[，。、；：])\r?\n)(?={UNSPACED})")
# Two or more lines of a form: a label of a few words, a wide gap, and a short value.
_FORM_LINE = re.compile(
    r"([^\W\d_]\S{0,30}+(?: \S{1,30}+){0,3}+)(?<![.!?,;]) {2,}+(\S{1,40}+(?: \S{1,40}+){0,7}+)$", re.MULTILINE
)
_FORM = re.compile(rf"(?:^{_FORM_LINE.pattern}\n?){{2,}}+", re.MULTILINE)
_LIGATURES = re.compile("[\ufb00-\ufb06]")
_NOT_ASCII = re.compile(r"[\x00-\x7f]?[^\x00-\x7f]+")
_GRAPHEME = regex.compile(r"\X")


def may_need_cleaning(text: str) -> bool:
    """False only where no model's cleaner would change anything."""
    return _has_markup(text) or _has_odd_spacing(text) or _has_odd_characters(text) or may_have_capitals(text)


def has_form_lines(text: str) -> bool:
    return "  " in text and bool(_FORM.search(text))


def _has_markup(text: str) -> bool:
    return "<" in text or "&" in text


def _has_odd_spacing(text: str) -> bool:
    return not text.isprintable() or "  " in text or text.startswith(" ") or text.endswith(" ")


def _has_odd_characters(text: str) -> bool:
    return not text.isascii() and not (unicodedata.is_normalized("NFC", text) and not _LIGATURES.search(text))


class Cleaner:
    def __init__(self, token_ids: Callable[[str], Sequence[int]]) -> None:
        """`token_ids` gives those of a word in the middle of a sentence."""
        self._token_ids, self._recase = token_ids, Recaser(token_ids)

    def __call__(self, given: str) -> EditedText:
        text = EditedText(given)
        if _has_markup(text.text):
            text = text.edited(markup_edits(text.text))
        if odd_spacing := _has_odd_spacing(text.text):
            text = text.replaced(_INVISIBLE, "")
        if _has_odd_characters(text.text):
            text = text.edited(_composing_edits(text.text))
        if odd_spacing:
            if "  " in text.text:
                text = text.edited(_form_edits(text.text))
            text = text.edited(self._rejoining_edits(text.text))
            if not text.text.isascii():
                text = text.edited((*found.span(), "") for found in _UNSPACED_BREAK.finditer(text.text))
            text = text.replaced(_GAPS, " ").replaced(_OUTER_SPACE, "")
        recased = self._recase(text.text)
        return text if recased is text.text else EditedText(recased, text.maps)

    def _rejoining_edits(self, text: str) -> Iterator[Edit]:
        """A line break after a hyphen goes. So does the hyphen, unless it joins two words: "well-known"."""
        for found in _HYPHEN_BREAK.finditer(text):
            left, right = found.groups()
            one_word = (left + right).isalpha() and (right.islower() or (left + right).isupper())
            if one_word:
                left, right = (left.lower(), right.lower()) if left.isupper() else (left, right)
                whole, *halves = (len(self._token_ids(word)) for word in (left + right, left, right))
                one_word = whole == 1 or max(halves) > 1 or min(len(left), len(right)) < 4
            yield found.start() + (0 if one_word else 1), found.end(), ""


def _form_edits(text: str) -> Iterator[Edit]:
    """Once gaps and line breaks are spaces, only punctuation shows where a label and its value end.

    A mark shares the place of the character before it, so an answer that takes it in gains nothing.
    """
    for form in _FORM.finditer(text):
        for line in _FORM_LINE.finditer(text, *form.span()):
            for end, mark in ((line.end(1), ":"), (line.end(2), ".")):
                if text[end - 1] not in ":.!?,;":
                    yield end - 1, end, text[end - 1] + mark


def _composing_edits(text: str) -> Iterator[Edit]:
    """Letter by letter, so that an answer's offsets stay exact."""
    for run in _NOT_ASCII.finditer(text):
        if _has_odd_characters(run[0]):
            for letter in _GRAPHEME.finditer(text, *run.span()):
                form = "NFKC" if _LIGATURES.match(letter[0]) else "NFC"
                if (composed := unicodedata.normalize(form, letter[0])) != letter[0]:  # type: ignore[arg-type]
                    yield *letter.span(), composed
