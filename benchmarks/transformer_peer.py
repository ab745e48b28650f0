"""The default FRT in PyTorch, from the same weights. It is handed its coordinates and attention patterns ready made."""

import torch
import torch.nn.functional as F

from rnncount.recursive.model.attention import BIAS_GAIN
from rnncount.recursive.model.positions import PLACES, coordinates, pattern
from rnncount.recursive.tokens import ID, PAD, shift_right

torch.set_num_threads(1)


class TorchFrt:
    def __init__(self, model):
        s = model.settings
        self.settings = s
        self.p = {name: torch.tensor(array, requires_grad=True) for name, array in model.parameters.values.items()}
        self.optimiser = torch.optim.AdamW(
            self.p.values(), 1e-4, (s.beta1, s.beta2), weight_decay=s.weight_decay, fused=True
        )

    def prepare(self, batch):
        sources, targets = batch
        inputs = shift_right(targets)
        read = coordinates(sources)
        written = coordinates(inputs)

        def tokens(ids, where):
            return [torch.tensor(x).long() for x in (ids, where.segment, where.place.clip(0, PLACES - 1))]

        def seen(queries, keys, role):
            found = pattern(queries, keys, role, True, self.settings.window, role != "decoder")
            relation = torch.tensor(found.relation).permute(1, 2, 0).contiguous()
            return relation, torch.tensor(found.uses), torch.tensor(found.hidden)

        patterns = seen(read, read, "encoder"), seen(written, written, "decoder"), seen(written, read, "cross")
        return tokens(sources, read), tokens(inputs, written), patterns, torch.tensor(targets)

    def linear(self, name, x):
        return F.linear(x, self.p[f"{name}.W"].T, self.p[f"{name}.b"])

    def norm(self, name, x):
        return F.layer_norm(x, x.shape[-1:], self.p[f"{name}.g"], self.p[f"{name}.b"])

    def attention(self, name, x, source, seen):
        relation, uses, hidden = seen
        h = self.norm(f"{name}.norm", x)
        heads = self.settings.heads
        q = self.linear(f"{name}.query", h).unflatten(-1, (heads, -1)).transpose(1, 2)
        kv = self.linear(f"{name}.key_value", h if source is None else source)
        k, v = kv.unflatten(-1, (2, heads, -1)).permute(2, 0, 3, 1, 4)
        by_relation = (BIAS_GAIN * self.p[f"{name}.bias"] @ uses.T).masked_fill(hidden, -1e9)
        bias = (
            by_relation.gather(1, relation.view(1, -1).expand(heads, -1)).view(heads, *relation.shape).transpose(0, 1)
        )
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=bias)
        return x + self.linear(f"{name}.output", mixed.transpose(1, 2).flatten(2))

    def feed(self, name, x):
        return x + self.linear(f"{name}.contract", self.linear(f"{name}.expand", self.norm(f"{name}.norm", x)).relu())

    def embed(self, tokens):
        tables = ("embedding", "segment_embedding", "place_embedding")
        return sum(F.embedding(index, self.p[table]) for index, table in zip(tokens, tables))

    def loss(self, prepared):
        source, inputs, (encoder, decoder, cross), targets = prepared
        x = self.embed(source)
        for i in range(self.settings.encoder_layers):
            x = self.feed(f"encoder{i}.feed", self.attention(f"encoder{i}.self", x, None, encoder))
        memory = self.norm("encoder_norm", x)
        x = self.embed(inputs)
        for i in range(self.settings.decoder_layers):
            x = self.attention(f"decoder{i}.self", x, None, decoder)
            x = self.feed(f"decoder{i}.feed", self.attention(f"decoder{i}.cross", x, memory, cross))
        logits = self.linear("unembedding", self.norm("decoder_norm", x))
        return F.cross_entropy(logits.flatten(0, 1), targets.flatten(), ignore_index=ID[PAD])

    def step(self, prepared):
        self.optimiser.zero_grad()
        self.loss(prepared).backward()
        torch.nn.utils.clip_grad_norm_(self.p.values(), self.settings.clip_norm, foreach=True)
        self.optimiser.step()
