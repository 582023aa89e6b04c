"""Models that take padded batches: anything through transformers, and exported ones as they are."""

import os
import warnings
from collections.abc import Callable, Mapping
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from spanmill.configs import SpanmillError
from spanmill.reader.batch import Forward, Logits, Windows
from spanmill.reader.model.checkpoint import EXPORTED_FILES, Exported

_USUAL_INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def _padded(run: Callable[[dict[str, Tensor]], list[Tensor]], inputs: set[str], pad_id: int) -> Forward:
    def forward(windows: Windows) -> Logits:
        # Padding goes on the right for every family: the mask hides it, and positions stay as they are.
        index, real = windows.grid()
        offered = {
            "input_ids": torch.where(real, windows.input_ids[index], pad_id),
            "token_type_ids": windows.token_type_ids[index] * real,
            "attention_mask": real,
        }
        logits = run({name: tensor.long() for name, tensor in offered.items() if name in inputs})
        return Logits(torch.stack(logits, dim=2).to(real.device)[real].float())

    return forward


def build_module(config: dict[str, Any], weights: Mapping[str, Tensor]) -> Any:
    from transformers import AutoConfig, AutoModelForQuestionAnswering

    module = AutoModelForQuestionAnswering.from_config(AutoConfig.for_model(**config), dtype=torch.float32)
    module.load_state_dict(dict(weights), assign=True)
    return module.eval()


def transformers_forward(module: Any, pad_id: int) -> Forward:
    inputs = set(signature(module.forward).parameters)
    if getattr(module.config, "type_vocab_size", 2) < 2:
        inputs.discard("token_type_ids")

    def run(feed: dict[str, Tensor]) -> list[Tensor]:
        output = module(**feed, return_dict=True)
        return [output.start_logits, output.end_logits]

    return _padded(run, inputs, pad_id)


def exported_forward(
    kind: Exported, folder: Path, pad_id: int, device: torch.device, threads: int
) -> Forward:
    if kind == "onnx":
        return _onnx_forward(folder, pad_id, device, threads)
    return _torchscript_forward(folder, pad_id, device)


def _torchscript_forward(folder: Path, pad_id: int, device: torch.device) -> Forward:
    path, *others = sorted(folder.glob(EXPORTED_FILES["torchscript"]))
    if others:
        raise SpanmillError(
            f"the model's folder has {path.name} and {others[0].name}: keep one .pt file in it"
        )
    with warnings.catch_warnings(action="ignore"):  # that TorchScript is no longer developed
        module = torch.jit.load(path, map_location=device).eval()
    names = [argument.name for argument in module.forward.schema.arguments[1:]]
    if not set(names) <= set(_USUAL_INPUTS):  # a wrapper's own names, for the usual inputs in the usual order
        names = list(_USUAL_INPUTS[: len(names)])

    def run(feed: dict[str, Tensor]) -> list[Tensor]:
        # Optimised, it would be compiled again for each new shape.
        with torch.jit.optimized_execution(False):  # type: ignore[attr-defined]
            output = module(*(feed[name] for name in names))
        logits: Any = (
            [output.get(key) for key in ("start_logits", "end_logits")]
            if isinstance(output, dict)
            else output
        )
        if (
            isinstance(logits, Tensor)
            or [getattr(each, "shape", None) for each in logits[:2]] != [feed["input_ids"].shape] * 2
        ):
            raise SpanmillError(
                f"{path.name} gives no start and end logits: trace a question-answering model"
            )
        return list(logits[:2])

    return _padded(run, set(names), pad_id)


def _onnx_forward(folder: Path, pad_id: int, device: torch.device, threads: int) -> Forward:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it starts reporting as it is imported
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4  # its messages quote token ids
    on_gpu = device.type == "cuda"
    provider = (
        ("CUDAExecutionProvider", {"device_id": device.index, "use_tf32": 0})
        if on_gpu
        else ("CPUExecutionProvider", {})
    )
    session = onnxruntime.InferenceSession(str(folder / "model.onnx"), options, providers=[provider])
    if provider[0] not in session.get_providers():
        raise RuntimeError("this ONNX Runtime has no CUDA provider")
    kinds = {item.name: "int32" if "int32" in item.type else "int64" for item in session.get_inputs()}
    names = [item.name for item in session.get_outputs()]
    outputs = ["start_logits", "end_logits"] if "start_logits" in names else names[:2]
    if len(outputs) < 2 or any(len(item.shape) > 2 for item in session.get_outputs() if item.name in outputs):
        raise SpanmillError("model.onnx has no start and end logits: export it for question-answering")

    def run(feed: dict[str, Tensor]) -> list[Tensor]:
        arrays = {name: tensor.cpu().numpy().astype(kinds[name]) for name, tensor in feed.items()}
        return [torch.from_numpy(logits) for logits in session.run(outputs, arrays)]

    return _padded(run, set(kinds), pad_id)
