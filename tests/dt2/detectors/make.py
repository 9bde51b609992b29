"""Writes this folder's detectors, in the layouts of real exports. Each finds the red and the blue part of its input."""

import json
from pathlib import Path

import onnx
import torch

FOLDER = Path(__file__).parent


def extent(mask):
    """Centre x, centre y, width and height of the true pixels."""
    ends = []
    for axis in (0, 1):
        hit = mask.float().amax(axis)
        size = hit.sum()
        ends.append((hit.argmax().float() + size / 2, size))
    return torch.stack([ends[0][0], ends[1][0], ends[0][1], ends[1][1]])


def red_and_blue(images):
    red, green, blue = images[0, 0], images[0, 1], images[0, 2]
    return extent(red - torch.maximum(green, blue) > 0.5), extent(blue - torch.maximum(green, red) > 0.5)


class Yolo(torch.nn.Module):
    """Red at 0.9, a duplicate of it, the same box as blue at 0.3, a doubtful box, and blue with the padding's score."""

    def __init__(self, layout):
        super().__init__()
        self.layout = layout

    def forward(self, images):
        red, blue = red_and_blue(images)
        boxes = torch.stack([red + 0.5, red, red, red / 2, blue])
        scores = torch.tensor([[0.8, 0], [0.9, 0.1], [0, 0.3], [0.2, 0], [0, 0]])
        scores = scores + torch.tensor([[0, 0]] * 4 + [[0, 1.0]]) * images[0, 1, 0, 0]
        if self.layout == "columns":
            return torch.cat([boxes, scores], 1).T[None]
        if self.layout == "rows":
            objectness = torch.full((5, 1), 0.9)
            return torch.cat([boxes, objectness, scores / objectness], 1)[None]
        corners = torch.cat([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2], 1)
        return torch.cat([corners, scores.amax(1, True), scores.argmax(1, True).float()], 1)[None, 1:]


class RtDetr(torch.nn.Module):
    """Red at 0.9, and blue with a score that padding would change. Boxes are fractions of the input."""

    def forward(self, images):
        boxes = torch.stack(red_and_blue(images)) / torch.tensor([64, 48, 64, 48])
        scores = torch.stack([torch.tensor(0.9), 0.7 - images[0, 1, 0, 0]])
        return torch.cat([boxes, scores[:, None], torch.tensor([[0.0], [1]])], 1)[None]


class Detr(torch.nn.Module):
    """Red's logit is the first input value, blue's is the input's width over 32, and a third query is no object."""

    def __init__(self, heeds_mask):
        super().__init__()
        self.heeds_mask = heeds_mask

    def forward(self, pixel_values, pixel_mask):
        ones = pixel_mask[0].float() if self.heeds_mask else torch.ones_like(pixel_values[0, 0])
        width, height = ones[0].sum(), ones[:, 0].sum()
        red, blue = red_and_blue(pixel_values / 4)
        boxes = torch.stack([blue, red, red]) / torch.stack([width, height, width, height])
        best = torch.stack([width / 32, pixel_values[0, 0, 0, 0], 3 * pixel_mask.float().mean()])
        return (torch.tensor([[0, 1.0, 0], [1, 0, 0], [0, 0, 1]]) * best[:, None])[None], boxes[None]


def export(model, path, inputs, outputs, dynamic, metadata):
    axes = {name: {inputs[name].dim() - 2: "height", inputs[name].dim() - 1: "width"} for name in dynamic}
    path.parent.mkdir(exist_ok=True)
    names = {"input_names": list(inputs), "output_names": outputs}
    torch.onnx.export(model, tuple(inputs.values()), path, dynamo=False, dynamic_axes=axes, **names)
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in metadata.items()})
    onnx.save(graph, path)


frame = torch.zeros(1, 3, 48, 64)
classes = {0: "red", 1: 'a"b <script>'}
for layout, about in {
    "columns": {"task": "detect", "names": classes},
    "rows": {"names": list(classes.values())},
    "finished": {"task": "detect", "imgsz": [48, 64]},
}.items():
    dynamic = ["images"] if "imgsz" in about else []
    export(Yolo(layout), FOLDER / f"yolo-{layout}.onnx", {"images": frame}, ["output0"], dynamic, about)
about = {"description": "Ultralytics rt-detr-l model ", "task": "detect", "names": classes, "end2end": False}
export(RtDetr(), FOLDER / "rt-detr.onnx", {"images": frame}, ["output0"], [], about)

given = {"pixel_values": frame, "pixel_mask": torch.ones(1, 64, 64, dtype=torch.int64)}
export(Detr(heeds_mask=False), FOLDER / "detr/model.onnx", given, ["logits", "pred_boxes"], ["pixel_values"], {})
given["pixel_mask"] = torch.ones(1, 48, 64, dtype=torch.int64)
export(Detr(heeds_mask=True), FOLDER / "detr/masked.onnx", given, ["logits", "pred_boxes"], list(given), {})
resizing = {"size": {"shortest_edge": 32, "longest_edge": 100}, "image_mean": [0.4, 0.5, 0.5], "image_std": [0.25] * 3}
for name, content in {"config": {"model_type": "detr", "id2label": classes}, "preprocessor_config": resizing}.items():
    (FOLDER / f"detr/{name}.json").write_text(json.dumps(content) + "\n")
