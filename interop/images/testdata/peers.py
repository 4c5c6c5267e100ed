"""Computes the cases of peers_test.go with the real libraries.

The argument is a folder with cases.json. Case N reads N.in, and writes N.out as float32.
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
import transformers
from PIL import Image


def pillow(case, path):
    return np.array(Image.open(path).resize(case["To"], case["Filter"])).transpose(2, 0, 1)


def processor(case, path):
    config = json.loads(case["Config"])
    made = getattr(transformers, case["Class"] + "ImageProcessorPil").from_dict(config)
    picture = Image.open(path)
    if picture.mode == "P":  # with Pillow 13, Transformers overlooks a palette's alpha
        picture = picture.convert("RGBA")
    return made(picture, do_convert_rgb=True)["pixel_values"][0]


def yolo(case, path):
    """The sizes are those of Ultralytics' LetterBox, with auto off."""
    picture = cv2.imread(str(path))
    (height, width), (to_width, to_height) = picture.shape[:2], case["To"]
    ratio = min(to_height / height, to_width / width)
    inner = max(round(width * ratio), 1), max(round(height * ratio), 1)
    x, y = (to_width - inner[0]) / 2, (to_height - inner[1]) / 2
    borders = [round(v + nudge) for v in (y, x) for nudge in (-0.1, 0.1)]
    picture = cv2.resize(picture, inner, interpolation=cv2.INTER_LINEAR)
    picture = cv2.copyMakeBorder(picture, *borders, cv2.BORDER_CONSTANT, value=(114,) * 3)
    return picture[..., ::-1].transpose(2, 0, 1) / 255


def interpolate(case, path):
    x = torch.from_numpy(np.fromfile(path, np.float32)).reshape(1, -1, *case["From"][::-1])
    how = case["How"]
    return torch.nn.functional.interpolate(
        x,
        case["To"][::-1],
        mode=("nearest", "nearest-exact", "bilinear", "bicubic")[how["Mode"]],
        align_corners=how["AlignCorners"] or None,
        antialias=how["Antialias"],
    ).numpy()


folder = Path(sys.argv[1])
for i, case in enumerate(json.loads((folder / "cases.json").read_text())):
    result = globals()[case["Peer"]](case, folder / f"{i}.in")
    np.ascontiguousarray(result, np.float32).tofile(folder / f"{i}.out")
