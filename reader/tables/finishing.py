"""The steps after the model: an LLM's reply where it was unsure, a reviewer's verdict, and the value."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from spanmill.reader.finishing.llm.passages import PassagePicker
from spanmill.reader.finishing.llm.replies import Inquiry, is_unsure, with_reply
from spanmill.reader.finishing.value import finish
from spanmill.reader.model.prepared import PreparedModel
from spanmill.reader.request import Request
from spanmill.reader.schema import Row
from spanmill.reader.tables.found import Found

if TYPE_CHECKING:
    from spanmill.reader.finishing.llm.client import Llm


def finish_row(row: Row, question: str, context: str, request: Request) -> Row:
    """If the row has a `reply`, that is taken into it first."""
    if (reply := row.get("reply")) and reply["outcome"]:
        row = with_reply(row, reply, context, request.type)
    return finish(row, question, context, request)


def replies_for(
    found: Sequence[Found], llm: "Llm", below: float, prepared: PreparedModel
) -> list[Row | None]:
    """None for a row that is sure enough, or was reviewed."""
    inquiries = {
        at: Inquiry(question, context, request.type, row["start"])
        for at, (row, question, context, request) in enumerate(found)
        if is_unsure(row, request.type, below) and not request.verdict_for(question, context)
    }
    replies = llm.ask(inquiries.values(), PassagePicker(prepared, found[0].request)) if inquiries else []
    return list(map(dict(zip(inquiries, replies, strict=True)).get, range(len(found))))
