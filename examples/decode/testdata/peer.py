"""peer.py MODEL OUT exports a Llama model to OUT, and prints what Transformers generates.

The graph has the inputs and outputs that Optimum gives a decoder with a cache.
"""

import json
import sys

import torch
from torch.onnx._internal.torchscript_exporter import onnx_proto_utils
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache, TopPLogitsWarper

folder, out = sys.argv[1:]
model = AutoModelForCausalLM.from_pretrained(
    folder, dtype=torch.float32, attn_implementation="eager"
)
config = model.config


class Exported(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model

    def forward(self, ids, mask, positions, *past):
        cache = DynamicCache()
        for layer in range(config.num_hidden_layers):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        # Transformers' own causal mask cannot be traced.
        seen = (torch.arange(mask.shape[1]) <= positions[:, None, :, None]) & mask.bool()
        bias = torch.where(seen, 0.0, torch.finfo(torch.float32).min)
        result = self.model(ids, bias, positions, cache, use_cache=True)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))


def export():
    names = [f"{n}.{kind}" for n in range(config.num_hidden_layers) for kind in ("key", "value")]
    pasts = [f"past_key_values.{name}" for name in names]
    past = [torch.zeros(1, config.num_key_value_heads, 2, config.head_dim) for _ in names]
    ids, mask = torch.tensor([[5, 6, 7]]), torch.ones(1, 5, dtype=torch.int64)
    axes = {"input_ids": {1: "new"}, "attention_mask": {1: "all"}, "position_ids": {1: "new"}}
    # This step only adds custom operators, and is the one that needs the onnx package.
    onnx_proto_utils._add_onnxscript_fn = lambda model_bytes, _: model_bytes
    torch.onnx.export(
        Exported().eval(),
        (ids, mask, torch.tensor([[2, 3, 4]]), *past),
        out,
        input_names=[*axes, *pasts],
        output_names=["logits", *(f"present.{name}" for name in names)],
        dynamic_axes=axes | {name: {2: "past"} for name in pasts},
        do_constant_folding=False,
        dynamo=False,
    )


with torch.no_grad():
    tokenizer = AutoTokenizer.from_pretrained(folder)
    chat = [{"role": "user", "content": "Tell me a story about a lighthouse."}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
    ids = prompt["input_ids"]
    greedy = model.generate(**prompt, do_sample=False, max_new_tokens=48)[0, ids.shape[1] :]
    logits = model(ids).logits[:, -1]
    nucleus = TopPLogitsWarper(0.9)(ids, logits / 0.8)[0].softmax(-1)
    export()

json.dump(
    {
        "Prompt": ids[0].tolist(),
        "Greedy": greedy.tolist(),
        "Logits": logits[0].tolist(),
        "Nucleus": {int(i): float(nucleus[i]) for i in nucleus.nonzero()},
    },
    sys.stdout,
)
