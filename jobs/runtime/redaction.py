"""Keeping secrets out of what a run records and prints."""

import re

_SECRET_KEY = re.compile(r"secret|password|token|key|credential|sas", re.IGNORECASE)


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@", "***@", text)


def public_property(key: str, value: object) -> str:
    return "***" if _SECRET_KEY.search(f"{key} {value}") else without_credentials(str(value))
