"""A PyTorch trainer for gpu_checks.py: DATA DEVICE EPOCHS eager|compiled. Prints the test split's entity accuracy.

It has the batch, the schedule and the augmentation of `dt2 train --backbone tiny`, but only stage 1.
"""

import json
import math
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional
from torch_dt2 import DT2, RESNETS, Batch, geometry
from train import descend, standardiser

CROP, BATCH, RELATIONS = 32, 64, 16


class Split:
    def __init__(self, path: Path, classes: dict[str, int], predicates: dict[str, int]) -> None:
        def cut(scene: dict[str, Any]) -> list[np.ndarray]:
            with Image.open(path.parent / scene["image"]) as file:
                image = ImageOps.exif_transpose(file).convert("RGB")
            return [
                np.asarray(image.crop(e["box"]).resize((CROP, CROP), Image.Resampling.BILINEAR))
                for e in scene["entities"]
            ]

        scenes = [json.loads(line) for line in path.read_text().splitlines()]
        with ThreadPoolExecutor() as threads:
            self.crops = torch.tensor(np.stack([crop for crops in threads.map(cut, scenes) for crop in crops]))
        entities: list[dict[str, Any]] = []
        relations = []
        for scene in scenes:
            for r in scene["relations"]:
                predicate = predicates.setdefault(r["predicate"], len(predicates))
                relations.append([len(entities) + r["subject"], len(entities) + r["object"], predicate])
            entities += scene["entities"]
        self.labels = torch.tensor([classes.setdefault(e["label"], len(classes)) for e in entities])
        self.boxes = torch.tensor([e["box"] for e in entities])
        self.relations = torch.tensor(relations)


def jittered(crops: Tensor) -> tuple[Tensor, Tensor]:
    """Bytes as floats, and which pixels are not erased."""

    def random(spread: float, *size: int) -> Tensor:
        return spread * (2 * torch.rand(len(crops), *size, device=crops.device) - 1)

    grid = functional.affine_grid(
        torch.eye(2, 3, device=crops.device) + random(0.25, 2, 3), [len(crops), 3, CROP, CROP], align_corners=False
    )
    moved = functional.grid_sample(crops.permute(0, 3, 1, 2).float(), grid, padding_mode="border", align_corners=False)
    lit = moved * (1 + random(0.5, 1, 1, 1)) + random(255 / 8, 1, 1, 1)
    distance = (torch.linspace(-1, 1, CROP, device=crops.device) - random(1, 2, 1)).abs()
    hole = (distance[:, 0] < random(0.6, 1))[:, None, :] & (distance[:, 1] < random(0.6, 1).abs())[:, :, None]
    return lit.permute(0, 2, 3, 1), ~hole[:, None]


def main() -> None:
    folder, device, epochs, compiled = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sys.argv[4] == "compiled"
    torch.manual_seed(0)
    torch.backends.cudnn.benchmark = True
    classes: dict[str, int] = {}
    predicates: dict[str, int] = {}
    with torch.device(device):
        train, test = (Split(folder / f"{name}.jsonl", classes, predicates) for name in ("train", "test"))
        model = DT2(len(classes), len(predicates), RESNETS["tiny"], frozen=0).for_training(bf16=True)
        standardise = standardiser()
        ends = torch.arange(2 * RELATIONS)

    def loss(relations: Tensor, others: Tensor) -> Tensor:
        rows = torch.cat([relations[:, :2].flatten(), others])
        crops, kept = jittered(train.crops[rows])
        layouts = geometry(train.boxes[relations[:, 0]], train.boxes[relations[:, 1]])
        return model(Batch(train.labels[rows], relations[:, 2], layouts, standardise(crops) * kept, ends))

    run = torch.compile(loss, mode="reduce-overhead") if compiled else loss
    optimiser = torch.optim.AdamW(model.parameters(), 2e-3, weight_decay=0.05, fused=True)
    steps = epochs * math.ceil(len(train.labels) / BATCH)
    for step in range(steps):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = 2e-3 * min(done / 0.05, 1) * (1 + math.cos(math.pi * done)) / 2
        relations = train.relations[torch.randint(len(train.relations), (RELATIONS,), device=device)]
        descend(optimiser, run(relations, torch.randint(len(train.labels), (BATCH - 2 * RELATIONS,), device=device)))

    with torch.no_grad():
        semantic, _ = model.eval().encode(standardise(test.crops))
        print(100 * (model.entity(semantic).argmax(1) == test.labels).float().mean().item())


if __name__ == "__main__":
    main()
