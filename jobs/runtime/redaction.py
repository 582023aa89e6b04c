"""Keeping secrets out of what a run records and prints. Only what is known to be safe is kept."""

import re

HIDDEN = "***"

# Sizes and counts. Any other property may hold a password, whatever it is called.
_SAFE_PROPERTY = re.compile(
    r"spark\.(driver|executor|task)\.(cores|cpus|instances|memory|memoryOverhead|resource\.gpu\.amount)"
    r"|spark\.dynamicAllocation\.(enabled|(min|max|initial)Executors)"
    r"|spark\.(default\.parallelism|sql\.shuffle\.partitions)"
)
_URL = re.compile(r"(?<![\w+.-])([a-zA-Z][\w+.-]*://)(\S*)")
# A password can hold a slash, as AWS's secret keys do. A colon and digits before a slash are a port.
_USER = re.compile(r"[^/@:]*:(?!\d+/)[^@]*@(?:[^/]*@)?|[^/]*@")
_PARAMETERS = re.compile(r"[?;][\w.-]+=.*")
_AZURE = ("abfs://", "abfss://", "wasb://", "wasbs://")  # where a container's name stands before the @


def without_credentials(text: str) -> str:
    """URLs in the text lose their user, their password and their parameters."""

    def public(url: re.Match[str]) -> str:
        scheme, rest = url.groups()
        if (user := _USER.match(rest)) and (scheme not in _AZURE or ":" in user[0]):
            rest = f"{HIDDEN}@{rest[user.end() :]}"
        return scheme + _PARAMETERS.sub(f"?{HIDDEN}", rest)

    return _URL.sub(public, text)


def public_address(address: str) -> str:
    """The same for an address that may have no scheme, or two."""
    schemes, _, rest = address.rpartition("://")
    public = without_credentials(f"x://{rest}").removeprefix("x://")
    return f"{schemes}://{public}" if schemes else public


def public_property(key: str, value: object) -> str:
    return str(value) if _SAFE_PROPERTY.fullmatch(key) else HIDDEN
