"""Write a Llama-shaped model with a byte-level tokenizer as a file that llama-server loads."""

import json

import gguf
import numpy as np


def write_gguf(name, path):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
    writer = gguf.GGUFWriter(path, arch="llama")
    _describe_shape(writer, model.config)
    _describe_tokenizer(writer, AutoTokenizer.from_pretrained(name))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, model.config.num_hidden_layers)
    for key, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if key.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights[_rotary_order(len(weights), model.config.head_dim)]
        # They stay in float32, since a portable build of llama.cpp is slow to widen float16.
        writer.add_tensor(names.get_name(key.removesuffix(".weight")) + ".weight", weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _rotary_order(rows, head_size):
    """transformers rotates dimension i with i + half, and llama.cpp rotates neighbours."""
    head, place = np.divmod(np.arange(rows), head_size)
    return head * head_size + place // 2 + place % 2 * (head_size // 2)


def _describe_shape(writer, config):
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _describe_tokenizer(writer, tokenizer):
    kinds = [gguf.TokenType.NORMAL] * len(tokenizer)
    for number in tokenizer.added_tokens_decoder:
        kinds[number] = gguf.TokenType.CONTROL
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    writer.add_token_types(kinds)
    writer.add_token_merges(list(map(" ".join, merges)))
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)
