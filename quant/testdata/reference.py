"""Quantizes the matrices of a safetensors file in plain PyTorch: reference.py IN OUT."""
import math
import sys

import torch
from safetensors.torch import load_file, save_file

# Mantissa bits, the exponent of the least normal, and the largest value.
ELEMENTS = {
    "MXFP8E4M3": (3, -6, 448.0),
    "MXFP8E5M2": (2, -14, 57344.0),
    "MXFP6E2M3": (3, 0, 7.5),
    "MXFP6E3M2": (2, -2, 28.0),
    "MXFP4": (1, 0, 6.0),
    "MXINT8": (6, 0, 127 / 64),
}
NATIVE = {"MXFP8E4M3": torch.float8_e4m3fn, "MXFP8E5M2": torch.float8_e5m2}


def floor_log2(x):
    return torch.frexp(x).exponent - 1


def encode(x, name):
    bits, least, largest = ELEMENTS[name]
    if name == "MXINT8":
        return (x * 64).round().clamp(-128, 127).to(torch.int8) / 64
    x = x.clamp(-largest, largest)
    if name in NATIVE:
        return x.to(NATIVE[name]).float()
    step = torch.exp2(floor_log2(x).clamp(min=least) - bits)
    return (x / step).round() * step


def blocks(x, size):
    return torch.nn.functional.pad(x.float(), (0, -x.shape[1] % size)).unflatten(1, (-1, size))


def mx(x, name, rule):
    bits, _, largest = ELEMENTS[name]
    emax = math.floor(math.log2(largest))
    x = blocks(x, 32)
    amax = x.abs().amax(-1, keepdim=True).double()
    if rule == "Even":
        step = torch.exp2(floor_log2(amax) - bits)
        amax = (amax / step + 0.5).floor() * step
    if rule == "RCeil":
        exponent = (amax / largest).log2().ceil()
    else:
        exponent = (amax.log2().ceil() if rule == "Ceil" else amax.log2().floor()) - emax
    scales = torch.exp2(exponent.clamp(-127, 127)).float()
    return scales, encode(x / scales, name) * scales


def nvfp4(x):
    x = blocks(x, 16)
    amax = x.abs().amax(-1, keepdim=True)
    whole = amax.max() / (6 * 448)
    scales = (amax / 6 / whole).clamp(2**-6, 448).to(torch.float8_e4m3fn).float()
    both = scales.double() * whole.double()
    return scales, (encode(x / both, "MXFP4") * both).float()


out = {}
torch.set_num_threads(1)
for key, x in load_file(sys.argv[1]).items():
    results = {"NVFP4/TwoLevel": nvfp4(x)}
    for name in ELEMENTS:
        for rule in ("Floor", "Ceil", "Even", "RCeil") if x.dtype == torch.bfloat16 else ("Floor",):
            results[f"{name}/{rule}"] = mx(x, name, rule)
    for label, (scales, values) in results.items():
        out[f"{key}/{label}/scales"] = scales.squeeze(-1).contiguous()
        # BF16 holds every MX value exactly.
        values = values if label.startswith("NV") else values.bfloat16()
        out[f"{key}/{label}/values"] = values.flatten(1)[:, : x.shape[1]].contiguous()
save_file(out, sys.argv[2])
