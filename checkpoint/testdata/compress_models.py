"""Has compressed-tensors write a tiny Llama in each of its layouts.

Usage: compress_models.py DIR

DIR/NAME is the model's folder. DIR/NAME.safetensors holds its weights as the library
decompresses them once Transformers has loaded that folder.
"""

import copy
import sys
from pathlib import Path

import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationConfig,
    QuantizationScheme,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from safetensors.torch import save_file
from tiny_models import build
from transformers import AutoModelForCausalLM

PRESETS = "FP8 FP8_DYNAMIC FP8_BLOCK W8A8 W4AFP8 NVFP4 NVFP4A16 MXFP4A16 MXFP6A16 MXFP8A16 LUTB LUTB_BLOCK32"


def scheme(**weights):
    return QuantizationScheme(targets=["Linear"], weights=weights)


def schemes():
    for name in PRESETS.split():
        preset = preset_name_to_scheme(name, ["Linear"])
        if preset.weights.group_size == 128:
            preset.weights.group_size = 64
        yield name.lower(), preset
    for bits in range(1, 9):
        groups = {"num_bits": bits, "strategy": "group", "group_size": 32}
        yield f"int{bits}-group-asymmetric", scheme(**groups, symmetric=False)
        yield f"int{bits}-group", scheme(**groups)
    yield "int4-channel-asymmetric", scheme(num_bits=4, strategy="channel", symmetric=False)
    yield "int8-channel", scheme(num_bits=8, strategy="channel")
    yield "int8-tensor", scheme(num_bits=8, strategy="tensor")
    yield "fp8-group", scheme(num_bits=8, type="float", strategy="group", group_size=32)
    yield (
        "fp8-block-32x64",
        scheme(num_bits=8, type="float", strategy="block", block_structure=[32, 64]),
    )


def ranges(weight, args):
    """Returns the minimum and maximum of the elements under each scale."""
    rows, columns = weight.shape
    if args.strategy == "tensor":
        return weight.amin().reshape(1), weight.amax().reshape(1)
    height, width = args.block_structure or (1, args.group_size or columns)
    padded = torch.nn.functional.pad(weight, (0, -columns % width, 0, -rows % height))
    blocks = padded.view(-1, height, padded.shape[1] // width, width)
    return blocks.amin((1, 3)), blocks.amax((1, 3))


def calibrate(module, args):
    for name, parameter in module.named_parameters():
        if name.startswith("input_"):
            parameter.fill_(1 if name.endswith("scale") else 0)
    if args.type == "codebook":
        # The library fits no code books, and any will do to test reading them.
        module.weight_codebook.copy_(torch.randn(module.weight_codebook.shape).sort().values)
        module.weight_scale.copy_(torch.randint(120, 124, module.weight_scale.shape))
        return
    low, high = ranges(module.weight, args)
    global_scale = None
    if hasattr(module, "weight_global_scale"):
        global_scale = generate_gparam(low.amin(), high.amax())
        module.weight_global_scale.copy_(global_scale)
    scale, zero_point = calculate_qparams(low, high, args, global_scale)
    module.weight_scale.copy_(scale)
    module.weight_zero_point.copy_(zero_point)


def compress(model, scheme, folder):
    config = QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"])
    apply_quantization_config(model, config)
    for module in model.modules():
        if hasattr(module, "weight_scale"):
            calibrate(module, scheme.weights)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)


@torch.no_grad()
def main():
    torch.set_num_threads(1)
    original = build("llama")
    for name, chosen in schemes():
        folder = Path(sys.argv[1], name)
        compress(copy.deepcopy(original), chosen, folder)
        loaded = AutoModelForCausalLM.from_pretrained(folder)
        loaded.hf_quantizer.compressor.decompress_model(loaded)
        weights = loaded.state_dict()
        save_file(
            {key: weights[key].contiguous() for key in original.state_dict()},
            f"{folder}.safetensors",
        )


if __name__ == "__main__":
    main()
