"""Which rows an LLM is asked about, and asking a few of them at a time."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from spanmill.configs import LlmSettings
from spanmill.reader.finishing.llm.passages import PassagePicker
from spanmill.reader.finishing.llm.replies import Reply
from spanmill.reader.finishing.review import is_settled
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.result import Result
from spanmill.reader.rows import Row


def is_unsure(confidence: Any, is_yes_no: Any, below: float) -> Any:
    """Of a valid result. Spark gives it columns, so that no other row's text leaves the JVM."""
    return is_yes_no | (confidence < (below if below < 1 else math.inf))


class Llm:
    def __init__(self, settings: LlmSettings, concurrency: int) -> None:
        """No more than `concurrency` requests are under way, however many threads ask."""
        from spanmill.reader.finishing.llm.client import Client  # its library takes a while to import

        self._client, self._below = Client(settings), settings.llm_below
        self._pool = ThreadPoolExecutor(concurrency, "spanmill-llm")

    def replies(
        self, rows: Sequence[Row], results: Sequence[Result], prepared: PreparedModel
    ) -> list[Reply | None]:
        """None for a row that is sure enough, or was reviewed. A server's failure never raises."""
        picker = PassagePicker(prepared)
        futures = [
            self._pool.submit(self._client.ask, picker.inquiry(row, result))
            if self.wants(row, result)
            else None
            for row, result in zip(rows, results, strict=True)
        ]
        return [future.result() if future else None for future in futures]

    def wants(self, row: Row, result: Result) -> bool:
        return (
            result.is_valid
            and is_unsure(result.confidence, row.request.type == "yes_no", self._below)
            and not is_settled(row)
        )


def open_llm(settings: LlmSettings, concurrency: int | None = None) -> Llm | None:
    return Llm(settings, concurrency or settings.llm_concurrency) if settings.llm_url else None
