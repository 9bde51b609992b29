"""The pretrained signals of docs/signals.md in transformers: the tests' reference, and the peer for timing.

    python bench/torch_signals.py MODEL SCENES.jsonl

times the language model on the class pairs and the predicates of a scene file.
"""

import json
import math
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import torch
import transformers
from PIL import Image

Pair = tuple[str, str]
Ids = tuple[int, ...]
BATCH = 48


@torch.no_grad()
def language_scores(name: str, pairs: Sequence[Pair], predicates: Sequence[str]) -> torch.Tensor:
    """Like dt2, it runs each distinct sentence once, in batches without padding."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    masked = transformers.AutoConfig.from_pretrained(name).architectures[0].endswith("ForMaskedLM")
    model = (transformers.AutoModelForMaskedLM if masked else transformers.AutoModelForCausalLM).from_pretrained(name)
    names = {word for pair in pairs for word in pair} | {f"{predicate} the" for predicate in predicates} | {"is"}
    texts = [f" {word}" for word in names] + ["The", "It", "."]
    ids = {text.strip(): tuple(tokenizer.encode(text.replace("_", " "), add_special_tokens=False)) for text in texts}
    asked: dict[Ids, list[tuple[int, int, int, int]]] = defaultdict(list)

    def ask(cell: int, left: Ids, answer: Ids, right: Ids = (), sign: int = 1) -> None:
        if masked:
            blanks = (tokenizer.mask_token_id,) * len(answer)
            sentence, start = (tokenizer.cls_token_id, *left, *blanks, *right, tokenizer.sep_token_id), len(left) + 1
        else:
            sentence, start = (model.config.bos_token_id, *left, *answer[:-1]), len(left)
        asked[sentence] += [(cell, start + i, token, sign) for i, token in enumerate(answer)]

    triplets = [(ids[s], ids[f"{p} the"], ids[o]) for s, o in pairs for p in predicates]
    for cell, (subject, link, thing) in enumerate(triplets):
        if masked:
            ask(cell, ids["The"], subject, ids["is"] + link + thing + ids["."])
            ask(cell, ids["The"] + subject + ids["is"] + link, thing, ids["."])
        else:
            ask(cell, ids["The"] + subject + ids["is"], link + thing)
            ask(cell, ids["It"] + ids["is"], link, sign=-1)

    scores = torch.zeros(len(triplets))
    for length in {len(sentence) for sentence in asked}:
        sentences = [sentence for sentence in asked if len(sentence) == length]
        for first in range(0, len(sentences), BATCH):
            batch = sentences[first : first + BATCH]
            for sentence, logits in zip(batch, model(torch.tensor(batch)).logits, strict=True):
                cells, positions, tokens, signs = torch.tensor(asked[sentence]).T
                read, which = positions.unique(return_inverse=True)
                scores.index_add_(0, cells, signs * logits[read].log_softmax(-1)[which, tokens])
    return scores.view(len(pairs), -1)


@torch.no_grad()
def text_embeddings(name: str, texts: Sequence[str]) -> torch.Tensor:
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    inputs = tokenizer(list(texts), padding=True, truncation=True, max_length=77, return_tensors="pt")
    states = transformers.AutoModel.from_pretrained(name)(**inputs).last_hidden_state
    return torch.nn.functional.normalize((states * inputs.attention_mask[..., None]).sum(1))


def square(image: Image.Image, box: Sequence[float], fill: tuple[int, ...]) -> Image.Image:
    low = [max(math.floor(value), 0) for value in box[:2]]
    high = [min(math.ceil(value), extent) for value, extent in zip(box[2:], image.size, strict=True)]
    crop = image.convert("RGB").crop((low[0], low[1], high[0], high[1]))
    side = max(crop.size)
    padded = Image.new("RGB", (side, side), fill)
    padded.paste(crop, ((side - crop.width) // 2, (side - crop.height) // 2))
    return padded


def pixel_values(name: str, image: Image.Image, boxes: Sequence[Sequence[float]]) -> torch.Tensor:
    processor = transformers.AutoImageProcessor.from_pretrained(name, use_fast=False)
    fill = tuple(int(255 * mean + 0.5) for mean in processor.image_mean)
    cropping = getattr(processor, "do_center_crop", False)
    whole = {"size": {side: processor.crop_size[side] for side in ("height", "width")}} if cropping else {}
    return processor([square(image, box, fill) for box in boxes], return_tensors="pt", **whole).pixel_values


def main(name: str, scenes: str) -> None:
    graphs = [json.loads(line) for line in Path(scenes).read_text().splitlines()]
    relations = [(graph["entities"], relation) for graph in graphs for relation in graph["relations"]]
    pairs = sorted({(named[r["subject"]]["label"], named[r["object"]]["label"]) for named, r in relations})
    predicates = sorted({r["predicate"] for _, r in relations} - {None})
    start = time.perf_counter()
    language_scores(name, pairs, predicates)
    print(f"{len(pairs)} pairs, {len(predicates)} predicates: {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
