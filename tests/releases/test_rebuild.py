import gzip
import json
import os

import numpy as np
import pytest
from gensim.models import KeyedVectors
from prometheus_client.parser import text_string_to_metric_families
from scipy.linalg import orthogonal_procrustes

import distembed
from distembed.model.neighbours import unit
from distembed.store.lease import hold_lease
from distembed.store.location import Location
from tests.corpora import topical_text


def statuses(nightly):
    return {each["number"]: each["status"] for each in distembed.list_releases(nightly.output)}


@pytest.mark.slow
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize("solver", ["lanczos", "randomized"])
def test_a_rebuild_reads_only_what_changed_and_equals_a_fresh_build(
    nightly, tmp_path, monkeypatch, solver
):
    nightly.configure(f'partition_size = "20kB"\nsolver = "{solver}"')
    for number in range(1, 9):
        nightly.write(number, lines=40)
    (nightly.text / "04a.txt").write_text("barak crossing " * 4)
    (nightly.text / "09.gz").write_bytes(gzip.compress(topical_text(900, 9).encode()))
    distembed.rebuild(nightly.config)
    assert "crossing" not in distembed.load(nightly.output)

    nightly.write(2, seed=20)
    (nightly.text / "05.txt").unlink()
    (nightly.text / "06a.txt").write_text("crossing celal")
    opened, original = set(), Location.open
    monkeypatch.setattr(
        Location, "open", lambda self, *more: opened.add(self.name) or original(self, *more)
    )
    assert distembed.rebuild(nightly.config)["release"]["aligned_with"] == 1
    assert opened == {"c.toml", "02.txt", "06a.txt"}

    new = distembed.load(nightly.output)
    fresh = distembed.build(nightly.text, tmp_path / "fresh", dim=5, solver=solver)
    assert "crossing" in new
    assert (new.words, new.info()["corpus"]) == (fresh.words, fresh.info()["corpus"])
    assert np.array_equal(new.cooccurrence.compute(), fresh.cooccurrence.compute())
    np.testing.assert_allclose(
        new.vectors @ new.vectors.T, fresh.vectors @ fresh.vectors.T, atol=2e-3
    )
    assert len(new.info()["solver"]["history"]) <= len(fresh.info()["solver"]["history"])


@pytest.mark.slow
@pytest.mark.parametrize(
    "table", ["[build]\ndim = 5", "[rce]\ndim = 5", "[rce]\ndim = 5\nepochs = 3"]
)
def test_a_release_is_the_fresh_model_turned_onto_the_last(nightly, text, tmp_path, table):
    nightly.configure(table=table)
    distembed.rebuild(nightly.config)
    nightly.write(1)
    distembed.rebuild(nightly.config)
    old, new = (distembed.load(nightly.output / f"releases/{number}") for number in (1, 2))
    options = {"epochs": 3} if "epochs" in table else {}
    fresh = (distembed.rce if "rce" in table else distembed.build)(
        nightly.text, tmp_path / "f", dim=5, **options
    )
    shared = [word for word in new.words if word in old]
    rotation, _ = orthogonal_procrustes(
        *(unit([model[w] for w in shared]) for model in (fresh, old))
    )
    sentences = [*text.splitlines()[:20], "barakks the"]
    np.testing.assert_allclose(new.vectors, fresh.vectors @ rotation, atol=5e-3)
    np.testing.assert_allclose(
        new.embed(sentences, "sif"), fresh.embed(sentences, "sif") @ rotation, atol=2e-2
    )
    assert np.median([unit(old[word]) @ unit(new[word]) for word in shared]) > 0.8


@pytest.mark.slow
def test_nothing_changed_and_a_rollback_publish_nothing(cli, nightly):
    for number in (1, 2):
        nightly.write(number)
        distembed.rebuild(nightly.config)
    before = Location.of(nightly.output).files()
    nightly.configure('scheduler = "tcp://127.0.0.1:1"')  # Never needed, and so never tried.
    assert cli("rebuild", nightly.config)[1].endswith("nothing changed; release 2 stays\n")
    assert Location.of(nightly.output).files() == before

    nightly.configure("[release]\nkeep = 2")
    assert cli("releases", "rollback", nightly.output)[1] == "Release 1 is current.\n"
    assert distembed.rebuild(nightly.config)["status"] == "unchanged"
    assert distembed.load(nightly.output).release == 1
    nightly.write(3)
    assert distembed.rebuild(nightly.config)["release"]["aligned_with"] == 1
    assert statuses(nightly) == {2: "published", 3: "current"}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::distembed.ConvergenceWarning")
@pytest.mark.parametrize(
    ("rest", "reason"),
    [
        ("max_steps = 1\ntolerance = 1e-6", "did not converge"),
        ("max_vocab = 200", "vocabulary shrank"),
        ("stop_words = []", "corpus shrank"),
        ('seed = 1\n[[release.gate]]\nfile = "pairs.txt"\nmin_score = 0.99', "below the floor"),
        ('window = 1\ndim = 1\n[[release.gate]]\nfile = "pairs.txt"\nmax_drop = 0.05', "fell from"),
    ],
)
def test_a_refused_release_is_kept_and_the_current_one_stays(cli, nightly, tmp_path, rest, reason):
    nightly.write(1, lines=300)
    distembed.rebuild(nightly.config)
    words = distembed.load(nightly.output).words[5:45]
    pairs = [f"{a} {b} {int(a[:3] == b[:3])}" for a in words for b in words if a < b]
    (tmp_path / "pairs.txt").write_text("\n".join(pairs), encoding="utf-8")
    nightly.configure(rest, table="[build]" if "dim" in rest else "[build]\ndim = 5")
    if "corpus" in reason:
        (nightly.text / "01.txt").unlink()
    for _ in range(2):  # The second run repeats the verdict, and builds nothing.
        status, output, errors = cli("rebuild", nightly.config, "--json")
        assert (status, json.loads(output)["status"]) == (3, "refused")
        assert reason in errors
        assert statuses(nightly) == {1: "current", 2: "refused"}
    assert distembed.load(nightly.output).release == 1
    assert distembed.verify(nightly.output / "releases/2") == []
    assert reason in cli("releases", "list", nightly.output)[1]
    assert cli("releases", "rollback", nightly.output, 2)[0] == 2
    assert reason in distembed.rebuild(nightly.config, force=True)["current"]["overruled"][0]


@pytest.mark.slow
def test_diff_and_a_change_of_dimension(cli, nightly, text):
    (nightly.text / "odd.txt").write_text("gone barak turncoat baral baram\n" * 40)
    distembed.rebuild(nightly.config)
    (nightly.text / "odd.txt").write_text("come celak turncoat celal celam\n" * 40)
    nightly.configure("subwords = false")
    distembed.rebuild(nightly.config)
    nightly.configure("subwords = false", table="[build]\ndim = 6")
    assert (
        "starts a new line, as the dimension changed from 5 to 6"
        in cli("rebuild", nightly.config)[2]
    )
    assert [release["line"] for release in distembed.list_releases(nightly.output)] == [1, 1, 3]
    for new in (2, 3):
        found = distembed.diff_releases(nightly.output, 1, new)
        assert (found["new_words"], found["lost_words"]) == (["come"], ["gone"])
        assert (found["changed"][0]["word"], found["aligned"]) == ("turncoat", new == 2)
        assert [
            any(w.startswith(s) for w in found["changed"][0][k])
            for k, s in (("before", "bar"), ("after", "cel"))
        ] == [True, True]
    assert "Release 2 to 3: not aligned" in cli("releases", "diff", nightly.output)[1]


@pytest.mark.slow
def test_disk_use_stays_flat(nightly):
    nightly.configure('[release]\nkeep = 3\nexports = ["glove"]')
    sizes = []
    for day in range(1, 21):
        nightly.write(day)
        (nightly.text / f"{day - 1:02}.txt").unlink() if day > 1 else None
        distembed.rebuild(nightly.config)
        files = Location.of(nightly.output).files()
        sizes.append((sum(files.values()), len(files)))
    assert np.allclose(sizes[3:], sizes[3], rtol=0.05)
    assert list(statuses(nightly)) == [18, 19, 20]
    assert not any(distembed.verify(nightly.output / f"releases/{n}") for n in (18, 19, 20))


def test_monitoring_and_exports(cli, nightly, tmp_path):
    monitor = '[monitor]\nsummary = "text/last.json"\nprometheus = "text/last.prom"'
    nightly.configure(f'[release]\nexports = ["word2vec-binary"]\n{monitor}')

    def metrics():
        families = text_string_to_metric_families((nightly.text / "last.prom").read_text())
        return {(s.name, s.labels.get("status")): s.value for f in families for s in f.samples}

    _, output, logs = cli("rebuild", nightly.config, "--json", "--json-logs")
    summary, model = json.loads(output), distembed.load(nightly.output)
    assert summary == json.loads((nightly.text / "last.json").read_text())
    assert "eigenpairs" in [json.loads(line).get("stage") for line in logs.splitlines()]
    assert metrics()["distembed_release_words", None] == len(model)
    export = nightly.output / summary["release"]["exports"][0]
    assert np.array_equal(
        KeyedVectors.load_word2vec_format(export, binary=True).vectors, model.vectors
    )
    assert distembed.rebuild(nightly.config)["status"] == "unchanged"

    (nightly.text / "bad.pdf").write_bytes(b"%PDF-1.4")
    status, _, logs = cli("rebuild", nightly.config, "--json-logs")
    assert (status, json.loads(logs)["level"]) == (2, "error")
    assert metrics()["distembed_rebuild_status", "failed"] == 1
    assert metrics()["distembed_release_number", None] == 1


def test_every_command_takes_a_collection_and_none_changes_it(cli, nightly, tmp_path, model_copy):
    distembed.rebuild(nightly.config)
    place, text = nightly.output, nightly.text / "00.txt"
    for command in (
        ["info"],
        ["verify"],
        ["similar", "the"],
        ["embed", text, "-o", tmp_path / "o.npy"],
        ["slim", "-o", tmp_path / "slim"],
    ):
        assert cli(command[0], place, *command[1:])[0] == 0
    assert distembed.load(tmp_path / "slim").release is None
    for target in (place, place / "releases/1"):
        for command in (["build", text, "-o", target], ["slim", target], ["fit-sif", target, text]):
            assert "releases never change" in cli(*command)[2]
    with hold_lease(Location.of(place)):
        assert cli("rebuild", nightly.config)[0] == 4
    nightly.configure(output=model_copy.name)
    assert "is a single model" in cli("rebuild", nightly.config)[2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('corpos = "a"\noutput = "b"', "Did you mean 'corpus'"),
        ('output = "b"', "needs 'corpus'"),
        ("[build]\ndimm = 3", "Did you mean 'dim'"),
        ("[relase]\nkeep = 3", "Did you mean 'release'"),
        ("[release]\nkepe = 3", "Did you mean 'keep'"),
        ("[release]\nkeep = 0", "'keep' cannot be 0"),
        ('[release]\nexports = ["xlsx"]', "'xlsx' .* is no format"),
        ('[[release.gate]]\nfile = "a"\nmax_dorp = 1', "Did you mean 'max_drop'"),
        ('[[release.gate]]\nfile = "a"', "is incomplete"),
        ('[[release.gate]]\nfile = "a"\nmax_drop = 0.1', "Cannot read"),
        ('[monitor]\npromethus = "a"', "Did you mean 'prometheus'"),
        ("[build]\n[rce]", "both"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(nightly, content, message):
    nightly.config.write_text(content)
    if content.startswith("["):
        nightly.configure(table=content)
    with pytest.raises(distembed.InputError, match=message):
        distembed.rebuild(nightly.config)
    assert not nightly.output.exists()


@pytest.mark.slow
def test_a_rollback_outlasts_a_passing_fault_in_the_corpus(nightly, tmp_path):
    def run_without_the_first_file():
        (nightly.text / "00.txt").rename(tmp_path / "away")
        with pytest.raises(distembed.GateError):
            distembed.rebuild(nightly.config)
        (tmp_path / "away").rename(nightly.text / "00.txt")

    for number in (1, 2):
        nightly.write(number)
        distembed.rebuild(nightly.config)
    run_without_the_first_file()
    distembed.rollback(nightly.output)
    assert distembed.rebuild(nightly.config)["status"] == "unchanged"
    nightly.configure("seed = 1")
    run_without_the_first_file()
    nightly.configure()
    assert distembed.rebuild(nightly.config)["current"]["number"] == 1
    (nightly.output / "releases/2/zarr.json").unlink()
    assert distembed.rebuild(nightly.config, force=True)["status"] == "published"


def replace_keeping_size_and_time(path, old, new):
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.slow
def test_force_reads_the_files_and_later_runs_keep_what_it_read(nightly):
    distembed.rebuild(nightly.config)
    replace_keeping_size_and_time(nightly.text / "00.txt", b"fiz", b"zif")
    distembed.rebuild(nightly.config, force=True)
    assert "zifak" in distembed.load(nightly.output)
    assert distembed.rebuild(nightly.config)["status"] == "unchanged"
    nightly.write(1, lines=2)
    distembed.rebuild(nightly.config)
    assert "zifak" in distembed.load(nightly.output)


def test_files_with_fixed_times_are_told_apart_by_their_content(nightly):
    os.utime(nightly.text / "00.txt", (1, 1))
    assert [distembed.rebuild(nightly.config)["status"] for _ in "ab"] == ["published", "unchanged"]
    replace_keeping_size_and_time(nightly.text / "00.txt", b"fiz", b"zif")
    distembed.rebuild(nightly.config)
    assert "zifak" in distembed.load(nightly.output)


@pytest.mark.slow
@pytest.mark.parametrize("subwords", ["true", "false"])
def test_an_aligned_release_keeps_all_that_its_stage_held(nightly, subwords):
    (nightly.text.parent / "opposed.txt").write_text("barak,barako\n")
    nightly.configure(f'subwords = {subwords}\n[guide]\nantonyms = ["opposed.txt"]')
    held = []
    for number in (1, 2):
        distembed.rebuild(nightly.config)
        stage = distembed.load(nightly.output).internal.stages["vectors"]
        held.append({*stage.record, *stage.location.children()})
        written = nightly.text.parent / f"{number}.txt"
        assert distembed.thesaurus(nightly.output, written, top=400, threshold=-1)["left_out"] == 1
        nightly.write(number)
    assert held[1] - held[0] == {"rotation", "median_cosine"}
    assert held[0] <= held[1]
