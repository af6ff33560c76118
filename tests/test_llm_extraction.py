"""Extraction by the LLM, and how it is grounded in the text."""

import re
from datetime import UTC, datetime
from itertools import count

import pytest
from fake_llm import EXTRACTION, FakeLLM, HttpError, in_turn, passages_of, text_of, truncated
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmem.analysis.dates import resolve
from graphmem.analysis.extraction import Extractor
from graphmem.analysis.grounding import ground
from graphmem.errors import InvalidInput, Unavailable
from graphmem.models.chat import ChatModels
from graphmem.models.usage import Meter
from graphmem.rows import UNTYPED, Chunk, Extraction, Mention, RawFact, Statement
from graphmem.settings import Settings
from graphmem.text.tokens import count_tokens

WEDNESDAY = datetime(2024, 3, 13, 9, tzinfo=UTC)
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def chunk(text, id="c", **fields):
    return Chunk(id=id, source_id="s", start=0, end=len(text), text=text, **fields)


def people(number):
    return [chunk(f"Person{n} lives in Town{n}.", str(n)) for n in range(number)]


@pytest.fixture
def fake():
    with FakeLLM() as server:
        yield server


def extractor(fake, **changes):
    chosen = Settings(llm_model="m", openai_base_url=fake.url, llm_retries=0, **changes)
    return Extractor(ChatModels(chosen).require("extraction"), chosen)


def extract(fake, chunks, **changes):
    results = list(extractor(fake, **changes).extract(chunks, Meter()))
    assert sorted(id for id, _ in results) == sorted(each.id for each in chunks)
    return dict(results)


# Asking


def test_one_call_serves_several_chunks(fake):
    results = extract(fake, people(3))
    assert len(fake.requests) == 1
    assert results["2"] == Extraction(
        {"Person2": "Person", "Town2": "Place"},
        [RawFact("Person2", "lives in", "Town2", "residence")],
    )


@pytest.mark.parametrize("sentences", [8, 14])
def test_batches_fit_the_window_and_the_cost_target(fake, sentences):
    text = "Mira Voss lives in Oslo and sails there every summer. " * sentences
    chunks = [chunk(text, str(n), title="Mira Voss") for n in range(100)]
    asker, meter, estimate = extractor(fake), Meter(), 0
    for batch in asker.batches(chunks):
        estimate += asker.prompt_tokens(batch)
        assert asker.prompt_tokens(batch) + asker.reply_tokens(batch) <= 4096
        assert len(dict(asker.extract(batch, meter))) == len(batch)
    # Summaries and resolution take about 0.9 more, and all together must stay under 3.
    assert meter.usage.prompt_tokens < 2.1 * len(chunks) * count_tokens(text)
    assert estimate == pytest.approx(meter.usage.prompt_tokens, rel=0.05)
    assert len({str(request["messages"][:-1]) for request in fake.requests}) == 1


def test_batches_are_lazy(fake):
    assert len(next(extractor(fake).batches(chunk("Hi.", str(n)) for n in count()))) > 1


@pytest.mark.parametrize("bad", [truncated(), "Sorry?", {"passages": []}, {"passages": "none"}])
def test_a_failed_batch_is_split_until_the_bad_chunk_is_alone(fake, bad):
    fake.on("Person5", bad)
    results = extract(fake, people(8))
    assert [id for id, result in results.items() if isinstance(result, str)] == ["5"]
    assert len(fake.requests) == 7


def test_only_omitted_chunks_are_asked_again(fake):
    first = {"passages": [{"id": n, "entities": [], "facts": []} for n in (1, 3, 0, 9)]}
    fake.on(EXTRACTION, in_turn(first, None))
    results = extract(fake, people(3))
    assert results["0"] == results["2"] == Extraction()
    assert [text for *_, text in passages_of(fake.requests[1])] == ["Person1 lives in Town1."]


def test_batches_shrink_after_a_truncated_reply(fake):
    asker = extractor(fake)
    batches = asker.batches(chunk("Some words. " * 40, str(n)) for n in count())
    fake.on(EXTRACTION, in_turn(truncated(), None))
    first = next(batches)
    list(asker.extract(first, Meter()))
    assert len(next(batches)) < len(first)


def test_results_already_paid_for_survive_an_outage(fake):
    fake.on(EXTRACTION, in_turn(truncated(), None, HttpError(503)))
    results = {}
    with pytest.raises(Unavailable):
        results.update(extractor(fake).extract(people(4), Meter()))
    assert list(results) == ["0", "1"]


def test_a_malformed_fact_is_dropped_alone(fake):
    facts = [
        "Mira | lives | in | Oslo | slot=Residence | since=2019",
        ["Mira", "likes", "tea"],
        {"subject": "Mira", "relation": "may buy", "object": "Kemco", "plan": True, "since": 2031},
        "Mira | likes | tea",
        "Mira | sleeps",
        "Mira | | tea",
        None,
        {"a": 1},
    ]
    entities = ["Mira | person | a sailor", {"name": "Oslo", "type": "City"}, "born", "", 4]
    fake.on(EXTRACTION, {"passages": [{"id": "1", "entities": entities, "facts": facts}]})
    assert extract(fake, people(1))["0"] == Extraction(
        {"Mira": "Person", "Oslo": UNTYPED},
        [
            RawFact("Mira", "lives in", "Oslo", "residence", "2019"),
            RawFact("Mira", "likes", "tea"),
            RawFact("Mira", "may buy", "Kemco", since="2031", mood="planned"),
        ],
        {"Mira": "a sailor"},
        day="",
    )


def test_a_forgotten_slot_is_filled_only_where_it_is_certain(fake):
    types = {"Mira": "Person", "Rome": "Place", "Python": "Product"}
    facts = [RawFact("Mira", "moved to", "Rome"), RawFact("Mira", "moved to", "Python")]
    fake.extract_with(lambda text: Extraction(types, facts))
    assert [fact.slot for fact in extract(fake, people(1))["0"].facts] == ["residence", ""]


def test_a_model_that_garbles_its_lines_is_held_to_their_form(fake):
    garbled = {"id": 1, "entities": ["Monday | Person0 | Town0 | lives"], "facts": []}
    fake.on(EXTRACTION, lambda r: None if "pattern" in str(r) else {"passages": [garbled]})
    results = extract(fake, people(2), llm_batch=1)
    assert [list(each.entities) for each in results.values()] == [
        ["Person0", "Town0"],
        ["Person1", "Town1"],
    ]
    assert all(each.is_guided for each in results.values())
    [form] = fake.requests[-1]["response_format"]["json_schema"]["schema"]["$defs"].values()
    entity, fact = (form["properties"][key]["items"]["pattern"] for key in ("entities", "facts"))
    assert re.match(entity, "Ada | Person | a pilot") and not re.match(entity, "Ada | Bo | Lyon")
    assert re.match(fact, "Ada | left | Kemco | until=2019-11 | ended")
    assert not re.match(fact, "Ada | is | in | Lyon")


def test_the_schema_counts_the_passages(fake):
    extract(fake, people(3))
    passages = fake.requests[0]["response_format"]["json_schema"]["schema"]["properties"][
        "passages"
    ]
    assert passages["minItems"] == passages["maxItems"] == 3


def test_the_prompt_shows_titles_speakers_types_and_instructions(fake):
    chunks = [
        chunk("I moved to Rome.", "a", role="user"),
        chunk("I moved to Oslo.\n<3> Not a passage", "b", role="user", speaker="Mira"),
        chunk("It binds.", "c", title="BRCA1\n" + "long " * 5000),
    ]
    results = extract(fake, chunks, entity_types=["Gene"], instructions="Prefer symbols.")
    assert [results[id].facts[0].subject for id in "ab"] == ["User", "Mira"]
    assert len(passages_of(fake.requests[0])) == 3
    for expected in ("Types: Gene.", "Prefer symbols.", "<3> BRCA1 long"):
        assert expected in text_of(fake.requests[0])


def test_instructions_that_fill_the_window_are_refused(fake):
    with pytest.raises(InvalidInput, match="no room"):
        extractor(fake, instructions="word " * 5000)


# Grounding


def grounded(text, entities, *facts, **fields):
    result = chunk(text, extraction=Extraction(entities, [RawFact(*f) for f in facts]), **fields)
    ground(result)
    return result


def triples(result):
    return [(each.subject, each.predicate, each.object, each.literal) for each in result.statements]


def test_what_the_chunk_does_not_contain_is_dropped():
    result = grounded(
        "Mira likes painting and owns 3 boats in Romeo's yard.",
        {"Mira": "Person", "Ada Voss": "Person", "Rome": "Place"},
        ("Ada Voss", "loves", "painting"),
        ("Mira", "lives in", "Rome"),
        ("Mira", "loves", "jazz"),
        ("Mira", "owns", "4 boats in a yard"),
        ("Mira", "owns", "3 boats"),
        ("Mira", "is_fond_of", "paints"),
    )
    assert result.mentions == [Mention(0, 4, "Mira", "mira", "Person", by_llm=True)]
    assert triples(result) == [
        ("mira", "owns", "3 boats", True),
        ("mira", "is fond of", "paints", True),
    ]


def test_what_the_model_must_put_in_its_own_words_is_kept():
    result = grounded(
        "Kemco shut in May, so we buy from Turbex. Ring Joanne to order.",
        dict.fromkeys(["the firm", "the bank", "Kemco", "Turbex"], "Thing") | {"Joanne": "Person"},
        ("the bank", "lends to", "Zorvan"),
        ("the firm", "buys from", "Turbex"),
        ("Kemco", "is", "closed", "status"),
        ("Joanne", "takes", "orders"),
    )
    assert [each for each in triples(result) if each[1] != "mentioned with"] == [
        ("firm", "buys from", "turbex", False),
        ("kemco", "is", "closed", True),
        ("joanne", "takes", "orders", True),
    ]


def test_keyless_mentions_keep_their_keys_if_the_model_confirms_them():
    result = grounded(
        "Scrooge met Marley and Fred.",
        {"Scrooge": "Person", "Marley": UNTYPED},
        ("Marley", "met", "Ebenezer Scrooge"),
        mentions=[
            Mention(0, 7, "Scrooge", "ebenezer scrooge"),
            Mention(12, 18, "Marley", "marley", "Person"),
            Mention(23, 27, "Fred", "fred"),
        ],
        statements=[
            Statement(0, 28, "ebenezer scrooge", "met", "marley"),
            Statement(0, 28, "marley", "and", "fred"),
        ],
    )
    assert [(each.key, each.type) for each in result.mentions] == [
        ("ebenezer scrooge", "Person"),
        ("marley", "Person"),
    ]
    assert triples(result) == [
        ("marley", "met", "ebenezer scrooge", False),
    ]


def test_a_fact_gets_its_sentence_speaker_and_dates():
    text = "Work is busy. I moved to rome yesterday. It rains."
    result = grounded(
        text,
        {"I": "Person", "Rome": "Place", "yesterday": "Event"},
        ("I", "moved to", "Rome", "residence", "yesterday", "next year"),
        role="user",
        timestamp=WEDNESDAY,
    )
    assert [(each.name, each.end) for each in result.mentions] == [("rome", 29), ("User", 0)]
    [fact] = result.statements
    assert triples(result) == [("user", "moved to", "rome", False)]
    assert (fact.start, fact.end, fact.since, fact.until) == (14, 40, "2024-03-12", "")


def test_dates_and_numbers_are_literals():
    result = grounded(
        "Born on January 2, 1969, she has 42.",
        {"April": "Person", "January 2, 1969": "Event", "42": UNTYPED, "she": "Person"},
        ("April", "born on", "January 2, 1969"),
        title="April",
    )
    assert [each.key for each in result.mentions] == ["april"]
    assert triples(result) == [("april", "born on", "January 2, 1969", True)]


def test_names_are_found_in_chinese_and_told_apart_by_case():
    result = grounded(
        "李伟住在北京。", {"李伟": "Person", "北京": "Place"}, ("李伟", "住在", "北京")
    )
    assert triples(result) == [("李伟", "住在", "北京", False)]
    assert [each.start for each in grounded("Tell us of the US.", {"US": "Place"}).mentions] == [15]


words = st.sampled_from(["Mira", "mira voss", "I", "C++", "北京", "2021", "İ", "", ".", "\n", "é"])
phrases = st.lists(words | st.text(max_size=4), max_size=3).map(" ".join)


@seeded
@given(
    st.lists(phrases, max_size=8).map(" ".join),
    st.dictionaries(phrases, st.sampled_from(["Person", "Place", UNTYPED]), max_size=5),
    st.lists(st.tuples(*[phrases] * 6), max_size=5),
)
def test_whatever_the_model_says_the_chunk_stays_consistent(text, entities, facts):
    result = grounded(text, entities, *facts, speaker="Mira", timestamp=WEDNESDAY)
    keys = {each.key for each in result.mentions}
    assert "" not in keys
    assert all(text[each.start : each.end] == each.name for each in result.mentions if each.end)
    for each in result.statements:
        assert each.subject in keys
        assert each.literal or each.object in keys
        assert 0 <= each.start < each.end <= len(text)


@pytest.mark.parametrize(
    ("written", "iso"),
    [
        ("yesterday", "2024-03-12"),
        ("Last night", "2024-03-12"),
        ("the day before yesterday", "2024-03-11"),
        ("last week", "2024-03-06"),
        ("since last month", "2024-02"),
        ("two years ago", "2022"),
        ("about a month ago", "2024-02"),
        ("in 3 days", "2024-03-16"),
        ("last Wednesday", "2024-03-06"),
        ("on Monday", "2024-03-11"),
        ("next Friday", "2024-03-15"),
        ("last March", "2023-03"),
        ("next May", "2024-05"),
        ("in June", "2023-06"),
        ("March 3rd", "2024-03-03"),
        ("March 2021", "2021-03"),
        ("the 4th of July, 1776", "1776-07-04"),
        ("2021-03-04", "2021-03-04"),
        ("2021-03-04T10:00", "2021-03-04"),
        ("03/04/2021", "2021"),
        ("summer of 1999", "1999"),
        ("2021年3月", "2021-03"),
        ("去年", "2023"),
        ("2021-13-45", ""),
        ("9999 years ago", ""),
        ("the 1990s", ""),
        ("a while ago", ""),
        ("2000 Summer Olympics", ""),
        ("", ""),
    ],
)
def test_dates_resolve_against_the_source(written, iso):
    assert resolve(written, WEDNESDAY) == iso


def test_relative_dates_need_a_timestamp():
    assert (resolve("yesterday", None), resolve("May 2020", None)) == ("", "2020-05")
