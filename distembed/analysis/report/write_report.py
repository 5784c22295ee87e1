"""Writing a model's report as one self-contained page."""

import importlib.util
from collections.abc import Iterable, Mapping
from typing import Any

from distembed.analysis.benchmarks.files import Benchmark, Files, read_benchmarks
from distembed.corpus.files.own_outputs import is_report
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.runtime.memory import shown_size
from distembed.store.location import Location, PathLike
from distembed.store.outputs import require_safe_output


def write_report(
    model: Model | PathLike,
    output: PathLike,
    *,
    benchmarks: Files = (),
    words: Iterable[str] = (),
    sentence: str | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> None:
    """Write an HTML page about a model, which works offline. It needs the `plot` extra.

    Parameters
    ----------
    model
        A model or a collection, or its path.
    output
        A name that ends in .html.
    benchmarks, encoding
        Files that `evaluate` reads, to score and to plot.
    words
        A few words to draw before and after centring.
    sentence
        A sentence whose hierarchy to draw. For an RCE model, the default is its commonest words.

    Examples
    --------
    >>> distembed.write_report("mine.zarr", "report.html", benchmarks="pairs.tsv")
    >>> from pathlib import Path
    >>> "pairs.tsv" in Path("report.html").read_text(encoding="utf-8")
    True
    """
    if not all(map(importlib.util.find_spec, ("plotly", "jinja2"))):
        raise InputError('A report needs the plot extra. In a clone, run: pip install ".[plot]"')
    target = Location.of(output, storage_options)
    if not target.name.lower().endswith((".html", ".htm")):
        raise InputError(f"A report cannot go to {target}. Give -o a name that ends in .html.")
    require_safe_output(target, "a report", is_report, benchmarks)

    model = as_model(model, storage_options)
    files = read_benchmarks(benchmarks, encoding, storage_options)
    word_list = words.split() if isinstance(words, str) else list(words)
    page = _render_page(model, files, word_list, sentence).encode(errors="replace")
    with target.writer() as file:
        file.write(page)


def _render_page(
    model: Model, benchmarks: Mapping[str, Benchmark], words: list[str], sentence: str | None
) -> str:
    """Fill the template in `page/` with the map and with each section that has something to say."""
    # All of these need the plot extra, which the caller has checked for.
    import jinja2
    import plotly.offline

    from distembed.analysis.report import (
        build_sections,
        cards,
        centring_section,
        score_sections,
        sentence_sections,
        word_map,
    )

    sections = [
        score_sections.releases_section(model, benchmarks),
        score_sections.benchmarks_section(model, benchmarks),
        centring_section.centring_section(model, words),
        sentence_sections.sentences_section(model, sentence),
        build_sections.corpus_section(model),
        build_sections.solver_section(model),
        build_sections.refinement_section(model),
        build_sections.stages_section(model),
    ]
    loader = jinja2.PackageLoader(__package__, "page")
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["cell"] = cards.cell
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("report.html").render(
        name=model.internal.root.name,
        info=model.info(),
        figures=_headline_figures(model),
        sections=[section for section in sections if section.cards],
        word_map=word_map.word_map(model),
        candidates=min(len(model), word_map.NEIGHBOUR_CANDIDATES),
        plotly=plotly.offline.get_plotlyjs(),
    )


def _headline_figures(model: Model) -> dict[str, str]:
    """Return the numbers at the top of the page, by their captions."""
    info = model.info()
    stages = info["stages"].values()
    figures = {"words": f"{len(model):,}", "dimensions": str(model.dim)}
    if info["corpus"]:
        seconds = sum(stage["seconds"] for stage in stages)
        figures["tokens"] = f"{info['tokens']:,}"
        figures["in its stages"] = f"{seconds:,.1f} s"
    figures["on disk"] = shown_size(sum(stage["disk"] for stage in stages))
    return figures
