"""Lists of words, synonyms and queries, as people write them."""

import pytest

import distembed
from distembed import InputError
from distembed.config import PoolingOptions
from distembed.corpus.lists.named_texts import read_named_texts
from distembed.corpus.lists.relations import ListEntry, read_entries
from distembed.corpus.lists.text_pairs import read_text_pairs
from distembed.corpus.lists.word_lists import read_words, with_word_lists
from distembed.store.location import Location

TEXTS = ["the baker sold a boat in town", "a farmer washed the boat in winter"] * 5


@pytest.fixture
def file(tmp_path):
    def write(content, name="list.txt"):
        (tmp_path / name).write_text(content, "utf-8")
        return Location.of(tmp_path / name)

    return write


@pytest.mark.parametrize(
    "content",
    [
        " | Words to leave out; a bar opens a remark.\n\nthe   | article\na  in | two more\n",
        "# Mine\nthe  # article\na\nin\n",
        "the, a, in",
        "the | a | in\n",
        "the, a\nin\n",
        "the,\na,\nin\n",
        "the a in\n",
        "the 90\na 50\nin 7\n",
        "the\tarticle\na\tarticle\nin\tplace\n",
        "the;;\na;;\nin;;\n",
        '["the", "a",\n "in"]',
        '"","x"\n"1","the"\n"2","a"\n"3","in"\n',
        ",0\n0,the\n1,a\n2,in\n",
        "0,the\n1,a\n2,in\n",
        "Stop words\nthe\na\nin",
        "kind,word\narticle,the\narticle,a\nplace,in",
    ],
)
def test_layouts_of_a_stop_list(file, content):
    assert read_words(file(content), None, False) == ["the", "a", "in"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("list.txt", ["word", ",", "|", "#", '"', "#tag", ";", "white wine", "1,000", "a"]),
        ("list.csv", ["the", "word", "a"]),
    ],
)
def test_a_plain_list_keeps_every_line(file, name, words):
    assert read_words(file("\n".join(words), name), None, True) == words


def test_unclear_columns_of_words_are_refused_and_the_remedies_work(file):
    with pytest.raises(InputError, match="unclear which are the words"):
        read_words(file("Paris, Texas\nRome, Ohio"), None, True)
    assert read_words(file("word,state\nParis, Texas\nRome, Ohio"), None, True) == ["Paris", "Rome"]
    assert read_words(file('"Paris, Texas"\n"Rome, Ohio"'), None, True)[0] == "Paris, Texas"


def test_remarks_are_no_part_of_a_stop_word(file):
    stop_words = file("the  | article\nin   | place\n").url
    model = distembed.build(texts=TEXTS, dim=2, stop_words=stop_words, subwords=False)
    assert set(model.words) == set(" ".join(TEXTS).split()) - {"the", "in"}


@pytest.mark.parametrize("option", ["stop_words", "word_list", "phrase_list", "clause_words"])
def test_a_list_of_which_nothing_matches_is_an_error(file, option):
    flag = option.replace("_", "-")
    with pytest.raises(InputError, match=f"No entry of --{flag} .* read as 'der.art'"):
        distembed.build(texts=TEXTS, dim=2, **{option: file("der/art\ndie/art\n").url})


def test_a_file_of_words_needs_one_that_is_known(file):
    options = PoolingOptions(clause_words=file("weil\nthe\n").url)
    assert with_word_lists(options, lambda word: word == "the").clause_words == ("the", "weil")
    with pytest.raises(InputError, match="No entry of --clause-words .* 'weil'"):
        with_word_lists(options, lambda word: word == "if")


def test_a_list_of_relations_of_which_nothing_matches_is_an_error(model, tmp_path):
    unknown = [("barak/celak",)]
    with pytest.raises(InputError, match="--antonyms .*barak/celak"):
        distembed.guide(model, synonyms=[("barak", "celak")], antonyms=unknown)
    for option in ("allow", "deny", "antonyms"):
        with pytest.raises(InputError, match=f"--{option} .*barak/celak"):
            distembed.thesaurus(model, tmp_path / "out.txt", **{option: unknown})


@pytest.mark.parametrize(
    ("content", "groups"),
    [
        ("card, cards\nterm, word, expression\n", ["card cards", "term word expression"]),
        ("a,b\nc,d\nword,synonym\ne,f", ["a b", "c d", "word synonym", "e f"]),
        ("grade, mark, score\na, b", ["grade mark score", "a b"]),
        ("101,202,303\n", ["101 202 303"]),
        ("word1,word2,weight\nfee,charge,n/a\ncash,,0.5\n", ["fee charge"]),
        ("a,b,1\nc,d,NaN", ["a b", "c d"]),
        ("source,target,weight\na,b,1", ["a b"]),
        ('word,synonyms\na,"b, c"', ["a b c"]),
        (",0,1\n0,a,b\n1,c,d", ["a b", "c d"]),
        ("id,word1,word2\n1,a,b\n2,c,d", ["a b", "c d"]),
        ("1,one\n2,two", ["1 one", "2 two"]),
    ],
)
def test_no_synonym_is_lost_and_no_weight_becomes_one(file, content, groups):
    entries = read_entries(file(content).url, None, None)
    assert entries == [ListEntry(tuple(group.split())) for group in groups]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("word1,word2,weight\na,b,high", "weight high in line 2"),
        ("word1,word2,weight\na,b,0,5", "Line 2 .* 4 fields"),
        ("101,202,3", "an item or a weight"),
        ("0,a,b\n1,c,d", "may number the rows"),
        ('a,"b\nc,d', "Line 1 .* quote"),
    ],
)
def test_unclear_synonyms_are_refused(file, content, cause):
    with pytest.raises(InputError, match=cause):
        read_entries(file(content).url, None, None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question_id,question\n7,red fox\n8,body\n"),
        ("q.txt", "Query ID,Query\n7,red fox\n8,body\n"),
        ("q.txt", "doc_id;Ticket;question_id;question\n1;a;7;red fox\n1;b;8;body\n"),
        ("q.csv", "Ticket ID,Query\n7,red fox\n8,body\n"),
        ("q.csv", "7,red fox\n8,body\n"),
        ("q.txt", '7;"red fox"\n8;body\n'),
        ("q.json", '[\n{"id":"7","text":"red fox"},\n{"id":"8","text":"body"}\n]\n'),
        ("q.json", '[{"queryId": 7, "query": "red fox"}, {"queryId": 8, "query": "body"}]'),
        ("q.jsonl", '{"id":7,"text":"red fox","note":"a\tb"}\n\ufeff{"id":8,"text":"body"}\n'),
        ("q.json", '{\n "7": "red fox",\n "8": "body"\n}'),
    ],
)
def test_queries_keep_their_ids(file, name, content):
    texts = read_named_texts(file(content, name), are_queries=True)
    assert texts == {"7": "red fox", "8": "body"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "Nummer,Frage\n7,red fox\n8,jay\n"),
        ("q.tsv", "Nummer\tFrage\n7\tred fox\n8\tjay\n"),
        ("q.csv", "7,red,fox\n8,jay,x\n"),
    ],
)
def test_unclear_queries_are_refused(file, name, content):
    with pytest.raises(InputError, match="calls them 'id' and 'text'"):
        read_named_texts(file(content, name), are_queries=True)


def test_prose_with_commas_is_one_query_a_line(file):
    lines = ["1984, the novel", "2001, the film"]
    assert list(read_named_texts(file("\n".join(lines))).values()) == lines


@pytest.mark.parametrize(
    "content",
    [
        '[{"question": "why so", "answer": "it is"}]',
        '[\n {"Question": "why so", "Answer": "it is"}\n]\n',
        '{"question": "why so", "answer": "it is"}\n{"query": "a", "text": "b", "label": 0}\n',
        "question,answer\nwhy so,it is\n",
    ],
)
def test_pairs_are_read_from_json_as_from_a_table(file, content):
    assert read_text_pairs(file(content)) == [("why so", "it is")]
