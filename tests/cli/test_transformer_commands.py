import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import DATA, TINY_FLAGS

import rnncount as rc
from rnncount.cli import solve as solve_command
from rnncount.core.files import claim_folder
from rnncount.recursive.model import decoding


def test_a_large_answer_is_also_given_as_text(cli, tmp_path):
    row = json.loads(cli("solve --json 9007199254740992+1").out)
    assert (row["answer"], row["answer_text"]) == (2**53 + 1, "9007199254740993")
    (tmp_path / "q").write_text("1-2\n2*3\n")
    assert [json.loads(line)["answer_text"] for line in cli("solve --json --file q").out.splitlines()] == ["-1", None]


def test_the_warning_comes_first_and_each_pass_is_printed_before_the_next_is_run(cli, monkeypatch):
    rewrite = decoding.rewrite
    monkeypatch.setattr(decoding, "rewrite", lambda model, texts: print("working") or rewrite(model, texts))
    monkeypatch.setattr(solve_command, "warn", print)
    lines = cli("solve --model self-taught", "1" * 23 + "+1").out.splitlines()
    assert [line.split()[0] for line in lines[:-1]] == ["warning:", "read", "working", "pass", "working", "pass"]


def test_recording_adds_to_the_scores_and_renews_one_of_the_same_name(cli, tmp_path):
    rc.save(rc.load("frt"), "mine.npz")
    earlier = rc.load("frt").provenance["measured"]
    for text in ("1+2\n3\n", "1+2\n3\n4-5\n-1\n"):
        (tmp_path / "problems.txt").write_text(text)
        assert cli("frt evaluate mine.npz --file problems.txt --record").code == 0
    *kept, added = rc.load("mine.npz").provenance["measured"]
    assert kept == earlier
    assert (added["name"], added["correct"], added["total"]) == ("problems.txt", 2, 2)


def test_a_folder_with_a_shipped_model_s_name_does_not_let_that_model_be_changed(cli, tmp_path):
    (tmp_path / "wsrt").mkdir()
    assert "name the file" in cli("wsrt evaluate wsrt --count 1 --record").err


@pytest.mark.parametrize(
    "words", [f"frt train --steps 1 {TINY_FLAGS} --out .", "wsrt plot --out .", "wsrt evaluate mine.npz --record"]
)
def test_a_command_that_writes_is_refused_a_folder_that_has_a_writer(cli, tmp_path, no_rendering, words):
    shutil.copy(DATA / "format1" / "wsrt-model.npz", "mine.npz")
    claim = claim_folder(tmp_path)
    with ThreadPoolExecutor(1) as other_writer:
        other_writer.submit(claim.__enter__).result()
        result = cli(words)
        other_writer.submit(claim.__exit__, None, None, None).result()
    assert result.code == 2 and "is in use" in result.err


@pytest.mark.parametrize(
    ("kind", "more"), [("frt", "--max-operators 50"), ("wsrt", "--max-operators 12 --soft-length 64")]
)
def test_training_at_the_limits_is_refused_at_once_for_its_memory(cli, tmp_path, kind, more):
    largest = "--width 512 --heads 64 --feed-forward 2048 --encoder-layers 12 --decoder-layers 12 --batch-size 1024"
    result = cli(f"{kind} train --out run {largest} --max-digits 30 {more}")
    assert result.code == 2 and "GB of memory" in result.err
    assert not (tmp_path / "run").exists()


def test_evaluate_shows_what_the_self_taught_model_found(cli, tmp_path):
    (tmp_path / "problems.txt").write_text("1+2-(3-9)\n9\n")
    out = cli("frt evaluate self-taught --file problems.txt").out
    assert "valid reductions" in out and "3/3 = 100.00%" in out


def test_plot_gives_the_circle_s_verdict_and_leaves_no_picture_of_an_earlier_model(cli, tmp_path, no_rendering):
    (tmp_path / "intermediates.png").touch()
    assert "Digit embeddings: open curve" in cli("frt plot self-taught --expression 1+2 --out . --force").out
    assert {path.stem for path in tmp_path.glob("*.png")} == {"embeddings", "attention", "accuracy"}
