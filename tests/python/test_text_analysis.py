"""Which texts a query finds, in every script."""

import re

import pytest

import nearfield as nf
from support import refused


def collection_of(texts, language="english"):
    collection = nf.Collection(fields={"text": nf.Text("body", language=language)}, device="cpu")
    collection.add([str(n) for n in range(len(texts))], None, [{"body": text} for text in texts])
    return collection


def found(query, *texts, language="english"):
    """The texts that the query finds, best first."""
    return [texts[int(hit.id)] for hit in collection_of(texts, language).search(text=query)]


@pytest.mark.parametrize("language", ["english", None])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Hello", "hELLO"),
        ("Straße", "STRASSE"),
        ("café", "cafe\N{COMBINING ACUTE ACCENT}"),
        ("CAFÉ", "cafe"),
        ("résumés", "resumes"),
        ("Łódź", "lodz"),
        ("İSTANBUL", "istanbul"),
        ("I\N{COMBINING DOT ABOVE}zmir", "izmir"),
        ("ışık", "IŞIK"),  # noqa: RUF001
        ("ΟΔΟΣ", "οδός"),
        ("Ёлка", "елка"),
        ("ＧＰＵ１２", "gpu12"),  # noqa: RUF001
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("\u1112\u1161\u11ab", "한"),
        ("ﬁnal", "final"),
        ("co\N{SOFT HYPHEN}operate", "cooperate"),
        ("مُحَمَّد", "محمد"),
        ("שָׁלוֹם", "שלום"),
        ("१२३", "123"),
        ("Acme™", "acme"),
        ("John\N{RIGHT SINGLE QUOTATION MARK}s", "john"),
        ("q\u0323\u0307", "q\u0307\u0323"),
    ],
)
def test_spellings_of_a_word_find_each_other(one, other, language):
    assert found(one, other, "unrelated", language=language) == [other]
    assert found(other, one, "unrelated", language=language) == [one]


@pytest.mark.parametrize(
    ("one", "other"), [("किताब", "कुतुब"), ("мой", "мои"), ("かき", "がぎ"), ("ข้าว", "ขาม")]
)
def test_marks_that_make_another_word_count(one, other):
    assert found(one, one, other, language=None) == [one]


def test_the_spelling_with_the_same_accents_comes_first():
    assert found("får", "far", "får", language=None) == ["får", "far"]


@pytest.mark.parametrize(
    ("word", "sentence", "other"),
    [
        ("北京", "我明年去北京看朋友。", "我住在东京。"),
        ("猫", "我家的猫很可爱。", "我家的狗很可爱。"),
        ("东京", "我住在东京。", "京东是一家公司。"),
        ("猫在哪里", "我家的猫很可爱。", "今天天气很好。"),
        ("寿司", "昨日は寿司を食べました。", "昨日は司会をしました。"),
        ("コーヒー", "毎朝コーヒーを飲みます。", "毎朝お茶を飲みます。"),
        ("iphone", "新しいiPhoneを買った", "新しい本を買った"),
        ("서울", "나는 서울에 삽니다", "나는 부산에 삽니다"),
        ("แมว", "ฉันรักแมวมาก", "ฉันรักหมามาก"),
        ("🔥", "on fire🔥🔥", "on ice 🧊"),
    ],
)
def test_a_word_is_found_inside_a_sentence_without_spaces(word, sentence, other):
    assert found(word, other, sentence) == [sentence]


@pytest.mark.parametrize(
    ("identifier", "parts", "rival"),
    [
        ("CMAKE_CXX_FLAGS", "cmake cxx flags", "cmake cxx flags"),
        ("CMP0077", "cmp 0077", "CMP0078 0077"),
        ("std::vector", "std vector", "vector std"),
        ("v.push_back", "push_back push back", "back push v"),
        ("parseHTTPHeader2", "parse http header 2", "parse http header 2"),
        ("all-MiniLM-L6-v2", "minilm l6 v2", "all MiniLM L6 v2"),
        ("ada@example.org", "ada example", "ada example org"),
        ("C++", "c", "C"),
    ],
)
def test_an_identifier_is_found_whole_and_by_its_parts(identifier, parts, rival):
    text = f"See ({identifier}), please."
    for query in (identifier, identifier.lower(), identifier.upper()):
        assert found(query, rival, text)[0] == text
    for part in parts.split():
        assert found(part, "unrelated", text) == [text]


@pytest.mark.parametrize(
    "query", ['"fox', "fox*", "-fox", "NOT fox", "fox AND (", "body:fox", "^fox~2 \\ {", "fox\0"]
)
def test_a_query_has_no_syntax(query):
    assert found(query, "a dog", "a fox", "foxglove") == ["a fox"]


@pytest.mark.parametrize("query", ["", " ", "?!", "the of"])
def test_a_query_without_terms_finds_nothing(query):
    assert found(query, "the end of it", "", "?!") == []


@pytest.mark.parametrize(
    ("language", "query", "text", "stop_word"),
    [
        ("english", "running", "the dog runs", "the"),
        ("french", "manger", "les pommes mangées", "les"),
        ("german", "Haus", "die Häuser", "die"),
        ("spanish", "información", "las informaciones", "las"),
        ("russian", "книга", "это книги", "это"),
        ("turkish", "kitap", "bu kitaplar", "bu"),
    ],
)
def test_a_language_stems_and_drops_words_and_none_does_not(language, query, text, stop_word):
    assert found(query, text, language=language) == [text]
    assert found(stop_word, text, language=language) == []
    assert found(query, text, language=None) == []
    assert found(stop_word, text, language=None) == [text]


def test_an_unknown_language_is_refused_with_those_that_work():
    with pytest.raises(nf.InvalidArgument, match="klingon") as refusal:
        collection_of([], "klingon")
    languages = re.search("one of (.*);", str(refusal.value))[1].split(", ")
    assert {"arabic", "english", "yiddish"} <= set(languages)
    for language in languages:
        assert found("nearfield", "x", "nearfield", language=language) == ["nearfield"]


@pytest.mark.parametrize("filler", ["x", "\u0323\u0307", "_", "a.", "é", "猫"])
def test_a_text_of_the_greatest_length_is_indexed_to_its_end(filler):
    text = f"a{filler * (1_000_000 // len(filler.encode()))} needle"
    assert found("needle", "hay", text) == [text]


def test_a_very_long_word_finds_itself():
    assert found("é" * 1000, "é" * 10, "é" * 1000) == ["é" * 1000]


def test_a_query_past_the_limit_is_refused():
    assert found("fox " * 16_384, "fox") == ["fox"]
    with refused("65537 bytes of text, which is past the limit of 65536", row=0):
        found("x" * 65_537, "fox")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"key": ""}, "needs the key"),
        ({"key": "a", "k1": -1}, "k1 is -1"),
        ({"key": "a", "k1": float("nan")}, "k1 is nan"),
        ({"key": "a", "b": 1.5}, "b is 1.5"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with refused(message):
        nf.Collection(fields={"text": nf.Text(**settings)})


def test_a_key_reaches_lists_and_nested_objects_and_only_strings_count():
    collection = nf.Collection(text="page.body", device="cpu")
    metadata = {
        "nested": {"page": {"body": "fox 7"}},
        "dotted": {"page.body": "fox"},
        "list": {"page": {"body": ["red", 7, "fox"]}},
        "objects": {"page": [{"body": "red"}, {"body": "fox"}]},
        "number": {"page": {"body": 7}},
        "elsewhere": {"body": "fox"},
    }
    collection.add(list(metadata), None, list(metadata.values()))
    assert {hit.id for hit in collection.search(text="fox")} == set(list(metadata)[:4])
    assert [hit.id for hit in collection.search(text="7")] == ["nested"]
