"""Building the real graphs of an imagined corpus, and measuring them without running any."""

import pickle
import tempfile
from collections import Counter
from contextlib import nullcontext
from dataclasses import asdict, dataclass, replace
from graphlib import TopologicalSorter

import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.task_spec import DataNode
from dask.utils import key_split

from distembed.config import BuildOptions, Resources
from distembed.corpus.counting.windows import plan_tiles, windows_of
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.partition_tokeniser import PartitionTokeniser
from distembed.corpus.reading.partitions import BlockPartition
from distembed.corpus.token_cache import TokenCache
from distembed.corpus.tokenisation import tokenise, tokeniser_of
from distembed.corpus.vocabulary import keep_chances, measure_vocabulary, write_vocabulary
from distembed.linalg.blocks import orthonormal_pass, random_block
from distembed.linalg.lanczos import block_width, recurrence
from distembed.linalg.problem import Goal, Solution
from distembed.model.matrices import chunk_bytes, row_chunks
from distembed.runtime.engine import Engine
from distembed.runtime.memory import MemoryBudget
from distembed.runtime.progress import StageProgress
from distembed.runtime.stage import JobSize
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.vectors import create_vectors
from distembed.words.build import word_vector_stages
from distembed.words.eigenpairs import implicit_operator, project

OPTIONS, PARTITION = BuildOptions(), Resources().partition_size
# As measured on wiki-67m.
BYTES_PER_TOKEN, SPELLINGS_PER_TOKEN, SOLVER_STEPS = 6, 0.07, 6
WORKER_MEMORY = 6e9  # The share that a worker of 8 GB may use.


class Recorder(Engine):
    """Keeps each graph that it is given, and runs none."""

    def __init__(self, workers):
        super().__init__()
        self.budget, self.graphs = MemoryBudget(WORKER_MEMORY, 1, local=False), []
        self.processes = self.threads = workers

    def measured(self):
        return nullcontext()

    def _compute(self, graph, keys, settings):
        self.graphs.append(convert_legacy_graph(graph))
        return [1] * len(keys)


def imagined_stages(root, tokens, words):
    """Return the records that a build would store, for words that follow Zipf's law."""
    shares = 1 / (np.arange(words) + 2.7)
    counts, ranks = (tokens * shares / shares.sum()).astype(np.int64), np.arange(words)
    length, contexts = PARTITION // BYTES_PER_TOKEN, ranks[: OPTIONS.max_contexts]
    chunk = {"length": length, "tokens": length, "spellings": int(SPELLINGS_PER_TOKEN * length)}
    chunk |= {"tail": 0, "letters": 8 * chunk["spellings"], "format": 2}
    chunks = [chunk | {"path": f"tokens/{n:020}/0"} for n in range(tokens // length)]
    windows = windows_of(OPTIONS, len(contexts))
    tiling = plan_tiles(counts, counts[contexts], tokens, windows)
    # One word in a hundred needs placing.
    write_array(
        root / "cooccurrence-0/row_totals", 30 * counts[:, None] * (ranks[:, None] % 100 > 0)
    )
    write_array(root / "cooccurrence-0/column_totals", counts[contexts])
    write_array(root / "vocabulary-0/uncapped_contexts", ranks)
    for name in ("captured", "spread"):
        write_array(root / "eigenpairs-0" / name, np.ones(words))
    records = {
        "corpus": {"tokens": tokens, "chunks": chunks},
        "vocabulary": write_vocabulary(
            root / "vocabulary-0", [], counts, ranks, contexts, tokens, 0
        ),
        "cooccurrence": {
            "strip_nonzeros": [tiling.nonzeros // len(tiling.rows)] * len(tiling.rows),
            "format": 2,
            "row_edges": tiling.rows.edges,
            "column_edges": tiling.columns.edges,
            "windows": [*map(asdict, windows)],
        },
        "eigenpairs": {"row_edges": tiling.rows.edges, "dim": OPTIONS.dim},
    }
    for name in ("refinement-0", "placement-0", "vectors-0"):
        create_vectors(root / name, words, OPTIONS.dim)
    names = [stage.name for stage in word_vector_stages([], OPTIONS)]
    return {name: StoredStage(root, f"{name}-0", records.get(name, {})) for name in names}


def reading_graph(ctx, text):
    """Planning would open the files, so their partitions are given."""
    reading, total = ReadOptions.of(OPTIONS, PARTITION), len(text.record["chunks"])
    file, layout = SourceFile(ctx.location, total * PARTITION, ""), Layout("text", reading)
    spans = [(at * PARTITION, (at + 1) * PARTITION) for at in range(total)]
    planned = [BlockPartition(file, layout, "", at, total, span) for at, span in enumerate(spans)]
    writer = PartitionTokeniser(ctx.location, "", tokeniser_of(OPTIONS), None, reading)
    return tokenise(writer, planned, TokenCache([]), {})


def solving_graph(ctx, _vocabulary, counts, weights):
    """The solver decides from its numbers when to stop, so its usual steps are given."""
    operator = implicit_operator(ctx, counts, weights, True)
    width = block_width(OPTIONS.dim)
    basis = []
    [block] = ctx.persist(random_block(operator.block_rows, width))
    for _ in range(SOLVER_STEPS):
        rest, noise, _ = recurrence(operator, basis, block, np.zeros((width, width)), 1)
        basis.append(block)
        [block] = ctx.persist(orthonormal_pass(rest, basis, noise)[0])
    ones, mixing = np.ones(OPTIONS.dim), np.ones((SOLVER_STEPS * width, OPTIONS.dim))
    solution = Solution(ones, ones, basis, mixing, [])
    goal = Goal(OPTIONS.dim, 1, 1, 0)
    return project(ctx, operator, goal, solution, weights, keeps_projection=True)


def result_sizes(stages, tasks):
    """Return the bytes of each kind of task's result, given how many there are of each."""
    counts, size = stages["cooccurrence"], measure_vocabulary(stages["vocabulary"], JobSize(0))
    kept = size.targets @ keep_chances(size.targets, size.tokens, OPTIONS.subsample)
    pairs = 2 * OPTIONS.window * kept + 2 * OPTIONS.directional * size.tokens
    nonzeros, columns = sum(counts.record["strip_nonzeros"]), counts.record["column_edges"][-1]
    block, vectors = 4 * columns * block_width(OPTIONS.dim), 4 * size.words * OPTIONS.dim
    each = {
        "number-words": 38 * size.words,
        "lanczos-product": block,
        "read-words": 20 * size.words,
    }
    each |= dict.fromkeys(["weight-factors", "read-weights"], 12 * size.words)
    each |= dict.fromkeys(["write-counts", "mean-row"], 8 * columns)
    each |= {"choose-ngrams": 8 * OPTIONS.max_ngrams, "fit-ngrams": 64 * OPTIONS.max_ngrams}
    each["count"] = 4 * min(pairs / (tasks["count"] or 1), nonzeros)  # As if no pair repeated.
    each["count-neighbours"] = each["count"] / 100
    each["overlap-basis"] = 8 * SOLVER_STEPS * block_width(OPTIONS.dim) ** 2
    chunk = 4 * min(columns, 1 << 14) * block_width(OPTIONS.dim)
    each |= dict.fromkeys(["lanczos-chunk", "lanczos-recurrence", "orthonormalise"], chunk)
    each |= {"random-block": chunk, "ritz-vectors": 2 * chunk}
    shared = {
        "count-words": 20 * SPELLINGS_PER_TOKEN * size.tokens,
        "match-ngrams": 80 * size.words,
    }
    shared |= {"keep-common": 20 * size.words, "split-columns": vectors / 4}
    shared |= dict.fromkeys(
        ["merge-counts", "read-counts", "weigh", "join-tiles"],
        sum(chunk_bytes(counts, row_chunks(counts))),
    )
    shared |= dict.fromkeys(["project", "scale-coordinates", "unit-vectors", "predict"], vectors)
    contexts = 4 * OPTIONS.max_contexts * OPTIONS.dim
    each |= {"gather-table": contexts, "join-ngrams": 80 * min(size.words, 1 << 18)}
    shared |= {
        "pack-contexts": (OPTIONS.refine + 1) * contexts,
        "refine": 4 * OPTIONS.refine * contexts,
    }
    shared |= {
        "scale-counts": shared["weigh"],
        "refine-rare": 4 * vectors,
        "centre-vectors": vectors,
    }
    return each | {kind: total / (tasks[kind] or 1) for kind, total in shared.items()}


@dataclass
class Figures:
    tasks: int = 0
    graph_bytes: int = 0
    critical_path: int = 0
    moved: float = 0

    def __add__(self, other):
        return Figures(*np.add([*asdict(self).values()], [*asdict(other).values()]))


def measure(graph, known, sizes, workers):
    """A task runs beside its largest input, unless others share that. Nothing moves twice."""
    needs = {key: node.dependencies for key, node in graph.items()}
    users, depths, copies = Counter(d for own in needs.values() for d in own), {}, Counter()
    for key in TopologicalSorter(needs).static_order():
        name, inputs = key_split(key), sorted(needs[key], key=sizes.get)
        depths[key] = max(map(depths.get, inputs), default=0) + (key not in sizes)
        if name.endswith("-split"):
            sizes[key] = sizes[inputs[0]] / users[inputs[0]]
            continue
        if name.endswith(("-merge", "-sum")):
            sizes[key] = (sum if name.endswith("-merge") else max)(map(sizes.get, inputs))
        sizes.setdefault(key, known.get(name, 1000))
        copies.update(inputs[:-1] if inputs and users[inputs[-1]] == 1 else inputs)
    return Figures(
        sum(not isinstance(node, DataNode) for node in graph.values()),
        len(pickle.dumps(graph)),
        max(depths.values()),
        sum(sizes[key] * min(count, workers - 1) for key, count in copies.items()),
    )


def project_build(tokens, words, workers):
    """Return each stage's figures, added up over its graphs."""
    with tempfile.TemporaryDirectory() as folder:
        stages = imagined_stages(root := Location(folder), tokens, words)
        length, given, found = PARTITION // BYTES_PER_TOKEN, {}, {}
        size = JobSize(
            PARTITION, tokens, tokens // length, length, int(SPELLINGS_PER_TOKEN * length)
        )
        size = measure_vocabulary(stages["vocabulary"], size)
        for stage in word_vector_stages([], OPTIONS):
            cost, engine, sizes = stage.cost(size), Recorder(workers), {}
            ctx = StageContext(
                engine, StageProgress(stage.name, None), cost.need, root / stage.name
            )
            if stage.name == "corpus":
                stage = replace(stage, graph=lambda ctx: reading_graph(ctx, stages["corpus"]))
            build = solving_graph if stage.name == "eigenpairs" else stage.graph
            ctx.compute(build(ctx, *(given[name] for name in stage.inputs)))
            given |= dict.fromkeys([stage.name, stage.role], stages[stage.name])
            kinds = Counter(key_split(key) for key in set().union(*engine.graphs))
            known, size = result_sizes(stages, kinds), cost.size or size
            figures = (measure(graph, known, sizes, workers) for graph in engine.graphs)
            found[stage.name] = sum(figures, Figures())
        return found
