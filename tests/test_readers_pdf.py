from reading import one, parts, pdf, write

from graphmem.readers import Problem, read_paths


def test_a_pdf_has_pages_paragraphs_and_named_rows():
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
        "page 3": "| Name: Ada; City: Oslo; Age: 36\n| Name: Bo; Age: 7",
    }
    assert source.metadata == {"pages_without_text": 1}


def test_pdf_columns_are_read_one_after_the_other():
    page = [(50, 700, "one"), (50, 688, "two"), (350, 700, "three"), (350, 688, "four")]
    assert one("a.pdf", pdf(page)).text.split() == ["one", "two", "three", "four"]


def test_a_scan_is_a_problem_even_in_a_folder(tmp_path):
    write(tmp_path, {"scan.pdf": pdf([])})
    [problem] = read_paths([tmp_path])
    assert isinstance(problem, Problem)
    assert "no text" in problem.cause


def accounts(top=700):
    """Two periods, each over two years, with signs set apart from their figures."""
    page = [(50, top + 20, "Sales were as follows \\(in millions\\):")]
    page += [(262, top, "First half", 10), (418, top, "Second half", 10)]
    page += [(250 + 80 * n - 10, top - 16, f"{2030 + n % 2}", 10) for n in range(4)]
    page += [(50, top - 30, "Exports:")]
    for row, label in enumerate(["Fish", "Wool"]):
        y = top - 44 - 14 * row
        page.append((60, y, label))
        for n in range(4):
            page += [(215 + 80 * n, y, "$"), (240 + 80 * n, y, f"{row + 1},00{n}")]
    y = top - 72
    return [*page, (50, y, "Duties"), *((240 + 80 * n, y, f"\\(9{n}\\)") for n in range(4))]


def test_a_figure_carries_its_period_and_its_group():
    rows = one("a.pdf", pdf(accounts())).text.splitlines()[2:]
    assert rows[1:] == [
        "| Exports > Wool; First half 2030: $2,000; First half 2031: $2,001; "
        "Second half 2030: $2,002; Second half 2031: $2,003",
        "| Duties; First half 2030: (90); First half 2031: (91); "
        "Second half 2030: (92); Second half 2031: (93)",
    ]


def test_a_table_keeps_its_header_on_the_next_page():
    def rows(*labels):
        cells = [(label, f"{len(label)}.5", f"{len(label)}.7") for label in labels]
        return [
            (50 + 100 * column, 680 - 15 * n, text)
            for n, row in enumerate(cells)
            for column, text in enumerate(row)
        ]

    header = [(50, 695, "Port", 10), (150, 695, "Depth", 10), (250, 695, "Tide", 10)]
    source = one("a.pdf", pdf(header + rows("Hull", "Brest"), rows("Bergen", "Cork")))
    assert parts(source)["page 2"].splitlines()[1] == "| Port: Cork; Depth: 4.5; Tide: 4.7"


def test_cells_that_wrap_stay_in_their_row():
    page = [(50, 700, "Risk", 10), (200, 700, "Remedy", 10), (400, 700, "Owner", 10)]
    page += [(50, 680, "Loss of the"), (50, 668, "north pier"), (200, 680, "Insure it with")]
    page += [(200, 668, "Lloyd's"), (400, 680, "Ada")]
    page += [(50, 648, "Fog"), (200, 648, "Wait"), (400, 648, "Bo")]
    assert one("a.pdf", pdf(page)).text.splitlines() == [
        "| Risk: Loss of the north pier; Remedy: Insure it with Lloyd’s; Owner: Ada",
        "| Risk: Fog; Remedy: Wait; Owner: Bo",
    ]


def test_running_lines_are_dropped_and_totals_are_kept():
    pages = [
        [
            (50, 780, "Harbour Board"),
            (50, 700, f"Berth {name} was dredged."),
            (50, 60, f"Total {total}"),
            (50, 30, f"Annual report | {number}"),
        ]
        for number, (name, total) in enumerate([("A", 500), ("B", 70), ("C", 12), ("D", 9)], 3)
    ]
    assert parts(one("a.pdf", pdf(*pages)))["page 2"] == "Berth B was dredged.\n\nTotal 70"


def test_headings_nest_by_their_type_and_a_cover_heads_nothing():
    body = "The harbour was open on every day of the year, and busy on most."
    cover = [(50, 700, "Yearbook", 30)]
    page = [(50, 740, "Ships", 16), (50, 710, "Ferries", 10), (50, 698, body)]
    page += [(50, 670, "Tugs", 10), (50, 658, body), (50, 620, "Staff", 16), (50, 600, body)]
    text = one("a.pdf", pdf(cover, page)).text
    headings = [line for line in text.splitlines() if line.startswith("#")]
    assert headings == ["# Yearbook", "# Ships", "## Ferries", "## Tugs", "# Staff"]


def test_prose_columns_are_told_from_a_table_whatever_the_order_of_drawing():
    words = "the {} column runs on from line {} to the next"
    page = [
        (x, 700 - 12 * n, words.format(side, n))
        for n in range(6)
        for x, side in ((50, "first"), (320, "other"))
    ]
    expected = [words.format(side, n) for side in ("first", "other") for n in range(6)]
    assert one("a.pdf", pdf(page)).text.split() == " ".join(expected).split()


def test_form_values_and_comments_are_read():
    field = "<</Subtype/Widget/FT/Tx/T(ship)/V(Sea Otter)/Rect[150 695 300 712]>>"
    note = "<</Subtype/Text/T(Bo)/Contents(Sold in May)/Rect[400 700 420 720]>>"
    source = one("a.pdf", pdf([(50, 700, "Ship:")], annotations=field + note))
    assert source.text == "Ship: Sea Otter\n\nComment by Bo: Sold in May"


def test_superscripts_and_strike_outs_are_marked():
    drawn = "BT /R 10 Tf 50 680 Td (Holds 10) Tj /R 6 Tf 4 Ts (6) Tj ET 50 703 m 61 703 l S"
    text = one("a.pdf", pdf([(50, 700, "40 55 euros")], drawn=drawn)).text
    assert text.split() == ["~~40~~", "55", "euros", "Holds", "10^6"]


def test_a_page_that_is_turned_reads_upright():
    rows = [("Port", "Depth", "Tide"), ("Hull", "4.5", "7.1"), ("Cork", "6.5", "4.2")]
    drawn = "\n".join(
        f"BT /R 10 Tf 0 1 -1 0 {100 + 15 * n} {50 + 100 * column} Tm ({text}) Tj ET"
        for n, row in enumerate(rows)
        for column, text in enumerate(row)
    )
    assert one("a.pdf", pdf([], drawn=drawn)).text.endswith("| Port: Cork; Depth: 6.5; Tide: 4.2")


def test_a_justified_line_is_no_table_row():
    drawn = (
        "BT /R 10 Tf 14 Tw 50 700 Td (Queens of Sheba and) Tj 0 -12 Td (Kings of the East) Tj ET"
    )
    assert "|" not in one("a.pdf", pdf([], drawn=drawn)).text


def test_names_set_left_head_figures_set_right():
    page = [(50 + 60 * n, 700, name, 10) for n, name in enumerate(["Cod", "Hake", "Sole"])]
    page += [(94 + 60 * n, 685 - 15 * row, f"{row}{n}") for row in (1, 2) for n in range(3)]
    assert one("a.pdf", pdf(page)).text.endswith("| Cod: 20; Hake: 21; Sole: 22")


def test_a_short_chapter_loses_its_running_header_too():
    chapters = ["Berths", "Berths", "Berths", "Tugs", "Dues"]
    pages = [
        [(50, 780, f"Chapter on {name}"), (520, 780, str(n)), (50, 700, f"Rule {'ABCDE'[n - 1]}.")]
        for n, name in enumerate(chapters, 1)
    ]
    assert list(parts(one("a.pdf", pdf(*pages))).values()) == [f"Rule {x}." for x in "ABCDE"]


def test_a_long_word_in_smaller_type_does_not_end_a_paragraph():
    page = [(50, 700, "Each ship that enters the harbour must send its papers to the office")]
    drawn = "BT /R 10 Tf 50 688 Td (by way of the ) Tj /R 9 Tf (harbourmaster ) Tj"
    drawn += " /R 10 Tf (form, on the day that it comes in.) Tj ET"
    assert "office by way of the harbourmaster form" in one("a.pdf", pdf(page, drawn=drawn)).text
