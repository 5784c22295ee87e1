"""Cranfield and CISI, rewritten from SMART's layout into BEIR's."""

import json
import re

from tests.benchmarks import workloads

FILES = {
    "Cranfield": ("cranfield/cran.all.1400", "cranfield/cran.qry", "cranfield/cranqrel"),
    "CISI": ("cisi/CISI.ALL", "cisi/CISI.QRY", "cisi/CISI.REL"),
}


def records(path):
    """Yield each record's title and text. The judgements number records by position."""
    for record in re.split(r"(?m)^\.I \d+\s*$", path.read_text())[1:]:
        parts = re.split(r"(?m)^\.([A-Z])\s*$", record)[1:]
        fields = zip(parts[::2], parts[1::2], strict=True)
        yield " ".join(word for kind, text in fields if kind in "TW" for word in text.split())


def write_beir(name, folder, keep=lambda query: True):
    documents, queries, judgements = (workloads.data_folder() / "eval" / f for f in FILES[name])
    (folder / "qrels").mkdir(parents=True, exist_ok=True)
    for source, target in ((documents, "corpus.jsonl"), (queries, "queries.jsonl")):
        lines = (json.dumps({"_id": str(n), "text": t}) for n, t in enumerate(records(source), 1))
        (folder / target).write_text("\n".join(lines))
    rows = [line.split() for line in judgements.read_text().splitlines()]
    relevant = [r for r in rows if (name == "CISI" or int(r[2]) > 0) and keep(int(r[0]))]
    lines = ["query-id\tcorpus-id\tscore", *(f"{row[0]}\t{row[1]}\t1" for row in relevant)]
    (folder / "qrels/test.tsv").write_text("\n".join(lines))
    return folder
