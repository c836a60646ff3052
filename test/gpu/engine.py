"""A load for a real card: a transformer with random weights behind a continuous-batching scheduler.

It needs only PyTorch. Each line of stdin is a request, {"id": 1, "prompt": 512, "output": 20}, in tokens, and gets the
line {"id": 1} once its last token is made. The first line of stdout says what was built. With --cpu it builds a toy
and needs no card.
"""

import json
import queue
import sys
import threading
from dataclasses import dataclass

import torch
from torch.nn import functional

SLOTS = 16
CONTEXT = 4096
TOKENS_A_STEP = 2048
HEAD = 128


@dataclass
class Request:
    id: int
    prompt: int
    output: int
    slot: int = 0
    seen: int = 0

    @property
    def decoding(self):
        return self.seen >= self.prompt

    @property
    def finished(self):
        # The prompt's last step makes the first token.
        return self.seen >= self.prompt + self.output - 1


class Layer:
    """One key and value serve all heads, which keeps the cache small beside the weights."""

    def __init__(self, width, kind):
        def weights(rows, columns):
            return torch.randn(rows, columns, **kind) * columns**-0.5

        self.project = weights(width + 2 * HEAD, width)
        self.merge = weights(width, width)
        self.widen = weights(4 * width, width)
        self.narrow = weights(width, 4 * width)
        self.cache = torch.zeros(SLOTS, CONTEXT, 2 * HEAD, **kind)

    def __call__(self, state, slots, positions, groups):
        width = state.shape[1]
        projected = functional.linear(functional.layer_norm(state, (width,)), self.project)
        self.cache[slots, positions] = projected[:, width:]
        attended = []
        for rows, group_slots, mask in groups:
            count, _, new, length = mask.shape
            queries = projected[rows, :width].reshape(count, new, -1, HEAD).transpose(1, 2)
            past = self.cache[group_slots, :length].unsqueeze(1).expand(-1, queries.shape[1], -1, -1)
            heads = functional.scaled_dot_product_attention(queries, past[..., :HEAD], past[..., HEAD:], mask)
            attended.append(heads.transpose(1, 2).reshape(count * new, width))
        state = state + functional.linear(torch.cat(attended), self.merge)
        wide = functional.linear(functional.layer_norm(state, (width,)), self.widen)
        return state + functional.linear(functional.gelu(wide), self.narrow)


class Model:
    def __init__(self, on_cpu):
        self.device = "cpu" if on_cpu else "cuda"
        self.kind = {"device": self.device, "dtype": torch.float32 if on_cpu else torch.float16}
        self.width = 2 * HEAD if on_cpu else 4096
        layer_bytes = 2 * (10 * self.width**2 + SLOTS * CONTEXT * 2 * HEAD)
        count = 2 if on_cpu else max(1, min(32, int(0.4 * torch.cuda.mem_get_info()[0] / layer_bytes)))
        self.layers = [Layer(self.width, self.kind) for _ in range(count)]

    def step(self, groups):
        """A group is (requests, new tokens of each). Returns once the card has finished."""
        slots, positions, planned = [], [], []
        for requests, new in groups:
            places = [[request.seen + at for at in range(new)] for request in requests]
            length = max(request.seen for request in requests) + new
            mask = torch.arange(length, device=self.device) <= self.numbers(places)[:, None, :, None]
            rows = slice(len(slots), len(slots) + len(requests) * new)
            planned.append((rows, self.numbers([request.slot for request in requests]), mask))
            slots += [request.slot for request in requests for _ in range(new)]
            positions += [place for each in places for place in each]
        state = torch.randn(len(slots), self.width, **self.kind)
        slots, positions = self.numbers(slots), self.numbers(positions)
        for layer in self.layers:
            state = layer(state, slots, positions, planned)
        if not state.isfinite().all():
            raise RuntimeError("The model overflowed, and would draw less power than a real one")

    def numbers(self, values):
        return torch.tensor(values, device=self.device)


def next_step(running):
    """All who decode get a token. Prompts share what is left of the step, in order of arrival."""
    decoding = [request for request in running if request.decoding]
    groups = [(decoding, 1)] if decoding else []
    left = TOKENS_A_STEP - len(decoding)
    for request in running:
        new = min(left, request.prompt - request.seen)
        if new > 0:
            groups.append(([request], new))
            left -= new
    return groups


def read_requests(inbox):
    try:
        for line in sys.stdin:
            request = Request(**json.loads(line))
            if min(request.prompt, request.output) < 1 or request.prompt + request.output > CONTEXT:
                raise ValueError(f"A request takes 2 to {CONTEXT} tokens: {line}")
            inbox.put(request)
    finally:
        inbox.put(None)


@torch.inference_mode()
def serve(on_cpu):
    model = Model(on_cpu)
    print(json.dumps({"layers": len(model.layers), "width": model.width, "torch": torch.__version__}), flush=True)
    inbox, running = queue.Queue(), []
    threading.Thread(target=read_requests, args=(inbox,), daemon=True).start()
    while True:
        while len(running) < SLOTS and not (running and inbox.empty()):
            request = inbox.get()
            if request is None:
                return
            request.slot = min(set(range(SLOTS)) - {other.slot for other in running})
            running.append(request)
        groups = next_step(running)
        model.step(groups)
        for requests, new in groups:
            for request in requests:
                request.seen += new
                if request.finished:
                    running.remove(request)
                    print(json.dumps({"id": request.id}), flush=True)


if __name__ == "__main__":
    serve("--cpu" in sys.argv)
