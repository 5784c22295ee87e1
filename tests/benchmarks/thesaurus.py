"""Count a model's active synonyms, and how many of them WordNet lists as antonyms.

Run `python -m tests.benchmarks.thesaurus MODEL [LIST...]`. Each list holds further antonyms.
"""

import csv
import random
import sys
import tempfile
from pathlib import Path

import distembed
from distembed.words.guidance.knowledge import Knowledge


def main(model, *lists):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "synonyms.csv")
        result = distembed.thesaurus(model, path)
        rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
    print(f"{result['words']:,} active rules")
    entries = Knowledge.read((), lists, "/usr/share/wordnet", None, None).antonyms
    antonyms = {tuple(sorted(pair)) for entry in entries for pair in entry.pairs()}
    for status in ("active", "candidate"):
        chosen = [row for row in rows if row["status"] == status]
        pairs = {tuple(sorted((row["word"], row["synonym"]))) for row in chosen}
        opposed = sorted(pairs & antonyms)
        print(f"{status}: {len(opposed):,} antonyms in {len(pairs):,} pairs", opposed[:10])
        sample = random.Random(0).sample(sorted(pairs), min(100, len(pairs)))
        print("A sample to read:", *map("/".join, sample))


if __name__ == "__main__":
    main(*sys.argv[1:])
