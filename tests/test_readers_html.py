import pytest
from reading import one, parts, refusal, zipped


def test_html():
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
        *["| Team: Red; Name: Ada\n| Team: Red; Name: Bo", "## Laid out", "by a table"],
    ]


def test_html_with_tags_left_open():
    assert one("a.html", "<font size=2>line<br>" * 2000).text.count("line") == 2000


def test_epub_follows_its_spine():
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


def test_html_keeps_clause_letters_strike_outs_and_spanning_headers():
    page = """<ol type=a><li><span style="text-decoration: line-through">40</span> 55
        <li value=4>x<sup>n</sup></ol>
        <table><tr><th rowspan=2>Port<th colspan=2>2030<tr><th>In<th>Out
        <tr><td>Hull<td>1<td>2<tr><td>Cork<td colspan=2>closed</table>"""
    assert one("a.html", page).text.splitlines() == [
        *["a. ~~40~~ 55", "d. x^n", ""],
        "| Port: Hull; 2030 In: 1; 2030 Out: 2",
        "| Port: Cork; 2030 In: closed; 2030 Out: closed",
    ]


@pytest.mark.parametrize(
    "heading",
    [
        'Tides<a class="headerlink" href="#tides">¶</a>',
        '<a href="#tides">§</a><a href="#tides">Tides</a>',
        "Tides <button>Copy link</button>",
        "<button>Tides</button>",
    ],
)
def test_a_heading_is_read_without_its_controls(heading):
    source = one("a.html", f'<h1>{heading}</h1><p>See <a href="#rule">§ 4</a>.</p>')
    assert (source.title, source.text) == ("Tides", "# Tides\n\nSee § 4.")
