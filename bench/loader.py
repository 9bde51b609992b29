"""The loader beside a PyTorch DataLoader with Pillow on the same cores: JPEG files in, standardised crops out."""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from timing import Comparison, time_call, time_program
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

BOXES = 11  # An image, as in Visual Genome.
# Images, their size, the least share of a side that a box takes, and the crop size.
SETS = (
    (256, (640, 480), 0.05, 64),
    (128, (640, 480), 0.05, 224),
    (8, (4000, 3000), 0.1, 64),
)
SCALE = 1 / (255 * torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))
SHIFT = -255 * SCALE * torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1)


def picture(random: np.random.Generator, size: tuple[int, int]) -> Image.Image:
    """Detail at several scales, which compresses about as a photograph does: 1.6 bits a pixel."""
    total = np.full((size[1], size[0], 3), 128, np.float32)
    for cell, spread, channels in ((64, 40, 3), (8, 18, 1), (2, 8, 1)):
        noise = random.normal(128, spread, (size[1] // cell, size[0] // cell, channels)).clip(0, 255)
        layer = Image.fromarray(noise.astype(np.uint8).squeeze()).convert("RGB")
        total += np.asarray(layer.resize(size, Image.Resampling.BICUBIC), np.float32) - 128
    return Image.fromarray(total.clip(0, 255).astype(np.uint8))


def write_scenes(folder: Path, images: int, size: tuple[int, int], least: float) -> Path:
    random = np.random.default_rng(0)
    files = min(images // 4, 16)
    for i in range(files):
        picture(random, size).save(folder / f"{i}.jpg", quality=85)
    lines = []
    for i in range(images):
        sides = least ** random.random((BOXES, 2))  # Even on a logarithmic scale, up to the whole image.
        corners = (1 - sides) * random.random((BOXES, 2))
        boxes = np.hstack([corners * size, (corners + sides) * size]).astype(int).tolist()
        entities = [{"label": f"class {k}", "box": box} for k, box in enumerate(boxes)]
        relations = [{"subject": k, "predicate": f"predicate {k}", "object": k + 1} for k in range(BOXES // 2)]
        lines.append(json.dumps({"image": i, "file": f"{i % files}.jpg", "entities": entities, "relations": relations}))
    path = folder / "train.jsonl"
    path.write_text("\n".join(lines))
    return path


class Crops(Dataset[Tensor]):
    """An item is all crops of an image, so the peer too decodes each image once."""

    def __init__(self, path: Path, size: int) -> None:
        self.folder, self.size = path.parent, size
        self.scenes = [json.loads(line) for line in path.read_text().splitlines()]

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> Tensor:
        scene = self.scenes[index]
        with Image.open(self.folder / scene.get("file", scene["image"])) as file:
            ImageOps.exif_transpose(file, in_place=True)
            image = file if file.mode == "RGB" else file.convert("RGB")
            crops = [
                np.asarray(image.crop(entity["box"]).resize((self.size, self.size), Image.Resampling.BILINEAR))
                for entity in scene["entities"]
            ]
        return torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).float().mul_(SCALE).add_(SHIFT)


def compare(programs: Path, case: str, path: Path, size: int) -> Comparison:
    cores = len(os.sched_getaffinity(0))
    crops = Crops(path, size)
    batch = min(64 // BOXES + 1, len(crops) // (2 * cores) or 1)
    loader = DataLoader(crops, batch_size=batch, collate_fn=torch.cat, num_workers=cores, persistent_workers=True)
    peer = time_call(lambda: sum(len(delivered) for delivered in loader))
    os.environ["LT_BENCH_DATA"] = str(path)
    ours = time_program(programs / "bench_loader", f"^crops/{size}/", cores)[f"crops/{size}"]
    return Comparison(case, "DataLoader, Pillow", ours, peer, 3)


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    for images, size, least, crop in SETS:
        case = f"loader, {images} JPEGs of {size[0]} x {size[1]} to crops of {crop}"
        if only in case:
            with tempfile.TemporaryDirectory() as folder:
                yield compare(programs, case, write_scenes(Path(folder), images, size, least), crop)
