"""Makes the tiny random models of tests/dt2/models, and records what transformers and Pillow compute with them.

The graphs come from Optimum's exporter, which pins an older transformers, so run this in an environment of its own:
pip install optimum-onnx onnxruntime pillow && python tests/reference/record_signals.py
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import tokenizers
import torch
import transformers as tf
from optimum.exporters.onnx import main_export
from PIL import Image

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from torch_signals import language_scores, pixel_values, square, text_embeddings

OUT = Path(__file__).parents[1] / "dt2" / "models"
CORPUS = [
    "The person is riding the horse, and the dog is next to the person.",
    "It is on the table; the cup isn't under the table. They're holding 12 kites!",
    "The traffic light is above the street. A café, a naïve piñata: 猫在桌子上, кошка на столе, γάτα.",
] * 2
TEXTS = [
    "",
    " ",
    "The person is riding the horse.",
    "  two  spaces\tand a tab\n\nbetween  ",
    "It's THE DOG'S; they'll've 1234.5% (a+b)=$c_d~",
    "Café cafe\u0301 NAÏVE İstanbul Straße ǅ ﬁ",
    "猫在桌子上 ねこ 고양이 Кошка НА столе ΓΆΤΑΣ قطة बिल्ली",  # noqa: RUF001
    "no\u00a0break\u3000wide\u200bzero\u180emongolian\u0085next\x00nul\x7f\ufffd",
    "«quoted» — dash… ¿qué? 🐈‍⬛ ½²",
    "[MASK] [SEP] <|endoftext|>",
    "the" * 40 + " eeeeeee",
]
PAIRS = [("person", "horse"), ("traffic light", "street"), ("person", "café"), ("dog", "person")]
PREDICATES = ["on", "next_to", "riding", "kick"]
BOXES = [[0, 0, 61, 47], [10.5, 3.2, 19.1, 44], [-8, 30, 90, 36], [20, 20, 25, 24]]
BERT = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
GPT2 = {"n_embd": 8, "n_inner": 8, "n_layer": 1, "n_head": 2, "n_positions": 80, "bos_token_id": 0, "eos_token_id": 0}
VISION = {**BERT, "image_size": 16, "patch_size": 4}


def train_tokenizers(work):
    pieces = tokenizers.BertWordPieceTokenizer()
    pieces.train_from_iterator(CORPUS, vocab_size=150, show_progress=False)
    bert = tf.BertTokenizerFast(*pieces.save_model(work))

    bpe = tokenizers.ByteLevelBPETokenizer()
    bpe.train_from_iterator(CORPUS, vocab_size=330, special_tokens=["<|endoftext|>"], show_progress=False)
    gpt2 = tf.GPT2TokenizerFast(*bpe.save_model(work))

    bpe = tokenizers.ByteLevelBPETokenizer(lowercase=True, end_of_word_suffix="</w>")
    bpe.train_from_iterator(" ".join(CORPUS).split(), vocab_size=380, show_progress=False)
    vocabulary, merges = bpe.save_model(work)
    ends = {f"{letter}</w>" for letter in tokenizers.pre_tokenizers.ByteLevel.alphabet()}
    words = [*sorted(bpe.get_vocab().keys() | ends), "<|startoftext|>", "<|endoftext|>"]
    Path(vocabulary).write_text(json.dumps({word: i for i, word in enumerate(words)}))
    return bert, gpt2, tf.CLIPTokenizerFast(vocabulary, merges)


def randomised(model):
    """Weights large enough that every input changes the output."""
    for weight in model.parameters():
        weight.data.normal_(std=0.6)
    return model.eval()


def shrink(source, target):
    """Copies a graph without the names of its inner values, which outweigh these weights."""
    model = onnx.load(source)
    graph = model.graph
    short = {port.name: port.name for port in [*graph.input, *graph.output]} | {"": ""}
    for weight in graph.initializer:
        weight.name = short.setdefault(weight.name, f"{len(short):x}")
    for node in graph.node:
        node.name = ""
        for names in (node.input, node.output):
            names[:] = [short.setdefault(name, f"{len(short):x}") for name in names]
    del graph.value_info[:]
    target.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, target)


def export(work, name, task, parts, graphs="."):
    """Returns the folder from which transformers loads the same model."""
    source, exported = Path(work, name), Path(work, name + "-onnx")
    for part in parts:
        part.save_pretrained(source)
    main_export(str(source), exported, task=task, do_validation=False)
    for graph in exported.glob("*.onnx"):
        shrink(graph, OUT / name / graphs / graph.name)
    for file in ("config.json", "tokenizer.json", "preprocessor_config.json"):
        if (source / file).exists():
            write_json(OUT / name / file, json.loads((source / file).read_text()))
    return str(source)


def write_json(path, value):
    path.write_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n")


def flat(values):
    return [round(value, 5) for value in values.flatten().tolist()]


def readable(tokenizer, ids):
    text = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return re.sub("\ufffd+", "\ufffd", text).strip(" \t\n\r\f\v")


def record_tokens(tokenizer):
    ids = [tokenizer.encode(text, split_special_tokens=True) for text in TEXTS]
    return {"ids": ids, "decoded": [readable(tokenizer, row) for row in ids]}


def record_clip(work, tokenizer, image):
    ends = {"bos_token_id": tokenizer.bos_token_id, "eos_token_id": tokenizer.eos_token_id}
    text = {**BERT, "vocab_size": len(tokenizer), **ends}
    model = randomised(tf.CLIPModel(tf.CLIPConfig(text_config=text, vision_config=VISION, projection_dim=6)))
    model.logit_scale.data.fill_(np.log(100))
    processor = tf.CLIPImageProcessor(size=16, crop_size=16)
    source = export(work, "clip", "zero-shot-image-classification", [model, tokenizer, processor])
    for tower, inputs, output in [
        ("text", ["input_ids", "attention_mask"], "text_embeds"),
        ("vision", ["pixel_values"], "image_embeds"),
    ]:
        part = Path(work, f"{tower}_model.onnx")
        onnx.utils.extract_model(OUT / "clip" / "model.onnx", part, inputs, [output])
        shrink(part, OUT / "clip-towers" / part.name)
    prompts = [f"{s} is {p} {o}".replace("_", " ") for s, o in PAIRS for p in PREDICATES]
    out = model(
        pixel_values=pixel_values(source, image, BOXES), **tokenizer(prompts, padding=True, return_tensors="pt")
    )
    own = out.logits_per_image.view(len(BOXES), len(PAIRS), -1).diagonal().T
    return {"clip_embeddings": flat(out.image_embeds), "clip_scores": flat(own)}


def record_captioner(work, tokenizer, image):
    config = tf.VisionEncoderDecoderConfig.from_encoder_decoder_configs(
        tf.ViTConfig(**VISION), tf.GPT2Config(**GPT2, vocab_size=len(tokenizer)), decoder_start_token_id=0
    )
    processor = tf.ViTImageProcessor(size=16)
    processor.save_pretrained(work)
    pixels = pixel_values(work, image, BOXES)
    lengths = set()
    while len(lengths) < 3 or max(lengths) < 20:  # Draws until captions end at different steps, and one never does.
        model = randomised(tf.VisionEncoderDecoderModel(config))
        model.decoder.lm_head.weight.data[0] *= 2
        ids = model.generate(pixels, max_new_tokens=20, eos_token_id=0, pad_token_id=0)
        lengths = set((ids != 0).sum(1).tolist())
    export(work, "captioner", "image-to-text", [model, tokenizer, processor], "onnx")
    first = torch.nn.functional.normalize(model.encoder(pixels).last_hidden_state[:, 0])
    return {"captions": [readable(tokenizer, row) for row in ids], "vit_embeddings": flat(first)}


def record(work):
    bert, gpt2, clip = train_tokenizers(work)
    y, x = np.mgrid[:47, :61]
    image = Image.fromarray(np.stack([x * 4, (x // 7 + y // 5) % 2 * 255, x * y % 256], -1).astype(np.uint8))
    image.save(OUT / "scene.png")
    config = tf.BertConfig(**BERT, vocab_size=len(bert), max_position_embeddings=80)
    masked = export(work, "masked", "fill-mask", [randomised(tf.BertForMaskedLM(config)), bert], "onnx")
    encoder = export(work, "encoder", "feature-extraction", [randomised(tf.BertModel(config)), bert], "onnx")
    model = randomised(tf.GPT2LMHeadModel(tf.GPT2Config(**GPT2, vocab_size=len(gpt2))))
    causal = export(work, "causal", "text-generation-with-past", [model, gpt2])
    export(work, "causal-without-past", "text-generation", [model, gpt2])
    squares = [square(image, box, (10, 200, 90)) for box in BOXES]
    return {
        "texts": TEXTS,
        "tokens": {"masked": record_tokens(bert), "causal": record_tokens(gpt2), "clip": record_tokens(clip)},
        "bilinear": flat(np.stack([each.resize((9, 7), Image.Resampling.BILINEAR) for each in squares])),
        "bicubic": flat(np.stack([each.resize((9, 7), Image.Resampling.BICUBIC) for each in squares])),
        "masked": flat(language_scores(masked, PAIRS, PREDICATES)),
        "causal": flat(language_scores(causal, PAIRS, PREDICATES)),
        "text_embeddings": flat(text_embeddings(encoder, [*CORPUS[:3], " ".join(CORPUS), "", "dog"])),
        "sentences": [*CORPUS[:3], " ".join(CORPUS), "", "dog"],
        "minilm": flat(text_embeddings("sentence-transformers/all-MiniLM-L6-v2", TEXTS[:9])[:, :16]),
        **record_clip(work, clip, image),
        **record_captioner(work, gpt2, image),
    }


if __name__ == "__main__":
    torch.manual_seed(0)
    shutil.rmtree(OUT, ignore_errors=True)
    OUT.mkdir()
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        write_json(OUT / "recorded.json", record(folder))
