"""Records what PyTorch and timm compute, as recorded.hpp, so that the tests need neither.

Run it with the peers' Python after ./run bench has installed that: .peers/bin/python tests/reference/record.py
Inputs come from `noise`, which support/reference.hpp repeats.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from torch_dt2 import DT2, Batch, ResNet, geometry

ENTITIES, PAIRS, CLASSES, PREDICATES, CROP = 8, 12, 5, 4, 36
CASES = {
    "no_pixels": (None, 0),
    "basic": (ResNet((1, 1, 2, 1), width=4, small_stem=True), 0),
    "bottleneck": (ResNet((1, 2, 1, 1), bottleneck=True, width=4), 2),
}


def noise(name, count):
    """Multiples of 2^-15 in [-1, 1), which every type holds exactly."""
    start = 0
    for letter in name.encode():
        start = (start * 131 + letter) % 2**32
    x = (np.arange(count, dtype=np.uint64) + np.uint64(start << 32)) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return torch.from_numpy((x >> np.uint64(48)).astype(np.float64) / 2**15 - 1)


def fill(model):
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            values = noise(name, tensor.numel()).view_as(tensor)
            if tensor.dim() > 1:
                values = values / tensor[0].numel() ** 0.5
            else:
                values = values / 4 + name.endswith(("weight", "running_var"))
            tensor.copy_(values.float())


def batch(step, pixels):
    def whole(name, count, limit):
        return ((noise(f"{name}{step}", count) + 1) / 2 * limit).long()

    corners = whole("boxes", 4 * ENTITIES, 50).view(-1, 4).double()
    boxes = torch.cat([corners[:, :2], corners[:, :2] + corners[:, 2:] + 10], 1)
    ends = whole("ends", 2 * PAIRS, ENTITIES).view(-1, 2)
    images = noise(f"images{step}", ENTITIES * CROP * CROP * 3).view(-1, CROP, CROP, 3).permute(0, 3, 1, 2)
    labels, predicates = whole("labels", ENTITIES, CLASSES), whole("predicates", PAIRS, PREDICATES)
    return Batch(labels, predicates, geometry(boxes[ends[:, 0]], boxes[ends[:, 1]]), images if pixels else None, ends)


def projections(tensors):
    """One number for each tensor, in the order of their names, that any wrong value would change."""
    return [float(tensors[name].flatten() @ noise("probe", tensors[name].numel())) for name in sorted(tensors)]


def train(resnet, frozen):
    model = DT2(CLASSES, PREDICATES, resnet, frozen, dropout=0).double()
    fill(model)
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], lr=1e-3)
    losses = []
    for step in range(10):
        data = batch(step, resnet is not None)
        predicate_logits, entity_logits = model.logits(data)
        loss = torch.nn.functional.cross_entropy(predicate_logits, data.predicates)
        if resnet:
            loss = loss + torch.nn.functional.cross_entropy(entity_logits, data.labels)
        optimiser.zero_grad()
        loss.backward()
        if step == 0:
            logits = predicate_logits.flatten().tolist() + (entity_logits.flatten().tolist() if resnet else [])
            gradients = projections({name: p.grad for name, p in model.named_parameters() if p.requires_grad})
        optimiser.step()
        losses.append(loss.item())
    with torch.no_grad():
        trained_logits = model.eval().logits(batch(10, resnet is not None))[0].flatten().tolist()
    return [logits, gradients, losses, trained_logits]


def timm_features(name):
    model = timm.create_model(name, pretrained=True, num_classes=0).double().eval()
    with torch.no_grad():
        features = model(noise("photo", 2 * 75 * 75 * 3).view(2, 75, 75, 3).permute(0, 3, 1, 2))
    return features.view(2, 32, -1).sum(2).flatten().tolist()


def literal(values):
    return "{" + ", ".join(f"{value:.9g}" for value in values) + "}"


def main():
    lines = [f"// Written by record.py, from PyTorch {torch.__version__} and timm {timm.__version__} in double."]
    lines += ["#pragma once", "", '#include "support/reference.hpp"', "", "namespace lt::test::recorded {", ""]
    for name, case in CASES.items():
        lines.append(f"inline const training_record {name}{{{', '.join(map(literal, train(*case)))}}};\n")
    lines.append("// The pooled features of two images, summed in 32 runs each.")
    for name in ("resnet18", "resnet50"):
        lines.append(f"inline const std::vector<double> {name}{literal(timm_features(name + '.a1_in1k'))};\n")
    lines.append("}  // namespace lt::test::recorded\n")
    Path(__file__).with_name("recorded.hpp").write_text("\n".join(lines))


if __name__ == "__main__":
    main()
