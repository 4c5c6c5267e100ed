"""Round-to-nearest quantization of a model folder with compressed-tensors.

The library leaves it to its caller to observe the weights' ranges. The rest is the
life cycle that its ModelCompressor documents.
"""

import shutil
from pathlib import Path

import torch
from compressed_tensors.compressors import ModelCompressor
from compressed_tensors.quantization import (
    QuantizationArgs,
    QuantizationConfig,
    QuantizationScheme,
    apply_quantization_config,
    preset_name_to_scheme,
)
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from loguru import logger
from transformers import AutoModelForCausalLM

# It would warn of each partial tile.
logger.disable("compressed_tensors")

PRESETS = {
    "fp8-tensor": "FP8",
    "fp8-channel": "FP8_DYNAMIC",
    "fp8-block": "FP8_BLOCK",
    "int8-channel": "W8A16",
    "int4-group": "W4A16",
    "nvfp4": "NVFP4A16",
    "mxfp4": "MXFP4A16",
}


def weight_args(layout: str) -> QuantizationArgs:
    args = preset_name_to_scheme(PRESETS[layout], ["Linear"]).weights
    if layout == "int4-group":
        # The preset's 128 does not divide SmolLM2's 576 columns.
        args.group_size = 64
    if layout == "int8-channel":
        args = QuantizationArgs(num_bits=8, type="int", strategy="channel")
    return args


def ranges(weight: torch.Tensor, args: QuantizationArgs) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the minimum and maximum of the elements under each scale."""
    rows, columns = weight.shape
    if args.strategy == "tensor":
        return weight.amin().reshape(1), weight.amax().reshape(1)
    height, width = args.block_structure or (1, args.group_size or columns)
    if rows % height or columns % width:
        weight = torch.nn.functional.pad(weight, (0, -columns % width, 0, -rows % height))
    blocks = weight.view(-1, height, weight.shape[1] // width, width)
    return blocks.amin((1, 3)), blocks.amax((1, 3))


@torch.no_grad()
def quantize(src: Path, dst: Path, layout: str) -> None:
    args = weight_args(layout)
    scheme = QuantizationScheme(targets=["Linear"], weights=args)
    model = AutoModelForCausalLM.from_pretrained(src)
    config = QuantizationConfig(config_groups={"group_0": scheme}, ignore=["lm_head"])
    apply_quantization_config(model, config, show_progress=False)
    for module in model.modules():
        if not hasattr(module, "weight_scale"):
            continue
        low, high = ranges(module.weight, args)
        global_scale = None
        if hasattr(module, "weight_global_scale"):
            global_scale = generate_gparam(low.amin(), high.amax())
            module.weight_global_scale.copy_(global_scale)
        scale, _ = calculate_qparams(low, high, args, global_scale)
        module.weight_scale.copy_(scale)

    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(dst)
    compressor.update_config(dst)
    for file in src.iterdir():
        if file.is_file() and not (dst / file.name).exists():
            shutil.copyfile(file, dst / file.name)
