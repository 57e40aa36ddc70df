"""Writes the golden files: each network's weights, a batch, and PyTorch's output, loss and gradients.

Run it with torch, transformers and safetensors installed, after changing a network or `params.json`.
The Rust tests read only the files that it writes.
"""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from tft import Tft
from torch import Tensor, nn
from torch.nn import functional
from transformers import Mamba2Config, Mamba2Model

FOLDER = Path(__file__).parent
BATCH = 6
Params = dict[str, Any]


@dataclass
class Golden:
    model: nn.Module
    batch: list[Tensor]
    output: Tensor
    loss: Tensor


def perturb(model: nn.Module) -> None:
    """Moves norms and biases off 1 and 0, where leaving one out would go unnoticed."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))


class Mlp(nn.Module):
    def __init__(self, params: Params, outputs: int, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        widths = [params["inputs"], *params["hidden"]]
        self.hidden = nn.ModuleList(map(nn.Linear, widths, widths[1:]))
        self.head = nn.Linear(widths[-1], outputs)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.hidden:
            x = self.activation(layer(x))
        return self.head(x)


def dqn(params: Params) -> Golden:
    online = Mlp(params, params["actions"], torch.relu)
    target = copy.deepcopy(online).requires_grad_(False)
    state, next_state = torch.randn(2, BATCH, params["inputs"])
    action, reward = torch.randint(params["actions"], (BATCH, 1)), torch.randn(BATCH, 1)
    values = online(state)
    expected = reward + 0.99 * target(next_state).amax(1, keepdim=True)
    loss = functional.mse_loss(values.gather(1, action), expected)
    return Golden(online, [state, action, reward, next_state], values, loss)


def ppo(params: Params) -> Golden:
    actor, critic = Mlp(params, params["actions"], torch.tanh), Mlp(params, 1, torch.tanh)
    state, action = torch.randn(BATCH, params["inputs"]), torch.randint(params["actions"], (BATCH, 1))
    advantage, returns = torch.tensor([[1.0, -0.5, 0.7, -1.2, 0.4, -0.9]]).T, torch.randn(BATCH, 1)
    logits, value = actor(state), critic(state)
    policy = torch.distributions.Categorical(logits=logits)
    log_prob = policy.log_prob(action.squeeze(1)).unsqueeze(1)
    # Ratios below, inside and above the clip range, each with both signs of advantage.
    old_log_prob = log_prob.detach() + torch.tensor([[0.5, 0.5, 0.05, 0.05, -0.5, -0.5]]).T
    ratio = (log_prob - old_log_prob).exp()
    objective = torch.min(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage).mean()
    loss = -objective + 0.5 * functional.mse_loss(value, returns) - 0.01 * policy.entropy().mean()
    model = nn.ModuleDict({"actor": actor, "critic": critic})
    return Golden(model, [state, action, old_log_prob, advantage, returns], torch.cat([logits, value], 1), loss)


class Liquid(nn.Module):
    """Algorithm 1 of "Liquid Time-constant Networks"."""

    def __init__(self, params: Params) -> None:
        super().__init__()
        self.input = nn.Linear(params["inputs"], params["hidden"])
        self.recurrent = nn.Linear(params["hidden"], params["hidden"], bias=False)
        self.time_constant = nn.Parameter(torch.randn(params["hidden"]))
        self.reversal = nn.Parameter(torch.randn(params["hidden"]))
        self.readout = nn.Linear(params["hidden"], params["outputs"])
        self.steps = params["ode_steps"]

    def forward(self, inputs: Tensor) -> Tensor:
        dt, tau = 1 / self.steps, functional.softplus(self.time_constant)
        x = torch.zeros(len(inputs), len(tau))
        for sample in inputs.unbind(1):
            for _ in range(self.steps):
                f = torch.sigmoid(self.recurrent(x) + self.input(sample))
                x = (x + dt * f * self.reversal) / (1 + dt * (1 / tau + f))
        return self.readout(x)


def regression(model: nn.Module, inputs: Tensor, output: Tensor) -> Golden:
    target = torch.randn_like(output)
    return Golden(model, [inputs, target], output, functional.mse_loss(output, target))


def liquid(params: Params) -> Golden:
    model, inputs = Liquid(params), torch.randn(BATCH, params["seq_len"], params["inputs"])
    return regression(model, inputs, model(inputs))


def mamba2(params: Params) -> Golden:
    # The chunk size is left at its default: the result must not depend on it.
    config = Mamba2Config(
        hidden_size=params["d_model"],
        num_hidden_layers=params["layers"],
        state_size=params["d_state"],
        head_dim=params["head_dim"],
        num_heads=2 * params["d_model"] // params["head_dim"],
        n_groups=1,
        vocab_size=3,
        time_step_min=0.05,
        time_step_max=0.5,
    )
    model = Mamba2Model(config)
    model.embeddings.requires_grad_(False)
    perturb(model)
    inputs = torch.randn(BATCH, params["seq_len"], params["d_model"])
    return regression(model, inputs, model(inputs_embeds=inputs, use_cache=False).last_hidden_state)


def transformer(params: Params) -> Golden:
    width = params["d_model"]
    block = nn.TransformerEncoderLayer(width, params["heads"], 4 * width, dropout=0.0, batch_first=True)
    model = nn.TransformerEncoder(block, params["layers"])
    perturb(model)
    inputs = torch.randn(BATCH, params["seq_len"], width)
    return regression(model, inputs, model(inputs))


def tft(params: Params) -> Golden:
    model = Tft(params)
    perturb(model)
    statics = torch.randn(BATCH, 1, params["static"])
    past = torch.randn(BATCH, params["seq_len"], params["known"] + params["unknown"])
    future = torch.randn(BATCH, params["horizon"], params["known"])
    target = torch.randn(BATCH, params["horizon"], 1)
    forecast = model(statics, past, future)
    q, error = torch.tensor([0.1, 0.5, 0.9]), target - forecast
    loss = (q * error.relu() + (1 - q) * (-error).relu()).sum(-1).mean()
    return Golden(model, [statics, past, future, target], forecast, loss)


def our_name(name: str) -> str:
    """PyTorch's attention and LSTM keep bare tensors where we have linear layers."""
    path, _, leaf = name.rpartition(".")
    match leaf.split("_"):
        case ["in", "proj", part]:
            return f"{path}.in_proj.{part}"
        case [part, "ih" | "hh" as side, layer]:
            return f"{path}.{layer[1:]}.{'input' if side == 'ih' else 'recurrent'}.{part}"
    return name


def main() -> None:
    params = json.loads((FOLDER / "params.json").read_text())
    for reference in (dqn, ppo, liquid, mamba2, transformer, tft):
        torch.manual_seed(0)
        golden = reference(params[reference.__name__])
        golden.loss.backward()
        tensors = {"output": golden.output, "loss": golden.loss}
        tensors |= {f"batch.{index}": tensor for index, tensor in enumerate(golden.batch)}
        for name, parameter in golden.model.named_parameters():
            if parameter.requires_grad:
                assert parameter.grad is not None, name
                tensors[f"weight.{our_name(name)}"] = parameter
                tensors[f"gradient.{our_name(name)}"] = parameter.grad
        plain = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
        save_file(plain, FOLDER / f"{reference.__name__}.safetensors")


if __name__ == "__main__":
    main()
