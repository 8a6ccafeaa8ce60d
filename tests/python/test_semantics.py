"""The linguistic library's Python interface, on a toy model."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import nearfield as nf
from linguistic import BROKEN, CYCLE, DATA, GAVE, HELLO, SLEPT, TREEBANK, conllu, plain, semantics
from support import refused, run_script

MANY = 150_000  # Sentences, which are more than a batch.


@pytest.fixture(scope="module")
def large_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.conllu"
    path.write_text(conllu(GAVE, BROKEN) * (MANY // 2))
    return path


def test_a_verb_has_its_sense_roles_and_construction(analyzer):
    (sentence,) = analyzer.analyze([GAVE])
    (verb,) = sentence.verbs
    assert (sentence.number, sentence.id) == (0, None)
    assert sentence.words == ["She", "gave", "him", "a", "book"]
    assert (verb.word, verb.lemma, verb.voice, verb.roleset) == (2, "give", "active", "give.01")
    assert verb.classes[0].startswith("handing-901")
    assert [(one.role, one.theta, one.text, one.head) for one in verb.arguments] == [
        ("ARG0", "Agent", "She", 1),
        ("ARG2", "Recipient", "him", 3),
        ("ARG1", "Theme", "a book", 5),
    ]
    assert verb.constructions[0].name == "ditransitive"


def test_a_passive_has_a_moved_phrase_and_a_gap(analyzer):
    verb = analyzer.analyze([BROKEN])[0].verbs[-1]
    (moved,) = verb.movements
    assert (verb.voice, moved.kind, moved.text) == ("passive", "passive", "The vase")
    assert (moved.gap_head, moved.gap_relation, moved.gap_after) == (4, "obj", 4)


def test_every_form_of_input_gives_the_same(analyzer, tmp_path):
    sentences, path = [GAVE, HELLO, SLEPT], tmp_path / "in.conllu"
    path.write_text(conllu(*sentences), encoding="utf-8")
    expected = plain(analyzer.analyze(sentences))
    for source in (
        path,
        str(path),
        semantics.Sentences.read(path),
        semantics.Sentences.parse(conllu(*sentences)),
        iter(sentences),
        tuple(tuple(map(tuple, sentence)) for sentence in sentences),
    ):
        assert plain(analyzer.analyze(source)) == expected


@pytest.mark.parametrize("source", [None, 7, b"in.conllu", ["She slept"], GAVE, [[("She",)]]])
def test_what_is_not_sentences_is_refused(analyzer, source):
    with pytest.raises(nf.InvalidArgument):
        analyzer.analyze(source)


def test_text_in_place_of_a_path_is_explained(analyzer):
    with refused(r"Sentences\.parse"):
        analyzer.analyze(conllu(GAVE))


def test_results_can_be_pickled(analyzer):
    analysis, index = analyzer.analyze(DATA / "suite.conllu"), semantics.ClauseIndex()
    index.add(analysis)
    for results in (list(analysis), index.search(analysis), analyzer.evaluate(TREEBANK)):
        assert pickle.loads(pickle.dumps(results)) == results


def test_an_analysis_is_a_sequence(analyzer):
    analysis = analyzer.analyze([GAVE, HELLO, SLEPT])
    assert (len(analysis), analysis.device, analysis.skipped) == (3, "cpu", [])
    assert (analysis[-1].words, analysis[1].verbs) == (["Zoë", "slept"], [])
    assert [one.number for one in analysis[::-2]] == [2, 0]
    for index in (3, -4):
        with pytest.raises(IndexError):
            analysis[index]
    assert list(analyzer.analyze([])) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.rstrip("\n"),
        lambda text: "\n\n" + text.replace("\n\n", "\n\n\n# a comment\n", 1),
        lambda text: text.replace("2\tgave", "2-3\tgave'm" + "\t_" * 8 + "\n2\tgave"),
        lambda text: text.replace("3\thim", "2.1\tgave\tgive\tVERB" + "\t_" * 6 + "\n3\thim"),
        lambda text: text.replace("\t_\t_\n", "\t1:obj\tCxn=Conditional\n"),
    ],
    ids=["bom", "crlf", "no_end", "gaps", "range", "empty_node", "deps_and_misc"],
)
def test_the_quirks_of_conllu_change_nothing(analyzer, tmp_path, change):
    path = tmp_path / "in.conllu"
    path.write_bytes(change(conllu(GAVE, SLEPT)).encode())
    expected = plain(analyzer.analyze([GAVE, SLEPT]))
    assert plain(analyzer.analyze(path)) == expected
    assert plain([one for batch in analyzer.stream(path) for one in batch]) == expected


@pytest.mark.parametrize(
    ("bad", "lines"),
    [
        (conllu(CYCLE).encode(), (7, 8)),
        (conllu(SLEPT).replace("\t2\tnsubj", "\t9\tnsubj").encode(), (7,)),
        (conllu(SLEPT).replace("\t0\troot", "\tx\troot").encode(), (8,)),
        (conllu(SLEPT).replace("root\t_\t_", "root").encode(), (8,)),
        (conllu(SLEPT).replace("2\tslept", "5\tslept").encode(), (8,)),
        (conllu(SLEPT).encode("latin-1"), (7,)),
    ],
    ids=["cycle", "far_head", "no_head", "columns", "numbering", "not_utf8"],
)
def test_a_malformed_sentence_is_reported_with_its_line_or_skipped(analyzer, tmp_path, bad, lines):
    path = tmp_path / "in.conllu"
    path.write_bytes(conllu(GAVE).encode() + bad + conllu(BROKEN).encode())
    with pytest.raises(nf.InvalidArgument, match=r"in\.conllu") as caught:
        analyzer.analyze(path)
    assert caught.value.row in lines
    analysis = analyzer.analyze(path, skip_bad=True)
    assert plain(analysis) == plain(analyzer.analyze([GAVE, BROKEN]))
    (message,) = analysis.skipped
    assert f"line {caught.value.row}" in message


def test_a_malformed_sentence_in_memory_is_reported_with_its_position(analyzer):
    with refused("cycle", row=1):
        analyzer.analyze([GAVE, CYCLE])
    analysis = analyzer.analyze([GAVE, CYCLE], skip_bad=True)
    assert (len(analysis), len(analysis.skipped)) == (1, 1)


def test_a_missing_file_is_a_storage_error(analyzer, tmp_path):
    for call in (analyzer.analyze, analyzer.stream, analyzer.evaluate, semantics.Analyzer):
        with pytest.raises(nf.StorageError, match="absent"):
            call(tmp_path / "absent")


def test_a_stream_comes_in_batches_whose_numbers_run_on(analyzer, large_file):
    sizes = []
    for batch in analyzer.stream(large_file):
        assert batch[0].number == sum(sizes)
        sizes.append(len(batch))
    assert len(sizes) > 1
    assert sum(sizes) == MANY


def test_a_late_fault_in_a_stream_has_its_line_in_the_file(analyzer, large_file, tmp_path):
    text, path = large_file.read_text(), tmp_path / "late.conllu"
    path.write_text(text + "1\tword\n")
    with refused("line", row=text.count("\n") + 1):
        list(analyzer.stream(path))


def test_a_stream_reads_a_pipe(analyzer, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_text, args=(conllu(GAVE, BROKEN),), daemon=True)
    writer.start()
    assert sum(map(len, analyzer.stream(pipe))) == 2


def test_a_process_may_end_in_the_middle_of_a_stream(toy_model, large_file):
    run_script(f"""
        from nearfield.semantics import Analyzer
        next(Analyzer({str(toy_model)!r}, device="cpu").stream({str(large_file)!r}))
    """)


def test_a_timeout_stops_an_analysis(analyzer, large_file):
    with pytest.raises(nf.Timeout):
        analyzer.analyze(large_file, timeout=1e-9)


def test_threads_may_share_an_analyzer(analyzer):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda _: plain(analyzer.analyze(TREEBANK)), range(8)))
    assert results == [plain(analyzer.analyze(TREEBANK))] * 8


@pytest.mark.parametrize("threshold", [0, -1, 1.5, float("nan")])
def test_a_threshold_out_of_range_is_refused(toy_model, threshold):
    with refused("threshold"):
        semantics.Analyzer(toy_model, threshold=threshold)


@pytest.mark.parametrize("threshold", [0.1, 0.95])
def test_constructions_pass_the_threshold_and_come_best_first(toy_model, threshold):
    analysis = semantics.Analyzer(toy_model, device="cpu", threshold=threshold).analyze(TREEBANK)
    for verb in (verb for sentence in analysis for verb in sentence.verbs):
        similarities = [one.similarity for one in verb.constructions]
        assert similarities == sorted(similarities, reverse=True)
        assert all(one >= threshold - 1e-6 for one in similarities)


def test_a_construction_is_learnt_from_examples(analyzer):
    def names(knower, sentence):
        return [one.name for one in knower.analyze([sentence])[0].verbs[-1].constructions]

    extended = analyzer.with_construction("short_passive", [BROKEN])
    assert extended.constructions == [*analyzer.constructions, "short_passive"]
    assert "short_passive" in names(extended, BROKEN)
    assert "short_passive" not in names(extended, GAVE) + names(analyzer, BROKEN)
    with pytest.raises(nf.InvalidArgument, match="verb"):
        analyzer.with_construction("greeting", [HELLO])


def test_an_index_finds_the_clauses_that_are_built_alike(analyzer):
    index, example = semantics.ClauseIndex(), analyzer.analyze([GAVE])
    assert (len(index), index.search(example)) == (0, [])
    index.add(analyzer.analyze([SLEPT, GAVE]))
    index.add(analyzer.analyze([HELLO, GAVE]))
    found = index.search(example)
    assert len(index) == 3
    assert [(one.sentence, one.word) for one in found] == [(1, 2), (3, 2), (0, 2)]
    assert found[0].similarity == pytest.approx(1, abs=1e-3)
    assert plain(index.search(example, 1, word=2)) == plain(found[:1])
    with refused("verb"):
        index.search(example, word=1)
    with refused("Analysis"):
        index.add([GAVE])


def test_a_table_has_a_row_for_each_verb(analyzer):
    pyarrow = pytest.importorskip("pyarrow")
    for source in (TREEBANK, DATA / "suite.conllu", [SLEPT], [HELLO], []):
        analysis = analyzer.analyze(source)
        table = analysis.to_arrow()
        table.validate(full=True)
        assert table.to_pylist() == [
            {"sentence": sentence.number, "sentence_id": sentence.id, **plain(verb)}
            for sentence in analysis
            for verb in sentence.verbs
        ]
        assert table.schema == analyzer.analyze([GAVE]).to_arrow().schema
        assert pyarrow.table(analysis).equals(table)


def test_a_table_converts_to_pandas(analyzer):
    pytest.importorskip("pandas")
    frame = analyzer.analyze([GAVE, SLEPT]).to_arrow().to_pandas()
    assert list(frame.lemma) == ["give", "sleep"]
    assert [one["role"] for one in frame.arguments[0]] == ["ARG0", "ARG2", "ARG1"]


def test_a_gpu_gives_the_results_of_the_cpu(toy_model, analyzer, gpu, large_file):
    on_gpu = semantics.Analyzer(toy_model, device=gpu)
    for source in (TREEBANK, DATA / "suite.conllu", [HELLO]):
        assert plain(on_gpu.analyze(source)) == plain(analyzer.analyze(source))
    found = on_gpu.analyze(large_file)
    assert found.device == gpu
    assert found.to_arrow().equals(analyzer.analyze(large_file).to_arrow())


def test_nothing_is_public_by_accident():
    assert {name for name in vars(semantics) if name[0] != "_"} == set(semantics.__all__)


def test_a_build_without_the_library_says_what_to_do():
    printed = run_script("""
        import contextlib, sys
        from nearfield import _cli
        del nf._core._semantics
        with contextlib.redirect_stderr(sys.stdout):
            print(_cli.main(["semantics", "train", "model"]))
    """)
    assert "CMAKE_ARGS=-DNEARFIELD_SEMANTICS=ON" in printed
    assert printed[-1] == "1"
