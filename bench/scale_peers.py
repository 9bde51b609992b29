"""Plain Python loaders for scale.py: PART FOLDER OUT. Each prints its splits' sizes, and checks nothing."""

import json
import sys
from pathlib import Path
from typing import Any

Splits = dict[str, list[dict[str, Any]]]


def load_h5(folder: Path) -> Splits:
    import h5py
    import numpy as np

    with h5py.File(folder / "VG-SGG.h5") as file:
        tables = {name: file[name][:] for name in file}
    boxes = tables["boxes_1024"].astype(float)
    boxes[:, :2] = np.trunc(boxes[:, :2] - boxes[:, 2:] / 2)
    boxes[:, 2:] += boxes[:, :2]
    images = json.loads((folder / "image_data.json").read_text())
    columns = ("split", "img_to_first_box", "img_to_last_box", "img_to_first_rel", "img_to_last_rel")
    splits: Splits = {"train": [], "val": [], "test": []}
    for image, split, box, last_box, row, last_row in zip(images, *(tables[c].tolist() for c in columns), strict=True):
        width, height = image["width"], image["height"]
        own, rows = slice(max(box, 0), last_box + 1), slice(max(row, 0), last_row + 1)
        name = "test" if split == 2 else "val" if row >= 0 and len(splits["val"]) < 5000 else "train"
        splits[name].append(
            {
                "entities": np.clip(boxes[own] * (max(width, height) / 1024), 0, [width, height] * 2),
                "labels": tables["labels"][own],
                "relations": tables["relationships"][rows] - box,
                "predicates": tables["predicates"][rows],
            }
        )
    return splits


def load_scenes(folder: Path) -> Splits:
    return {file.stem: list(map(json.loads, file.read_text().splitlines())) for file in folder.glob("*.jsonl")}


def convert_raw(folder: Path, out: Path) -> Splits:
    sizes = {image["image_id"]: image for image in json.loads((folder / "image_data.json").read_text())}
    scenes = []
    for image in json.loads((folder / "relationships.json").read_text()):
        positions: dict[int, int] = {}
        entities: list[dict[str, Any]] = []
        relations = []
        for row in image["relationships"]:
            for end in (row["subject"], row["object"]):
                if positions.setdefault(end["object_id"], len(entities)) == len(entities):
                    box = [end["x"], end["y"], end["x"] + end["w"], end["y"] + end["h"]]
                    entities.append({"label": (end.get("name") or end["names"][0]).lower(), "box": box})
            ends = {key: positions[row[key]["object_id"]] for key in ("subject", "object")}
            relations.append(ends | {"predicate": row["predicate"].lower()})
        size = {key: sizes[image["image_id"]][key] for key in ("width", "height")}
        scenes.append({"image": image["image_id"], **size, "entities": entities, "relations": relations})
    with out.open("w") as file:
        file.writelines(json.dumps(scene) + "\n" for scene in scenes)
    return {"all": scenes}


def main() -> None:
    part, folder, out = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3])
    splits = convert_raw(folder, out) if part == "raw" else {"h5": load_h5, "scenes": load_scenes}[part](folder)
    sizes = {
        name: {"images": len(scenes)} | {key: sum(len(s[key]) for s in scenes) for key in ("entities", "relations")}
        for name, scenes in splits.items()
    }
    print(json.dumps(sizes))


if __name__ == "__main__":
    main()
