"""usage: check_label_studio.py DT2 SCENES. Checks both directions of `dt2 label --review` against label-studio-sdk.

The package validates the configuration and the tasks. It then builds annotations, which dt2 must read as meant.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from label_studio_sdk.converter.utils import convert_annotation_to_yolo_obb
from label_studio_sdk.label_interface import LabelInterface
from label_studio_sdk.label_interface.objects import AnnotationValue

program, source = sys.argv[1:]
scratch = tempfile.TemporaryDirectory()
folder = Path(scratch.name)


def label(scenes, out, *options):
    subprocess.run([program, "label", scenes, "--out", folder / out, *options], check=True, stdout=subprocess.DEVNULL)
    return {scene["image"]: scene for scene in map(json.loads, (folder / out).read_text().splitlines())}


first = label(source, "first.jsonl", "--review", "100")
interface = LabelInterface((folder / "first.tasks.xml").read_text())
interface.validate()
tasks = json.loads((folder / "first.tasks.json").read_text())
for task in tasks:
    assert interface.validate_task({"data": task["data"]})
    assert interface.validate_prediction(task["predictions"][0], return_errors=True) == []

# Each task keeps its regions, loses its first arrow, and gains a turned box whose arrow points back at another.
expected = []
for task in tasks:
    own, results = task["data"]["dt2"], task.pop("predictions")[0]["result"]
    size = {"original_width": own["width"], "original_height": own["height"]}
    name = next(iter(interface.get_control("label").labels))
    old, new = (
        interface.get_control("label").label(label=[name], x=x, y=20, width=15, height=10, rotation=30)
        for x in (20, 50)
    )
    old.add_relation(new, direction="left", label=["drawn"])
    built = AnnotationValue(completed_by=1, result=[old, new]).model_dump()
    results.remove(next(result for result in results if result["type"] == "relation"))
    built["result"] = results + [part for r in built["result"] for part in (r if isinstance(r, list) else [r])]
    assert interface.validate_annotation(built)
    task["annotations"] = [built]
    xs, ys = zip(*convert_annotation_to_yolo_obb({**new.value.model_dump(), **size}, normalize=False), strict=True)
    expected.append((own, [min(xs), min(ys), max(xs), max(ys)]))
(folder / "export.json").write_text(json.dumps(tasks))

second = label(folder / "first.jsonl", "second.jsonl", "--reviewed", folder / "export.json")
for own, box in expected:
    before, after = first[own["image"]], second[own["image"]]
    count = len(before["entities"])
    assert after["entities"][:count] == before["entities"]
    assert max(abs(a - b) for a, b in zip(after["entities"][-1]["box"], box, strict=True)) < 0.01
    assert after["relations"][-1] == {"subject": count + 1, "predicate": "drawn", "object": count}
    for number, asked in enumerate(own["relations"]):
        predicate = before["relations"][asked["position"]]["predicate"] if number > 0 else "no relation"
        assert after["relations"][asked["position"]] == {
            "subject": asked["subject"],
            "predicate": predicate,
            "object": asked["object"],
        }
print(f"{len(tasks)} tasks are valid, and their annotations came back as meant.")
