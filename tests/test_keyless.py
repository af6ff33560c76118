"""The keyless layer: sentences, keys, names, subjects, aliases and links."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem.analysis.names.keyless import annotate
from graphmem.analysis.names.keys import bare, name_key, shorter
from graphmem.analysis.sentences import sentence_spans
from graphmem.rows import ENTITY_TYPES, Chunk, Source

PIECES = (
    *("Mira", "Li Wei", "Acme Corp.", "Paris, Texas", "Dr.", "J.", "U.S.", "C++", "I", "He", "The"),
    *("is a film", "lives in", "of", "and", "'s", "not", "2002", "World Cup", "President", "May"),
    *(
        "李伟",
        "北京大学",
        "·",
        "《",
        "》",
        "。",
        '"',
        "`",
        "```",
        "(",
        ")",
        "|",
        "#",
        ",",
        ".",
        "İ",
    ),
    *(" ", " ", " ", "\n", "\n\n", "\xa0"),
)
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=30).map(" ".join)
seeded = settings(derandomize=True, deadline=None, max_examples=150)


def read(text, **fields):
    """Annotate a source whose chunks are its paragraphs."""
    chunks = [
        Chunk(id=str(part.start()), source_id="s", start=part.start(), end=part.end(), text=part[0])
        for part in re.finditer(r"(?s).+?(?:\n\n|\Z)", text)
    ]
    annotate(Source(id="s", text=text, **fields), chunks)
    return chunks


def mentions(text, **fields):
    return [mention for chunk in read(text, **fields) for mention in chunk.mentions]


def names(text, **fields):
    return [mention.name for mention in mentions(text, **fields)]


def keys(text, **fields):
    return [mention.key for mention in mentions(text, **fields)]


def subjects(text, **fields):
    return {mention.key for mention in mentions(text, **fields) if mention.subject}


def links(text, **fields):
    chunks = read(text, **fields)
    return [(s.subject, s.predicate, s.object) for chunk in chunks for s in chunk.statements]


def facts(text, **fields):
    return [link for link in links(text, **fields) if link[1] != "mentioned with"]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Li met J. K. Rowling at 3.30 p.m. on Friday. ", "It went well."],
        ['She said "Go." ', "He went.\n", "A wrapped\nline is one sentence."],
        ['"Why?" he asked. ', "Nobody knew"],
        ["He left Acme Inc. ", "The firm grew after World War I. ", "Sales rose."],
        ["# Title\n", "Some text\n\n", "More text\n", "- one\n", "- two\n", "1. First item"],
        ["| a | b |\n", "| c | d |\n", "After the table."],
        ["他说：“你好。”", "我走了！", "好"],
        ["See No. 5, e.g. Fig. 2.[3] ", "Done."],
    ],
)
def test_sentences(sentences):
    text = "".join(sentences)
    assert [text[a:b] for a, b in sentence_spans(text)] == [each.strip() for each in sentences]


@seeded
@given(texts)
def test_sentences_cover_everything_but_white_space(text):
    found = [text[start:end] for start, end in sentence_spans(text)]
    assert all(sentence and sentence == sentence.strip() for sentence in found)
    assert "".join("".join(found).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "spellings",
    [
        ("Acme Corp", "ACME", "Acme Corporation", "Acme, Inc.", "the acme", "Acme's"),
        ("Émile Zola", "emile  zola", "Mr. Émile Zola", "Émile Zola’s"),
        ("J. K. Rowling", "J.K. Rowling", "JK Rowling", "Ms. J. K. Rowling"),
        ("Marks & Spencer", "Marks and Spencer plc"),
        ("A Christmas Carol", "christmas carol"),
        ("Søren Łukasz", "Soren Lukasz"),
    ],
)
def test_spellings_share_a_key(spellings):
    assert len(set(map(name_key, spellings))) == 1


def test_different_names_keep_different_keys():
    different = [
        *("C", "C++", "C#", "Mr. Fezziwig", "Mrs. Fezziwig", "Bob Cratchit", "Mrs. Bob Cratchit"),
        *("The Who", "WHO", "Morris", "Morris & Co.", "🙂", "🚀", "किला", "कुल"),
    ]
    assert len(set(map(name_key, different))) == len(different)


@seeded
@given((st.text(min_size=1) | texts).filter(str.strip))
def test_a_key_is_never_empty_or_qualified(name):
    key = name_key(name)
    assert key and key == " ".join(key.split()) == bare(key)


@pytest.mark.parametrize(
    ("key", "type", "short"),
    [
        ("ebenezer scrooge", "Person", "scrooge"),
        ("martin king jr", "Person", "king"),
        ("jack london", "Person", ""),
        ("henry viii", "Person", ""),
        ("joan of arc", "Person", ""),
        ("mrs cratchit", "Person", ""),
        ("new york", "Place", ""),
        ("li wei|acme", "Person", "li wei"),
        ("paris|france", "Place", "paris"),
        ("london|ontario", "Place", ""),
        ("esmeralda|1922 film", "Work", "esmeralda"),
    ],
)
def test_shorter(key, type, short):
    assert shorter(key, type) == short


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Zorblat lives in Oslo.", ["Zorblat", "Oslo"]),
        ("Yesterday Mira flew to New\nYork on Monday.", ["Mira", "New York"]),
        ("Sales rose in March. However, growth slowed. Thanks! Wowza!", []),
        ("Anatoly Chubais left. Apparently Zorblat did too.", ["Anatoly Chubais", "Zorblat"]),
        ("Boeing said no. Anne Wheeler OBE did too.", ["Boeing", "Anne Wheeler"]),
        ("I told Mira I would go.", ["Mira"]),
        ("British Prime Minister Tony Blair spoke.", ["British", "Tony Blair"]),
        ("The Bank of England met the CEO of Acme.", ["Bank of England", "Acme"]),
        ("We saw the 2002 World Cup and Apollo 11.", ["2002 World Cup", "Apollo 11"]),
        ('She sang "Back to Black" for Ban Ki-moon.', ["Back to Black", "Ban Ki-moon"]),
        (
            "We use C++, Node.js and `redis_cli` on an iPhone.",
            ["C++", "Node.js", "redis_cli", "iPhone"],
        ),
        ("# Getting Started\n\n## Idiosyncrasies\n\nAll Rights Reserved.\n\nBest Regards", []),
        ("## Installing Redis Today\n\nWe run Redis.", ["Redis", "Redis"]),
        ("```\nimport Foo\n\nuse Bar\n```\nSee https://example.com/Baz or Quux.", ["Quux"]),
        ("李伟在北京大学读《红楼梦》。", ["李伟", "北京大学", "红楼梦"]),
    ],
)
def test_names(text, expected):
    assert names(text) == expected


def test_types():
    text = "Zorblat is a village. Mira Holm of Quux Labs met the director Ngozi Eze in Norway."
    assert {mention.name: mention.type for mention in mentions(text)} == {
        "Zorblat": "Place",
        "Mira Holm": "Person",
        "Quux Labs": "Organization",
        "Ngozi Eze": "Person",
        "Norway": "Place",
    }


@pytest.mark.parametrize(
    ("title", "subject"),
    [
        ("Second Battle of Rivas", "second battle of rivas"),
        ("Wrong Turn 2: Dead End", "wrong turn 2 dead end"),
        ("Esmeralda (1922 film)", "esmeralda|1922 film"),
        ("Paris, Texas", "paris|texas"),
        ("Up and Down (1965 film)", "up and down|1965 film"),
        ("Shang dynasty", "shang dynasty"),
        ("Hector Macpherson Jr.", "hector macpherson jr"),
        ("Miss America 2013", "miss america 2013"),
        ("Clarke faces ID cards rebellion", "charles clarke"),
        ("Clarke Faces Rebellion", "charles clarke"),
        ("Travel Expenses", "charles clarke"),
        ("notes", "charles clarke"),
        ("Report (draft 2)", "charles clarke"),
        ("Scotland 18-10 Italy", "charles clarke"),
        ("README", "charles clarke"),
        (", Mira", "charles clarke"),
        (".", "charles clarke"),
        ("", "charles clarke"),
    ],
)
def test_the_subject_is_the_title_or_else_the_opening_name(title, subject):
    assert subjects("Charles Clarke spoke.", title=title) == {subject}


def test_the_subject_is_in_every_chunk():
    text = "Franklin Delano Edwards is a coach.\n\nThe season was long."
    first, second = read(text, title="Franklin Edwards")
    assert {(m.key, m.subject) for m in first.mentions} == {("franklin edwards", True)}
    assert [(m.start, m.end, m.key, m.subject) for m in second.mentions] == [
        (0, 0, "franklin edwards", True)
    ]


def test_a_book_is_not_about_whoever_comes_first():
    assert subjects("Bob came. " + "Mira sang. " * 300) == set()
    assert subjects("Mira sang. " * 300) == {"mira"}


def test_an_untitled_work_keeps_its_small_words():
    assert subjects("Too Scared to Scream is a 1985 film.") == {"too scared to scream"}
    assert names("Mira and Bob are the founders.") == ["Mira", "Bob"]


def test_names_in_a_headline_are_found():
    assert "globex" in keys("Sales rose.", title="Profits jump at Globex")


def test_a_message_has_a_speaker_and_no_subject():
    message = {"kind": "message", "conversation": "c"}
    found = mentions("I live in Oslo.", speaker="Mira", **message)
    assert [(m.name, m.type, m.end, m.subject) for m in found] == [
        ("Oslo", "Place", 14, False),
        ("Mira", "Person", 0, False),
    ]
    assert facts("I live in Oslo.", speaker="Mira", **message) == [("mira", "live in", "oslo")]
    assert names("I live in Oslo.", speaker="User", **message) == ["Oslo"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Scrooge sat.\n\nEbenezer Scrooge stood.", ["ebenezer scrooge"]),
        ("The World Trade Organization (WTO) met.", ["world trade organization"]),
        ("Quux Labs grew. We like Quux.", ["quux labs"]),
        ("Bob Cratchit kissed Mrs. Cratchit.", ["bob cratchit", "mrs cratchit"]),
        ("We met Tom Ham, Bob Ham and Ham.", ["tom ham", "bob ham", "ham"]),
        ("We saw West Virginia and Virginia.", ["west virginia", "virginia"]),
        ("We saw Monte Roraima in Roraima.", ["monte roraima", "roraima"]),
        ("We saw Paris, Texas. Paris was hot.", ["paris|texas", "texas"]),
        ("We flew from Paris to Paris, Texas.", ["paris", "paris|texas", "texas"]),
        ("We saw Chicago, Illinois.", ["chicago", "illinois"]),
        ("We saw Spain, France and Italy.", ["spain", "france", "italy"]),
    ],
)
def test_what_a_source_means_by_its_names(text, expected):
    assert list(dict.fromkeys(keys(text, kind="message"))) == expected


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("Li Wei, a chemist at Acme, spoke.", "li wei|acme"),
        ("Li Wei is a cardiologist at Acme Corp.", "li wei|acme"),
        ("Li Wei, CEO of Acme, spoke.", "li wei|acme"),
        ("Li Wei of Acme spoke.", "li wei|acme"),
        ("Acme's Li Wei spoke.", "li wei|acme"),
        ("Li Wei works at Acme as a chemist.", "li wei|acme"),
        ("Li Wei works at Acme.", "li wei"),
        ("Li Wei joined Acme.", "li wei"),
        ("Li Wei is not a chemist at Acme.", "li wei"),
        ("Li Wei of China spoke.", "li wei"),
    ],
)
def test_people_are_qualified_only_on_firm_evidence(text, key):
    assert [mention.key for mention in mentions(text) if mention.name == "Li Wei"] == [key]


def test_predicates_come_from_the_text():
    text = "Quux is a 1944 comedy film directed by Leigh Jason and written by Al Roy and Jo Poe."
    assert facts(text) == [
        ("quux", "directed by", "leigh jason"),
        ("quux", "written by", "al roy"),
        ("quux", "written by", "jo poe"),
    ]
    assert facts("王芳加入了华为公司。") == [("王芳", "加入了", "华为公司")]


def test_a_pronoun_means_the_subject_only_while_the_text_is_about_it():
    assert facts("Tom Holm is a poet. He lives in Oslo.") == [("tom holm", "lives in", "oslo")]
    assert facts("Tom Holm is a poet. His father sang. He lives in Oslo.") == []
    assert facts("Tom Holm is a poet. She lives in Oslo.") == []


@pytest.mark.parametrize(
    "text",
    [
        "Mira does not live in Oslo.",
        "Mira hasn't moved to Oslo.",
        "Mira never lived in Oslo.",
        "Mira lives in Oslo?",
        "Mira lives in Oslo or Rome.",
        "If Mira lives in Oslo, we go.",
        "Mira wants to move to Oslo.",
        "Mira's sister lives in Oslo.",
        "The sister of Mira lives in Oslo.",
        "Mira married Bob's sister.",
        "Mira said Bob left.",
        "Newcastle boss Graeme Souness spoke.",
        "Hollywood stars Tom Ham and Bob Ham came.",
        "Acme lawyers are in Oslo.",
        "Acme shares have risen in Oslo.",
        "Quux is a film based on a novel written by Bob.",
        "张三没有住在北京。",
    ],
)
def test_nothing_false_is_asserted(text):
    assert links(text)
    assert facts(text) == []


def test_a_second_clause_does_not_continue_a_list():
    assert facts("Mira lives in Oslo and Bob lives in Rome.") == [("mira", "lives in", "oslo")]


def test_an_address_does_not_continue_a_list():
    assert facts("Mira left Quux School, Oslo.") == [("mira", "left", "quux school")]


def test_a_long_list_has_one_link_for_each_name():
    assert len(links("We met " + ", ".join(f"Zor{n}" for n in range(500)) + ".")) == 499


@seeded
@given(texts, texts | st.just(""))
def test_any_text_gives_exact_mentions_and_sound_statements(text, title):
    chunks = read(text, title=title)
    assert chunks == read(text, title=title)
    for chunk in chunks:
        for mention in chunk.mentions:
            written = chunk.text[mention.start : mention.end]
            assert not written or " ".join(written.split()) == mention.name
            assert bare(mention.key) and mention.type in ENTITY_TYPES
            assert mention.why or mention.key == name_key(mention.name)
        known = {mention.key for mention in chunk.mentions}
        for statement in chunk.statements:
            assert statement.subject != statement.object
            assert {statement.subject, statement.object} <= known


def entities_of(memory, text, **fields):
    memory.add(text, **fields)
    return {line["name"]: line["type"] for line in memory.export() if line["kind"] == "entity"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("From: Ingrid Solheim\nCc: the crew\n\nWe sail at dawn.", {"Ingrid Solheim"}),
        (
            "Attending\nMira Olsen\nTomas Brandt\nMoira Keane",
            {"Mira Olsen", "Tomas Brandt", "Moira Keane"},
        ),
        ("We note that Peter QA is done.", {"Peter", "QA"}),
        (
            "The long-term plan has search-api call geo_index, not self-service.",
            {"search-api", "geo_index"},
        ),
        ("ruff is a linter. Most teams run ruff daily.", {"ruff"}),
        ("Ticker: KMC; Home Port: Oslo; Fleet Size: 4", {"KMC", "Oslo"}),
        ("| Home Port | Fleet Size |\n|---|---|\n| Oslo | 4 |", {"Oslo"}),
    ],
)
def test_layout_and_identifiers(memory, text, expected):
    assert entities_of(memory, text).keys() == expected


def test_a_legal_form_makes_an_organization(memory):
    found = entities_of(memory, 'We call it "Kemco Inc" here, as Kemco Inc is a book of sorts.')
    assert found == {"Kemco Inc": "Organization"}


def test_boilerplate_makes_no_theme(memory):
    news = ["Gliders now fold their wings.", "Gliders gained a tow hook.", "Gliders land on water."]
    memory.add(
        [
            f"Published by the hangar office on 2024-0{n}-01.\n\n{text}"
            for n, text in enumerate(news, 1)
        ]
    )
    for theme in memory.communities():
        assert "Gliders" in theme.summary
        assert "ublished" not in theme.title + theme.summary


def test_a_theme_does_not_repeat_itself_or_name_addresses(memory):
    stamps = [{"title": "What is new", "text": f"Shipped on 2024-0{n}-01."} for n in range(1, 4)]
    memory.add(stamps, "stamps")
    [theme] = memory.communities("stamps")
    assert (theme.title, theme.summary.count("Shipped")) == ("What is new", 1)
    fixes = ["gliders fold their wings", "gliders have a tow hook", "gliders land on water"]
    memory.add([f"Now {fix} ([more](https://example.org/tracker/{fix[-4:]}))." for fix in fixes])
    [theme] = memory.communities()
    assert "gliders" in theme.title and "tracker" not in theme.title + theme.summary


def test_the_first_field_of_a_nested_record_is_no_name(memory, tmp_path):
    ships = '{"fleet": [{"imo_7": "A", "port": "Oslo"}, {"imo_7": "B", "port": "Bergen"}]}'
    (tmp_path / "a.json").write_text(ships.replace('{"fleet"', '{"year": 2020, "fleet"'))
    memory.ingest(tmp_path / "a.json")
    names = {entity.name for entity in memory.entities()}
    assert "Oslo" in names and "imo_7" not in names
