"""Writes what a release of dt2 stores, and the results that it gives, for tests/dt2/released.cpp.

usage: make.py DT2 FOLDER, where DT2 is the program of that release. A release's folder never changes afterwards.
"""

import gzip
import json
import math
import random
import shutil
import signal
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROGRAM, OUT = (Path(name).resolve() for name in sys.argv[1:3])
RESUMED = "--backbone none --epochs 12 --rounds 1 --batch 64"


def dt2(arguments):
    subprocess.run([PROGRAM, *arguments.split()], cwd=WORK, check=True)


def header_of(path):
    with path.open("rb") as file:
        return json.loads(file.read(struct.unpack("<Q", file.read(8))[0]))


def floats(values):
    return struct.pack(f"<{len(values)}f", *values)


def keep(source, name):
    (OUT / f"{name}.safetensors.gz").write_bytes(gzip.compress((WORK / source).read_bytes(), mtime=0))


def write_features(split):
    """Six numbers for each box, from its label and its shape."""
    values = []
    for line in (WORK / f"data/{split}.jsonl").read_text().splitlines():
        for entity in json.loads(line)["entities"]:
            x1, y1, x2, y2 = entity["box"]
            seeded = random.Random(entity["label"])
            values += [*(seeded.gauss(0, 1) for _ in range(4)), x2 - x1, y2 - y1]
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': ({len(values) // 6}, 6), }}".ljust(117) + "\n"
    (WORK / f"data/{split}.npy").write_bytes(b"\x93NUMPY\1\0\x76\0" + header.encode() + floats(values))


def write_repeating_resnet():
    """Convolutions whose weights repeat, so that a model that keeps them compresses to a tenth."""
    seeded = random.Random(0)
    pattern = [seeded.gauss(0, 1) for _ in range(251)]
    header, data = {}, b""
    for name, tensor in header_of(WORK / "demo/run/model.safetensors").items():
        if not name.startswith(("trunk.", "semantic.layer4.")):
            continue
        shape = tensor["shape"]
        if len(shape) == 4:
            scale = math.sqrt(2 / math.prod(shape[1:]))
            values = [scale * pattern[i % len(pattern)] for i in range(math.prod(shape))]
        else:
            values = [name.endswith(("weight", "var")) + seeded.uniform(-0.1, 0.1) for _ in range(shape[0])]
        offsets = [len(data), len(data) + 4 * len(values)]
        header[name.split(".", 1)[1]] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        data += floats(values)
    text = json.dumps(header).encode()
    (WORK / "repeating.safetensors").write_bytes(struct.pack("<Q", len(text)) + text + data)


def leave_checkpoint():
    checkpoint = WORK / "stopped/checkpoint.safetensors"
    command = [PROGRAM, *f"train data --out stopped --checkpoint-every 0 {RESUMED}".split()]
    with subprocess.Popen(command, cwd=WORK) as run:
        while not checkpoint.exists() or int(header_of(checkpoint)["__metadata__"]["first.steps"]) < 20:
            time.sleep(0.001)
        run.send_signal(signal.SIGTERM)
    assert any(name.startswith("first.means.") for name in header_of(checkpoint)), "stage 1 had ended; try again"
    keep(checkpoint, "checkpoint")


with tempfile.TemporaryDirectory() as folder:
    WORK = Path(folder)
    dt2("demo --out demo")
    shutil.copytree(WORK / "demo/data", WORK / "data")
    for split, count in (("train", 40), ("test", 2)):
        scenes = WORK / f"data/{split}.jsonl"
        scenes.write_text("".join(scenes.read_text().splitlines(keepends=True)[:count]))
        write_features(split)
    write_repeating_resnet()

    (OUT / "data/images").mkdir(parents=True)
    for name in (
        "train.jsonl",
        "test.jsonl",
        "vocabulary.json",
        "test.npy",
        *(f"images/test-000{i}.jpg" for i in "01"),
    ):
        shutil.copy(WORK / "data" / name, OUT / "data" / name)
    tiny = "--backbone tiny --crop-size 16 --weights repeating.safetensors --learning-rate 1e-12 --epochs 1 --rounds 2"
    for name, training, prediction in (
        ("boxes", RESUMED, ""),
        ("features", "--features data --recipe paper --sampling srs", "--task sgcls --features data"),
        ("pixels", tiny, "--task sgcls --precision fp32"),
    ):
        dt2(f"train data --out {name} {training}")
        dt2(f"predict {name} data --top 5 --out {name}.jsonl {prediction}")
        keep(f"{name}/model.safetensors", name)
        shutil.copy(WORK / f"{name}.jsonl", OUT)
    leave_checkpoint()
