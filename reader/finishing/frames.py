"""A pandas frame's questions and contexts, and the frame again with its answers."""

import numpy as np
import pandas as pd
import pyarrow as pa

from spanmill.configs import Settings, SpanmillError
from spanmill.configs.errors import suggest
from spanmill.reader.finishing.layout import fold


def column_of(frame: pd.DataFrame, name: str, option: str) -> "pd.Series[str]":
    names = list(map(str, frame.columns))
    found = [at for at, own in enumerate(names) if own == name]
    found = found or [at for at, own in enumerate(names) if fold(own) == fold(name)]
    if len(found) != 1:
        problem = f"several columns called {name!r}" if found else f"no column {name!r}{suggest(name, names)}"
        raise SpanmillError(f"the frame has {problem}: set {option}")
    return frame.iloc[:, found[0]]


def with_answers(frame: pd.DataFrame, answers: pa.Table, settings: Settings) -> pd.DataFrame:
    """Where a row has several results, it is repeated, and so is its label in the index."""
    # Beside a null, plain integers would become floats, which cannot slice a text.
    ours = answers.to_pandas(types_mapper={pa.int32(): pd.Int32Dtype()}.get).add_prefix(settings.prefix)
    rows = frame.take(np.repeat(np.arange(len(frame)), len(answers) // max(1, len(frame))))
    return pd.concat([rows.reset_index(drop=True), ours], axis=1).set_axis(rows.index)
