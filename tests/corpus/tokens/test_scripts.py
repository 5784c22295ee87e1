"""The rules for the world's scripts, in the plain tokeniser and the compiled one."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from distembed.corpus.tokens import scanner
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.segmenter import could_be_word, is_segmented
from distembed.corpus.tokens.tokeniser import Tokeniser

FOLDED = [
    ("ﬁsh oﬃce ĲSSEL Waſſer", "fish office ijssel wasser"),
    ("ＡＢＣ１２３ ｺﾝﾋﾟｭｰﾀｰ ﾃﾞｰﾀ", "abc123 コンピューター データ"),
    ("الكتـــاب ـــ ﺍﻟﻜﺘﺎﺏ ﻻ", "الكتاب الكتاب لا"),
    ("محمدﷺ", "محمد صلى الله عليه وسلم"),
    ("\ufb2a\u05dc\u05d5\ufb26", "\u05e9\u05c1\u05dc\u05d5\u05dd"),
    ("⼈⼝", "人口"),
    ("ինչո՞ւ", "ինչու"),
]
NOT_FOLDED = [("x² H₂O ½ Acme™ 1º ℝ µm", "x² h₂o ½ acme 1º ℝ µm"), ("น้ำ", "น้ำ")]
SIGNS = [
    ("м'ясо М’ЯСО мʼясо м`ясо 'сім'я' «пʼять»", "м'ясо м'ясо м'ясо м'ясо сім'я п'ять"),
    ("col·legi COL·LEGI coŀlegi a·b l· ·l", "col·legi col·legi col·legi a b l l"),
    ("תנ״ך תנ\"ך ח\"כים ג׳ורג׳ ג'ורג' פרופ'", "תנ״ך תנ״ך ח״כים ג׳ורג׳ ג׳ורג׳ פרופ׳"),
    ("ב\"הארץ\" 'שלום'", "ב הארץ שלום"),
    ("don’t café's l'été qu’à “é” Hawaiʻi", "don t café s l été qu à é hawaiʻi"),
]
SEGMENTED = [
    ("我们喜欢学习中文。", "我们 喜欢 学习 中文"),
    ("iPhone手机2024年", "iphone 手机 2024 年"),
    ("他说：“你好”ＯＫ", "他 说 你好 ok"),
    ("私は東京でコーヒーを飲む", "私 は 東京 で コーヒー を 飲む"),
    ("ภาษาไทยง่าย๒๕๖๗เด็กๆ", "ภาษา ไทย ง่าย ๒๕๖๗ เด็ก ๆ"),
    ("ພາສາລາວງ່າຍ", "ພາສາ ລາວ ງ່າຍ"),
    ("ភាសាខ្មែរងាយស្រួល", "ភាសាខ្មែរ ងាយស្រួល"),
    ("မြန်မာဘာသာစကား", "မြန်မာဘာသာ စကား"),
    ("한국어를 배운다", "한국어를 배운다"),
]
ALL = FOLDED + NOT_FOLDED + SIGNS + SEGMENTED


def fast(text, tokeniser, **options):
    [line] = scan(f"{text}\n".encode(), tokeniser, **options).to_lines()
    return line


@pytest.mark.parametrize("split", ["words", "identifiers"])
@pytest.mark.parametrize(("text", "tokens"), ALL)
def test_each_word_has_one_spelling(text, tokens, split):
    tokeniser = Tokeniser(split)
    assert tokeniser(text) == fast(text, tokeniser) == tokens.split()
    assert [tokeniser.normalise(token) for token in tokens.split()] == tokens.split()


def test_identifiers_stay_whole_beside_other_scripts():
    text = "用Ｃ＋＋语言使用pg_stat函数v1.2版本"
    assert fast(text, Tokeniser("identifiers")) == [
        *("用", "c++", "语言", "使用", "pg_stat", "函数", "v1.2", "版本")
    ]


def test_ids_between_spaces_are_neither_folded_nor_segmented():
    ids = ["Ａ１", "A1", "ﬁ", "fi", "ｶﾞ", "بـب", "苹果手机壳", 'a"b', "l‧l"]
    assert fast(" ".join(ids), Tokeniser("whitespace", keep_case=True)) == ids
    assert fast("м'яч м’яч мʼяч", Tokeniser("whitespace")) == ["м'яч"] * 3


def test_a_list_of_tokens_is_folded_but_not_segmented():
    assert fast("苹果手机壳\0ﬁsh\0l'été", Tokeniser(), split=True) == [
        "苹果手机壳",
        "fish",
        "l'été",
    ]


def test_the_first_rules_stay_as_they_were():
    text = "ﬁsh м'ясо col·legi بـب iPhone手机2024年"
    tokens = ["ﬁsh", "м", "ясо", "col", "legi", "بـب", "iphone手机2024年"]
    assert Tokeniser(version=1)(text) == fast(text, Tokeniser(version=1)) == tokens


@given(st.text(st.characters(codec="ascii")), st.sampled_from(["words", "identifiers"]))
def test_ascii_is_split_as_by_the_first_rules(text, split):
    assert Tokeniser(split)(text) == Tokeniser(split, version=1)(text)


def test_a_run_of_any_length_loses_nothing():
    assert fast("我们喜欢学习中文" * 5000, Tokeniser()) == ["我们", "喜欢", "学习", "中文"] * 5000


def test_runs_are_rewritten_alike_in_batches_of_any_size(monkeypatch):
    text = " ".join(text for text, _ in ALL)
    monkeypatch.setattr(scanner, "_RUNS_AT_ONCE", 3)
    assert fast(text, Tokeniser()) == " ".join(tokens for _, tokens in ALL).split()


@settings(max_examples=200)
@given(st.text("T恤电视机ーの 。”'ﬁ", max_size=20), st.sampled_from(["words", "identifiers"]))
def test_both_tokenisers_keep_the_same_known_words(text, split):
    is_word = {"t恤", "电视机", "机电", "ーの"}.__contains__
    tokeniser = Tokeniser(split)
    assert fast(text, tokeniser, is_word=is_word) == tokeniser(text, is_word)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("这 台 电视机 的 加速度 很 大 。", True),
        ("自然语言 处理 机器学习 研究 方向", True),
        ("私 は 東京 で コーヒー を 飲み ました", True),
        ("ผม ชอบ เรียน ภาษาไทย มาก", True),
        ("这台电视机的加速度很大。", False),
        ("你今天去哪里了 我去了学校 然后回家吃饭", False),
        ("使用 Python 进行 Web 开发", False),
        ("ผมชอบเรียนภาษาไทยมาก เพราะภาษาไทยง่าย", False),
        ("the names 北京 上海 stand in a text that is english", False),
    ],
)
def test_text_that_is_segmented_already_is_told_from_raw_text(text, expected):
    assert is_segmented(f"{text}\n".encode() * 3) == expected


def test_a_clause_in_segmented_text_is_still_split():
    text = "T恤 自然语言 " + "我们喜欢学习中文" * 2
    expected = ["t恤", "自然语言", *["我们", "喜欢", "学习", "中文"] * 2]
    assert fast(text, Tokeniser(), is_word=could_be_word) == expected


def test_a_query_loads_no_compiler_and_only_the_segmenter_that_it_needs():
    program = """
import sys
from distembed.corpus.tokens.tokeniser import Tokeniser
tokeniser = Tokeniser()
tokeniser("The \\ufb01sh, caf\\xe9 and \\u043c'\\u044f\\u0441\\u043e")
assert "icu4py" not in sys.modules
text = "\\u30fc\\u3067\\u3059\\u304b\\u3089"
assert tokeniser(text) == tokeniser(text)  # The first call is like any other.
assert "icu4py" in sys.modules and "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_threads_that_start_together_all_segment(monkeypatch):
    """Both make a table of characters at once, and neither may lose what it has classified."""
    together = threading.Barrier(2, timeout=60)
    make_table = scanner._new_character_table

    def make_together(*arguments):
        together.wait()
        return make_table(*arguments)

    monkeypatch.setattr(scanner, "_TABLES", {})
    monkeypatch.setattr(scanner, "_new_character_table", make_together)
    texts = ["我们喜欢音乐\n".encode(), "今天天气很好\n".encode()]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda text: scanner.scan(text, Tokeniser()).to_lines(), texts))
    assert results == [[Tokeniser()(text.decode())] for text in texts]
