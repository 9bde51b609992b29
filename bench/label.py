"""Fit and predict of the default label model beside Snorkel's, on the same votes. Ours must be as accurate.

Run as a program on VOTES.npy and PROBABILITIES.npy, it is the Snorkel side: it prints its seconds and peak bytes.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
from timing import Comparison, time_call, time_program

THREADS = 2
CROWD = "ten million votes of 100,000 sources"
PEAK_OF_COMMAND = (
    "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


@dataclass(frozen=True)
class Case:
    rows: int
    functions: int
    classes: int
    first_share: float = 0
    time_target: float = 1
    memory_target: float = 1

    def __str__(self) -> str:
        skew = f", one at {self.first_share:.0%}" if self.first_share else ""
        return f"{self.rows} x {self.functions}, {self.classes} classes{skew}"

    def write(self, path: Path) -> np.ndarray:
        """Saves the votes of independent functions that abstain on 30% of the rows, and returns the truth."""
        random = np.random.default_rng(0)
        shape = (self.rows, self.functions)
        others = random.integers(1 if self.first_share else 0, self.classes, self.rows)
        truth = np.where(random.random(self.rows) < self.first_share, 0, others)
        wrong = (truth[:, None] + random.integers(1, self.classes, shape)) % self.classes
        votes = np.where(random.random(shape) < random.uniform(0.55, 0.9, self.functions), truth[:, None], wrong)
        np.save(path, np.where(random.random(shape) < 0.7, votes, -1).astype(np.int32))
        return truth


CASES = (
    Case(1_000_000, 10, 20, time_target=20, memory_target=10),
    Case(1_000_000, 10, 20, first_share=0.9, time_target=20, memory_target=10),
    Case(100, 3, 2),
    Case(2000, 10, 2),
    Case(2000, 100, 5),
)


@dataclass(frozen=True)
class MemoryComparison(Comparison):
    """Its two figures are bytes."""

    def __str__(self) -> str:
        sizes = f"{self.our_seconds / 2**20:>7.0f} MiB{self.peer_seconds / 2**20:>7.0f} MiB"
        return f"{self.case:<58}{self.peer:<24}{sizes}{self.ratio:>8.2f}{self.target:>8.3g}"


def run_snorkel(votes_file: str, out: str) -> None:
    from snorkel.labeling.model import LabelModel

    votes = np.load(votes_file)

    def fit_and_predict() -> np.ndarray:
        model = LabelModel(cardinality=int(votes.max()) + 1, verbose=False)
        model.fit(votes, seed=0, progress_bar=False)
        return np.asarray(model.predict_proba(votes))

    LabelModel(verbose=False).fit(np.array([[0, 1, 1], [1, 1, 0]]), n_epochs=1, progress_bar=False)  # Loads PyTorch.
    start = time.perf_counter()
    probabilities = fit_and_predict()
    seconds = time.perf_counter() - start
    if seconds < 1:
        seconds = min(seconds, time_call(fit_and_predict))
    np.save(out, probabilities)
    print(seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def peak_bytes(command: list[str]) -> int:
    """A child's peak starts from its parent's, so a small parent measures it."""
    return 1024 * int(subprocess.check_output([sys.executable, "-S", "-c", PEAK_OF_COMMAND, *command]).split()[-1])


def write_crowd(path: Path) -> None:
    """A long CSV in which ten of 100,000 workers give each of a million items one of five labels."""
    random = np.random.default_rng(0)
    items = np.repeat(np.arange(1_000_000), 10)
    workers = random.integers(0, 100_000, items.size)
    right = random.random(items.size) < random.uniform(0.55, 0.9, 100_000)[workers]
    labels = (random.integers(0, 5, 1_000_000)[items] + np.where(right, 0, random.integers(1, 5, items.size))) % 5
    with path.open("w") as file:
        file.write("item,source,label\n")
        file.writelines(map("i{},w{},{}\n".format, items.tolist(), workers.tolist(), labels.tolist()))


def time_crowd(programs: Path, folder: Path) -> Iterator[Comparison]:
    """Snorkel needs a dense table of these votes, which would take 400 GB, so a budget stands in for it."""
    write_crowd(folder / "votes.csv")
    command = [str(programs / "dt2"), "combine", str(folder / "votes.csv"), "--out", str(folder / "out.csv"), "--quiet"]
    with mock.patch.dict(os.environ, OMP_NUM_THREADS=str(THREADS)):
        start = time.perf_counter()
        peak = peak_bytes(command)
        seconds = time.perf_counter() - start
    yield Comparison(f"dt2 combine, {CROWD}", "A budget", seconds, 10, 1)
    yield MemoryComparison(f"peak memory, {CROWD}", "A budget", peak, 10**9, 1)


def compare(case: Case, programs: Path, folder: Path) -> Iterator[Comparison]:
    votes, ours, theirs = (folder / f"{name}.npy" for name in ("votes", "ours", "theirs"))
    truth = case.write(votes)
    with mock.patch.dict(os.environ, LT_VOTES=str(votes), OMP_NUM_THREADS=str(THREADS)):
        seconds, peak = map(float, subprocess.check_output([sys.executable, __file__, votes, theirs]).split())
        library = time_program(programs / "bench_label", "combine", THREADS)["combine"]
        command = [str(programs / "dt2"), "combine", str(votes), "--out", str(ours), "--overwrite"]
        whole = time_call(partial(subprocess.check_output, command))
        our_peak = peak_bytes(command)

    voted = (np.load(votes) >= 0).any(1)
    our_accuracy, their_accuracy = ((np.load(path).argmax(1) == truth)[voted].mean() for path in (ours, theirs))
    if our_accuracy < their_accuracy - case.rows**-0.5:
        raise AssertionError(f"{case}: our accuracy is {our_accuracy:.4f}, but Snorkel's is {their_accuracy:.4f}")
    yield Comparison(f"label model, {case}", "Snorkel", library, seconds, case.time_target)
    yield Comparison(f"dt2 combine, {case}", "Snorkel, without files", whole, seconds, 1)
    yield MemoryComparison(f"peak memory, {case}", "Snorkel", our_peak, peak, case.memory_target)


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    for case in CASES:
        if any(only in f"{kind}, {case}" for kind in ("label model", "dt2 combine", "peak memory")):
            with tempfile.TemporaryDirectory() as folder:
                yield from (row for row in compare(case, programs, Path(folder)) if only in row.case)
    if any(only in f"{kind}, {CROWD}" for kind in ("dt2 combine", "peak memory")):
        with tempfile.TemporaryDirectory() as folder:
            yield from (row for row in time_crowd(programs, Path(folder)) if only in row.case)


if __name__ == "__main__":
    run_snorkel(*sys.argv[1:])
