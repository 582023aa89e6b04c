"""The models are opened here, since RapidOCR's own loader downloads what it misses, and takes every core."""

import os
from functools import cache
from importlib.resources import files
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Picture = NDArray[Any]  # [row, column] of bytes, grey
Task = Literal["det", "rec"]  # finding lines, and reading one


@cache
def _model(task: Task) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import, before any call could turn it off
    import onnxruntime

    path = files("rapidocr") / "models" / f"PP-OCRv6_{task}_small.onnx"
    if not path.is_file():
        raise ImportError(f"{path} is missing: install the version of rapidocr that spanmill asks for")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))  # Spark's cores for a task
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # no two inputs have the same shape
    cv2.setNumThreads(1)
    return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])


@cache
def alphabet() -> list[str]:
    return ["", *_model("rec").get_modelmeta().custom_metadata_map["character"].splitlines(), " "]


def run(task: Task, picture: Picture) -> NDArray[np.float32]:
    model, colours = _model(task), np.tile(picture.astype(np.float32) / 127.5 - 1, (1, 3, 1, 1))
    output: NDArray[np.float32] = model.run(None, {model.get_inputs()[0].name: colours})[0]
    return output


def resized(picture: Picture, width: int, height: int) -> Picture:
    how = cv2.INTER_AREA if height < len(picture) else cv2.INTER_LINEAR
    found: Picture = cv2.resize(picture, (width, height), interpolation=how)
    return found
