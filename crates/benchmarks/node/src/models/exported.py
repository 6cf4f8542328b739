"""Exports models as ONNX: exported.py time|write SETTINGS-JSON REPORT-FILE.

`time` runs each through ONNX Runtime, and `write` leaves it in the settings' folder.
"""

from __future__ import annotations

import inspect
import json
import sys
import time
from pathlib import Path
from typing import Any

from worker import Settings, UnavailableError, build, calibrate, report_cases

# How far the result may lie from PyTorch's, as a share of its norm. Random weights magnify rounding, and a GPU rounds fp32 to TF32.
MOST_ERROR = 0.25
GPU_PROVIDERS = ("CUDAExecutionProvider", "ROCMExecutionProvider", "MIGraphXExecutionProvider")


def export(name: str, settings: Settings, device: Any, in_half: bool, file: Path) -> tuple[Any, Any]:
    """Writes a model with random weights. Returns a batch, and PyTorch's result for it."""
    import onnx  # noqa: F401  (The exporter needs it, and its absence is a reason to skip.)
    import torch

    torch.manual_seed(0)
    model, samples, _ = build(name, settings)
    model = model.to(device)
    samples = samples.to(device)
    calibrate(model, samples)
    model.eval()
    batch = samples[: settings["batch_size"]]
    if in_half:
        model = model.half()
        batch = batch.half() if batch.is_floating_point() else batch
    # Recent releases default to another exporter, which needs more packages and writes other graphs than SuperBench's.
    options = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with torch.no_grad():
        torch.onnx.export(model, (batch,), str(file), input_names=["input"], **options)
        return batch.cpu().numpy(), model(batch).float().cpu().numpy()


def open_session(file: Path, level: int, device: Any) -> Any:
    """ONNX Runtime falls back to the CPU without a word, so this makes sure that it has not."""
    import onnxruntime as ort

    levels = ort.GraphOptimizationLevel
    options = ort.SessionOptions()
    options.graph_optimization_level = (
        levels.ORT_DISABLE_ALL,
        levels.ORT_ENABLE_BASIC,
        levels.ORT_ENABLE_EXTENDED,
        levels.ORT_ENABLE_ALL,
    )[level]
    if device.type != "cuda":
        return ort.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    provider = next((name for name in GPU_PROVIDERS if name in ort.get_available_providers()), None)
    if provider is None:
        raise UnavailableError("this ONNX Runtime has no GPU support; install onnxruntime-gpu")
    session = ort.InferenceSession(file, options, providers=[(provider, {"device_id": device.index})])
    if provider not in session.get_providers():
        raise RuntimeError(f"{provider} did not start, and ONNX Runtime would use the CPU")
    return session


def time_model(name: str, settings: Settings, device: Any, folder: Path) -> list[float]:
    """Each timed step's milliseconds, with the batch's copy to the device and the result's back."""
    import numpy as np
    import onnxruntime  # noqa: F401  (Its absence is a reason to skip, and the export takes long.)

    precision = settings["precision"]
    if precision == "float16" and device.type != "cuda":
        raise UnavailableError("float16 needs a GPU")
    file = folder / "model.onnx"
    batch, expected = export(name, settings, device, precision == "float16", file)
    if precision == "int8":
        from onnxruntime.quantization import QuantType, quantize_dynamic

        # Not every release has a convolution with signed weights.
        quantize_dynamic(file, folder / "int8.onnx", weight_type=QuantType.QUInt8)
        file = folder / "int8.onnx"
    session = open_session(file, settings["graph_opt_level"], device)

    times = []
    for _ in range(settings["num_warmup"] + settings["num_steps"]):
        start = time.perf_counter()
        result = session.run(None, {"input": batch})[0]
        times.append(1e3 * (time.perf_counter() - start))
    if not np.isfinite(result).all():
        raise ArithmeticError("the last step's result is not finite")
    if precision == "float32" and np.linalg.norm(result - expected) > MOST_ERROR * np.linalg.norm(expected):
        raise ArithmeticError("the last step's result is not PyTorch's")
    return times[settings["num_warmup"] :]


def main(action: str, settings: Settings, path: Path) -> None:
    def run(case: dict[str, str], device: Any) -> list[float]:
        if action == "time":
            return time_model(case["name"], settings, device, path.parent)
        export(case["name"], settings, device, False, Path(settings["folder"]) / f"{case['name']}.onnx")
        return []

    # An export needs no GPU.
    settings["no_gpu"] = settings["no_gpu"] or action == "write"
    report_cases(settings, [{"name": name} for name in settings["pytorch_models"]], run, path)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
