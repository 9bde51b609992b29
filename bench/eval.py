"""Scoring beside SGBench, on one thread, on generated images of Visual Genome's shape. Both must give the same figures.

The protocols differ on overlapping boxes, repeated rows and IoUs near 0.5, so the images have none of those.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from timing import Comparison, time_call, time_program

IMAGES = 5000  # As many as its validation split has.
CLASSES, PREDICATES, TRIPLETS, DETECTIONS = 150, 50, 100, 80
KS = (20, 50, 100)
TARGET = 20

Figures = dict[str, float]


@dataclass
class Graph:
    boxes: np.ndarray
    labels: np.ndarray
    triplets: np.ndarray  # Subject, object and predicate; the best first.

    def scene(self, image: int, scores: list[float] | None = None) -> str:
        entities = [{"label": f"class {c}", "box": box} for c, box in self.entities()]
        relations = [{"subject": s, "predicate": f"predicate {p}", "object": o} for s, o, p in self.triplets.tolist()]
        for relation, score in zip(relations, scores or [], strict=False):
            relation["score"] = score
        return json.dumps({"image": image, "entities": entities, "relations": relations}, separators=(",", ":")) + "\n"

    def entities(self) -> Iterator[tuple[int, list[float]]]:
        return zip(self.labels.tolist(), self.boxes.tolist(), strict=True)


def draw_image(random: np.random.Generator, detected: bool) -> tuple[Graph, Graph]:
    """About 12 true boxes and 7 true relations, and up to 100 predictions with one predicate a pair."""

    def long_tailed(classes: int, count: int) -> np.ndarray:
        shares = 1 / np.arange(1, classes + 1)
        return random.choice(classes, count, p=shares / shares.sum())

    count = 4 + random.poisson(8)
    total = DETECTIONS if detected else count
    corners = 100.0 * np.column_stack(np.divmod(random.permutation(100)[:total], 10))
    boxes = np.hstack([corners, corners + random.integers(60, 90, (total, 2))])
    labels = long_tailed(CLASSES, total)
    pairs = random.permutation(np.argwhere(~np.eye(count, dtype=bool)))[: 1 + random.poisson(6)]
    truth = Graph(boxes[:count], labels[:count], np.column_stack([pairs, long_tailed(PREDICATES, len(pairs))]))

    scores = random.random((total, total))
    predicates = long_tailed(PREDICATES, total * total).reshape(total, total)
    subjects, objects, known = truth.triplets[random.random(len(pairs)) < 0.6].T
    scores[subjects, objects] **= 0.02 if detected else 0.5
    predicates[subjects, objects] = known
    np.fill_diagonal(scores, -1)
    best = np.divmod(np.argsort(-scores, axis=None)[: min(TRIPLETS, total * (total - 1))], total)
    if detected:
        boxes = (boxes + random.uniform(0, 4, boxes.shape)).round(2)
        labels = np.where(random.random(total) < 0.7, labels, long_tailed(CLASSES, total))
    return truth, Graph(boxes, labels, np.column_stack([*best, predicates[best]]))


def write_files(folder: Path, images: list[tuple[Graph, Graph]], random: np.random.Generator) -> None:
    (folder / "test.jsonl").write_text("".join(truth.scene(i) for i, (truth, _) in enumerate(images)))
    with (folder / "predictions.jsonl").open("w") as file:
        for i, (_, predicted) in enumerate(images):
            file.write(predicted.scene(i, sorted(random.random(TRIPLETS).tolist(), reverse=True)))

    annotations: list[dict[str, Any]] = []
    predictions: list[dict[str, Any]] = []
    for i, (truth, predicted) in enumerate(images):
        boxes = [{"category_id": c, "bbox": box} for c, box in truth.entities()]
        annotations.append({"image_id": str(i), "annotations": boxes, "relations": truth.triplets.tolist()})
        boxes = [{"category": c, "bbox": box} for c, box in predicted.entities()]
        predictions.append({"id": str(i), "annotation": boxes, "triplets": predicted.triplets.tolist()})
    ids = dict.fromkeys(map(str, range(len(images))))  # SGBench would search a list once for each image.
    data = {"data": annotations, "test_image_ids": ids, "predicate_classes": list(range(PREDICATES))}
    for name, content in (("truth.json", data), ("predictions.json", {"version": 1, "images": predictions})):
        (folder / name).write_text(json.dumps(content, separators=(",", ":")))


def peer_in_memory(images: list[tuple[Graph, Graph]]) -> Figures:
    """R and mR alone, from triplets that are already ranked. lt also ranks them, and gives its other figures."""
    import sgbench

    recalls: dict[str, list[Any]] = {f"{name}@{k}": [] for name in ("R", "mR") for k in KS}
    for truth, predicted in images:
        mapping = sgbench.match_instances(truth.boxes, truth.labels, predicted.boxes, predicted.labels)
        matched = sgbench.remap_triplets(mapping, predicted.triplets)
        for k in KS:
            recalls[f"R@{k}"].append(sgbench.recall(k, False, truth.triplets, matched, PREDICATES))
            recalls[f"mR@{k}"].append(sgbench.recall(k, True, truth.triplets, matched, PREDICATES))
    return {key: np.nanmean(values, axis=0).mean() for key, values in recalls.items()}


def peer_from_files(folder: Path) -> Figures:
    from sgbench.file import evaluate

    with warnings.catch_warnings(action="ignore"):  # Its predicate rank is a mean of nothing here.
        return evaluate(folder / "truth.json", folder / "predictions.json")


def ours_from_files(programs: Path, folder: Path) -> Figures:
    command: list[str | Path] = [
        programs / "dt2",
        "eval",
        folder / "test.jsonl",
        folder / "predictions.jsonl",
        "--json",
    ]
    return json.loads(subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"}))


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    # SGBench asks for NumPy 1, which would slow the other peers, so it cannot be in requirements.txt. It runs on 2.
    subprocess.check_call([sys.executable, "-m", "pip", "install", "-q", "--no-deps", "sgbench==1.0.0"], stdout=2)
    for task in ("PredCls", "SGDet"):
        in_memory, from_files = (
            f"scoring {task} {source}, {IMAGES:,} images" for source in ("in memory", "from files")
        )
        if only not in in_memory and only not in from_files:
            continue
        random = np.random.default_rng(0)
        images = [draw_image(random, task == "SGDet") for _ in range(IMAGES)]
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_files(folder, images, random)
            ours = ours_from_files(programs, folder)
            for case, peer in (
                (in_memory, partial(peer_in_memory, images)),
                (from_files, partial(peer_from_files, folder)),
            ):
                if only not in case:
                    continue
                theirs = peer()
                for key in (f"{figure}@{k}" for figure in ("R", "mR") for k in KS):
                    if not math.isclose(ours[key], 100 * theirs[key], abs_tol=1e-5):
                        raise RuntimeError(f"{case}: {key} is {ours[key]}, and SGBench's is {100 * theirs[key]}")
                if case == in_memory:
                    os.environ["LT_BENCH_SCENES"] = name
                    seconds = time_program(programs / "bench_eval", "score", 1)["score"]
                else:
                    seconds = time_call(partial(ours_from_files, programs, folder))
                yield Comparison(case, "SGBench", seconds, time_call(peer), TARGET)
