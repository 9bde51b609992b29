"""Time and peak memory of the default `dt2 train --backbone none` as the vocabulary grows and the images stay."""

import json
import random
import tempfile
from collections.abc import Iterator
from pathlib import Path

from scale import GB, Cost, measure
from timing import Comparison

IMAGES = 3000
BOXES = 10
RELATIONS = 4
CLASSES_A_PREDICATE = 6
SMALL, LARGE = 1500, 5000


def write_scenes(path: Path, predicates: int) -> None:
    """Classes and predicates take turns, so that all occur."""
    seeded = random.Random(0)
    with path.open("w") as file:
        for image in range(IMAGES):
            entities = []
            for i in range(image * BOXES, (image + 1) * BOXES):
                x, y = seeded.randrange(500), seeded.randrange(400)
                box = [x, y, x + seeded.randrange(10, 140), y + seeded.randrange(10, 80)]
                entities.append({"label": f"c{i % (CLASSES_A_PREDICATE * predicates)}", "box": box})
            relations = [
                {"subject": 2 * i, "predicate": f"p{(image * RELATIONS + i) % predicates}", "object": 2 * i + 1}
                for i in range(RELATIONS)
            ]
            print(json.dumps({"image": image, "entities": entities, "relations": relations}), file=file)


def train(programs: Path, predicates: int) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        scenes = Path(name) / "train.jsonl"
        write_scenes(scenes, predicates)
        return measure(programs / "dt2", "train", scenes, "--out", Path(name) / "run", "--backbone", "none")


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    first, second = (f"train with {predicates} predicates" for predicates in (SMALL, LARGE))
    if only not in first and only not in second:
        return
    small = train(programs, SMALL)
    yield from small.against(first, "limit", Cost(60, 2 * GB))
    if only in second:
        yield from train(programs, LARGE).against(second, "linear; limit", Cost(small.seconds * LARGE / SMALL, 2 * GB))
