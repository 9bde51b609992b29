"""Stage 1 of `dt2 train` on two single-threaded MPI ranks, beside one, with the default recipe."""

import math
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from loader import write_scenes
from timing import Comparison

IMAGES = 64  # Of 11 boxes each.
RUNS = (("resnet18", 64, 16), ("resnet18", 256, 16), ("resnet50", 64, 5))  # Backbone, batch and epochs.
ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def stage_one(programs: Path, data: Path, backbone: str, batch: int, epochs: int, ranks: int) -> float:
    """The seconds that dt2 reports, which include writing the stage's checkpoint."""
    settings = f"--overwrite --device cpu --sampling srs --backbone {backbone} --batch {batch} --epochs {epochs}"
    run = subprocess.run(
        ["mpirun", "-n", str(ranks), programs / "dt2", "train", data, "--out", data.parent / "run", *settings.split()],
        env=os.environ | ALLOW_ROOT | {"OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    found = re.search(r"Stage 1: 100% in ([\d.]+) s", run.stderr)
    if run.returncode != 0 or not found:
        raise RuntimeError(f"{backbone} on {ranks} ranks failed: {run.stderr}")
    return float(found[1])


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    for backbone, batch, epochs in RUNS:
        case = f"stage 1 on two ranks, {backbone}, batch {batch}"
        if only not in case:
            continue
        with tempfile.TemporaryDirectory() as folder:
            data = write_scenes(Path(folder), IMAGES, (640, 480), 0.05)
            best = {1: math.inf, 2: math.inf}
            for ranks in (1, 2) * 3:
                best[ranks] = min(best[ranks], stage_one(programs, data, backbone, batch, epochs, ranks))
        yield Comparison(case, "one rank", best[2], best[1], 1.7)
