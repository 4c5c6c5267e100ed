"""Saves a tiny random model of each family, in BF16, into a folder of its name.

Usage: tiny_models.py DIR
"""

import sys
from pathlib import Path

import torch
import transformers

# 192 is no multiple of 128, so FP8 tiles are partial and integer groups must shrink.
LAYERS = {
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}
ENCODER = LAYERS | {"vocab_size": 96, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2}
DECODER = ENCODER | {"num_key_value_heads": 2, "head_dim": 32}
VISION = LAYERS | {"image_size": 16, "patch_size": 8}
ROUTING = {"num_experts_per_tok": 2}
SEQ2SEQ = {
    "vocab_size": 96,
    "d_model": 128,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 192,
    "decoder_ffn_dim": 192,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 1,
}
DEEPSEEK = {
    "first_k_dense_replace": 1,
    "n_routed_experts": 4,
    "n_group": 1,
    "topk_group": 1,
    "moe_intermediate_size": 256,
    "num_key_value_heads": 4,
    "q_lora_rank": 64,
    "kv_lora_rank": 64,
    "qk_rope_head_dim": 16,
    "qk_nope_head_dim": 16,
    "v_head_dim": 32,
}
WHISPER = {"num_mel_bins": 8, "max_source_positions": 8, "begin_suppress_tokens": None}

FAMILIES = {
    "llama": ("LlamaForCausalLM", DECODER),
    "qwen3": ("Qwen3ForCausalLM", DECODER | {"tie_word_embeddings": True}),
    "gpt-neox": ("GPTNeoXForCausalLM", ENCODER),
    "gpt2": ("GPT2LMHeadModel", {"vocab_size": 96, "n_embd": 128, "n_layer": 2, "n_head": 4}),
    "gpt-oss": ("GptOssForCausalLM", DECODER | ROUTING | {"num_local_experts": 4}),
    "mixtral": ("MixtralForCausalLM", DECODER | ROUTING | {"num_local_experts": 4}),
    "deepseek-v3": ("DeepseekV3ForCausalLM", ENCODER | ROUTING | DEEPSEEK),
    "mamba": ("MambaForCausalLM", {"vocab_size": 96, "hidden_size": 128, "num_hidden_layers": 2}),
    "bert": ("BertForMaskedLM", ENCODER),
    "t5": (
        "T5ForConditionalGeneration",
        {"vocab_size": 96, "d_model": 128, "d_ff": 192, "num_layers": 1},
    ),
    "whisper": ("WhisperForConditionalGeneration", SEQ2SEQ | WHISPER),
    "vit": ("ViTForImageClassification", VISION | {"num_labels": 32}),
    "llava": (
        "LlavaForConditionalGeneration",
        {"text_config": DECODER, "vision_config": VISION, "image_token_index": 95},
    ),
}


def build(family):
    name, settings = FAMILIES[family]
    cls = getattr(transformers, name)
    torch.manual_seed(0)
    model = cls(cls.config_class(**settings))
    with torch.no_grad():
        # Biases start as zeros and norms as ones, and would hide it if they were not loaded.
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter += 0.02 * torch.randn_like(parameter)
    return model.to(torch.bfloat16)


if __name__ == "__main__":
    for family in FAMILIES:
        build(family).save_pretrained(Path(sys.argv[1], family))
