"""Holds the worker's use of Transformer Engine against stand-ins that have only its old names, or only its new ones."""

import sys
from types import SimpleNamespace

import torch
import worker

recipe = SimpleNamespace(Format={"HYBRID": "hybrid"}, DelayedScaling=lambda fp8_format, amax_history_len: fp8_format)
old = SimpleNamespace(
    fp8=SimpleNamespace(check_fp8_support=lambda: (True, "")),
    fp8_autocast=lambda enabled, fp8_recipe: ("old", fp8_recipe),
)
new = SimpleNamespace(
    is_fp8_available=lambda return_reason=False: (True, "") if return_reason else True,
    autocast=lambda enabled, recipe: ("new", recipe),
)
model = SimpleNamespace(body=torch.nn.Identity())
for age, engine in (("old", old), ("new", new)):
    common = SimpleNamespace(recipe=recipe)
    sys.modules["transformer_engine"] = SimpleNamespace(pytorch=engine, common=common)
    sys.modules["transformer_engine.pytorch"] = engine
    sys.modules["transformer_engine.common"] = common
    sys.modules["transformers.pytorch_utils"] = SimpleNamespace(Conv1D=torch.nn.Conv1d)
    assert worker.use_fp8(model, "fp8_hybrid")() == (age, "hybrid")
