import csv
import io
import json
import os
import subprocess
import sys
import zipfile
from datetime import UTC, datetime

import docx
import openpyxl
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem import limits
from graphmem.readers import Layout, Problem, Skipped, read_paths, read_upload
from graphmem.rows import Source

quick = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def read(name, data, **layout):
    data = data.encode() if isinstance(data, str) else data
    return list(read_upload(name, data, Layout(**layout)))


def one(name, data, **layout):
    [source] = read(name, data, **layout)
    assert isinstance(source, Source), source
    return source


def refusal(name, data, **layout):
    [problem] = read(name, data, **layout)
    return problem.cause


def parts(source):
    ends = [part.start for part in source.parts[1:]] + [len(source.text)]
    spans = zip(source.parts, ends, strict=True)
    return {part.label: source.text[part.start : end].strip() for part, end in spans}


def lines(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def saved(document):
    stream = io.BytesIO()
    document.save(stream)
    return stream.getvalue()


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def pdf(*pages):
    """Each page is a list of (x, y, text), or of (x, y, text, size) for bold text."""
    fonts = "/R<</Subtype/Type1/BaseFont/Helvetica>>/B<</Subtype/Type1/BaseFont/Helvetica-Bold>>"
    kids = " ".join(f"{3 + 2 * n} 0 R" for n in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>"]
    for page in pages:
        drawing = "\n".join(
            f"BT /{f'B {size[0]}' if size else 'R 10'} Tf {x} {y} Td ({text}) Tj ET"
            for x, y, text, *size in page
        )
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<<{fonts}>>>>"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    body = "".join(f"{n} 0 obj\n{text}\nendobj\n" for n, text in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<</Root 1 0 R>>\n%%EOF"


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)


def outcomes(folder, found):
    """By relative path: a source's text, or the kind and the cause of anything else."""
    return [
        (os.path.relpath(item.id, folder), item.text)
        if isinstance(item, Source)
        else (os.path.relpath(item.where, folder), f"{type(item).__name__}: {item.cause}")
        for item in found
    ]


class TestFolders:
    def test_a_walk_is_sorted_and_says_what_it_skipped(self, tmp_path):
        files = {"b/notes.txt": "two", "a/notes.txt": "one", ".git/x": "x", ".git/y": "y"}
        files |= {"empty.txt": "", "logo.png": b"\x89PNG\r\n\x1a\n" + bytes(99), "old.doc": "x"}
        files |= {"mine/x.txt": "x", "other/graphmem.db": "x", "~$draft.docx": "x"}
        write(tmp_path, files)
        os.mkfifo(tmp_path / "pipe")
        assert outcomes(tmp_path, read_paths([tmp_path], store=tmp_path / "mine")) == [
            (".git", "Skipped: It is hidden."),
            ("a/notes.txt", "one"),
            ("b/notes.txt", "two"),
            ("empty.txt", "Skipped: It is empty."),
            ("logo.png", "Skipped: It is binary, not text."),
            ("mine", "Skipped: It is a graphmem store."),
            ("old.doc", "Skipped: DOC is not read; save it as DOCX."),
            ("other", "Skipped: It is a graphmem store."),
            ("pipe", "Skipped: It is not a regular file."),
            ("~$draft.docx", "Skipped: It is an Office lock file."),
        ]

    def test_a_named_file_is_read_or_is_a_problem(self, tmp_path):
        write(tmp_path, {".hidden": "asked for", "empty.txt": ""})
        named = [tmp_path / name for name in (".hidden", "empty.txt", "gone.txt")]
        found = list(read_paths([tmp_path, *named]))
        assert outcomes(tmp_path, found) == [
            (".hidden", "asked for"),
            ("empty.txt", "Problem: It is empty."),
            ("gone.txt", "Problem: No such file or directory."),
        ]
        assert [item.origin for item in found] == list(map(str, named))

    def test_links_neither_repeat_a_file_nor_lead_upwards(self, tmp_path, monkeypatch):
        write(tmp_path, {"docs/a.txt": "text", "private.txt": "not asked for"})
        for name, target in {"b.txt": "a.txt", "here": ".", "loop": "loop", "up": ".."}.items():
            (tmp_path / "docs" / name).symlink_to(target)
        monkeypatch.chdir(tmp_path)
        source, *others = read_paths(["docs"])
        assert (source.id, source.origin, source.title) == (*[f"{tmp_path}/docs/a.txt"] * 2, "a")
        assert [(type(item), item.where) for item in others] == [
            (Skipped, "docs/loop"),
            (Skipped, "docs/up"),
        ]
        assert list(read_paths(["docs/b.txt", "docs/../docs/a.txt"])) == [source]

    def test_a_name_that_is_not_utf8_gives_a_storable_id(self, tmp_path):
        write(tmp_path, {os.fsdecode(b"caf\xe9.txt"): "text"})
        assert [source.id for source in read_paths([tmp_path])] == [f"{tmp_path}/caf\\xe9.txt"]

    def test_an_upload_never_opens_its_name(self, tmp_path):
        write(tmp_path, {"a.txt": "on the server"})
        source = one(str(tmp_path / "a.txt"), "sent", chunking="meaning")
        assert (source.id, source.text) == (str(tmp_path / "a.txt"), "sent")
        assert (source.origin, source.chunking) == ("", "meaning")

    def test_a_library_loads_only_when_its_format_is_met(self):
        heavy = {"bs4", "docx", "lxml", "openpyxl", "pptx", "pypdfium2"}
        code = (
            "import sys; from graphmem.readers import read_upload; "
            f"assert list(read_upload('a.md', b'# A')); assert not {heavy} & set(sys.modules)"
        )
        subprocess.run([sys.executable, "-c", code], check=True)


class TestText:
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
    def test_encodings(self, text, encoding):
        assert one("a.txt", text.replace("\n", "\r\n").encode(encoding)).text == text

    @pytest.mark.parametrize(
        ("text", "title"),
        [
            ("---\ntitle: No\n---\n# Heading\n", "No"),
            ("```sh\n# a comment\n```\n\n# The *real* [one](x)\n", "The real one"),
            ("Underlined\n===\n", "Underlined"),
            ("---\n: not: [yaml\n---\n## Only a section\n", "notes"),
        ],
    )
    def test_markdown_keeps_its_text_and_finds_its_title(self, text, title):
        source = one("notes.md", text)
        assert (source.text, source.title) == (text, title)

    def test_front_matter_gives_a_time_and_metadata(self):
        source = one("a.md", "---\ndate: 2024-03-05\ntags: [a, b]\n---\nText")
        assert source.timestamp == datetime(2024, 3, 5, tzinfo=UTC)
        assert source.metadata["tags"] == ["a", "b"]


class TestRecords:
    def test_fields_match_in_any_case_and_the_rest_is_metadata(self):
        record = {"ID": 7, "Title": "T", "TEXT": "Hi", "lang": "en", "metadata": {"a": 1}}
        source = one("a.jsonl", lines(record))
        assert (source.id, source.title, source.text) == ("7", "T", "Hi")
        assert source.metadata == {"lang": "en", "a": 1}

    def test_a_message(self):
        source = one("a.jsonl", lines({"content": "Hi", "conversation": "c", "role": "user"}))
        assert (source.kind, source.conversation, source.role) == ("message", "c", "user")

    def test_a_layout_maps_other_names(self):
        data = lines({"Key": "k", "Post": "Hi", "text": "other", "id": 1})
        source = one("a.jsonl", data, text_field="post", id_field="key", title_field="key")
        assert (source.id, source.title, source.text) == ("k", "k", "Hi")
        assert source.metadata == {"text": "other", "id": 1}

    @pytest.mark.parametrize(
        ("name", "data"),
        [("a.jsonl", '{"post": "Hi"}'), ("a.json", '[{"post": "Hi"}]'), ("a.csv", "post\nHi")],
    )
    def test_a_misspelt_layout_is_refused(self, name, data):
        cause = "It has no field 'psot' for the text; its fields are 'post'."
        assert refusal(name, data, text_field="psot") == cause

    def test_ids_survive_an_insertion_and_keep_repeats_apart(self):
        ok, new = {"text": "ok"}, {"text": "new"}
        before = [source.id for source in read("a.jsonl", lines(ok, ok))]
        after = [source.id for source in read("a.jsonl", lines(new, ok, ok))]
        assert after[1:] == before == [before[0], f"{before[0]}-2"]
        assert before[0].startswith("a.jsonl#")

    def test_bad_lines_are_named_and_the_rest_is_read(self):
        bad = ["{oops", "[1]", '{"title": "T"}', '{"text": "\\ud800"}', "[" * 100_000]
        first, *problems, last = read(
            "a.jsonl", "\n".join(['{"text":"a"}', "", *bad, '{"text":"b"}'])
        )
        assert (first.text, last.text) == ("a", "b")
        assert [problem.where for problem in problems] == [
            f"a.jsonl, line {n}" for n in range(3, 8)
        ]
        assert problems[2].cause == "The field 'text' holds no text."

    @pytest.mark.parametrize("start", ["", "x", "xx"])
    @pytest.mark.parametrize("word", ["中文" * 20, "plain " * 20])
    def test_json_lines_are_decoded_past_their_start(self, start, word):
        texts = [start + word, *[word] * 2000, "café"]
        found = read("a.jsonl", lines(*({"text": text} for text in texts)))
        assert [source.text for source in found] == texts

    def test_json_lines_stream(self, tmp_path):
        path = tmp_path / "a.jsonl"
        path.write_text(lines({"text": "word " * 20}) * 5000)
        found = read_paths([path])
        next(found)
        with path.open("a") as file:
            file.write(lines({"text": "written later"}))
        assert list(found)[-1].text == "written later"

    @pytest.mark.parametrize(
        ("name", "data"),
        [
            ("a.json", '[{"text": "a"}, {"text": "b"}]'),
            ("a.json", '{"documents": [{"text": "a"}, {"text": "b"}]}'),
            ("a.json", '{"text": "a"}\n{"text": "b", "score": NaN}\n'),
            ("a.jsonl", '[\n{"text": "a"},\n{"text": "b"}\n]'),
            ("a.jsonl", '{"_id": {"$oid": "1"}, "text": "a"}\r\n\ufeff{"text": "b"}'),
        ],
    )
    def test_json_in_its_usual_shapes(self, name, data):
        assert [source.text for source in read(name, data)] == ["a", "b"]

    def test_json_without_a_text_field_keeps_its_names(self):
        ada = {"Name": "Ada", "Tags": ["a", "b"], "Age": None, "Home": {"City": "Oslo"}}
        text = "Name: Ada; Tags: a, b; Home > City: Oslo"
        assert parts(one("a.json", json.dumps([ada]))) == {"row 1": text}
        assert one("a.jsonl", lines(ada)).text == text
        assert one("a.json", json.dumps(ada)).text == "Name: Ada; Tags: a, b\n\nHome > City: Oslo"

    @pytest.mark.parametrize(
        "written",
        [
            *["2024-03-15T14:00:00Z", "2024-03-15 16:00+02:00", "2024/3/15 14:00"],
            *["15.03.2024 14:00", "3/15/2024 2:00 PM", "15 March 2024, 2pm"],
            *["March 15th, 2024 10am EDT", "Fri, 15 Mar 2024 14:00:00 GMT", "2024年3月15日 14:00"],
            *["Mar 15 2024 16:00 GMT+0200", 1710511200, 1710511200.0, "1710511200000"],
        ],
    )
    def test_timestamps(self, written):
        source = one("a.jsonl", lines({"text": "a", "timestamp": written}))
        assert source.timestamp == datetime(2024, 3, 15, 14, tzinfo=UTC)

    @pytest.mark.parametrize(
        ("written", "cause"),
        [
            ("01/02/2024", "could be 2024-01-02 or 2024-02-01"),
            ("15 March 2024 2pm IST", "the zone IST is unclear"),
            *[(written, "is not a date") for written in ("March 15", "soon", 45, 45651)],
        ],
    )
    def test_no_timestamp_is_guessed(self, written, cause):
        assert cause in refusal("a.jsonl", lines({"text": "a", "timestamp": written}))
        source = one("a.jsonl", lines({"text": "a", "date": written}))
        assert (source.timestamp, source.metadata) == (None, {"date": written})

    @pytest.mark.parametrize(("other", "month"), [("25/12/2024", 2), ("12/25/2024", 1)])
    def test_other_dates_settle_the_order(self, other, month):
        first, _ = read("a.csv", f"text,timestamp\na,01/02/2024\nb,{other}")
        assert first.timestamp.month == month


class TestTables:
    @pytest.mark.parametrize(
        ("data", "row"),
        [
            ('id,text,n\n1,"Hi, Ada",5', 2),
            ("id;text;n\r\n1;Hi, Ada;5\r\n;;\r\n", 2),
            ("sep=|\nid|text|n\n1|Hi, Ada|5", 2),
            ("ID\t Text \tn\n1\tHi, Ada\t5", 2),
            ('Report,,\n\nid,text,n\n1, "Hi, Ada", 5', 4),
            ('Post,,Score\nid,text,n\n1,"Hi, Ada",5', 3),
        ],
    )
    def test_a_text_column_gives_a_source_to_a_row(self, data, row):
        source = one("a.csv", data)
        assert (source.id, source.metadata) == ("1", {"n": "5"})
        assert parts(source) == {f"row {row}": "Hi, Ada"}

    def test_other_tables_keep_their_column_names(self):
        source = one("people.csv", "Staff\nName,City,City\nAda,Oslo,Bergen\n\nBo,,Rome\n")
        assert parts(source) == {
            "row 1": "Staff",
            "row 3": "Name: Ada; City: Oslo; City (2): Bergen",
            "row 5": "Name: Bo; City (2): Rome",
        }

    def test_punctuation_is_not_a_separator(self):
        assert [s.text for s in read("a.csv", "text\na; b\nc, d")] == ["a; b", "c, d"]
        assert "note: a; b" in one("a.csv", "note\na; b\nc\nd").text
        assert one("a.tsv", 'id\ttext\n1\t"Hi" she said').text == '"Hi" she said'

    def test_a_row_that_would_lose_text_is_a_problem(self):
        found = read("a.csv", 'id,text\n1,a\n2,b\n3,Hi, Ada\n4,"open\n5,e')
        assert [type(item) for item in found] == [Source, Source, Problem, Problem]
        assert [item.where for item in found[2:]] == ["a.csv, row 4", "a.csv, row 5"]

    @quick
    @given(
        st.lists(st.text('ab é中,;|\t\n"', min_size=1).map(str.strip).filter(bool), min_size=1),
        st.sampled_from(",;\t"),
    )
    def test_what_a_csv_writer_wrote_reads_back(self, texts, separator):
        stream = io.StringIO()
        csv.writer(stream, delimiter=separator).writerows([("id", "text"), *enumerate(texts)])
        assert [source.text for source in read("a.csv", "\ufeff" + stream.getvalue())] == texts

    def test_a_workbook(self):
        book = workbook(
            Sales=[
                ["Day", "Share", "Zip", "Sum"],
                [],
                [datetime(2024, 3, 5), 0.07, 501, 0.1 + 0.2],
            ],
            Notes=[["text", "timestamp"], ["Hi", datetime(2024, 3, 5, 9)]],
        )
        book["Sales"]["B3"].number_format = "0%"
        book["Sales"]["C3"].number_format = "00000"
        note, sales = read("a.xlsx", saved(book))
        assert parts(note) == {"sheet Notes, row 2": "Hi"}
        assert note.timestamp == datetime(2024, 3, 5, 9, tzinfo=UTC)
        row = "Day: 2024-03-05; Share: 7%; Zip: 00501; Sum: 0.3"
        assert parts(sales) == {"sheet Sales, row 3": f"# Sales\n\n{row}"}

    def test_a_huge_empty_range_is_passed_over(self):
        book = workbook(Sheet=[["text"], ["Hi"]])
        book["Sheet"]["XFD1048576"].number_format = "0%"
        assert one("a.xlsx", saved(book)).text == "Hi"


class TestDocuments:
    def test_a_pdf_has_pages_paragraphs_and_named_rows(self):
        wrapped = [
            (50, 700, "The engine that we describe here was first programmed by Ada"),
            (50, 688, "Lovelace, whose notes on the matter give the clearest ex-"),
            (50, 676, "planation of it."),
            (50, 750, "Engines", 18),
        ]
        table = [(50, 700, "Name", 10), (150, 700, "City", 10), (250, 700, "Age", 10)]
        table += [(50, 685, "Ada"), (150, 685, "Oslo"), (250, 685, "36")]
        table += [(50, 670, "Bo"), (250, 670, "7")]
        source = one("a.pdf", pdf(wrapped, [], table))
        assert parts(source) == {
            "page 1": "# Engines\n\nThe engine that we describe here was first programmed by Ada "
            "Lovelace, whose notes on the matter give the clearest explanation of it.",
            "page 3": "Name: Ada; City: Oslo; Age: 36\n\nName: Bo; Age: 7",
        }
        assert source.metadata == {"pages_without_text": 1}

    def test_pdf_columns_are_read_one_after_the_other(self):
        page = [(50, 700, "one"), (50, 688, "two"), (350, 700, "three"), (350, 688, "four")]
        assert one("a.pdf", pdf(page)).text.split() == ["one", "two", "three", "four"]

    def test_a_scan_is_a_problem_even_in_a_folder(self, tmp_path):
        write(tmp_path, {"scan.pdf": pdf([])})
        [problem] = read_paths([tmp_path])
        assert isinstance(problem, Problem)
        assert "no text" in problem.cause

    def test_docx(self):
        document = docx.Document()
        document.add_heading("Report", 0)
        document.add_heading("Staff", 2)
        paragraph = document.add_paragraph("Ada lives in ")
        document.add_comment(paragraph.runs, "Since May.", author="Bo")
        for xml in (
            "<w:del {}><w:r><w:delText>Rome</w:delText></w:r></w:del>",
            "<w:ins {}><w:r><w:t>Oslo</w:t></w:r></w:ins>",
            "<m:oMath {}><m:sup><m:r><m:t>2</m:t></m:r></m:sup></m:oMath>",
        ):
            paragraph._p.append(parse_xml(xml.format(nsdecls("w", "m"))))
        for rows in (["Team Name Age", "Red Ada 36", " Bo 7"], ["Owner Ada", "Year 2024"]):
            table = document.add_table(0, len(rows[0].split()))
            for row in rows:
                for cell, text in zip(table.add_row().cells, row.split(" "), strict=True):
                    cell.text = text
        document.tables[0].cell(1, 0).merge(document.tables[0].cell(2, 0))
        source = one("a.docx", saved(document))
        assert source.title == "Report"
        assert source.text.split("\n\n") == [
            *["# Report", "## Staff", "Ada lives in Oslo^(2)"],
            *["Team: Red; Name: Ada; Age: 36", "Team: Red; Name: Bo; Age: 7"],
            *["Owner | Ada", "Year | 2024", "Comment by Bo: Since May."],
        ]

    def test_pptx(self):
        deck = pptx.Presentation()
        first, _, third = (deck.slides.add_slide(deck.slide_layouts[n]) for n in (1, 6, 6))
        first.shapes.title.text = "Plan"
        first.placeholders[1].text = "Hire Ada"
        first.notes_slide.notes_text_frame.text = "Speak up"
        table = third.shapes.add_table(2, 2, 0, 100, 900, 900).table
        for cell, text in zip(table.iter_cells(), ["Name", "City", "Ada", "Oslo"], strict=True):
            cell.text = text
        third.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text = "Above"
        source = one("a.pptx", saved(deck))
        assert source.title == "Plan"
        assert parts(source) == {
            "slide 1": "# Plan\n\nHire Ada\n\nNotes: Speak up",
            "slide 3": "Above\n\nName: Ada; City: Oslo",
        }

    def test_html(self):
        page = """<title>Café | Site</title><script>code()</script><nav>Home</nav>
            <header><h1>Café</h1><ul><li><a href=/fr>Français</a></ul></header>
            <p>Zoë &amp; <a href=x>Jo_sé</a>
               paid 10<sup>2</sup>.<span hidden>secret</span><ol start=3><li>One<li>Two</ol>
            <table><tr><th>Team<th>Name<tr><td rowspan=2>Red<td>Ada<tr><td>Bo</table>
            <table><tr><td><h2>Laid out</h2><td>by a table</table>"""
        source = one("a.html", page)
        assert source.title == "Café"
        assert source.text.split("\n\n") == [
            *["# Café", "Zoë & Jo_sé paid 10^2.", "3. One\n4. Two"],
            *["Team: Red; Name: Ada", "Team: Red; Name: Bo", "## Laid out", "by a table"],
        ]

    def test_html_with_tags_left_open(self):
        assert one("a.html", "<font size=2>line<br>" * 2000).text.count("line") == 2000

    def test_epub_follows_its_spine(self):
        item = '<item id="{}" href="{}" media-type="application/xhtml+xml"/>'.format
        book = {
            "META-INF/container.xml": '<c><rootfile full-path="b/book.opf"/></c>',
            "b/book.opf": f"<package><title>Tales</title><manifest>{item('a', 'a%20a.xhtml')}"
            f'{item("z", "z.xhtml")}</manifest><spine><itemref idref="z"/><itemref idref="a"/>'
            "</spine></package>",
            "b/a a.xhtml": "<p>Last</p>",
            "b/z.xhtml": '<?xml version="1.0"?><html><head><title/><script src="x"/></head>'
            "<body><h1>First</h1></body></html>",
        }
        source = one("a.epub", zipped(book))
        assert source.title == "Tales"
        assert parts(source) == {"section 1": "# First", "section 2": "Last"}
        book["META-INF/encryption.xml"] = '<e><CipherReference URI="b/z.xhtml"/></e>'
        assert refusal("a.epub", zipped(book)) == "It is locked by DRM."


class TestLimits:
    @pytest.mark.parametrize(
        ("limit", "name", "data", "cause"),
        [
            ("FILE_BYTES", "a.txt", "x" * 11, "It is larger than 10 bytes."),
            ("UNPACKED_BYTES", "a.docx", zipped({"a": "x" * 11}), "unpacks to more than 10 bytes"),
            ("RECORDS_PER_FILE", "a.jsonl", '{"text": "a"}\n' * 11, "more than 10 records"),
            ("JSON_DEPTH", "a.json", "[" * 12 + "1" + "]" * 12, "nest at most 10 deep"),
            ("SOURCE_CHARACTERS", "a.csv", "name,n\na,1\nb,2", "longer than 10 characters"),
        ],
        ids=lambda value: value if str(value).isupper() else "",
    )
    def test_input_past_a_limit_is_refused(self, monkeypatch, limit, name, data, cause):
        monkeypatch.setattr(limits, limit, 10)
        assert cause in read(name, data)[-1].cause

    @pytest.mark.parametrize("suffix", ["pdf", "docx", "pptx", "xlsx", "epub"])
    def test_a_damaged_file_is_a_problem(self, suffix):
        for data in ("not what its name says", zipped({"a": "b"})):
            assert refusal(f"a.{suffix}", data).startswith(
                f"It is not readable as {suffix.upper()}"
            )

    @quick
    @given(
        st.sampled_from(["txt", "md", "json", "jsonl", "csv", "html"]),
        st.binary() | st.text('{}[]":,\n<>-# text1é').map(str.encode),
    )
    def test_any_bytes_give_sources_or_problems(self, suffix, data):
        found = read(f"a.{suffix}", data)
        assert found
        assert all(item.cause if isinstance(item, Problem) else item.text for item in found)
