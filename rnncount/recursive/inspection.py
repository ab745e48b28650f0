"""What a trained transformer holds and attends to, as arrays for the plots."""

from dataclasses import dataclass

from rnncount.core.arrays import Array
from rnncount.core.pca import PrincipalComponents, principal_components
from rnncount.recursive.arithmetic.tokens import decode, encode_sources, shift_right
from rnncount.recursive.model.decoding import SPARE_TOKENS, greedy, in_model_order
from rnncount.recursive.model.transformer import Source, Transformer


@dataclass(frozen=True)
class AttentionMap:
    name: str
    queries: str
    keys: str
    weights: Array  # (queries, keys), the mean over heads


def digit_components(model: Transformer) -> PrincipalComponents:
    return principal_components(model.embedding.value[:10], 3)


def attention_maps(model: Transformer, text: str) -> list[AttentionMap]:
    """Each encoder layer's self-attention, then each decoder layer's cross-attention, in one pass over `text`."""
    ids = encode_sources(in_model_order(model, [text]))
    memory = model.encode(Source(ids))[0]
    output = greedy(model, memory, len(text) + SPARE_TOKENS)
    model.decode(memory, shift_right(output), model.new_cache())  # all positions at once, to keep every row
    read = decode(ids)[0]
    written = decode(output)[0]
    return [
        AttentionMap(f"{name} {layer}", queries, read, store.weights[0].mean(axis=0))
        for name, queries, stores in (("encoder", read, memory.encoder_stores), ("cross", written, memory.stores))
        for layer, store in enumerate(stores, start=1)
    ]
