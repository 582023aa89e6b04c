"""Where a model's control tokens go around a question and a context."""

from pydantic import BaseModel


class Template(BaseModel):
    """A window is: control tokens, one text, control tokens, the other text, control tokens."""

    controls: tuple[list[int], list[int], list[int]]
    control_types: tuple[list[int], list[int], list[int]]
    question_type: int
    context_type: int
    context_first: bool
    no_answer_index: int  # of the no-answer token in a window; negative counts from the end
