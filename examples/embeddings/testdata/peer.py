"""peer.py MODEL TOKENS QUERIES prints each text's vector, and each query's ranking in each format."""

import json
import sys

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(sys.argv[1])
queries = int(sys.argv[3])


# Each text runs alone, so that no padding can hide a wrong mask.
def embed(tokens):
    ids = np.array([tokens])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    mean = session.run(None, feed)[0][0].mean(0)
    return mean / np.linalg.norm(mean)


def half(x):
    return x.astype(np.float16).astype(np.float64)


def int8(x):
    return np.rint(x / np.abs(x).max() * 127).astype(np.int64)


vectors = np.stack([embed(tokens) for tokens in json.loads(sys.argv[2])])
table = vectors[queries:]
distances = {
    "F16": lambda query: -half(table) @ half(query),
    "I8": lambda query: -int8(table) @ int8(query),
    "binary": lambda query: ((table > 0) != (query > 0)).sum(1),
}
rankings = {
    name: [np.argsort(distance(query), stable=True).tolist() for query in vectors[:queries]]
    for name, distance in distances.items()
}
json.dump({"Vectors": vectors.ravel().tolist(), "Rankings": rankings}, sys.stdout)
