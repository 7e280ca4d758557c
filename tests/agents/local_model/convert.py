"""convert.py MODEL PATH: downloads a SmolLM2 model and writes it as 8-bit GGUF."""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import snapshot_download

model, path = sys.argv[1:]
wanted = ["config.json", "tokenizer.json", "model.safetensors"]
folder = Path(snapshot_download(f"HuggingFaceTB/{model}", allow_patterns=wanted))
config, tokenizer = (json.loads((folder / name).read_text()) for name in wanted[:2])
heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

partial = Path(f"{path}.partial")
writer = gguf.GGUFWriter(partial, "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["q_proj"])
writer.add_head_count_kv(heads["k_proj"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
special = {token["content"] for token in tokenizer["added_tokens"]}
tokens = sorted(vocabulary, key=vocabulary.get)
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([3 if token in special else 1 for token in tokens])
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

data = (folder / wanted[2]).read_bytes()
start = 8 + int.from_bytes(data[:8], "little")
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, entry in json.loads(data[8:start]).items():
    if name == "__metadata__":
        continue
    first, last = (start + offset for offset in entry["data_offsets"])
    halves = numpy.frombuffer(data[first:last], numpy.uint16)  # bfloat16
    tensor = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])
    if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs rotary dimensions differently
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if tensor.ndim == 2 else gguf.GGMLQuantizationType.F32
    target = names.get_name(name, try_suffixes=[".weight"])
    writer.add_tensor(target, gguf.quantize(tensor, kind), raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
partial.rename(path)
