"""Which words and signs are currencies."""

import re
import unicodedata
from functools import lru_cache

from spanmill.reader.values.locales import currencies, word_set

_NAMES = word_set("dollar dollars dólares euro euros pound pounds yen yuan rupees francs pesos reais usd eur")
_WITH_SCALE = re.compile(r"(k|K|t|T|m|M|Mio|Mds?)(?:[€$£]|kr|EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|CZK)")
_POWERS = {"k": 3, "t": 3, "m": 6, "mio": 6, "md": 9, "mds": 9}


@lru_cache(4096)
def is_currency(word: str) -> bool:
    """A code or a symbol. One letter is too little to tell."""
    is_symbol = word in ("円", "元", "원") or any(unicodedata.category(each) == "Sc" for each in word)
    return is_symbol or (len(word) > 1 and word in currencies())


def is_money(word: str) -> bool:
    return is_currency(word) or word.lower() in _NAMES


@lru_cache(4096)
def scale_of_currency(word: str) -> int:
    """The power of ten in "k€", "TEUR" or "mkr", and else 0."""
    found = _WITH_SCALE.fullmatch(word)
    return _POWERS[found[1].lower()] if found else 0
