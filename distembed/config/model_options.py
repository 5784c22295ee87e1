"""The options that decide a model's vectors.

`BuildOptions` and `RceOptions` are those of the two methods, and the other classes are what they
share. `keywords.py` repeats every name, for type checkers.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from distembed.config.declarations import FrequencyRange, WordList, option
from distembed.config.extensions import CONTEXTS, METHODS, POOLINGS
from distembed.config.options import PoolingOptions, TextOptions
from distembed.config.recipes import RECIPES
from distembed.errors import InputError

# The measures that are no inner product, so that their matrix must be stored.
DISTANCE_MEASURES = ("hellinger-distance", "euclidean")
# RCE thins out the words above this frequency, as gensim's skip-gram does.
RCE_SUBSAMPLE = 1e-3


@dataclass(frozen=True)
class VocabularyOptions(TextOptions):
    """Which lines and words of a corpus count."""

    dedupe: bool = option(False, "Text", "Drop each line whose tokens repeat an earlier line's.")
    phrases: bool = option(False, "Text", "Join pairs of words that act as one, as in new_york.")
    phrase_threshold: float = option(
        0.5, "Text", "Least normalised PMI of a phrase.", low=-1, high=1
    )
    phrase_length: int = option(2, "Text", "Most words of a phrase that is found.", low=2, high=8)
    phrase_list: WordList | None = option(
        None, "Text", "File of your own phrases to join, one a line.", kind="words"
    )
    min_count: int = option(5, "Vocabulary", "Ignore words seen fewer times.", low=1)
    max_vocab: int = option(0, "Vocabulary", "Keep this many words at most; 0 for all.", low=0)
    stop_words: WordList | None = option(
        None, "Vocabulary", "File of words to ignore, one a line.", kind="words"
    )
    word_list: WordList | None = option(
        None, "Vocabulary", "File of the only words to get vectors, one a line.", kind="words"
    )
    target_band: FrequencyRange = option(
        (0.0, 1.0), "Vocabulary", "Range of count / tokens for words with vectors.", kind="band"
    )
    context_band: FrequencyRange = option(
        (0.0, 1.0), "Vocabulary", "Range of count / tokens for contexts.", kind="band"
    )
    max_contexts: int = option(
        32_768, "Vocabulary", "Keep this many context words at most; 0 for all.", low=0
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.phrase_length > 2 and not self.phrases:
            raise InputError("--phrase-length is for phrases that are found. Add --phrases.")

    @property
    def uses_hierarchy(self) -> bool:
        """Whether the text is made into RCE's flattened contexts before its words are counted."""
        return False

    @property
    def has_one_vocabulary(self) -> bool:
        """Whether only the words that get vectors are contexts."""
        return False


@dataclass(frozen=True)
class ModelOptions(PoolingOptions, VocabularyOptions):
    """What counted and trained models have in common."""

    dim: int = option(100, "Main", "Length of the vectors.", low=1, high=4096)
    window: int = option(5, "Main", "Contexts on each side of a word.", low=1, high=1000)
    seed: int = option(0, "Main", "Seed of everything random.", low=0, high=2**63 - 1)
    max_span: int = option(128, "Sentences", "RCE cuts longer sentences.", low=4, high=10_000)

    @property
    def splits_sentences(self) -> bool:
        """RCE needs sentences, so it splits lines unless the user names a `unit`."""
        if self.unit is None:
            return self.uses_hierarchy
        return self.unit == "sentence"


@dataclass(frozen=True)
class RceOptions(ModelOptions):
    """Everything that decides an RCE model's vectors."""

    trainer: str | None = option(
        None,
        "Main",
        "Train on the contexts' counts, which is the default, or as the paper does.",
        kind=str,
        choices=("counts", "gensim"),
    )
    epochs: int | None = option(
        None,
        "Main",
        "Passes of gensim's trainer, which this selects; 5 unless set.",
        kind=int,
        low=1,
    )
    lambda_: float = option(0.8, "Main", "Strength of the level penalty; 0 for none.", low=0)
    addon: bool = option(True, "Main", "Train on add-on contexts as well as windows.")
    threads: int | None = option(
        None, "Main", "Threads of gensim's trainer. Only 1 repeats exactly.", kind=int, low=1
    )
    pooling: str = option(
        "rce", "Sentences", "How words become a sentence's vector.", choices=POOLINGS
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        asks_for_gensim = self.epochs is not None or self.threads is not None
        if asks_for_gensim and self.trainer == "counts":
            raise InputError("--epochs and --threads belong to --trainer gensim. Drop them.")
        settled: dict[str, Any] = {"trainer": "counts"}
        if asks_for_gensim or self.trainer == "gensim":
            settled = {
                "trainer": "gensim",
                "epochs": self.epochs or 5,
                "threads": self.threads or 1,
            }
        for name, value in settled.items():
            object.__setattr__(self, name, value)  # The class is frozen.

    @property
    def counting(self) -> "BuildOptions":
        """The options with which the default trainer counts, and finds its start."""
        return BuildOptions(
            dim=self.dim,
            window=self.window,
            seed=self.seed,
            contexts="rce" if self.addon else "window",
            subsample=RCE_SUBSAMPLE,
            directional=0,
            tolerance=0.1,
        )

    @property
    def has_one_vocabulary(self) -> bool:
        return True

    @classmethod
    def names(cls) -> list[str]:
        """Skip-gram has one vocabulary, and RCE always takes unique sentences."""
        fixed = ("context_band", "max_contexts", "dedupe")
        return [name for name in super().names() if name not in fixed]

    @property
    def uses_hierarchy(self) -> bool:
        return True


@dataclass(frozen=True)
class BuildOptions(ModelOptions):
    """Everything that decides a model's vectors. The defaults are the default recipe."""

    recipe: str = option("default", "Main", "A named set of defaults.", choices=tuple(RECIPES))
    contexts: str = option(
        "window",
        "Counting",
        "Count windows, or RCE's add-on contexts too.",
        choices=CONTEXTS,
    )
    window_shape: str = option(
        "linear",
        "Counting",
        "How a context's count falls with its distance.",
        choices=("linear", "harmonic", "flat"),
    )
    subsample: float = option(
        1e-4, "Counting", "Thin out words above this frequency; 0 for none.", low=0, high=1
    )
    directional: int = option(
        1, "Counting", "Window of extra left and right contexts; 0 for none.", low=0, high=1000
    )
    weight: str = option(
        "soft-pmi",
        "Similarity",
        "What replaces each count.",
        choices=("soft-pmi", "tf", "cp", "pmi", "ppmi", "sppmi"),
    )
    totals: str = option(
        "pairs",
        "Similarity",
        "Take PMI's probabilities from the counted pairs or from corpus frequencies.",
        choices=("pairs", "corpus"),
    )
    smoothing: float = option(0.8, "Similarity", "Power of PMI's context totals.", low=0, high=1)
    shift: float = option(5.0, "Similarity", "The k of shifted PPMI.", low=1e-6)
    measure: str = option(
        "cosine",
        "Similarity",
        "How two rows are compared.",
        choices=("cosine", "hellinger", "dot", *DISTANCE_MEASURES),
    )
    mass: str = option(
        "length",
        "Similarity",
        "Weigh each word by its row's squared length, or all alike.",
        choices=("length", "equal"),
    )
    centre: bool = option(True, "Similarity", "Centre the similarity matrix.")
    similarity: str = option(
        "implicit",
        "Similarity",
        "Never form the similarity matrix, or write it to the model.",
        choices=("implicit", "stored"),
    )
    solver: str = option("lanczos", "Solver", "The eigensolver.", choices=("lanczos", "randomized"))
    tolerance: float | None = option(
        None,
        "Solver",
        "Largest relative residual; by default it follows the size of the corpus.",
        kind=float,
        low=1e-7,
        high=1,
    )
    max_steps: int = option(100, "Solver", "Products with the matrix before giving up.", low=1)
    exponent: float = option(
        0.0, "Solver", "Power of the eigenvalue that scales each dimension.", low=-2, high=2
    )
    refine: int = option(
        6, "Solver", "Passes of logistic refinement; 0 for none.", low=0, high=1000
    )
    placement: bool = option(
        True, "Solver", "Place words among their neighbours where the matrix misses those."
    )
    subwords: bool = option(True, "Subwords", "Blend in what a word's spelling predicts.")
    subword_mix: float = option(1.3, "Subwords", "Weight of that prediction.", low=0)
    subword_gate: bool = option(
        True, "Subwords", "Give it to rare words, and only as far as spelling predicts meaning."
    )
    max_ngrams: int = option(262_144, "Subwords", "Most character n-grams to keep.", low=1)

    @property
    def uses_hierarchy(self) -> bool:
        return self.contexts == "rce"

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """Take the options that are given, and the rest from the recipe."""
        explicit = {name: value for name, value in given.items() if value is not None}
        recipe = cls(recipe=explicit.get("recipe", "default")).recipe  # This checks its name.
        values = {**RECIPES[recipe], **explicit}
        # Where refinement cannot work, it is off by default, and an error only if it is asked for.
        unrefined = super().pick({**values, "refine": 0})
        if not unrefined.contexts_have_vectors and "refine" not in explicit:
            return unrefined
        return super().pick(values)

    @property
    def contexts_have_vectors(self) -> bool:
        """Whether every context word is sure to be a target too."""
        target_low, target_high = self.target_band
        context_low, context_high = self.context_band
        bands_nest = target_low <= context_low and context_high <= target_high
        return self.word_list is None and bands_nest

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weight == "pmi" and self.measure.startswith("hellinger"):
            raise InputError(
                "The Hellinger measures need weights of 0 or more, and PMI can be negative. "
                "Use --weight ppmi or --measure cosine."
            )
        if self.refine and not self.contexts_have_vectors:
            raise InputError(
                "--refine needs a vector for every context. Drop it, or drop --word-list and "
                "--target-band."
            )
        if self.measure in DISTANCE_MEASURES and self.similarity != "stored":
            raise InputError(
                f"--measure {self.measure} is not an inner product. Add --similarity stored."
            )


def options_class_of(method: str) -> type[ModelOptions]:
    """Return the options of one of the `METHODS`."""
    if method not in METHODS:
        raise InputError(f"--method cannot be {method!r}. Choose build or rce.")
    return RceOptions if method == "rce" else BuildOptions
