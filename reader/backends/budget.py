"""How many tokens a batch may hold."""

_CPU_TOKENS = 1536  # more spills out of the cache
_FIRST_WAIT = 32  # batches


class TokenBudget:
    """Halves when memory runs out, and grows back once batches succeed: the shortage may have passed."""

    def __init__(self, limit: int | None = None) -> None:
        self.tokens = self.limit = limit or _CPU_TOKENS
        self._successes, self._wait = 0, _FIRST_WAIT
        self._on_trial = False

    def shrink(self, tokens: int) -> None:
        if self._on_trial:  # the shortage lasts, so try less and less often
            self._wait *= 2
        self.tokens, self._successes, self._on_trial = min(self.tokens, tokens), 0, False

    def note_success(self) -> None:
        self._successes += 1
        if self._successes >= self._wait:
            self._on_trial = self.tokens < self.limit
            self.tokens, self._successes = min(self.limit, 2 * self.tokens), 0
