"""Facts about a GPU: whether it is there, how large a batch it takes, and what NVML reads from it."""

from contextlib import suppress

import torch

from spanmill.reader.model.prepared import PreparedModel

_FEWEST_TOKENS = 512  # the longest usual window
_MOST_TOKENS = 32_768  # matrix multiplications are as efficient as they get well before this
_MEMORY_SHARE = 0.5  # of what is free: the rest is for the fp32 copy's batches, and for neighbours


def gpu_count() -> int:
    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def device(index: int) -> torch.device:
    return torch.device("cuda", index)


def free_memory(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0]


def token_budget(free_bytes: int, prepared: PreparedModel) -> int:
    """The largest power of two whose activations fit beside a half and a full precision model."""
    config = prepared.manifest.encoder
    bytes_per_token = 4 * (8 * config.hidden_size + 2 * config.intermediate_size) if config else 200_000
    room = (free_bytes - 1.5 * prepared.path.stat().st_size) * _MEMORY_SHARE
    return round_down_to_power_of_two(min(_MOST_TOKENS, max(_FEWEST_TOKENS, int(room // bytes_per_token))))


def round_down_to_power_of_two(number: int) -> int:
    return 1 << (number.bit_length() - 1)


def readings(device: torch.device) -> dict[str, str | float]:
    """As many readings as the GPU offers: a partition of one has no utilisation of its own."""
    import pynvml

    found: dict[str, str | float] = {"gpu_name": torch.cuda.get_device_name(device)}
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        # By UUID, since NVML numbers GPUs without regard to CUDA_VISIBLE_DEVICES.
        handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(device).uuid}")
        found["gpu_temperature_c"] = pynvml.nvmlDeviceGetTemperature(handle, pynvml.NVML_TEMPERATURE_GPU)
        found["gpu_memory_mb"] = pynvml.nvmlDeviceGetMemoryInfo(handle).used / 2**20
        found["gpu_utilisation"] = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu
    return found
