"""tokens.py MODEL prints the token ids of four queries, and then of the texts to search."""

import json
import sys

from tokenizers import Tokenizer

TEXTS = [
    "What do cats eat?",
    "How can I make my program faster?",
    "Will I need an umbrella tomorrow?",
    "Où est la gare ?",
    "Kittens are fed on meat, fish and a little milk.",
    "Profile the code first, and then optimize the loop where most of the time goes.",
    "The forecast says heavy rain all day.",
    "La gare est au bout de la rue, à gauche.",
    "Shares fell sharply after the bank raised its rates.",
    "Knead the dough for ten minutes.",
    "The dog chased a ball.",
    "Jupiter is the largest planet. " * 20,
    "",
]

tokenizer = Tokenizer.from_file(f"{sys.argv[1]}/tokenizer.json")
tokenizer.no_padding()
json.dump([encoding.ids for encoding in tokenizer.encode_batch(TEXTS)], sys.stdout)
