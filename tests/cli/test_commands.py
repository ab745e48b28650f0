import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import DATA, SMALL_FLAGS

import rnncount as rc
from rnncount.cli.main import COMMANDS
from rnncount.rnn.gradient import loss_and_gradients

PROGRAM = [sys.executable, "-m", "rnncount"]


def test_help_and_version_need_no_numpy_and_show_examples():
    code = """
import sys
from rnncount.cli.main import COMMANDS, main
main(["--version"])
main(["--help"])
assert "numpy" not in sys.modules
for words in (*([name] for name in COMMANDS), ["frt", "train"]):
    try:
        main([*words, "--help"])
    except SystemExit:
        pass
assert "matplotlib" not in sys.modules
"""
    out = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert out.startswith(f"rnncount {rc.__version__}\n")
    assert all(out.count(f"rnncount {example}") >= 2 for _, example in COMMANDS.values())


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "explain"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert done.stderr == b""


def test_a_console_that_is_not_utf8_and_standard_input():
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    text = "8 \u2212 3\n2 \u00d7 2\n".encode("utf-16")
    done = subprocess.run([*PROGRAM, "solve", "--file", "-"], input=text, capture_output=True, env=environment)
    assert done.stdout.split() == [b"5", b"refused"] and b"line 2: multiplication" in done.stderr


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reprodcue", "nearest is 'reproduce'"),
        ("train --out x --epoch 3", "nearest is --epochs"),
        ("frt train --out x --stpes 3", "nearest is --steps"),
        ("train --out x --dt-ms 3", "does not divide"),
        ("reproduce --out x --dt-ms 200", "above tau_ms"),
        ("reproduce --out x --n-neurons 4000", "limit"),
        ("reproduce --out file/x", "cannot write to the folder"),
        ("train --out x --recipe robsut", "nearest is 'robust'"),
        ("train --out x --config missing.ini", "cannot read missing.ini"),
        ("train --out x --seed -1", "seed must be at least 0"),
        ("train --out x --resume --force", "only one"),
        ("methods --out runs/x --n-neurons 300", "RTRL would hold"),
        ("train", "--out"),
        ("evaluate file", "the file is empty"),
        ("evaluate frt", "it holds an FRT"),
        ("evaluate paper --right 9-1", "backwards"),
        ("evaluate paper --trial-ms nan", "trial_ms"),
        ("evaluate paper --trial-ms 1e12", "limit"),
        ("add 3 -4", "whole number"),
        ("add 3 99999999", "limit"),
        ("solve 1+1 --model paper", "it holds an RNN"),
        ("solve", "either an expression or --file"),
        ("solve --file file", "no questions"),
        ("frt evaluate wsrt", "it holds a WSRT"),
        ("frt evaluate frt --record", "name the file"),
        ("frt train --out x --heads 5", "does not divide"),
        ("sweep --out x --seed 3", "--seeds"),
        ("sweep --out x --vary epochs", "NAME=A,B"),
        ("gradcheck --plot x.bmp", ".png"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_writes_nothing(cli, tmp_path, command, message):
    (tmp_path / "file").touch()
    result = cli(command)
    assert (result.code, result.out) == (2, "") and message in result.err and result.err.count("\n") == 1
    assert os.listdir(tmp_path) == ["file"]


def test_flags_win_over_the_file_and_the_file_over_the_recipe(cli, tmp_path):
    (tmp_path / "s.ini").write_text("epochs = 99\nmin_left = 2\ntrain_dt_ms = 0")
    assert cli(f"train --recipe robust --config s.ini {SMALL_FLAGS} --out run").code == 0
    settings = rc.load("run").provenance["settings"]
    assert (settings["epochs"], settings["min_left"], settings["keep"]) == (4, 2, "last")


@pytest.mark.parametrize("command", ["train", "sweep --seeds 0 --workers 1"])
def test_resuming_a_folder_that_holds_nothing_says_so(cli, no_rendering, monkeypatch, command):
    monkeypatch.setattr("rnncount.sweeps.workers._can_be_sent", lambda run: False)  # spares starting a worker
    command += " --task flip-flop --n-neurons 3 --epochs 1 --dt-ms 100 --resume --out typo"
    assert "typo holds nothing to resume" in cli(command).err
    assert "nothing to resume" not in cli(command).err


def test_add_and_evaluate(cli):
    assert "3 + 7 = 10 (right)" in cli("add 3 7").out
    assert "WRONG: the sum is 9" in cli("add 4 5 --trial-ms 100").out
    found = json.loads(cli("evaluate robust --left 2,3 --right 4-7 --json").out)
    assert (found["trained_correct"], found["held_out_correct"], found["rights"]) == (4, 4, [4, 5, 6, 7])


def test_gradcheck_covers_every_model_and_can_fail(cli, monkeypatch):
    result = cli("gradcheck")
    assert result.code == 0 and result.out.count("passed") == 13

    def skewed(*args, **options):
        loss, grads = loss_and_gradients(*args, **options)
        return loss, {**grads, "W_fb": 1.02 * grads["W_fb"]} if options["method"] == "bptt" else grads

    monkeypatch.setattr("rnncount.cli.gradcheck.loss_and_gradients", skewed)
    result = cli("gradcheck", DATA / "format1" / "counting-model.npz")
    assert result.code == 1 and "wrong gradient for W_fb" in result.out


@pytest.mark.parametrize(
    ("words", "answer"),
    [(["-5+3"], -2), (["-(3+4)"], -7), (["-", "5", "-", "-3"], -2), (["--5"], 5), (["--", "-1"], -1), (["-5 + 3"], -2)],
)
def test_an_expression_may_start_with_a_minus(cli, words, answer):
    assert json.loads(cli("solve --json", *words).out)["answer"] == answer


def test_a_bad_line_is_reported_by_number_and_the_rest_still_run(cli, tmp_path):
    (tmp_path / "q").write_bytes("What is 1 + 2?\r\n\r\n12 34\r\n10 - (3 + 4) \r\n".encode("utf-8-sig"))
    result = cli("solve --file q --json")
    rows = [json.loads(line) for line in result.out.splitlines()]
    assert [(row["line"], row["answer"], len(row["steps"])) for row in rows] == [(1, 3, 2), (3, None, 0), (4, 3, 4)]
    assert (
        result.code == 2 and "line 3: an operator is missing" in result.err and rows[0]["question"] == "What is 1 + 2?"
    )


def test_a_warning_names_its_first_line(cli, tmp_path):
    (tmp_path / "q").write_text("1+2\n1+2+3+4+5+6\n6+5+4+3+2+1\n")
    assert "warning, line 2 and 1 more: this model was right on" in cli("solve --file q --model wsrt-multi").err


def test_solve_says_when_the_network_fails(cli):
    result = cli("solve 1+2 --json --model", DATA / "format1" / "frt-model.npz")
    assert result.code == 1 and json.loads(result.out)["answer"] is None and "the network failed" in result.err


def test_scores_on_a_deepmind_file_can_be_recorded(cli, tmp_path):
    shutil.copy(DATA / "format1" / "wsrt-model.npz", "mine.npz")
    (tmp_path / "problems.txt").write_text("What is 1 + 2?\n3\n\nEvaluate 4 - (5 + 6).\n-7\n")
    (score,) = json.loads(cli("frt evaluate --file problems.txt --json").out)
    assert (score["correct"], score["total"], score["steps_correct"]) == (2, 2, 6)
    assert cli("wsrt evaluate mine.npz --file problems.txt --record").code == 0
    assert "right on 0.0%" in rc.solve("1+1", "mine.npz").warning
