"""Loads model folders as a user would, runs them, and compares their logits.

It reads a JSON list of jobs, and prints a JSON list of results in the same order.
transformers_test.go describes both.
"""

import functools
import json
import sys
import traceback
from pathlib import Path

import torch
import transformers

TOKENS = torch.arange(3, 67, 2).view(2, 16)


def inputs(model):
    config, random = model.config, torch.Generator().manual_seed(0)
    given = {}
    if model.main_input_name == "input_ids":
        given["input_ids"] = TOKENS.clone()
    if model.main_input_name == "input_features":
        shape = (2, config.num_mel_bins, 2 * config.max_source_positions)
        given["input_features"] = torch.randn(shape, generator=random).to(model.dtype)
    if model.main_input_name == "pixel_values" or hasattr(config, "vision_config"):
        given["pixel_values"] = torch.randn(2, 3, 16, 16, generator=random).to(model.dtype)
    if hasattr(config, "image_token_index"):
        # Each image has four patches.
        given["input_ids"][:, :4] = config.image_token_index
    if config.is_encoder_decoder:
        given["decoder_input_ids"] = TOKENS
    return given


@functools.lru_cache(maxsize=4)
@torch.no_grad()
def run(folder):
    """Returns the model, its logits, and the keys that did not load."""
    (name,) = json.loads(Path(folder, "config.json").read_text())["architectures"]
    model, info = getattr(transformers, name).from_pretrained(folder, output_loading_info=True)
    faults = [f"{kind}: {key}" for kind, keys in info.items() for key in keys]
    return model, model(**inputs(model))[0].double(), faults


def distance(got, want):
    """Returns the RMS error as a fraction of the RMS value."""
    error = (got - want).norm() / want.norm()
    if not error.isfinite():
        raise ValueError("the logits are not finite")
    return error.item()


def weight_error(model, reference):
    """Returns the largest relative error of a weight. A model that has run is decompressed."""
    weights, errors = model.state_dict(), [0.0]
    for name, want in reference.state_dict().items():
        if not torch.equal(weights[name], want):
            error = (weights[name].float() - want.float()).abs() / want.float().abs()
            errors.append(error[weights[name] != want].nan_to_num(1, 1).max().item())
    return max(errors)


def result(job):
    try:
        model, logits, faults = run(job["Folder"])
        reference, reference_logits, reference_faults = run(job["Reference"])
        return {
            "DType": str(model.dtype),
            "Faults": faults + reference_faults,
            "WeightError": weight_error(model, reference),
            "FromReference": distance(logits, reference_logits),
            "FromOriginal": distance(logits, run(job["Original"])[1]),
        }
    except Exception:  # noqa: BLE001 - Any failure belongs to this job, and the others go on.
        return {"Faults": [traceback.format_exc(limit=-3)]}


if __name__ == "__main__":
    # The tests that run beside this one need the other cores.
    torch.set_num_threads(1)
    results, sys.stdout = sys.stdout, sys.stderr
    json.dump([result(job) for job in json.load(sys.stdin)], results)
