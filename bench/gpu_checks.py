"""The part of gpu.py that runs whole programs: the tests, the sanitizers, and dt2 on the robot set in LT_DATA."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from timing import Comparison

SANITIZER = ["compute-sanitizer", "--error-exitcode", "1", "--report-api-errors", "no", "--tool"]
HUGE_TEST = "cuda_convolution/the_last_image*"  # Of 8 GiB, which is too slow under a sanitizer.
PEER = Path(__file__).with_name("torch_trainer.py")
EPOCHS = 16
MARGIN = 1.5  # Points of accuracy: twice the deviation between seeds.


@dataclass(frozen=True)
class Check(Comparison):
    """Its ratio is 1 if it holds, and otherwise 0."""

    found: str = ""

    @classmethod
    def of(cls, case: str, holds: bool, found: str = "") -> "Check":
        return cls(case, "", 1, holds, 1, found)

    def __str__(self) -> str:
        return f"{self.case:<58}{self.found:<46}{'ok' if self.ratio else 'FAILED':>8}"


def tests(programs: Path, only: str) -> Iterator[Comparison]:
    suite = [str(programs / "test_suite_cuda"), "--color_output=no"]
    commands = {"test the suite": suite} | {
        f"test under {tool}": [*SANITIZER, tool, *suite, f"--run_test=!{HUGE_TEST}"]
        for tool in ("memcheck", "racecheck")
    }
    for case, command in commands.items():
        if only not in case:
            continue
        if shutil.which(command[0]):
            yield Check.of(case, subprocess.run(command, stdout=sys.stderr).returncode == 0)
        else:
            print(f"Skipped {case}: there is no {command[0]}.", file=sys.stderr)


@dataclass(frozen=True)
class Trainer:
    program: Path
    data: Path
    folder: Path

    def run(self, *arguments: object) -> str:
        done = subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr)
        return done.stdout

    def train(self, name: str, *settings: object) -> float:
        start = time.perf_counter()
        self.run("train", self.data, "--out", self.folder / name, "--backbone", "tiny", *settings)
        return time.perf_counter() - start

    def predict(self, name: str, *settings: str) -> Path:
        out = self.folder / f"{name}{''.join(settings)}.jsonl"
        self.run("predict", self.folder / name, self.data, "--task", "sgcls", "--out", out, "--overwrite", *settings)
        return out

    def accuracy(self, name: str) -> float:
        return float(json.loads(self.run("eval", self.data, self.predict(name), "--json"))["entity_accuracy"])

    def disagreement(self, name: str) -> float:
        """The largest gap between the devices in the score of an entity, or of an image's nth best triplet."""

        def scores(device: str) -> list[float]:
            lines = self.predict(name, "--device", device, "--precision", "fp32").read_text().splitlines()
            return [
                score
                for scene in map(json.loads, lines)
                for part in (scene["entities"], sorted(scene["relations"], key=lambda r: -r.get("score", 1))[:20])
                for score in (item.get("score", 1) for item in part)
            ]

        return max(abs(a - b) for a, b in zip(scores("cpu"), scores("cuda"), strict=True))


def peer_time(data: Path, device: str, wanted: float) -> tuple[str, float]:
    """The wall time of PyTorch's first run that is as accurate, as its epochs double."""
    for epochs in (EPOCHS, 2 * EPOCHS, 4 * EPOCHS):
        command = [sys.executable, str(PEER), str(data), device, str(epochs)]
        start = time.perf_counter()
        accuracy = float(subprocess.check_output([*command, "eager"]))
        seconds = time.perf_counter() - start
        if accuracy >= wanted - MARGIN:
            break
    else:
        return f"PyTorch, only {accuracy:.1f}%", seconds
    start = time.perf_counter()
    try:
        subprocess.run([*command, "compiled"], check=True, stdout=subprocess.DEVNULL, timeout=seconds)
    except subprocess.TimeoutExpired:
        return "PyTorch eager", seconds
    return "PyTorch compiled", time.perf_counter() - start


def runs(programs: Path, only: str, device: str) -> Iterator[Comparison]:
    if only not in "robot":
        return
    data = Path(os.environ.get("LT_DATA", "")) / "robot"
    if not data.is_dir():
        print("Skipped robot: LT_DATA names no folder with that set.", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory() as folder:
        dt2 = Trainer(programs / "dt2", data, Path(folder))
        seconds = dt2.train("bf16", "--device", "cuda", "--epochs", EPOCHS)
        dt2.train("fp32", "--device", "cuda", "--epochs", EPOCHS, "--precision", "fp32")
        dt2.train("cpu", "--device", "cpu", "--epochs", 1)
        bf16, fp32 = dt2.accuracy("bf16"), dt2.accuracy("fp32")
        yield Check.of("robot, bf16 as accurate as fp32", bf16 >= fp32 - MARGIN, f"{bf16:.1f}% and {fp32:.1f}%")
        for name, device_name in (("bf16", "GPU"), ("cpu", "CPU")):
            gap = dt2.disagreement(name)
            yield Check.of(f"robot, the {device_name}'s model on both devices", gap < 0.01, f"scores within {gap:.1e}")
    peer, theirs = peer_time(data, device, bf16)
    yield Comparison("robot, dt2 train --backbone tiny", peer, seconds, theirs, 3)
