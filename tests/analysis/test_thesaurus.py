import csv
import gzip
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors

import distembed
from distembed.analysis.thesaurus_formats import is_thesaurus, survives_analysis
from distembed.store.location import Location

SAME = (
    "car/cars city/cities walked/walking make/making stop/stopped colour/color centre/center "
    "organise/organize travelled/traveled"
)
DIFFERENT = (
    "male/female employer/employee useful/useless inward/outward 1980s/1990s iii/vii "
    "austria/australia louis/louise daniel/danielle sku-101/sku-102 a1b/a1bs university/universe "
    "four/for filled/filed new/news michael/michel microscopic/macroscopic Robert/Roberts"
)


def pairs_in(text):
    return [tuple(pair.split("/")) for pair in text.split()]


def unordered(pairs):
    return {frozenset(pair) for pair in pairs}


def model_of(pairs, **options):
    """Return a model in which each word is near its partner, and no other."""
    keyed = KeyedVectors(len(pairs))
    words = [word for pair in pairs for word in pair]
    keyed.add_vectors(words, np.repeat(np.eye(len(pairs)), 2, axis=0))
    return distembed.import_vectors(keyed, **options)


def written(model, folder, **options):
    """Return the pairs that are active in a Solr file, and those in its commented rules."""
    distembed.thesaurus(model, folder / "s.txt", **options)
    active = set()
    candidates = set()
    for line in (folder / "s.txt").read_text("utf-8").splitlines():
        if rule := re.fullmatch(r"(# )?(.+) => \2, (.+)", line):
            found = candidates if rule[1] else active
            found |= unordered((rule[2], synonym) for synonym in rule[3].split(", "))
    return active, candidates


@pytest.fixture(scope="module")
def lucene():
    jars = [
        jar
        for name in ("core", "analyzers-common")
        for jar in Path("/usr/share/java").glob(f"lucene-{name}-8.*.jar")
    ]
    if len(jars) < 2 or not shutil.which("javac"):
        pytest.skip("Debian's liblucene8-java and default-jdk-headless are not installed")

    def run(task, path):
        source = Path(__file__).with_name("Synonyms.java")
        command = ["java", "-cp", os.pathsep.join(map(str, jars)), source, task, path]
        done = subprocess.run(command, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    return run


def test_only_forms_of_one_word_are_active(tmp_path):
    active, candidates = written(model_of(pairs_in(f"{SAME} {DIFFERENT}")), tmp_path)
    assert active == unordered(pairs_in(SAME))
    assert candidates == unordered(pairs_in(DIFFERENT))


@pytest.mark.parametrize(
    ("same", "different"),
    [
        (
            "jahre/jahren kind/kindes wälder/wäldern bunter/buntem thräne/träne frau/frauen "
            "kleine/kleiner hügel/hügeln",
            "lehrer/lehrerin paul/paule berlin/berliner schon/schön hinein/hinaus",
        ),
        (
            "libro/libros árbol/árboles canta/cantan habla/hablan come/comen vive/viven",
            "hermano/hermana señor/señora director/directoras mario/maria",
        ),
        ("стол/столом город/городом книга/книгах школа/школах", "иванов/иванова вход/выход"),
    ],
    ids=["German", "Spanish", "Russian"],
)
def test_other_languages_need_no_flag(tmp_path, same, different):
    active, _ = written(model_of(pairs_in(f"{same} {different}")), tmp_path)
    assert active == unordered(pairs_in(same))


def test_forms_must_also_be_near_and_a_zero_vector_is_near_to_none(tmp_path):
    keyed = KeyedVectors(2)
    words = ["good", "goods", "car", "cars"]
    keyed.add_vectors(words, np.array([[1, 0], [0, 1], [0, 0], [0, 0]]))
    model = distembed.import_vectors(keyed)
    assert written(model, tmp_path) == (set(), set())
    assert written(model, tmp_path, threshold=-1)[0] == unordered([("good", "goods")])


def test_lists_overrule_the_model(tmp_path):
    model = model_of(pairs_in("hot/cold sofa/couch car/cars cat/cats"))
    active, candidates = written(
        model, tmp_path, antonyms=[("cold", "hot")], deny=[("cat",), ("cars", "car")]
    )
    assert (active, candidates) == (set(), unordered([("sofa", "couch")]))
    active, candidates = written(model, tmp_path, allow=[("hot",), ("TV", "telly")])
    assert (active, candidates) == (unordered([("tv", "telly")]), unordered([("hot", "cold")]))


def test_a_guided_model_remembers_its_lists(tmp_path):
    model = model_of(pairs_in("hot/cold sofa/couch red/blue"))
    guided = distembed.guide(
        model, tmp_path / "guided", synonyms=[("sofa", "couch")], antonyms=[("hot", "cold")]
    )
    expected = (unordered([("sofa", "couch")]), unordered([("red", "blue")]))
    assert written(guided, tmp_path) == expected
    assert written(distembed.slim(guided), tmp_path) == expected


@pytest.mark.slow
@pytest.mark.skipif(not Path("/usr/share/wordnet").is_dir(), reason="needs Debian's wordnet-base")
def test_wordnet_vouches_only_for_main_senses(tmp_path):
    model = model_of(pairs_in("buy/purchase billion/trillion hot/cold"))
    active, candidates = written(model, tmp_path, wordnet="/usr/share/wordnet")
    assert active == unordered([("buy", "purchase")])
    assert candidates == unordered([("billion", "trillion")])


def test_neighbours_are_mutual_and_above_the_threshold(model, tmp_path):
    active, candidates = written(model, tmp_path, top=3, threshold=0.9)
    near = {w: {o for o, c in model.most_similar(w, topn=3) if c >= 0.9} for w in model}
    assert candidates
    assert active | candidates == unordered((w, o) for w in model for o in near[w] if w in near[o])


def test_keeping_case_does_not_make_years_neighbours(tmp_path):
    model = model_of(pairs_in("hot/cold 1990/1991"), keep_case=True)
    assert written(model, tmp_path) == (set(), unordered([("hot", "cold")]))


@pytest.mark.slow
def test_lucene_reads_the_active_rules_and_any_candidate(lucene, tmp_path):
    model = model_of(pairs_in("¼/½ ²/³ 〆/〆〆 car/cars hot/cold"))
    allowed = [("a,b", "c d"), ("#x", "y=>z"), ("back\\", "=sum(a)"), ("¾", "most"), ("++", "inc")]
    distembed.thesaurus(model, tmp_path / "s.txt", allow=allowed)

    def mapped():
        mappings = (line.split("\t") for line in lucene("mappings", tmp_path / "s.txt"))
        return unordered(pair for pair in mappings if pair[0] != pair[1])

    active = unordered([("car", "cars"), ("a b", "c d"), ("x", "y z"), ("back", "sum a")])
    assert mapped() == active
    text = (tmp_path / "s.txt").read_text("utf-8")
    (tmp_path / "s.txt").write_text(re.sub(r"(?m)^# (?=.* => )", "", text), "utf-8")
    assert mapped() == active | unordered([("hot", "cold")])


@pytest.mark.slow
def test_lucene_keeps_every_character_that_we_count_on(lucene, tmp_path):
    characters = [chr(point) for point in range(0x110000) if survives_analysis(chr(point))]
    assert {"a", "7", "я", "語", "ⵣ", "😂"} < set(characters)
    (tmp_path / "characters").write_text("\n".join(characters), "utf-8")
    assert lucene("dropped", tmp_path / "characters") == []


@pytest.mark.parametrize(("name", "delimiter"), [("s.csv", ","), ("s.tsv", "\t")])
def test_a_table_marks_candidates_and_is_read_back_without_them(cli, tmp_path, name, delimiter):
    model = model_of(pairs_in("car/cars hot/cold =sum(a)/total"))
    status, output, _ = cli("thesaurus", model.internal.root.url, "-o", tmp_path / name)
    assert status == 0
    assert "2 words in 1 active pairs; 2 candidates" in output
    rows = list(csv.reader((tmp_path / name).read_text().splitlines(), delimiter=delimiter))
    assert rows[0] == ["word", "synonym", "cosine", "status"]
    assert ["car", "cars", "1.0000", "active"] in rows
    assert ["'=sum(a)", "total", "1.0000", "candidate"] in rows

    reviewed = re.sub(r"(.*total.*)candidate", r"\1active", (tmp_path / name).read_text())
    (tmp_path / name).write_text(reviewed)
    assert written(model, tmp_path, allow=tmp_path / name)[1] == unordered([("hot", "cold")])


def test_the_name_is_kept_to(tmp_path):
    model = model_of(pairs_in("car/cars hot/cold"))
    distembed.thesaurus(model, tmp_path / "s.csv.gz")
    assert gzip.decompress((tmp_path / "s.csv.gz").read_bytes()).startswith(b"word,synonym,")
    with pytest.raises(distembed.InputError, match="cannot be written as .xlsx"):
        distembed.thesaurus(model, tmp_path / "s.xlsx")


@pytest.mark.parametrize("name", ["s.txt", "s.txt.gz", "s.csv", "s.tsv"])
def test_a_thesaurus_is_recognised(model, tmp_path, name):
    assert not is_thesaurus(Location.of(tmp_path / name))
    distembed.thesaurus(model, tmp_path / name)
    assert is_thesaurus(Location.of(tmp_path / name))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("\\#x => \\#x, a\\,b\na\\,b => a\\,b, \\#x, c d\nc d => c d, a\\,b\n", True),
        ("word,synonym,cosine\r\nhot,cold,0.9000\r\n", True),
        ("tv => tv, telly\n", False),
        ("tv => tv, telly\ntelly => telly, tv\n", False),
        ("# Our synonyms\na => a, b\nb => b, a\n", False),
        ("tv, telly\nipod => i pod\n", False),
        ("word,synonym\ntv,telly\n", False),
        ("", False),
    ],
)
def test_an_earlier_releases_file_is_told_from_a_users(tmp_path, content, expected):
    (tmp_path / "file").write_bytes(content.encode())
    assert is_thesaurus(Location.of(tmp_path / "file")) == expected
