"""The samplers beside Boost, Abseil, PyTorch and NumPy. The peers get the same kind of data as samplers.cpp makes."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from timing import Comparison, time_call, time_program

ROWS = 1_000_000
WINDOW = 0.02
RANDOM = np.random.default_rng(0)

Draw = Callable[[int], object]


class Data:
    """Long-tailed labels, and every table that a peer can compute ahead of its draws."""

    def __init__(self, classes: int) -> None:
        shares = 0.01 ** np.linspace(0, 1, classes)
        _, self.labels = np.unique(RANDOM.choice(classes, ROWS, p=shares / shares.sum()), return_inverse=True)
        self.counts = np.bincount(self.labels)
        self.starts = np.cumsum(self.counts) - self.counts
        self.by_class = np.argsort(self.labels, kind="stable").astype(np.int32)
        self.weights = 1 / self.counts[self.labels]
        self.factors = np.maximum(1, np.sqrt(0.1 * ROWS / self.counts))[self.labels].reshape(-1, 8)

    def rows_of(self, classes: np.ndarray) -> np.ndarray:
        within = (RANDOM.random(len(classes)) * self.counts[classes]).astype(np.int64)
        return self.by_class[self.starts[classes] + within]

    def balanced(self, n: int) -> np.ndarray:
        return self.rows_of(RANDOM.integers(len(self.counts), size=n))


def uniform(n: int) -> np.ndarray:
    return RANDOM.integers(ROWS, size=n)


def multinomial(data: Data, replacement: bool = True) -> Draw:
    weights = torch.from_numpy(data.weights).float()
    return lambda n: torch.multinomial(weights, n, replacement)


def power(data: Data) -> Draw:
    ends = np.cumsum(np.sqrt(data.counts))
    return lambda n: data.rows_of(np.searchsorted(ends, RANDOM.random(n) * ends[-1]))


def weighted(data: Data) -> Draw:
    ends = np.cumsum(data.weights)
    return lambda n: np.searchsorted(ends, RANDOM.random(n) * ends[-1])


def mixture(data: Data, balanced_share: float) -> Draw:
    return lambda n: np.where(RANDOM.random(n) < balanced_share, data.balanced(n), uniform(n))


def in_turn(data: Data) -> Draw:
    return lambda n: np.column_stack([uniform(-(-n // 4)), data.balanced(-(-n // 4) * 3).reshape(-1, 3)]).ravel()


def per_class(data: Data, m: int) -> np.ndarray:
    """About a million draws. Unlike lt's, a visit that straddles two passes may repeat a row."""
    classes = len(data.counts)
    cycles = ROWS // (m * classes)
    passes = np.empty((classes, cycles * m), np.int32)
    for own, start, count in zip(passes, data.starts, data.counts, strict=True):
        rows = np.tile(data.by_class[start : start + count], (-(-len(own) // count), 1))
        own[:] = RANDOM.permuted(rows, axis=1, out=rows).ravel()[: len(own)]
    order = RANDOM.permuted(np.tile(np.arange(classes), (cycles, 1)), axis=1)
    return passes.reshape(-1, m).take(order * cycles + np.arange(cycles)[:, None], axis=0).ravel()


def repeated(factors: np.ndarray) -> np.ndarray:
    images = np.repeat(np.arange(len(factors)), (factors + RANDOM.random(len(factors))).astype(np.int64))
    RANDOM.shuffle(images)
    return images


def instance_flags(data: Data) -> Draw:
    drop = (0.9 * (1 - data.factors / data.factors.max(axis=1, keepdims=True))).astype(np.float32)
    images = RANDOM.integers(len(drop), size=ROWS)
    return lambda n: RANDOM.random((n, 8), np.float32) >= drop.take(images[:n], axis=0)


def independent(draw: Draw, batch: int) -> float:
    return time_call(lambda: draw(batch), WINDOW)


@cache
def slicing() -> float:
    order = np.arange(8)
    return time_call(lambda: order[2:3], WINDOW)


class Peers:
    """Seconds a batch for each kind of sampler. One that works in epochs pays for a slice and its share of an epoch."""

    def __init__(self, classes: int) -> None:
        self.data = Data(classes)
        self.epoch_seconds: dict[str, float] = {}

    def in_epochs(self, name: str, epoch: Callable[[], np.ndarray], batch: int) -> float:
        if name not in self.epoch_seconds:
            self.epoch_seconds[name] = time_call(epoch, WINDOW) / len(epoch())
        return slicing() + batch * self.epoch_seconds[name]

    def seconds(self, kind: str, batch: int) -> float:
        data = self.data
        draws: dict[str, Callable[[], Draw]] = {
            "replacement": lambda: uniform,
            "balanced": lambda: data.balanced,
            "weighted": lambda: weighted(data),
            "power": lambda: power(data),
            "progressive": lambda: mixture(data, 0.5),
            "mixture": lambda: mixture(data, 0.75),
            "in_turn": lambda: in_turn(data),
        }
        if kind == "short_shuffle":
            shares = data.weights / data.weights.sum()
            return independent(lambda n: RANDOM.choice(ROWS, n, replace=False, p=shares), batch)
        if kind in draws:
            return independent(draws[kind](), batch)
        repeats = partial(repeated, data.factors.max(axis=1))
        if kind == "bi_level":
            return self.in_epochs("repeat_factor", repeats, batch) + independent(instance_flags(data), batch)
        epochs: dict[str, Callable[[], np.ndarray]] = {
            "uniform": lambda: RANDOM.permutation(ROWS),
            "1_per_class": lambda: per_class(data, 1),
            "5_per_class": lambda: per_class(data, 5),
            "repeat_factor": repeats,
            "shuffle": lambda: np.argsort(RANDOM.standard_exponential(ROWS) / data.weights),
        }
        return self.in_epochs(kind, epochs[kind], batch)


@cache
def peers(classes: int) -> Peers:
    return Peers(classes)


@cache
def numpy_seconds(kind: str, classes: int, batch: int) -> float:
    """NumPy draws on one thread however many there are."""
    return peers(classes).seconds(kind, batch)


def torch_seconds(make: Callable[[Data], Draw], batch: int, threads: int) -> float:
    torch.set_num_threads(threads)
    return independent(make(peers(150).data), batch)


def cases(programs: Path, only: str) -> Iterator[Comparison]:
    @cache
    def native(kind: str, rows: int, classes: int, batch: int, threads: int = 1) -> float:
        name = f"{kind}/{rows}/{classes}/{batch}"
        window = 0.15 if kind == "shuffle" else WINDOW  # Several epochs, whose first draws do all the work.
        return time_program(programs / "bench_samplers", f"^{name}/", threads, window)[name]

    for rows in (30_000, ROWS, 30_000_000):
        shape = (rows, 150, 65536)
        if only in (case := f"balanced draws, {rows:,} rows"):
            yield Comparison(case, "Boost", native("balanced", *shape), native("boost", *shape), 5)
        if only in (case := f"weighted draws, {rows:,} rows"):
            seconds, peer = min((native(peer.lower(), *shape), peer) for peer in ("Boost", "Abseil"))
            yield Comparison(case, peer, native("weighted", *shape), seconds, 2)
    if only in (case := f"building the balanced sampler, {ROWS:,} rows"):
        yield Comparison(case, "Boost", native("build_balanced", ROWS, 150, 1), native("build_boost", ROWS, 150, 1), 10)

    beside_torch: list[tuple[str, str, Callable[[Data], Draw], int, float]] = [
        ("weighted", "multinomial", multinomial, ROWS, 30),
        ("shuffle", "multinomial", partial(multinomial, replacement=False), ROWS, 1),
        ("short_shuffle", "multinomial", partial(multinomial, replacement=False), 256, 1),
        ("uniform", "randperm", lambda _: torch.randperm, ROWS, 1),
    ]
    for threads in (1, 2):
        for kind, peer, make, batch, target in beside_torch:
            if only in (case := f"{kind}, {batch:,} of {ROWS:,} rows, {threads} thr."):
                ours = native(kind, ROWS, 150, batch, threads)
                yield Comparison(case, f"torch.{peer}", ours, torch_seconds(make, batch, threads), target)

    by_class = ("balanced", "power", "progressive", "1_per_class", "5_per_class", "repeat_factor", "bi_level")
    for kind in (*by_class, "uniform", "replacement", "weighted", "shuffle", "short_shuffle", "mixture", "in_turn"):
        shapes = [(150, 256)] if kind == "short_shuffle" else [(150, 1), (150, 256), (150, ROWS)]
        shapes += [(2, ROWS), (100_000, ROWS)] if kind in by_class else []
        for classes, batch in shapes:
            for threads in (1, 2):
                if only in (case := f"{kind}, {classes:,} classes, batch {batch:,}, {threads} thr."):
                    ours = native(kind, ROWS, classes, batch, threads)
                    yield Comparison(case, "NumPy", ours, numpy_seconds(kind, classes, batch), 1)
