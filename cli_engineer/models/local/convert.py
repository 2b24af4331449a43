"""Converts a SmolLM2 or SmolLM3 model from bfloat16 safetensors to a 4-bit GGUF file."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
from numpy.typing import NDArray

from cli_engineer.core.records.base import Json
from cli_engineer.errors import UsageError

Weights = NDArray[np.float32]


class _Family(NamedTuple):
    """What llama.cpp calls a family's network, and its way of cutting text."""

    architecture: str
    pre_tokenizer: str


_FAMILIES_BY_TYPE_AND_VOCABULARY = {
    ("llama", 49_152): _Family("llama", "smollm"),
    ("smollm3", 128_256): _Family("smollm3", "smaug-bpe"),
}


def convert(source: Path, weights: Sequence[Path], target: Path) -> None:
    """`source` is the folder that holds the model's configuration and its tokenizer."""
    config = json.loads((source / "config.json").read_bytes())
    family = _FAMILIES_BY_TYPE_AND_VOCABULARY.get((config.get("model_type"), config.get("vocab_size")))
    if family is None:
        raise UsageError("Only SmolLM2 and SmolLM3 models are converted here. Name a GGUF repository or file instead.")
    out = gguf.GGUFWriter(target, family.architecture, use_temp_file=True)
    _describe(out, config)
    _add_tokenizer(out, source, family)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, weight in chain.from_iterable(map(_tensors, weights)):
        layer_kind = name.split(".")[-2]
        if heads := rotary_heads.get(layer_kind):
            # The hub stores each head's rotary pairs as two halves; llama.cpp wants them adjacent.
            weight = weight.reshape(heads, 2, -1, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)
        precision = _precision_for(name, weight)
        gguf_name = str(names.get_name(name, try_suffixes=(".weight",)))
        out.add_tensor(gguf_name, gguf.quantize(weight, precision), raw_dtype=precision)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def _precision_for(name: str, weight: Weights) -> gguf.GGMLQuantizationType:
    if "embed_tokens" in name:  # also the output layer, where coarse weights hurt most
        return gguf.GGMLQuantizationType.Q8_0
    if weight.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    return gguf.GGMLQuantizationType.Q4_0


def _describe(out: gguf.GGUFWriter, config: Json) -> None:
    out.add_block_count(config["num_hidden_layers"])
    out.add_context_length(config["max_position_embeddings"])
    out.add_embedding_length(config["hidden_size"])
    out.add_feed_forward_length(config["intermediate_size"])
    out.add_head_count(config["num_attention_heads"])
    out.add_head_count_kv(config["num_key_value_heads"])
    out.add_rope_freq_base(config["rope_theta"])
    out.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    out.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(out: gguf.GGUFWriter, source: Path, family: _Family) -> None:
    """A control token never shows in a reply. Any other that was added, such as `<tool_call>`, has to."""
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    kinds = {}
    for added in tokenizer["added_tokens"]:
        vocabulary[added["content"]] = added["id"]
        kinds[added["content"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    tokens = sorted(vocabulary, key=vocabulary.get)
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre(family.pre_tokenizer)
    out.add_token_list(tokens)
    out.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(out, quiet=True)
    out.add_add_bos_token(False)


def _tensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """A safetensors file is the length of its header in eight bytes, that header as JSON, and then the data."""
    raw = np.memmap(path, dtype=np.uint8, mode="r")
    start = 8 + int(raw[:8].view(np.uint64)[0])
    entries = json.loads(bytes(raw[8:start]))
    entries.pop("__metadata__", None)
    for name, entry in entries.items():
        if entry["dtype"] != "BF16":
            raise UsageError(
                f"{path} holds {entry['dtype']} weights; only BF16 is converted. Name a GGUF file instead."
            )
        low, high = entry["data_offsets"]
        # A bfloat16 is the upper half of a float32.
        upper_halves = raw[start + low : start + high].view(np.uint16).astype(np.uint32)
        yield name, (upper_halves << 16).view(np.float32).reshape(entry["shape"])
