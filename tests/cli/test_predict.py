import io

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rnncount as rc

U = np.random.default_rng(0).normal(size=(4, 4, 2))


@pytest.fixture
def net(cli):
    cell = rc.cells.GRU(3)
    net = rc.CellNetwork(cell, cell.init(np.random.default_rng(0), 2))
    rc.save(net, "model.npz")
    np.save("batch.npy", U)
    return net


def printed(result):
    assert result.code == 0, result.err
    return np.loadtxt(io.StringIO(result.out), delimiter=",", skiprows=1, ndmin=2)


def test_one_sequence_is_printed_as_csv(cli, net):
    np.save("one.npy", U[0])
    result = cli("predict model.npz one.npy")
    assert result.out.startswith("trial,step,output_0,output_1,output_2\n0,0,")
    assert_allclose(printed(result)[:, 2:], rc.predict(net, U[0]))
    assert_allclose(printed(cli("predict model.npz one.npy --last"))[0, 1:], rc.predict(net, U[0])[-1])


@pytest.mark.parametrize("flag", ["--trials-first", "--steps-first"])
def test_a_batch_keeps_its_order(cli, net, flag):
    expected = rc.predict(net, U, trials_first=flag == "--trials-first")
    assert cli(f"predict model.npz batch.npy {flag} --out y.npy").code == 0
    assert_allclose(np.load("y.npy"), expected)
    for trial, step, *answer in printed(cli(f"predict model.npz batch.npy {flag}")):
        assert_allclose(answer, expected[(int(trial), int(step))[:: 1 if flag == "--trials-first" else -1]])
    again = cli(f"predict model.npz batch.npy {flag} --last --out y.npy")
    assert again.code == 2 and "--force" in again.err
    assert_allclose(np.load("y.npy"), expected)


def test_named_sequences_keep_their_names(cli, net):
    np.savez("named.npz", **{"=short": U[0, :2], "file_b": U[1]})
    assert cli("predict model.npz named.npz --out y.npz").code == 0
    assert_allclose(np.load("y.npz")["=short"], rc.predict(net, U[0, :2]))
    assert cli("predict model.npz named.npz --last").out.splitlines()[1].startswith("'=short,")


def test_a_file_of_trials_gives_its_lengths_and_first_states(cli, net):
    lengths = [4, 2, 3, 1]
    r0 = U.reshape(4, 8)[:, :3]
    np.savez("trials.npz", inputs=U, targets=np.ones((4, 4, 3)), mask=np.arange(4)[:, None] < lengths, r0=r0)
    expected = [rc.predict(net, U[:n, k], r0=r0[k])[-1] for k, n in enumerate(lengths)]
    assert_allclose(printed(cli("predict model.npz trials.npz --last"))[:, 1:], expected)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("batch.npy", "needs --trials-first or --steps-first"),
        ("missing.npy", "cannot read missing.npy"),
        ("text.npy", "not an .npy or an .npz"),
        ("cut.npy", "damaged"),
        ("objects.npy", "cannot read objects.npy"),
        ("named.npz --out y.npy", "must name an .npz"),
        ("named.npz --trials-first", "no axis of trials"),
        ("batch.npy --steps-first --out y.csv", "--out must name"),
    ],
)
def test_bad_input_gets_one_message(cli, net, tmp_path, words, cause):
    (tmp_path / "text.npy").write_text("1, 2")
    (tmp_path / "cut.npy").write_bytes((tmp_path / "batch.npy").read_bytes()[:-9])
    np.save("objects.npy", np.array([{}]))
    np.savez("named.npz", a=U[0], b=U[1])
    result = cli(f"predict model.npz {words}")
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
