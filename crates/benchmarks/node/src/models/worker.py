"""Times one model's steps on synthetic data: worker.py MODEL SETTINGS-JSON REPORT-FILE. Under torchrun it trains with DDP."""

from __future__ import annotations

import json
import os
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

Settings = dict[str, Any]
FLOATS = ("float64", "float32", "float16", "bfloat16")
# Width, layers and heads.
TRANSFORMERS = {
    "bert-base": (768, 12, 12),
    "bert-large": (1024, 24, 16),
    "gpt2-small": (768, 12, 12),
    "gpt2-medium": (1024, 24, 16),
    "gpt2-large": (1280, 36, 20),
    "gpt2-xl": (1600, 48, 25),
}
# Both vocabularies have at least this many tokens.
TOKENS = 30_000


class UnavailableError(Exception):
    """This machine cannot run a case, and nothing is wrong."""


def build(name: str, settings: Settings) -> tuple[Any, Any, int]:
    """A model with random weights, its synthetic samples, and its number of classes."""
    import torch

    count = max(settings["sample_count"], settings["batch_size"])
    if name != "lstm" and name not in TRANSFORMERS:
        import torchvision

        classes, side = (
            settings["num_classes"] or 1000,
            settings["image_size"] or (299 if name == "inception_v3" else 224),
        )
        extra = {"googlenet": {"aux_logits": False, "init_weights": True}, "inception_v3": {"init_weights": False}}
        model = torchvision.models.get_model(name, num_classes=classes, **extra.get(name, {}))
        return model, torch.randn(count, 3, side, side), classes

    classes, length = settings["num_classes"] or 100, settings["seq_len"]
    if name == "lstm":
        width, both = settings["hidden_size"] or 1024, settings["bidirectional"]
        body = torch.nn.LSTM(
            settings["input_size"], width, settings["num_layers"], batch_first=True, bidirectional=both
        )
        width, samples = width * (1 + both), torch.randn(count, length, settings["input_size"])
    else:
        import transformers

        keys = ("hidden_size", "num_hidden_layers", "num_attention_heads")
        shape = {key: settings[key] or default for key, default in zip(keys, TRANSFORMERS[name], strict=True)}
        width, samples = shape["hidden_size"], torch.randint(TOKENS, (count, length))
        if name.startswith("bert"):
            inner, places = settings["intermediate_size"] or 4 * width, max(512, length)
            config = transformers.BertConfig(**shape, intermediate_size=inner, max_position_embeddings=places)
            body = transformers.BertModel(config)
        else:
            body = transformers.GPT2Model(
                transformers.GPT2Config(**shape, n_positions=max(1024, length), use_cache=False)
            )

    class Classifier(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.body, self.head = body, torch.nn.Linear(width, classes)

        def forward(self, batch: Any) -> Any:
            outputs = self.body(batch)
            return self.head(outputs[1] if name.startswith("bert") else outputs[0][:, -1])

    return Classifier(), samples, classes


def norms_of(model: Any) -> list[Any]:
    import torch

    return [layer for layer in model.modules() if isinstance(layer, torch.nn.BatchNorm2d)]


def calibrate(model: Any, samples: Any) -> None:
    """Gives a model's batch norms the statistics of some data, without which a deep network's values overflow."""
    import torch

    norms = norms_of(model)
    for norm in norms:
        norm.momentum = 1.0
    if norms:
        with torch.no_grad():
            model(samples)


def use_fp8(model: Any, precision: str) -> Callable[[], AbstractContextManager[Any]]:
    """Replaces a transformer's dense layers by Transformer Engine's, and returns the context that they run in."""
    import torch
    import transformer_engine.pytorch as te
    from transformer_engine.common import recipe
    from transformers.pytorch_utils import Conv1D

    # Recent releases of Transformer Engine have new names for this, and for the context below.
    if hasattr(te, "is_fp8_available"):
        supported, reason = te.is_fp8_available(return_reason=True)
    else:
        supported, reason = te.fp8.check_fp8_support()
    if not supported:
        raise UnavailableError(reason)
    for parent in list(model.body.modules()):
        for name, child in parent.named_children():
            if isinstance(child, (torch.nn.Linear, Conv1D)) and "Pooler" not in type(parent).__name__:
                outputs, inputs = child.weight.shape[:: -1 if isinstance(child, Conv1D) else 1]
                setattr(parent, name, te.Linear(inputs, outputs, params_dtype=child.weight.dtype))
    scaling = recipe.DelayedScaling(fp8_format=recipe.Format[precision[4:].upper()], amax_history_len=16)
    if hasattr(te, "autocast"):
        return lambda: te.autocast(enabled=True, recipe=scaling)
    return lambda: te.fp8_autocast(enabled=True, fp8_recipe=scaling)


def measure(name: str, settings: Settings, precision: str, trains: bool, device: Any) -> list[float]:
    """Each timed step's milliseconds."""
    import torch
    import torch.distributed as dist

    on_gpu, is_fp8 = device.type == "cuda", precision in ("fp8_hybrid", "fp8_e4m3")
    if precision not in FLOATS and not (is_fp8 and on_gpu and name in TRANSFORMERS):
        raise UnavailableError(f"{name} has no {precision} form on this device")
    if precision == "float16" and not on_gpu:
        raise UnavailableError("float16 needs a GPU")
    if precision == "bfloat16" and on_gpu and not torch.version.hip and torch.cuda.get_device_capability()[0] < 8:
        raise UnavailableError("this GPU has no bfloat16")
    torch.manual_seed(0)
    model, samples, classes = build(name, settings)
    dtype = torch.float16 if is_fp8 else getattr(torch, precision)
    model, samples = model.to(device, dtype), samples.to(dtype) if samples.is_floating_point() else samples
    for norm in norms_of(model):
        norm.to(torch.promote_types(dtype, torch.float32))
    context = use_fp8(model, precision) if is_fp8 else nullcontext
    size, is_joint = settings["batch_size"], trains and dist.is_initialized()
    target = torch.randint(classes, (size,), device=device)

    if is_joint:
        model = torch.nn.parallel.DistributedDataParallel(model, broadcast_buffers=False)
    if name in TRANSFORMERS:
        # The usual epsilon is zero in float16, and would make every weight NaN.
        optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, eps=1e-4 if dtype == torch.float16 else 1e-8)
    else:
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-5, momentum=0.9, weight_decay=1e-4, nesterov=True)
    if not trains:
        calibrate(model, samples[[0, -1]].to(device))
    model.train(trains)

    def step(batch: Any) -> Any:
        with context():
            outputs = model(batch)
        if not trains:
            return outputs
        heads = outputs if isinstance(outputs, tuple) else (outputs,)
        loss = torch.stack([torch.nn.functional.cross_entropy(head, target) for head in heads]).sum()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss

    def now() -> float:
        if on_gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def slowest(values: list[float]) -> list[float]:
        shared = torch.tensor(values, dtype=torch.float64, device=device)
        if is_joint:
            dist.all_reduce(shared, dist.ReduceOp.MAX)
        return list(shared.tolist())

    def batches() -> Iterator[Any]:
        workers, pins = settings["num_workers"], settings["pin_memory"] and on_gpu
        loader = torch.utils.data.DataLoader(
            samples, size, num_workers=workers, persistent_workers=workers > 0, pin_memory=pins, drop_last=True
        )
        while True:
            yield from loader

    times: list[float] = []
    began = now()
    with torch.set_grad_enabled(trains):
        for number, batch in enumerate(batches(), start=1 - settings["num_warmup"]):
            start = now()
            placed = batch.to(device)
            start = now() if settings["exclude_copy_time"] else start
            result = step(placed)
            end = now()
            if number < 1:
                continue
            times.append(1e3 * (end - start))
            if settings["log_n_steps"] and number % settings["log_n_steps"] == 0:
                print(f"# {precision} step {number}: {times[-1]:.3f} ms", flush=True)
            if number == settings["num_steps"] or (
                settings["duration"] and slowest([end - began])[0] >= settings["duration"]
            ):
                break
    if not torch.isfinite(result).all():
        raise ArithmeticError("the last step's result is not finite")
    times = slowest(times)
    return [] if is_joint and dist.get_rank() > 0 else times


def choose_device(settings: Settings, versions: dict[str, str]) -> Any:
    """Takes this process's device, and joins the others that torchrun started."""
    import torch

    versions["torch"] = torch.__version__
    device, count = torch.device("cpu"), torch.cuda.device_count()
    if not settings["no_gpu"]:
        needed = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if count < needed:
            raise UnavailableError(f"needs {needed} GPUs, and PyTorch sees {count}")
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", os.environ.get("PROC_RANK", "0"))) % count)
        torch.cuda.set_device(device)
        versions["gpu"] = torch.cuda.get_device_name()
        torch.backends.cudnn.benchmark = True
        if "force_fp32" in settings:
            torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = not settings["force_fp32"]
    if "TORCHELASTIC_RUN_ID" in os.environ:
        torch.distributed.init_process_group("gloo" if settings["no_gpu"] else "nccl")
    return device


def report_cases(
    settings: Settings,
    cases: list[dict[str, str]],
    run: Callable[[dict[str, str], Any], list[float]],
    path: Path,
) -> None:
    """Runs each case on this process's device until one fails, and writes the report."""
    report: dict[str, Any] = {"versions": {}, "cases": [], "failure": None}
    device = None
    for keys in cases:
        case: dict[str, Any] = {**keys, "skipped": None, "times": []}
        try:
            device = device or choose_device(settings, report["versions"])
            case["times"] = run(keys, device)
        except ModuleNotFoundError as error:
            case["skipped"] = f"Python has no {error.name}"
        except UnavailableError as error:
            case["skipped"] = str(error)
        except Exception as error:  # noqa: BLE001
            traceback.print_exc()
            message = (str(error).splitlines() or [""])[0]
            report["failure"] = f"{' '.join(keys.values())}: {type(error).__name__}: {message}"
            break
        report["cases"].append(case)
    path.write_text(json.dumps(report))
    if device is not None and report["failure"] is None and sys.modules["torch"].distributed.is_initialized():
        sys.modules["torch"].distributed.destroy_process_group()


def main(name: str, settings: Settings, path: Path) -> None:
    def run(case: dict[str, str], device: Any) -> list[float]:
        return measure(name, settings, case["precision"], case["action"] == "train", device)

    cases = [{"precision": p, "action": a} for p in settings["precision"] for a in settings["model_action"]]
    report_cases(settings, cases, run, path)


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), Path(sys.argv[3]))
