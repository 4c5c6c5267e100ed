"""Prints the folder of a published model that tests and benchmarks use: SmolLM2, or the one named.

The first run downloads it into the Hugging Face cache.
"""

import sys

from huggingface_hub import snapshot_download

# Each model has its repository, its revision and the files that we need.
MODELS = {
    "smollm2": (
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        [
            "config.json",
            "generation_config.json",
            "merges.txt",
            "model.safetensors",
            "special_tokens_map.json",
            "tokenizer.json",
            "tokenizer_config.json",
            "vocab.json",
        ],
    ),
    "minilm": (
        "Xenova/all-MiniLM-L6-v2",
        "751bff37182d3f1213fa05d7196b954e230abad9",
        ["onnx/model.onnx", "tokenizer.json"],
    ),
    "resnet": (
        "microsoft/resnet-50",
        "34c2154c194f829b11125337b98c8f5f9965ff19",
        ["config.json", "model.safetensors", "preprocessor_config.json"],
    ),
}

repository, revision, files = MODELS[sys.argv[1] if len(sys.argv) > 1 else "smollm2"]
print(snapshot_download(repository, revision=revision, allow_patterns=files))
