"""From bytes to characters."""

import codecs
import io
from contextlib import suppress

from spanmill.jobs.inputs.limits import UnreadableError

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# Programs write these without looking at the text.
_DEFAULT_LABELS = (None, "us-ascii", "ascii", "utf-8", "utf8")
_SURE_GUESS = 0.8


def _marked_encoding(content: bytes) -> str | None:
    """A byte-order mark says what a file is, whatever the others in its folder are."""
    return next((name for mark, name in _MARKS.items() if content.startswith(mark)), None)


def decode_plain_text(content: bytes, encoding: str | None) -> str:
    encoding = _marked_encoding(content) or encoding or "utf-8"
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError:
        text = None
    if text is None or "\0" in text[:100]:
        raise UnreadableError(
            f"the file is not {encoding} text: pass its encoding, such as --encoding cp1252"
        )
    return text


def decode_as_browser(content: bytes, label: str | None, encoding: str | None) -> str:
    """By the WHATWG Encoding Standard. `label` is what the page or mail declares, `encoding` the setting."""
    from turbohtml.detect import Detection, detect  # which also registers the standard's codecs

    if marked := _marked_encoding(content):
        return content.decode(marked, "replace")
    if label and label.lower() not in _DEFAULT_LABELS:
        for codec in (f"whatwg-{label}", label):  # mail has some that the web has not, such as UTF-7
            with suppress(LookupError, ValueError):
                return content.decode(codec, "replace")
    text = content.decode("utf-8", "replace")
    if 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")) and "\0" not in text[:100]:
        return text  # UTF-8, though it may have a few damaged characters
    if encoding:
        return content.decode(encoding, "replace")
    content_alone = content.replace(b"<", b" ")  # or a false declaration would count
    guess = detect(content_alone)
    if guess.confidence < _SURE_GUESS:  # `£5` could be `Ł5`, so guess as an English browser does
        guess = detect(content_alone, Detection(tld="uk"))
    return content.decode(guess.codec or "cp1252", "replace")
