"""Prints the folder of the published model that tests and benchmarks convert.

The first run downloads it into the Hugging Face cache.
"""

from huggingface_hub import snapshot_download

print(
    snapshot_download(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        revision="12fd25f77366fa6b3b4b768ec3050bf629380bac",
        allow_patterns=[
            "config.json",
            "generation_config.json",
            "merges.txt",
            "model.safetensors",
            "special_tokens_map.json",
            "tokenizer.json",
            "tokenizer_config.json",
            "vocab.json",
        ],
    )
)
