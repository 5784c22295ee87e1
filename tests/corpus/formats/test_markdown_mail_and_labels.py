"""Formats that wrap their text in markup, headers or labels give that text alone."""

import gzip
import mailbox
from collections import Counter
from email.message import EmailMessage

import pytest

from distembed import InputError
from distembed.corpus.formats.markdown import markdown_text
from tests.corpora import read

BODIES = ["le café ferme à midi", "From here the élève sees la rivière", "une fenêtre en été"]
LINES = [body.lower().split() for body in BODIES]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("---\nlayout: post\ntags: [a]\n---\nsome prose", "some prose"),
        ("---\r\n# note\r\ndraft: no\r\n...\r\nsome prose", "some prose"),
        ('+++\ntitle = "x"\n+++\n\nsome prose', "some prose"),
        ("---\nno settings here\n\n---\nmore", "no settings here\nmore"),
        ("a [river](https://example.org/x 'tip') runs", "a river runs"),
        ("a [river][1] runs\n\n[1]: https://example.org/x", "a river runs"),
        ("see [this](file:///etc/notes)", "see this"),
        ("one![](data:image/svg+xml;base64,AAAA)two", "one two"),
        ("# Title\nwrapped\nline with un**bro**ken `a_b`", "Title\nwrapped line with unbroken a_b"),
        ("| a | b |\n|---|---|\n| c<br>d | e |", "a b\nc d e"),
        ("```python\nx = 1\n```", "x = 1"),
        ("<div class='box'>inside</div>\n\n<!-- hidden -->\n\nafter", "inside\nafter"),
        ("use the <script> tag\n\nthen go on", "use the  tag\nthen go on"),
        ("caf&eacute; \\*star", "café *star"),
        ("".join(f"{'  ' * depth}- w\n" for depth in range(15)), "\n".join("w" * 15)),
    ],
)
def test_markdown_leaves_its_text(markup, text):
    assert markdown_text(markup, Counter()) == text


def test_a_folder_of_notes(tmp_path):
    (tmp_path / "notes").mkdir()
    for number, body in enumerate(BODIES):
        note = f"---\ndraft: false\n---\n\n[{body}](https://example.org)\n"
        (tmp_path / f"notes/{number}.MD").write_text(note, encoding="utf-8-sig")
    lines, account = read(tmp_path / "notes", tmp_path / "m")
    assert (lines, account["documents"]) == (LINES, 3)


def message(body, **content_options):
    mail = EmailMessage()
    mail["From"] = "one@example.org"
    mail["Subject"] = "a header"
    mail.set_content(body, **content_options)
    return mail


def write_mbox(path, messages):
    box = mailbox.mbox(path)
    for mail in messages:
        box.add(mail)
    box.close()
    return path


@pytest.mark.parametrize("partition_size", [17, 1 << 20])
@pytest.mark.parametrize(
    ("charset", "cte"),
    [("utf-8", "quoted-printable"), ("utf-8", "base64"), ("utf-8", "8bit"), ("latin-1", "8bit")],
)
def test_an_mbox_gives_its_decoded_bodies(tmp_path, charset, cte, partition_size):
    box = write_mbox(tmp_path / "list", [message(b, charset=charset, cte=cte) for b in BODIES])
    lines, account = read(box, tmp_path / "m", partition_size=partition_size)
    assert (lines, account["documents"]) == (LINES, 3)


def test_an_mbox_as_others_save_it(tmp_path):
    content = write_mbox(tmp_path / "list", map(message, BODIES)).read_bytes()
    twins = {
        "crlf": content.replace(b"\n", b"\r\n"),
        "unescaped": content.replace(b">From here", b"From here"),
        "compressed": gzip.compress(content),
        "notepad": content.decode().encode("utf-16"),
    }
    for name, twin in twins.items():
        (tmp_path / name).write_bytes(twin)
        assert read(tmp_path / name, tmp_path / f"{name}.zarr")[0] == LINES, name


def test_alternatives_count_once_and_attachments_not_at_all(tmp_path):
    both = message(BODIES[0])
    both.add_alternative(f"<p>{BODIES[0]} twice</p>", subtype="html")
    both.add_attachment("attached words", filename="a.txt")
    both.add_attachment(b"\x89PNG\0", maintype="image", subtype="png")
    page = message(f"<style>b {{}}</style><p>{BODIES[1]}</p>", subtype="html")
    flowed = message("une fenêtre \nen été", cte="8bit", params={"format": "flowed"})
    (tmp_path / "cur").mkdir()
    for number, mail in enumerate([both, page, flowed]):
        (tmp_path / f"cur/{number}").write_bytes(bytes(mail))
    assert read(tmp_path / "cur", tmp_path / "m")[0] == LINES


def test_mail_that_names_no_encoding_takes_the_flag(tmp_path):
    content = "From: a@example.org\nSubject: s\n\nle café\nferme à midi\n"
    (tmp_path / "one.eml").write_bytes(content.encode("cp1252"))
    with pytest.raises(InputError, match="is not utf-8; --encoding"):
        read(tmp_path / "one.eml", tmp_path / "m")
    lines, _ = read(tmp_path / "one.eml", tmp_path / "m", encoding="cp1252", unit="paragraph")
    assert lines == LINES[:1]


def test_a_dialogue_is_not_mail(tmp_path):
    (tmp_path / "play").write_text("Anna: good day\nBen: and to you\n")
    assert read(tmp_path / "play", tmp_path / "m")[0][0] == ["anna", "good", "day"]


@pytest.mark.parametrize(
    "pattern", ["__label__a {}", "__label__a-b __label__c\t{}", "{} __label__a", "__label__1 , {}"]
)
def test_labels_are_not_text(tmp_path, pattern):
    content = "".join(pattern.format(body) + "\r\n" for body in BODIES)
    (tmp_path / "train.txt").write_bytes(content.encode())
    lines, account = read(tmp_path / "train.txt", tmp_path / "m", partition_size=17)
    assert (lines, account["documents"]) == (LINES, 3)
