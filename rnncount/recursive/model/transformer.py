"""The encoder-decoder that all the recursive models use, the memory that it needs, and its file."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import numpy as np

from rnncount.core.arrays import Array, finite_array, stream
from rnncount.core.errors import InputError, require
from rnncount.core.files import PathLike
from rnncount.core.memory import require_memory
from rnncount.core.modelfile import ModelFile, read_model, write_model
from rnncount.recursive.model.attention import Attention, KeyBias, KeyValues
from rnncount.recursive.model.layers import (
    Backward,
    FeedForward,
    LayerNorm,
    Linear,
    Parameters,
    Residual,
    Rng,
    chain,
    cross_entropy,
    dropout,
    embed,
    one_hot,
)
from rnncount.recursive.model.positions import PLACES, SEGMENTS, Coordinates, Pattern, coordinates, pattern, sinusoids
from rnncount.recursive.settings import FrtSettings, TransformerSettings, WsrtSettings
from rnncount.recursive.tokens import VOCABULARY, shift_right

FLOAT_BYTES = 4
_PATTERN_BYTES = 75  # for each pair of tokens: which relation it has in three patterns, and their temporaries
OwnSettings = TypeVar("OwnSettings", bound=TransformerSettings)


@dataclass(frozen=True)
class Source:
    """What the encoder reads: ids (B, T), and for soft tokens their probabilities (B, T, vocabulary) too.

    Soft tokens take their coordinates from `ids`, the likeliest tokens, and only `key_bias` masks them.
    """

    ids: Array
    soft: Array | None = None
    key_bias: KeyBias | None = None


@dataclass
class Memory:
    """An encoded source, as each decoder layer's keys and values."""

    where: Coordinates
    hide_padding: bool
    stores: list[KeyValues]
    encoder_stores: list[KeyValues]


class Layer:
    """Self-attention, cross-attention in the decoder only, then feed-forward, each inside a residual."""

    def __init__(self, parameters: Parameters, name: str, settings: TransformerSettings, decoder: bool) -> None:
        width = settings.width
        rate = settings.dropout
        relative = settings.positions == "relative"
        attention = partial(Attention, parameters, width=width, heads=settings.heads, relative=relative, rate=rate)
        residual = partial(Residual, parameters, width=width, pre_norm=settings.norm == "pre", rate=rate)
        self.own = attention(f"{name}.self")
        self.around_own = residual(f"{name}.self")
        if decoder:
            self.cross = attention(f"{name}.cross")
            self.around_cross = residual(f"{name}.cross")
        self.feed = FeedForward(parameters, f"{name}.feed", width, settings.feed_forward, rate)
        self.around_feed = residual(f"{name}.feed")

    def __call__(
        self, x: Array, own: tuple[KeyValues, Pattern], cross: tuple[KeyValues, Pattern] | None, rng: Rng
    ) -> tuple[Array, Backward]:
        x, back = self.around_own(x, lambda h: self.own.attend_to_self(h, *own, rng), rng)
        backwards = [back]
        if cross is not None:
            x, back = self.around_cross(x, lambda h: self.cross.attend(h, *cross, rng), rng)
            backwards.append(back)
        x, back = self.around_feed(x, lambda h: self.feed(h, rng), rng)
        return x, chain([*backwards, back])


class Transformer(Generic[OwnSettings]):
    """A model made from its settings, with random weights. `provenance` is saved with it."""

    def __init__(self, settings: OwnSettings, dtype: Any = np.float32) -> None:
        self.settings = settings
        self.relative = settings.positions == "relative"
        self.pattern = partial(pattern, relative=self.relative, window=settings.window)
        self.provenance: Mapping[str, Any] = {}
        parameters = Parameters(stream(settings.seed, "weights"))
        self.parameters = parameters
        width = settings.width
        normal = parameters.rng.normal

        self.embedding = parameters.add("embedding", normal(0, math.sqrt(0.5), (len(VOCABULARY), width)))
        if self.relative:
            self.segments = parameters.add("segment_embedding", normal(0, 0.3, (SEGMENTS, width)))
            # A random walk starts neighbouring places alike, so that comparing places generalises.
            walk = normal(0, 0.15, (PLACES, width)).cumsum(axis=0)
            self.places = parameters.add("place_embedding", walk - walk[PLACES // 4])
        self.encoder = [Layer(parameters, f"encoder{i}", settings, False) for i in range(settings.encoder_layers)]
        self.encoder_norm = LayerNorm(parameters, "encoder_norm", width)
        self.decoder = [Layer(parameters, f"decoder{i}", settings, True) for i in range(settings.decoder_layers)]
        self.decoder_norm = LayerNorm(parameters, "decoder_norm", width)
        self.unembedding = Linear(parameters, "unembedding", width, len(VOCABULARY))
        parameters.pack(dtype)
        self.dtype = parameters.theta.dtype

    def encode(self, source: Source, rng: Rng = None) -> tuple[Memory, Callable[[], Array]]:
        """The second result is the backward pass, to call after the decoder's. It gives dL/d(token weights)."""
        where = coordinates(source.ids)
        stores = [[KeyValues(bias=source.key_bias) for _ in layers] for layers in (self.decoder, self.encoder)]
        memory = Memory(where, source.soft is None, *stores)
        seen = self.pattern(where, where, "encoder", hide_padding=memory.hide_padding)
        x, back = self._embed(source.ids, source.soft, where, rng)
        backwards = [back]
        for layer, store in zip(self.encoder, memory.encoder_stores):
            x, back = layer(x, (store, seen), None, rng)
            backwards.append(back)
        x, back = self.encoder_norm(x)
        from_stores = [layer.cross.remember(x, store) for layer, store in zip(self.decoder, memory.stores)]

        def backward() -> Array:
            dx = reduce(np.add, (gradient() for gradient in from_stores))  # every decoder layer reads x
            return chain([*backwards, back])(dx)

        return memory, backward

    def new_cache(self, capacity: int = 0) -> list[KeyValues]:
        return [KeyValues(capacity) for _ in self.decoder]

    def decode(
        self, memory: Memory, ids: Array, cache: list[KeyValues], soft: Array | None = None, rng: Rng = None
    ) -> tuple[Array, Backward]:
        """Logits for the token after each of `ids`, and the backward pass, which gives dL/d(token weights).

        The first of `ids`, as many as `cache` already holds, are left out. `soft` stands in for the new ids.
        """
        written = coordinates(ids)
        known = cache[0].length
        new = written.after(known)
        own = self.pattern(new, written, "decoder", hide_padding=False)
        cross = self.pattern(new, memory.where, "cross", hide_padding=memory.hide_padding)
        x, back = self._embed(ids[:, known:], soft, new, rng)
        backwards = [back]
        for layer, own_store, source_store in zip(self.decoder, cache, memory.stores):
            x, back = layer(x, (own_store, own), (source_store, cross), rng)
            backwards.append(back)
        x, back_norm = self.decoder_norm(x)
        logits, back = self.unembedding(x)
        return logits, chain([*backwards, back_norm, back])

    def teacher_forced(
        self, source: Source, targets: Array, weights: Array, rng: Rng = None
    ) -> tuple[float, Callable[[], Array]]:
        """The weighted cross-entropy of `targets`, and a backward pass that adds to `parameters.gradient`."""
        memory, back_encoder = self.encode(source, rng)
        logits, back_decoder = self.decode(memory, shift_right(targets), self.new_cache(), rng=rng)
        loss, d_logits = cross_entropy(logits, targets, weights)

        def backward() -> Array:
            back_decoder(d_logits)
            return back_encoder()

        return loss, backward

    def _embed(self, ids: Array, soft: Array | None, where: Coordinates, rng: Rng) -> tuple[Array, Backward]:
        x, back_tokens = embed(self.embedding, one_hot(ids, len(VOCABULARY), self.dtype) if soft is None else soft)
        others = []
        if self.relative:
            for table, index in ((self.segments, where.segment), (self.places, np.minimum(where.place, PLACES - 1))):
                term, back = embed(table, one_hot(index, len(table.value), self.dtype))
                x += term
                others.append(back)
        else:
            x += sinusoids(where.position[:1], self.settings.width).astype(self.dtype)
        x, back_dropout = dropout(x, self.settings.dropout, rng)

        def backward(dx: Array) -> Array:
            dx = back_dropout(dx)
            for back in others:
                back(dx)
            return back_tokens(dx)

        return x, backward

    def __repr__(self) -> str:
        return f"Transformer({self.parameters.theta.size:,} parameters, {type(self.settings).__name__})"


def pass_bytes(settings: TransformerSettings, read: float, written: float) -> float:
    """An estimate of the memory that a pass keeps, for one text of `read` tokens in and `written` tokens out."""
    width = settings.width
    features = settings.encoder_layers * read * (8 * width + settings.feed_forward)
    features += settings.decoder_layers * (written * (12 * width + settings.feed_forward) + read * 2 * width)
    pairs = settings.encoder_layers * read**2 + settings.decoder_layers * written * (written + read)
    kept = features + settings.heads * pairs
    if settings.dropout:
        kept += 0.8 * features + 2 * settings.heads * pairs  # the masks, and what is left after them
    longest = max(read, written)
    temporaries = 2 * settings.heads * longest**2 + longest * (10 * width + settings.feed_forward)
    return FLOAT_BYTES * (kept + temporaries) + _PATTERN_BYTES * longest**2


def require_room(model: Transformer, texts: Iterable[str]) -> None:
    """Refuse to start on a text whose attention would not fit in memory, as a long one in a large model may not."""
    longest = max(map(len, texts), default=0)
    require_memory(pass_bytes(model.settings, longest, 1), f"reading {longest:,} characters with this transformer")


def describe(model: Transformer) -> dict[str, Any]:
    settings = model.settings
    return {**model.provenance, "kind": settings.kind, "seed": settings.seed, "settings": settings.as_dict()}


def save_transformer(model: Transformer, path: PathLike) -> None:
    write_model(path, describe(model), model.parameters.values)


def transformer_from_file(file: ModelFile) -> Transformer:
    try:
        require(file.section("settings"), "its settings are missing")
        defaults = FrtSettings() if file.meta["kind"] == "frt" else WsrtSettings()
        model = Transformer(defaults.replace(**file.section("settings")))
        own = model.parameters.values
        file.require_arrays_like(own)
        for name, array in file.weights.items():
            require(name in own, f"it holds an array, {name!r}, that its settings do not call for")
            own[name][...] = finite_array(name, array, model.dtype)
    except InputError as error:
        raise InputError(f"cannot load {file.path}: {error}") from None
    model.provenance = file.provenance
    return model


def load_transformer(model: PathLike, kinds: tuple[str, ...] = ("frt", "wsrt")) -> Transformer:
    return transformer_from_file(read_model(model, kinds))
