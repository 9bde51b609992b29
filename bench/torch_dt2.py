"""DT2-ACBS in PyTorch: the reference that lt's network is tested against, and the peer that it is timed against.

Parameters have the names and shapes of a dt2 model file.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True)
class ResNet:
    blocks: tuple[int, int, int, int]
    bottleneck: bool = False
    width: int = 64
    small_stem: bool = False

    def channels(self, stage: int) -> int:
        return self.width if stage == 0 else (self.width << (stage - 1)) * (4 if self.bottleneck else 1)


RESNETS = {
    "tiny": ResNet((1, 1, 1, 1), width=32, small_stem=True),
    "resnet18": ResNet((2, 2, 2, 2)),
    "resnet50": ResNet((3, 4, 6, 3), bottleneck=True),
    "resnet101": ResNet((3, 4, 23, 3), bottleneck=True),
}


def convolution(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        outputs = 4 * width if bottleneck else width
        shapes = [(inputs, width, 3, stride), (width, width, 3, 1)]
        if bottleneck:
            shapes = [(inputs, width, 1, 1), (width, width, 3, stride), (width, outputs, 1, 1)]
        self.depth = len(shapes)
        for i, shape in enumerate(shapes, 1):
            self.add_module(f"conv{i}", convolution(*shape))
            self.add_module(f"bn{i}", nn.BatchNorm2d(shape[1]))
        self.downsample: nn.Module = nn.Identity()
        if stride != 1 or inputs != outputs:
            self.downsample = nn.Sequential(convolution(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))

    def forward(self, x: Tensor) -> Tensor:
        shortcut = self.downsample(x)
        for i in range(1, self.depth + 1):
            x = getattr(self, f"bn{i}")(getattr(self, f"conv{i}")(x))
            x = (x.add_(shortcut) if i == self.depth else x).relu_()
        return x


def layer(resnet: ResNet, stage: int) -> nn.Sequential:
    width = resnet.width << (stage - 1)
    first = Block(resnet.channels(stage - 1), width, 1 if stage == 1 else 2, resnet.bottleneck)
    rest = (Block(resnet.channels(stage), width, 1, resnet.bottleneck) for _ in range(resnet.blocks[stage - 1] - 1))
    return nn.Sequential(first, *rest)


class Trunk(nn.Module):
    def __init__(self, resnet: ResNet) -> None:
        super().__init__()
        self.conv1 = convolution(3, resnet.width, 3 if resnet.small_stem else 7, 2)
        self.bn1 = nn.BatchNorm2d(resnet.width)
        self.pool = nn.Identity() if resnet.small_stem else nn.MaxPool2d(3, 2, 1)
        self.layer1, self.layer2, self.layer3 = (layer(resnet, stage) for stage in (1, 2, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.layer3(self.layer2(self.layer1(self.pool(self.bn1(self.conv1(x)).relu_()))))

    def freeze(self, stages: int) -> None:
        for modules in [(self.conv1, self.bn1), (self.layer1,), (self.layer2,), (self.layer3,)][:stages]:
            for module in modules:
                module.requires_grad_(False).eval()


def fold_frozen_norms(model: nn.Module) -> None:
    """Folds each frozen batch norm into its convolution, as lt does."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (conv_name, conv), (norm_name, norm) in zip(children, children[1:], strict=False):  # noqa: RUF007
            if isinstance(norm, nn.BatchNorm2d) and not norm.training:
                parent.add_module(conv_name, nn.utils.fuse_conv_bn_eval(conv, norm).requires_grad_(False))
                parent.add_module(norm_name, nn.Identity())


class Branch(nn.Module):
    def __init__(self, resnet: ResNet, width: int) -> None:
        super().__init__()
        self.layer4 = layer(resnet, 4)
        self.projection = nn.Linear(resnet.channels(4), width)

    def forward(self, x: Tensor) -> Tensor:
        pooled = self.layer4(x).mean((2, 3), dtype=self.projection.weight.dtype)
        with torch.autocast(x.device.type, enabled=False):
            return self.projection(pooled)


class Head(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(inputs, 256)
        self.norm = nn.BatchNorm1d(256, affine=False)
        self.output = nn.Linear(256, 128)

    def forward(self, x: Tensor) -> Tensor:
        return self.output(self.norm(self.hidden(x)).relu_()).tanh_()


def geometry(subjects: Tensor, objects: Tensor) -> Tensor:
    s_size, o_size = ((boxes[:, 2:] - boxes[:, :2]).clamp(min=1) for boxes in (subjects, objects))
    ratio = o_size / s_size
    area = ratio.prod(1, keepdim=True)
    perimeter = o_size.sum(1, keepdim=True) / s_size.sum(1, keepdim=True)
    return torch.cat([(subjects - objects) / s_size.repeat(1, 2), ratio.flip(1), area, perimeter], 1)


@dataclass
class Batch:
    labels: Tensor
    predicates: Tensor
    geometry: Tensor
    images: Tensor | None = None
    ends: Tensor | None = None  # Without it, the entities are each relation's subject and object in turn.


class DT2(nn.Module):
    """The paper's network. The ResNet runs in bf16 if asked; the heads never do."""

    def __init__(
        self, classes: int, predicates: int, resnet: ResNet | None, frozen: int = 3, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.bf16 = False
        if resnet:
            self.trunk = Trunk(resnet)
            self.trunk.freeze(frozen)
            self.semantic = Branch(resnet, 256)
            self.appearance = Branch(resnet, 128)
            self.entity = nn.Linear(256, classes)
        self.embedding = nn.Embedding(classes, 128)
        self.dropout = nn.Dropout(dropout)
        self.geometry = nn.Linear(8, 8)
        self.head = Head(520 if resnet else 264)
        self.predicate = nn.Linear(128, predicates)

    def for_training(self, bf16: bool) -> "DT2":
        """At its fastest: channels last, and frozen norms folded."""
        self.bf16 = bf16
        fold_frozen_norms(self)
        return self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def for_inference(self) -> "DT2":
        """Likewise, with the ResNet's weights in bf16."""
        self.eval().for_training(bf16=True)
        for part in (self.trunk, self.semantic.layer4, self.appearance.layer4):
            part.bfloat16()
        return self

    def encode(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.bf16):
            shared = self.trunk(images)
            return self.semantic(shared).relu(), self.appearance(shared)

    def logits(self, batch: Batch) -> tuple[Tensor, Tensor | None]:
        vectors = self.dropout(self.embedding(batch.labels))
        entity_logits = None
        if batch.images is not None:
            semantic, appearance = self.encode(batch.images)
            entity_logits = self.entity(semantic)
            vectors = torch.cat([vectors, appearance], 1)
        ends = (vectors if batch.ends is None else vectors[batch.ends]).view(len(batch.predicates), -1)
        return self.predicate(self.head(torch.cat([ends, self.geometry(batch.geometry)], 1))), entity_logits

    def forward(self, batch: Batch) -> Tensor:
        predicate_logits, entity_logits = self.logits(batch)
        loss = functional.cross_entropy(predicate_logits, batch.predicates)
        return loss if entity_logits is None else loss + functional.cross_entropy(entity_logits, batch.labels)


def distilled_loss(
    student: Tensor, teacher: Tensor, labels: Tensor, alpha: float = 0.2, temperature: float = 10
) -> Tensor:
    log_q, log_p = ((logits / temperature).log_softmax(1) for logits in (student, teacher))
    soft = functional.kl_div(log_q, log_p, reduction="batchmean", log_target=True)
    return functional.cross_entropy(student, labels) + alpha * temperature**2 * soft


class StageTwo(nn.Module):
    """The losses of Algorithm 1 on cached features, for batches given as row numbers."""

    def __init__(self, pairs: Tensor, predicates: Tensor, entities: Tensor, labels: Tensor, ends: Tensor) -> None:
        super().__init__()
        self.pairs, self.predicates, self.entities, self.labels, self.ends = pairs, predicates, entities, labels, ends
        self.predicate = nn.Linear(pairs.shape[1], int(predicates.max()) + 1)
        self.teacher, self.student = (nn.Linear(entities.shape[1], int(labels.max()) + 1) for _ in range(2))

    def p_loss(self, rows: Tensor, beta: float = 1) -> Tensor:
        involved = self.ends[rows].flatten()
        own = functional.cross_entropy(self.predicate(self.pairs.index_select(0, rows)), self.predicates[rows])
        taught = functional.cross_entropy(self.teacher(self.entities.index_select(0, involved)), self.labels[involved])
        return own + beta * taught

    def e_loss(self, rows: Tensor, alpha: float = 0.2, temperature: float = 10) -> Tensor:
        features = self.entities.index_select(0, rows)
        with torch.no_grad():
            advice = self.teacher(features)
        return distilled_loss(self.student(features), advice, self.labels[rows], alpha, temperature)
