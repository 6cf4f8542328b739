"""Builds each named model without memory, and holds its parameters against the published count."""

import json
import sys

import torch
import torchvision
import worker

# Those of the released checkpoints, without a head. The LSTM's is 4 h (input + h + 2) for each layer.
BODIES = {
    "bert-base": 109_482_240,
    "bert-large": 335_141_888,
    "gpt2-small": 124_439_808,
    "gpt2-medium": 354_823_168,
    "gpt2-large": 774_030_080,
    "gpt2-xl": 1_557_611_200,
    "lstm": 4 * 1024 * (256 + 1024 + 2) + 7 * 4 * 1024 * (1024 + 1024 + 2),
}

for name in sys.argv[2:]:
    with torch.device("meta"):
        model, _, _ = worker.build(name, json.loads(sys.argv[1]))
    count = sum(weights.numel() for weights in (model.body if name in BODIES else model).parameters())
    published = BODIES.get(name) or torchvision.models.get_model_weights(name).DEFAULT.meta["num_params"]
    assert count == published, (name, count, published)
    print(name, count)
