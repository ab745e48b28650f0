import random
import tracemalloc

import numpy as np
import pytest
from helpers import TINY

import rnncount as rc
from rnncount.cli.transformers import trainer_for
from rnncount.recursive import wsrt
from rnncount.recursive.expressions import count_operators
from rnncount.recursive.frt import FrtTrainer
from rnncount.recursive.model.decoding import greedy, greedy_by_guessing, rewrite
from rnncount.recursive.model.transformer import Source, Transformer
from rnncount.recursive.settings import FRT_PRESETS, WSRT_PRESETS, FrtSettings, WsrtSettings
from rnncount.recursive.tokens import END, ID, PAD, decode, encode, encode_sources, shift_right
from rnncount.recursive.trainer import training_bytes
from rnncount.recursive.wsrt import WsrtTrainer

SOURCES = ["5-$(01+3)#+7", "1+2"]
TARGETS = encode(["5-$31#+7>;", "$1+2#>;"])
ARCHITECTURES = {"ours": {}, "paper": {"positions": "sinusoidal", "window": 0, "norm": "post"}}


def small_model(changes):
    return Transformer(FrtSettings(**changes).replace(width=16, feed_forward=16), np.float64)


@pytest.fixture(params=ARCHITECTURES)
def model(request):
    return small_model(ARCHITECTURES[request.param])


@pytest.fixture(scope="module")
def shipped():
    return rc.load("frt")


def logits_of(model, sources, targets):
    memory = model.encode(Source(encode_sources(sources)))[0]
    return model.decode(memory, shift_right(targets), model.new_cache())[0]


def test_the_cache_gives_the_logits_of_the_uncached_pass(model):
    memory = model.encode(Source(encode_sources(SOURCES)))[0]
    cache = model.new_cache(10)
    ids = shift_right(TARGETS)
    cached = np.concatenate([model.decode(memory, ids[:, : t + 1], cache)[0] for t in range(10)], axis=1)
    np.testing.assert_allclose(cached, logits_of(model, SOURCES, TARGETS), atol=1e-10)


def test_greedy_decoding_follows_the_uncached_argmax_and_stops_at_the_end(shipped):
    output = greedy(shipped, shipped.encode(Source(encode_sources(SOURCES)))[0], 30)
    written = output != ID[PAD]
    assert np.array_equal(logits_of(shipped, SOURCES, output).argmax(axis=-1)[written], output[written])
    assert np.array_equal(output, TARGETS)


@pytest.mark.parametrize("source", ["1+" * 35 + "1", "5-(3-$(01+3)#)" + "+7" * 6, "$99999+1#", "7", "$$)#)-"])
def test_guessing_changes_no_token_of_greedy_decoding(shipped, source):
    untrained = [small_model(changes) for changes in ARCHITECTURES.values()]
    for subject in (*untrained, shipped):  # they copy nothing, and it nearly everything
        memory = subject.encode(Source(encode_sources([source])))[0]
        for limit in (3, min(len(source) + 8, 80 if subject is shipped else 12)):
            assert np.array_equal(greedy_by_guessing(subject, memory, limit, source), greedy(subject, memory, limit))


@pytest.mark.parametrize(
    ("source", "output"),
    [("$1+1#" + "+1" * 100, "$2#" + "+1" * 100 + ">"), (f"${7**70}+{3**125}#", f"${7**70 + 3**125}#!")],
    ids=["copy", "result"],
)
def test_a_long_output_takes_few_calls_of_the_decoder(shipped, monkeypatch, source, output):
    calls = []
    decode_tokens = shipped.decode
    monkeypatch.setattr(shipped, "decode", lambda *arguments: calls.append(1) or decode_tokens(*arguments))
    assert rewrite(shipped, [source]) == [output]
    assert len(calls) < 15


def test_long_and_short_texts_come_back_in_order(shipped):
    long = "+1" * 60
    assert rewrite(shipped, ["10+2", "3" + long, "4+5"]) == ["$10+2#>", f"$3+1#{long[2:]}>", "$4+5#>"]


def test_the_decoder_sees_neither_the_future_nor_padding(model):
    changed = TARGETS.copy()
    changed[:, 4:] = ID["9"]
    whole = logits_of(model, SOURCES, TARGETS)
    np.testing.assert_allclose(logits_of(model, SOURCES, changed)[:, :5], whole[:, :5], atol=1e-12)
    np.testing.assert_allclose(logits_of(model, SOURCES[1:], TARGETS[1:, :7])[0], whole[1, :7], atol=1e-12)


def test_soft_tokens_that_are_certain_act_as_hard_ones():
    model = Transformer(WsrtSettings(**TINY), np.float64)
    soft = np.eye(len(ID))[encode([f"^12-3{END}"], 9)]
    answers = encode([f"9{END}"])
    weights = np.ones((1, 2))
    hard = model.teacher_forced(Source(encode_sources(["12-3"])), answers, weights)[0]
    assert model.teacher_forced(wsrt.as_source(model, soft)[0], answers, weights)[0] == pytest.approx(hard, rel=1e-3)


@pytest.mark.parametrize("name", [*FRT_PRESETS, *WSRT_PRESETS])
def test_every_preset_trains(name):
    settings = {**FRT_PRESETS, **WSRT_PRESETS}[name].replace(batch_size=2, encoder_layers=1, decoder_layers=1)
    trainer = trainer_for(settings)
    batch = trainer.make_batches(random.Random(0), settings.steps - 32)[0]
    losses = [trainer.learn(batch, 1e-4, None) for _ in range(3)]
    assert losses[-1] < losses[0] and trainer.model.parameters.gradient.dtype == np.float32


@pytest.mark.parametrize(
    "settings", [FrtSettings(dropout=0.1, batch_size=12), WsrtSettings(max_operators=2, batch_size=8, soft_length=6)]
)
def test_the_estimate_of_memory_is_within_a_factor_of_two(settings):
    trainer = trainer_for(settings)
    batches = trainer.make_batches(random.Random(0), 0)
    largest = max(batches, key=lambda batch: getattr(batch[0], "passes", None) or batch[0].size)
    tracemalloc.start()
    trainer.learn(largest, 1e-4, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < training_bytes(settings) < 2 * peak


def test_table_1():
    names = ("baseline", "small", "small-marked", "regular", "regular-marked", "large", "gold-marked")
    rows = [(s.width, s.heads, s.encoder_layers, s.feed_forward, s.learning_rate) for s in map(FRT_PRESETS.get, names)]
    small = (32, 4, 6, 64, 5e-4)
    regular = (128, 8, 6, 256, 5e-4)
    assert rows == [(32, 8, 6, 64, 1e-4), small, small, regular, regular, (256, 16, 6, 512, 1e-4), regular]


def test_training_from_scratch_learns_to_mark():
    settings = FrtSettings(width=32, feed_forward=32, encoder_layers=1, decoder_layers=1, max_digits=1, max_operators=1)
    model = FrtTrainer(settings.replace(steps=96, warmup_steps=10, learning_rate=1e-2, batch_size=16)).train()
    assert rc.solve("3+4", model).steps[0] == "$3+4#"


def wsrt_batches(step=0, **changes):
    trainer = WsrtTrainer(WsrtSettings(**TINY, max_operators=3, max_digits=2, copy_share=0, **changes))
    return [
        [(group.passes, {count_operators(text) for text in decode(group.sources)}) for group in batch]
        for batch in trainer.make_batches(random.Random(0), step)
    ]


def test_wsrt_batches_either_mix_operator_counts_or_keep_one():
    groups = [group for (group,) in wsrt_batches()]
    assert {len(counts) > 1 for _, counts in groups} == {True, False}
    assert all(max(counts) <= passes <= 2 * max(counts) for passes, counts in groups)
    assert all(counts == {passes} for batch in wsrt_batches(passes="exact") for passes, counts in batch)
    assert all(passes == 1 for batch in wsrt_batches(passes="one") for passes, _ in batch)


def test_the_wsrt_curriculum_adds_one_operator_at_a_time():
    for step, most in ((0, 1), (3000, 2), (5000, 3)):
        assert max(max(counts) for batch in wsrt_batches(step, curriculum_share=0.5) for _, counts in batch) == most
