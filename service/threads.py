"""Keeping torch's own threads few."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")


def in_temporary_thread(action: Callable[[], _Result]) -> _Result:
    """OpenMP keeps a team for each live thread that has used torch.

    With more of those than cores, they sleep between steps, which slows a lone request by a third. So only
    the queue of short requests keeps its team.
    """
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(action).result()
