import base64
import random
from datetime import UTC, datetime

import pytest
from reading import one, parts


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("Zoë met José.\n“Fine”, 5 €.\n", e) for e in ("utf-8-sig", "utf-16", "cp1252")],
        ("北京是中国的首都，上海是最大的城市。\n", "gbk"),
        ("東京は日本の首都です。大阪も大きな町です。\n", "cp932"),
        ("plain " * 50_000 + "Le café est “très” bon.", "cp1252"),
        *[("x" * n + "中文" * 40_000, "utf-8") for n in range(3)],
    ],
    ids=lambda value: ascii(value[:9]),
)
def test_encodings(text, encoding):
    assert one("a.txt", text.replace("\n", "\r\n").encode(encoding)).text == text


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("---\ntitle: No\n---\n# Heading\n", "No"),
        ("```sh\n# a comment\n```\n\n# The *real* [one](x)\n", "The real one"),
        ("```\nA\n===\n```\n\n- B\n---\n", "notes"),
        ("---\n: not: [yaml\n---\n## Only a section\n", "notes"),
        ("This tool prints the tides of any port.\n\n# Building\n\n# Running\n", "notes"),
        ("This tool prints the tides of any port.\n\n# Tides\n\n## Running\n", "Tides"),
        ("[![The build of the day is in good order](a)](b)\n\n# Tides\n\n# Running\n", "Tides"),
    ],
)
def test_markdown_keeps_its_text_and_finds_its_title(text, title):
    source = one("notes.md", text)
    assert (source.text, source.title) == (text, title)


@pytest.mark.parametrize("text", ["=====\nTide tables\n=====\n\nText", "Tide\ntables\n===\n\nText"])
def test_an_underlined_title_may_have_a_line_above(text):
    assert one("a.md", text).title == "Tide tables"


@pytest.mark.parametrize("name", ["LGPL-2.1", "Dr. Berg", "minutes 2024.03.05", ".profile"])
def test_a_name_with_a_dot_is_the_whole_title(name):
    assert one(name, "Text").title == one(f"{name}.txt", "Text").title == name
    assert one(name, "Text").timestamp == one(f"{name}.txt", "Text").timestamp


def test_front_matter_gives_a_time_and_metadata():
    source = one("a.md", "---\ndate: 2024-03-05\ntags: [a, b]\n---\nText")
    assert source.timestamp == datetime(2024, 3, 5, tzinfo=UTC)
    assert source.metadata["tags"] == ["a", "b"]


@pytest.mark.parametrize(
    ("name", "markup", "text", "encoding"),
    [
        ("a.html", '<meta charset="ISO-8859-1"><p>{}', "Año señor", "latin-1"),
        ("a.html", '<meta content="text/html; charset=iso-8859-2"><p>{}', "Łódź", "iso8859-2"),
        ("a.html", "<meta charset=latin1><p>{}", "“5 €”", "cp1252"),
        ("a.xml", '<?xml version="1.0" encoding="koi8-r"?><a>{}</a>', "Да", "koi8-r"),
        ("a.html", '<meta charset="utf-8"><p>{}', "Le café est très bon à Noël.", "cp1252"),
        ("a.html", '<meta charset="iso-8859-1"><p>{}', "Zoë", "utf-8-sig"),
    ],
)
def test_a_declared_encoding_wins_unless_the_bytes_disprove_it(name, markup, text, encoding):
    assert text in one(name, markup.format(text).encode(encoding)).text


def test_a_terminals_colours_are_no_part_of_the_words():
    assert one("a.log", "\x1b[1;31mFailed\x1b[0m to moor").text == "Failed to moor"


def test_one_stray_byte_does_not_change_the_encoding():
    assert one("a.txt", "Grüße, Zoë".encode() + b"\x92s").text == "Grüße, Zoë’s"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.rst", "=====\nPorts\n=====\n\nNorth\n=====\n\nHull\n~~~~\n\nText\n\nSouth\n=====\n"),
        ("a.adoc", "= Ports\n\n== North\n\n=== Hull\n\nText\n\n== South\n"),
        ("a.md", "Ports\n===\n\nNorth\n---\n\n### Hull\n\nText\n\nSouth\n--\n"),
    ],
)
def test_headings_of_any_light_markup_open_sections(name, text):
    source = one(name, text)
    assert source.text == "# Ports\n\n## North\n\n### Hull\n\nText\n\n## South\n"
    assert source.title == "Ports"


NOISE = random.Random(0).randbytes(3000)


@pytest.mark.parametrize(
    "blob",
    [
        base64.b64encode(NOISE).decode(),
        base64.encodebytes(NOISE[:-1]).decode().strip(),
        NOISE.hex(),
    ],
    ids=["base64", "wrapped", "hex"],
)
def test_encoded_data_is_neither_stored_from_a_file_nor_indexed_from_a_text(blob, memory):
    text = f"Before ![plan](data:image/png;base64,{blob}) after"
    assert one("a.md", text).text == "Before ![plan](data:image/png;base64,[encoded data]) after"
    table = one("a.csv", f'name,photo\nAda,"{blob}"\nBo,none')
    assert list(parts(table).values())[1] == "name: Bo; photo: none"
    assert len(table.text) < 100
    memory.add(text)
    assert memory.status().chunks <= 2


@pytest.mark.parametrize(
    "text",
    ["GATTACA" * 99, "31415926" * 99, "\n".join(NOISE[n : n + 20].hex() for n in range(20))],
    ids=["a gene", "a number", "commits"],
)
def test_long_words_that_are_not_encoded_are_kept(text):
    assert one("a.txt", text).text == text


def test_a_transcript_has_speakers_and_times():
    vtt = (
        "WEBVTT\n\nNOTE made\nby hand\n\nid-1\n00:01.000 --> 00:02.000\n<v Ada>We sail</v>\n\n"
        "id-2\n00:02.000 --> 00:04.000\n<v Ada>at noon.</v>\n\n"
        "id-3\n01:10.000 --> 01:12.000\n<v Bo>Fish &amp; chips?</v>\n"
    )
    assert parts(one("a.vtt", vtt)) == {
        "at 0:00:01": "Ada: We sail at noon.",
        "at 0:01:10": "Bo: Fish & chips?",
    }
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{0},900\n{1}\n\n".format
    assert one("a.srt", cue(1, "<i>One</i>") + cue(2, "One\ntwo")).text == "One two"


@pytest.mark.parametrize(
    ("name", "text"), [("a.rst", "TIDE_<port>\n-----------\n"), ("a.adoc", "= TIDE_<port>\n")]
)
def test_angle_brackets_in_a_title_are_no_html_outside_markdown(name, text):
    assert one(name, text).title == "TIDE_<port>"
