"""peer.py MODEL OUT JPEG... exports a classifier to the folder OUT, and prints what Transformers finds.

Each JPEG is also written there as Pillow decodes it, as 0.png, 1.png and so on.
"""

import json
import shutil
import sys

import torch
from PIL import Image
from torch.onnx._internal.torchscript_exporter import onnx_proto_utils
from transformers import AutoModelForImageClassification, ConvNextImageProcessorPil

folder, out, *paths = sys.argv[1:]
model = AutoModelForImageClassification.from_pretrained(folder)
processor = ConvNextImageProcessorPil.from_pretrained(folder)
results = []
with torch.no_grad():
    for i, path in enumerate(paths):
        picture = Image.open(path)
        picture.save(f"{out}/{i}.png")
        pixels = processor(picture, return_tensors="pt")["pixel_values"]
        logits = model(pixels).logits[0]
        probability, best = logits.softmax(0).max(0)
        label = model.config.id2label[int(best)]
        results.append({"Logits": logits.tolist(), "Label": label, "Probability": float(probability)})

    # This step only adds custom operators, and is the one that needs the onnx package.
    onnx_proto_utils._add_onnxscript_fn = lambda model_bytes, _: model_bytes
    names = {"input_names": ["pixel_values"], "output_names": ["logits"]}
    torch.onnx.export(model, (pixels,), f"{out}/model.onnx", dynamo=False, **names)

for name in ("config.json", "preprocessor_config.json"):
    shutil.copy(f"{folder}/{name}", out)
json.dump(results, sys.stdout)
