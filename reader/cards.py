"""Facts about a GPU: whether it is there, how large a batch it takes, and what NVML reads from it."""

from contextlib import suppress

import torch

from spanmill.reader.bundle import Manifest

_MOST_TOKENS = 32_768  # products are as efficient as they get well before this
_MEMORY_SHARE = 0.5  # of what is free: the rest is for the fp32 copy's batches, and for neighbours


def card_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def free_memory(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0]


def token_budget(free_bytes: int, model_bytes: int, manifest: Manifest, window: int) -> int:
    """The largest power of two whose activations fit beside a half and a full precision model."""
    shape = manifest.shape
    per_token = 4 * (8 * shape.width + 2 * shape.inner) if shape else 200_000
    room = max(0.0, free_bytes - 1.5 * model_bytes) * _MEMORY_SHARE
    tokens = min(_MOST_TOKENS, int(room // per_token))
    return max(window, 1 << tokens.bit_length() >> 1)


def read_card(device: torch.device) -> dict[str, str | float]:
    """As many readings as the card offers: a partition of one has no utilisation of its own."""
    import pynvml

    readings: dict[str, str | float] = {"gpu_name": torch.cuda.get_device_name(device)}
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        # By UUID, since NVML numbers cards without regard to CUDA_VISIBLE_DEVICES.
        handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(device).uuid}")
        readings["gpu_temperature_c"] = pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
        readings["gpu_memory_mb"] = pynvml.nvmlDeviceGetMemoryInfo(handle).used / 2**20
        readings["gpu_utilisation"] = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu
    return readings
