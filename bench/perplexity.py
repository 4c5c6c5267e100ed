"""Prints the size and perplexity of model folders as a Markdown table.

Usage: perplexity.py TEXT NAME=FOLDER...
"""

import math
import os
import sys
from pathlib import Path

# tqdm reads this when it is imported.
os.environ["TQDM_DISABLE"] = "1"

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

WINDOWS, WINDOW_TOKENS = 8, 1024


@torch.no_grad()
def perplexity(folder: Path, text: str) -> float:
    tokenizer = AutoTokenizer.from_pretrained(folder)
    tokens = tokenizer(text, truncation=True, max_length=WINDOWS * WINDOW_TOKENS).input_ids
    windows = torch.tensor(tokens).view(WINDOWS, 1, WINDOW_TOKENS)
    model = AutoModelForCausalLM.from_pretrained(folder)
    # The first pass decompresses the weights, and only then can they be widened.
    # PreTrainedModel.float refuses any model that was loaded with a quantization config.
    model(windows[0, :, :1])
    torch.nn.Module.float(model)
    losses = [model(window, labels=window).loss.item() for window in windows]
    return math.exp(sum(losses) / WINDOWS)


def main() -> None:
    text = Path(sys.argv[1]).read_text(encoding="utf-8")
    print("| Layout | Size (MB) | Perplexity |\n|---|--:|--:|")
    for argument in sys.argv[2:]:
        name, _, folder = argument.partition("=")
        size = sum(file.stat().st_size for file in Path(folder).glob("*.safetensors"))
        print(f"| `{name}` | {size / 1e6:.1f} | {perplexity(Path(folder), text):.2f} |")


if __name__ == "__main__":
    main()
