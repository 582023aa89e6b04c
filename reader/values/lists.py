"""From the spans that a model found for a list to its items."""

import re
from collections.abc import Sequence

from spanmill.reader.text.terms import words_of
from spanmill.reader.values.bullets import bullets_around
from spanmill.reader.values.excerpt import Excerpt, Span
from spanmill.reader.values.names import NAME, is_company
from spanmill.reader.values.series import Series, series_around

_REACH = 6000  # characters
_DEFINED = re.compile(r"""["“]\s*([^"“”\n]{1,60}?)[\s,.]*["”]""")


def list_around(context: str, mention: Span) -> Series:
    """The bullets or the series that this span is part of. It may be the only item."""
    excerpt = Excerpt(context, mention, _REACH)
    bullets = bullets_around(excerpt)
    items, extent = Series(bullets, bullets[0].joined(bullets[-1])) if bullets else series_around(excerpt)
    found = [excerpt.in_context(item) for item in items if any(map(str.isalnum, excerpt.text[slice(*item)]))]
    return Series(found, excerpt.in_context(extent).joined(mention))


def list_items(context: str, mentions: Sequence[Span]) -> list[tuple[Span, int]]:
    """Each item with the mention that led to it, in their order. One that is named again counts once."""
    found = [
        (item, at) for at, mention in enumerate(mentions) for item in list_around(context, mention).items
    ]
    if not found:
        return [(mentions[0], 0)]
    if len(mentions) > 1:
        found = _like_the_first(context, found)
    items: dict[tuple[str, ...], tuple[Span, int]] = {}
    for item, at in found:
        if not any(item.overlaps(other) for other, _ in items.values()):
            items.setdefault(tuple(words_of(context[slice(*item)])), (item, at))
    return list(items.values())


def _like_the_first(context: str, found: list[tuple[Span, int]]) -> list[tuple[Span, int]]:
    """Once the names are taken from a text, a model goes on to their descriptions and their short forms."""
    texts = [context[slice(*item)] for item, _ in found]
    is_name = [bool(NAME.fullmatch(text)) for text in texts]
    if not is_name[0] and not any(is_company(context, item) for item, _ in found):
        return found
    defined = {tuple(words_of(term)) for term in _DEFINED.findall(context)}
    words = [tuple(word for word in words_of(text) if word != "the") for text in texts]
    full = [own not in defined and not any(set(own) < set(other) for other in words) for own in words]
    kept = [each for each, name, is_full in zip(found, is_name, full, strict=True) if name and is_full]
    return kept or [each for each, name in zip(found, is_name, strict=True) if name] or found
