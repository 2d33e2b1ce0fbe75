#!/bin/sh
# Prepares DIR/bin/llama-server, DIR/model.gguf and DIR/template.jinja for the opt-in test against a real model.
# Needs micromamba and python3. Whatever DIR already holds is not fetched again.
set -eu

if [ $# -ne 1 ]; then
    echo "usage: $0 DIR" >&2
    exit 64
fi
for program in micromamba python3; do
    if ! command -v "$program" >/dev/null; then
        echo "$program is not on PATH: install it, then run this again" >&2
        exit 1
    fi
done
mkdir -p -- "$1"
dir=$(cd -- "$1" && pwd)

if [ ! -x "$dir/bin/llama-server" ]; then
    micromamba create --yes --quiet --prefix "$dir/llama" --override-channels --channel conda-forge \
        'llama.cpp=*=cpu*' >&2
    mkdir -p "$dir/bin"
    ln -sf ../llama/bin/llama-server "$dir/bin/llama-server"
fi

# llama.cpp's own converter is not in its package and needs PyTorch. One small Llama needs only its `gguf` library.
if [ ! -f "$dir/model.gguf" ]; then
    python3 -m venv "$dir/python"
    "$dir/python/bin/pip" install --quiet gguf huggingface_hub safetensors ml_dtypes >&2
    "$dir/python/bin/python" - "$dir" >&2 <<'PYTHON'
import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
out = Path(sys.argv[1])
source = out / "source"
for name in ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]:
    hf_hub_download(MODEL, name, local_dir=source)
config = json.loads((source / "config.json").read_bytes())
tokenizer = json.loads((source / "tokenizer.json").read_bytes())
heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}

writer = gguf.GGUFWriter(out / "model.partial", "llama")
writer.add_name(MODEL)
writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(heads["attn_q"])
writer.add_head_count_kv(heads["attn_k"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
control = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if t in control else gguf.TokenType.NORMAL for t in tokens])
gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in load_file(source / "model.safetensors").items():
    name = names.get_name(name, try_suffixes=[".weight"])
    if count := heads.get(name.split(".")[-2]):
        # Transformers keeps a head's rotary pairs in two halves; llama.cpp wants them side by side.
        tensor = tensor.reshape(count, 2, -1, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    writer.add_tensor(name, tensor.astype("float32").astype("float32" if tensor.ndim == 1 else "float16"))

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
(out / "model.partial").rename(out / "model.gguf")
PYTHON
fi

# The model was taught to call tools in this form, but its own template has no place for them.
cat >"$dir/template.jinja" <<'JINJA'
{%- for message in messages %}
{{- '<|im_start|>' + ('user' if message.role == 'tool' else message.role) + '\n' }}
{%- if message.role == 'tool' %}{{ '<tool_response>\n' + message.content + '\n</tool_response>' }}
{%- elif message.content %}{{ message.content }}
{%- endif %}
{%- if loop.first and tools %}
{{- '\n\nYou have access to the following tools:\n<tools>' + tools | tojson + '</tools>\n\n' }}
{{- 'To call one, reply in exactly this format:\n<tool_call>\n{"name": "tool", "arguments": {"argument": "value"}}\n</tool_call>' }}
{%- endif %}
{%- for call in message.tool_calls or [] %}
{{- '<tool_call>\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson + '}\n</tool_call>' }}
{%- endfor %}
{{- '<|im_end|>\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}
JINJA

echo "$dir/bin/llama-server"
echo "$dir/model.gguf"
