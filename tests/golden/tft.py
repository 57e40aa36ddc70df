"""The Temporal Fusion Transformer in PyTorch, from the equations of Lim et al. (2021), without dropout."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


class Gate(nn.Module):
    def __init__(self, hidden: int, outputs: int) -> None:
        super().__init__()
        self.gate, self.value = nn.Linear(hidden, outputs), nn.Linear(hidden, outputs)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        return self.norm(skip + functional.glu(torch.cat([self.value(x), self.gate(x)], -1)))


class Grn(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, context: bool = False) -> None:
        super().__init__()
        self.input, self.inner = nn.Linear(inputs, hidden), nn.Linear(hidden, hidden)
        self.context = nn.Linear(hidden, hidden, bias=False) if context else None
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)
        self.gate = Gate(hidden, outputs)

    def forward(self, a: Tensor, c: Tensor | None = None) -> Tensor:
        eta = functional.elu(self.input(a) + (0 if self.context is None else self.context(c)))
        return self.gate(self.inner(eta), self.skip(a))


class Selection(nn.Module):
    def __init__(self, count: int, hidden: int, context: bool) -> None:
        super().__init__()
        self.chooser = Grn(count * hidden, hidden, count, context)
        self.variables = nn.ModuleList(Grn(hidden, hidden, hidden) for _ in range(count))

    def forward(self, raw: Tensor, embeddings: list[nn.Module], c: Tensor | None = None) -> Tensor:
        xi = [embed(column) for embed, column in zip(embeddings, raw.split(1, -1), strict=True)]
        weights = self.chooser(torch.cat(xi, -1), c).softmax(-1)
        processed = torch.stack([grn(x) for grn, x in zip(self.variables, xi, strict=True)], -1)
        return torch.einsum("bthv,btv->bth", processed, weights)


class Attention(nn.Module):
    def __init__(self, hidden: int, heads: int) -> None:
        super().__init__()
        self.width = hidden // heads
        self.query, self.key = nn.Linear(hidden, hidden, bias=False), nn.Linear(hidden, hidden, bias=False)
        self.value, self.output = nn.Linear(hidden, self.width, bias=False), nn.Linear(self.width, hidden, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        pairs = zip(self.query(x).split(self.width, -1), self.key(x).split(self.width, -1), strict=True)
        heads = [functional.scaled_dot_product_attention(q, k, self.value(x), is_causal=True) for q, k in pairs]
        return self.output(torch.stack(heads).mean(0))


class Tft(nn.Module):
    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__()
        hidden = params["hidden"]
        self.static_embeddings, self.known_embeddings, self.unknown_embeddings = (
            nn.ModuleList(nn.Linear(1, hidden) for _ in range(params[group]))
            for group in ("static", "known", "unknown")
        )
        self.static_selection = Selection(params["static"], hidden, context=False)
        self.past_selection = Selection(params["known"] + params["unknown"], hidden, context=True)
        self.future_selection = Selection(params["known"], hidden, context=True)
        self.selection_context, self.enrichment_context, self.hidden_context, self.cell_context, self.feed_forward = (
            Grn(hidden, hidden, hidden) for _ in range(5)
        )
        self.encoder, self.decoder = (nn.LSTM(hidden, hidden, params["layers"], batch_first=True) for _ in range(2))
        self.lstm_gate, self.attention_gate, self.output_gate = (Gate(hidden, hidden) for _ in range(3))
        self.enrichment = Grn(hidden, hidden, hidden, context=True)
        self.attention = Attention(hidden, params["heads"])
        self.head = nn.Linear(hidden, params["quantiles"])

    def forward(self, statics: Tensor, past: Tensor, future: Tensor) -> Tensor:
        zeta = self.static_selection(statics, [*self.static_embeddings])
        c_s = self.selection_context(zeta)
        past = self.past_selection(past, [*self.known_embeddings, *self.unknown_embeddings], c_s)
        future = self.future_selection(future, [*self.known_embeddings], c_s)
        c_h, c_c = (
            encode(zeta).transpose(0, 1).repeat(self.encoder.num_layers, 1, 1)
            for encode in (self.hidden_context, self.cell_context)
        )
        encoded, state = self.encoder(past, (c_h, c_c))
        decoded, _ = self.decoder(future, state)
        phi = self.lstm_gate(torch.cat([encoded, decoded], 1), torch.cat([past, future], 1))
        theta = self.enrichment(phi, self.enrichment_context(zeta))
        delta = self.attention_gate(self.attention(theta), theta)
        psi = self.output_gate(self.feed_forward(delta), phi)
        return self.head(psi[:, past.shape[1] :])
