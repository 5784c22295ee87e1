"""Writing a table in one of the ways in which people and programs save it."""

import csv
import io
import string

TITLES = ("My data", "Exported in May, by me", "# A note", "Results 2024")


def random_words(generator, count, marks=""):
    """Return distinct words, some of which hold one of the marks."""
    words = {}
    while len(words) < count:
        letters = generator.choices(string.ascii_lowercase + "éя語", k=generator.randint(7, 9))
        if marks and generator.random() < 0.25:
            letters.insert(3, generator.choice(marks))
        words["".join(letters)] = None
    return list(words)


def save(generator, folder, header, rows):
    """Write the rows below their header, in a random dialect, and return the file's path."""

    def sometimes():
        return generator.random() < 0.3

    delimiter = generator.choice(",;\t|")
    spell = generator.choice([str, str.upper, str.title, lambda title: title.replace("_", " ")])
    header = [spell(title) for title in header]
    if delimiter == ";" and sometimes():
        rows = [[_with_decimal_comma(value) for value in row] for row in rows]
    if sometimes():
        first = generator.choice([0, 1])
        header = [generator.choice(["", "Unnamed: 0"]), *header]
        rows = [[number, *row] for number, row in enumerate(rows, first)]
    if sometimes():
        rows = [[*row, ""] for row in rows]
    table = [header, *rows]
    if sometimes():
        for empty_row in ([], [""] * len(header)):
            table.insert(generator.randint(1, len(table)), empty_row)
    if sometimes():
        padding = [""] * generator.choice([0, len(header) - 1])
        table = [[generator.choice(TITLES), *padding], *[[]] * generator.randint(0, 1), *table]

    text = io.StringIO()
    if sometimes():
        text.write(f"sep={delimiter}\n")
    csv.writer(
        text,
        delimiter=delimiter,
        quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
        lineterminator=generator.choice(["\n", "\r\n"]),
    ).writerows(table)
    path = folder / ("table.tsv" if delimiter == "\t" else "table.csv")
    path.write_bytes(text.getvalue().encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"])))
    return path


def _with_decimal_comma(value):
    return str(value).replace(".", ",") if isinstance(value, float) else value
