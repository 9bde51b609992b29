"""The whole picture on one GPU: the tests, and then lt beside PyTorch, cuDNN, Thrust and a plain copy."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import gpu_checks
import torch
import train
from timing import Comparison, repeating, time_calls
from torch import Tensor
from torch.nn import functional
from torch_dt2 import DT2, RESNETS, distilled_loss

DEVICE = "cuda"
# Crop size, and relations a step, of two crops each.
NETWORKS = {"resnet101": (256, 64), "resnet50": (224, 128), "resnet18": (64, 128)}
FEATURE_BATCHES = 8
STAGE_TWO = (403_160, 749_159, 20, 100)  # VG150's relations and entities; the rounds, and the steps of a phase.
LOSSES = ((300, 150), (4096, 1000), (8192, 32_000))
ROWS, DRAWS = (10**6, 10**8), 10**6
BATCH = 256
# Of ResNet-50 at 224 pixels: the input's side and channels, the filters, their size, and the stride.
LAYERS = (
    (224, 3, 64, 7, 2),
    (56, 64, 64, 3, 1),
    (56, 64, 256, 1, 1),
    (56, 256, 64, 1, 1),
    (28, 128, 512, 1, 1),
    (28, 256, 256, 3, 2),
    (14, 256, 256, 3, 1),
    (14, 256, 1024, 1, 1),
    (14, 1024, 256, 1, 1),
    (7, 512, 512, 3, 1),
)
STREAMED = (56, 192)  # Side and channels.
# The bytes that each kernel must read and write for a value.
TRAFFIC = {
    "statistics": 2,
    "normalise": 6,
    "gradient_sums": 8,
    "norm_gradient": 6,
    "max_pool": 2.5,
    "standardise": 3,
    "adam": 28,
}


class Ours:
    """The program of cuda/work.cpp."""

    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def ask(self, *words: object) -> None:
        assert self.process.stdin and self.process.stdout
        print(*words, file=self.process.stdin, flush=True)
        if not self.process.stdout.readline():
            raise RuntimeError(f"bench_gpu failed at: {words}")

    def time(self, *work: object) -> float:
        torch.cuda.empty_cache()
        self.ask(*work)
        seconds = time_calls(self.ask, warm_up=3)
        self.ask()
        return seconds

    @cache  # noqa: B019
    def seconds_a_byte(self) -> float:
        side, channels = STREAMED
        return self.time("streaming", "copy", BATCH, side, side, channels) / (4 * BATCH * side * side * channels)


def time_torch(step: Callable[[], object]) -> float:
    def repeat(calls: int) -> None:
        repeating(step)(calls)
        torch.cuda.synchronize()

    return time_calls(repeat, warm_up=3)  # A compiled function records its graphs in its second call.


def with_graphs(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    compiled = torch.compile(function, mode="reduce-overhead", dynamic=False)

    def call(*arguments: Tensor) -> Tensor:
        torch.compiler.cudagraph_mark_step_begin()
        return compiled(*arguments)

    return call


def against_torch(
    case: str, ours: float, make: Callable[[train.Wrap], train.Step], target: float, eager_target: float = 0
) -> Iterator[Comparison]:
    torch.compiler.reset()
    peers = {}
    for peer, wrap in (("PyTorch eager", train.eager), ("PyTorch compiled", with_graphs)):
        with torch.device(DEVICE):  # It slows each call, so it ends before the timing.
            step = make(wrap)
        peers[peer] = time_torch(step)
    fastest = min(peers, key=peers.__getitem__)
    yield Comparison(case, fastest, ours, peers[fastest], target)
    if eager_target:
        yield Comparison(f"{case}, against eager", "PyTorch eager", ours, peers["PyTorch eager"], eager_target)


def stage1(backbone: str, case: str, ours: Ours) -> Iterator[Comparison]:
    crop, relations = NETWORKS[backbone]
    make = partial(train.stage1, backbone, (crop, relations, 3), True)
    yield from against_torch(case, ours.time("stage1", backbone, crop, relations), make, 1.3, 2)


def features(backbone: str, case: str, ours: Ours) -> Iterator[Comparison]:
    crop, relations = NETWORKS[backbone]

    def make(wrap: train.Wrap) -> train.Step:
        model = DT2(train.CLASSES, train.PREDICATES, RESNETS[backbone]).for_inference()
        crops = torch.randint(256, (FEATURE_BATCHES, 2 * relations, crop, crop, 3), dtype=torch.uint8)
        standardise = train.standardiser()
        encode = wrap(lambda batch: torch.cat(model.encode(standardise(batch)), 1))
        return torch.no_grad()(lambda: torch.cat([encode(batch).clone() for batch in crops]))

    yield from against_torch(case, ours.time("features", backbone, crop, 2 * relations, FEATURE_BATCHES), make, 1.5)


def stage2(case: str, ours: Ours) -> Iterator[Comparison]:
    """lt's time is a whole call's, with its samplers' tables, divided by the rounds."""
    relations, entities, rounds, steps = STAGE_TWO
    seconds = ours.time("stage2", relations, entities, rounds, steps, steps) / rounds
    yield from against_torch(case, seconds, partial(train.stage2, relations, entities, steps), 5, 20)


def loss(rows: int, classes: int, case: str, ours: Ours) -> Iterator[Comparison]:
    def make(wrap: train.Wrap) -> train.Step:
        student, teacher = (torch.rand(rows, classes) - 0.5 for _ in range(2))
        labels = torch.randint(classes, (rows,))
        student.requires_grad_()
        run = wrap(lambda: distilled_loss(student, teacher, labels))
        return lambda: torch.autograd.grad(run(), student)

    seconds = ours.time("loss", rows, classes)
    yield from against_torch(case, seconds, make, 2)
    if (rows, classes) == LOSSES[-1]:
        yield Comparison(f"{case}, bandwidth", "a copy", seconds, 12 * rows * classes * ours.seconds_a_byte(), 0.8)


def draws(rows: int, case: str, ours: Ours) -> Iterator[Comparison]:
    peers = [("Thrust search", ours.time("draws", "thrust", rows, DRAWS), 2)]
    if rows <= 2**24:  # The limit of torch.multinomial.
        weights = torch.rand(rows, device=DEVICE)
        peers.append(("torch.multinomial", time_torch(lambda: torch.multinomial(weights, DRAWS, True)), 5))
    for kind in ("balanced", "weighted"):
        seconds = ours.time("draws", kind, rows, DRAWS)
        yield from (Comparison(f"{case}, {kind}", peer, seconds, theirs, target) for peer, theirs, target in peers)


def layer(shape: tuple[int, int, int, int, int], case: str, ours: Ours) -> Iterator[Comparison]:
    side, channels, filters, kernel, stride = shape

    def tensor(*size: int) -> Tensor:
        return (torch.rand(size, device=DEVICE) - 0.5).to(torch.bfloat16, memory_format=torch.channels_last)

    def seconds(kind: str) -> float:
        return ours.time("layer", kind, BATCH, side, side, channels, filters, kernel, stride)

    x, weights = tensor(BATCH, channels, side, side), tensor(filters, channels, kernel, kernel)
    forward = partial(functional.conv2d, x, weights, None, stride, kernel // 2)
    settings = (None, [stride] * 2, [kernel // 2] * 2, [1, 1], False, [0, 0], 1)
    backward = partial(torch.ops.aten.convolution_backward, forward(), x, weights, *settings)
    passes: dict[str, train.Step] = {
        "forward": forward,
        "data": lambda: backward([True, False, False]),
        "weights": lambda: backward([False, True, False]),
    }
    is_stem = channels == 3
    for kind, step in passes.items():
        if not (is_stem and kind == "data"):
            yield Comparison(f"{case}, {kind}", "cuDNN", seconds(kind), time_torch(step), 1)
    if not is_stem:
        separate, epilogues = seconds("separate"), seconds("epilogues")
        yield Comparison(f"{case}, epilogues", "lt unfused", epilogues, separate, 1)
        yield Comparison(f"{case}, prologues", "lt with epilogues", seconds("prologues"), epilogues, 1)


def streaming(kind: str, case: str, ours: Ours) -> Iterator[Comparison]:
    side, channels = STREAMED
    ideal = TRAFFIC[kind] * BATCH * side * side * channels * ours.seconds_a_byte()
    yield Comparison(case, "a copy", ours.time("streaming", kind, BATCH, side, side, channels), ideal, 0.8)


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable[[str, Ours], Iterator[Comparison]]


def timed_cases() -> Iterator[Case]:
    """Those for which PyTorch compiles a ResNet, and takes minutes, come last."""
    for shape in LAYERS:
        side, channels, filters, kernel, stride = shape
        yield Case(
            f"layer {side} x {side} x {channels} to {filters}, {kernel} x {kernel} / {stride}", partial(layer, shape)
        )
    yield from (Case(f"kernel {kind}", partial(streaming, kind)) for kind in TRAFFIC)
    yield from (Case(f"draws from {rows:,} rows", partial(draws, rows)) for rows in ROWS)
    yield from (Case(f"loss {rows} x {classes}", partial(loss, rows, classes)) for rows, classes in LOSSES)
    yield Case("stage 2, a round", stage2)
    for backbone, (crop, _) in reversed(NETWORKS.items()):
        yield Case(f"features, {backbone} at {crop}", partial(features, backbone))
        yield Case(f"stage 1, {backbone} at {crop}", partial(stage1, backbone))


@contextmanager
def started(program: Path) -> Iterator[Ours]:
    with subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield Ours(process)


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    program = programs / "bench_gpu"
    if not program.exists() or subprocess.run([program], stdin=subprocess.DEVNULL).returncode == 77:
        print("Skipped gpu: it needs nvcc, and a GPU of compute capability 8.0 or later.", file=sys.stderr)
        return
    print(f"On {torch.cuda.get_device_name()}, beside PyTorch {torch.__version__}", file=sys.stderr)
    yield from gpu_checks.tests(programs, only)
    yield from gpu_checks.runs(programs, only, DEVICE)
    torch.backends.cudnn.benchmark = True
    with started(program) as ours:
        for case in timed_cases():
            if only in case.name:
                yield from case.run(case.name, ours)
