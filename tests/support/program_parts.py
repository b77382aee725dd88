"""The parts of a small training program, and the faults that can be planted in them.

A `Recipe` says what a program computes. `program_layouts` says how it is written down.
"""

from __future__ import annotations

import textwrap
from dataclasses import dataclass, replace

from hypothesis import strategies as st

# The rule that has to report each fault.
FAULTS = {
    "state-never-cut": "detach-state",
    "logged-with-graph": "loss-accumulation",
    "evaluated-with-graph": "loss-accumulation",
    "needless-flag": "retain-graph",
    "missing-flag": "stale-graph",
    "clip-before-backward": "clip-order",
    "clip-after-step": "clip-order",
    "clip-after-loop": "clip-order",
    "loaded-with-grad": "detach-loaded",
    "critic-on-live-outputs": "detach-input",
}


@dataclass(frozen=True)
class Core:
    layer: str
    zeros: str
    call: str  # sets `features` and `carried` from `inputs` and `given`
    takes_none: bool = True


ONE, RECURRENT = "torch.zeros(1, 2, 4)", "features, carried = self.core(inputs, {given})"
CORES = {
    "plain": Core("nn.Linear(3, 4)", "", "features = torch.tanh(self.core(inputs))"),
    "gru": Core("nn.GRU(3, 4)", ONE, RECURRENT),
    "lstm": Core("nn.LSTM(3, 4)", f"({ONE}, {ONE})", RECURRENT),
    "own": Core(
        "nn.Linear(3, 4)",
        ONE,
        "features = torch.tanh(self.core(inputs) + {given})\ncarried = features.mean(0)",
        takes_none=False,
    ),
}
# Each way to cut a tensor, and a pair of them.
CUTS = {
    "detach": ("{0}.detach()", "({0}[0].detach(), {0}[1].detach())"),
    "data": ("{0}.data", "tuple(part.data for part in {0})"),
    "helper": ("repackage({0})", "repackage({0})"),
}
REPACKAGE = """\
def repackage(held):
    if isinstance(held, torch.Tensor):
        return held.detach()
    return tuple(repackage(part) for part in held)
"""
METER = """\
class Meter:
    def __init__(self):
        self.sum = self.count = 0

    def update(self, value):
        self.sum += value
        self.count += 1
"""
# How a log starts, how a value is added, and its summary.
LOGS = {
    "sum": ("total = 0", "total += {}", "total / len(batches)"),
    "running-mean": ("total = 0.0", "total = 0.9 * total + 0.1 * {}", "total"),
    "list": ("total = []", "total.append({})", "sum(total) / len(total)"),
    "dict": ('total = {"fit": 0}', 'total["fit"] += {}', 'total["fit"]'),
    "meter": ("total = Meter()", "total.update({})", "total.sum / total.count"),
}
CLIPS = {
    "norm": "nn.utils.clip_grad_norm_(model.parameters(), limit)",
    "guarded": "if limit > 0:\n    nn.utils.clip_grad_norm_(model.parameters(), limit)",
    "value": "torch.nn.utils.clip_grad_value_(model.parameters(), clip_value=limit)",
}


def block(*parts: str) -> str:
    return "\n".join(part for part in parts if part)


def under(header: str, *parts: str) -> str:
    return f"{header}\n{textwrap.indent(block(*parts), '    ')}"


@dataclass(frozen=True)
class Recipe:
    core: str
    on_module: bool  # the state is `model.memory`, and not a variable of the loop
    starts_as_none: bool
    restarts_each_epoch: bool
    cut: str
    cut_at: str  # "end" or "start" of a step, in "forward", or "restart" in place of a cut
    schedule: str  # an update for "each" batch, or for three: "truncated" or "accumulated"
    zeroes_first: bool
    two_optimizers: bool
    penalty: str  # a second "backward" over the graph, or a "gradient" penalty
    critic: bool  # a second network that learns from the outputs of the first
    clip: str
    log: str
    logs_tensors: bool
    evaluation: str  # it keeps no graph thanks to "no_grad" or to "item"
    loads: bool
    faults: frozenset[str] = frozenset()

    @property
    def twin(self) -> Recipe:
        """The same program without its faults."""
        return replace(self, faults=frozenset())

    def possible_faults(self) -> list[list[str]]:
        """In groups, of which a program can have one fault each."""
        clips = ["clip-after-step"]
        if self.schedule != "accumulated":  # there these can clip what earlier batches left
            clips += ["clip-before-backward", "clip-after-loop"]
        flags = ["needless-flag", *(["missing-flag"] if self.penalty == "backward" else [])]
        groups = [
            (["state-never-cut"], self.stateful and self.cut_at != "restart"),
            (["logged-with-graph"], self.log),
            (["evaluated-with-graph"], self.evaluation),
            (flags, True),
            (clips, self.clip),
            (["loaded-with-grad"], self.loads),
            # Unless it is zeroed, the critic's gradient may be meant for the model's next step.
            (["critic-on-live-outputs"], self.critic and self.zeroes_first),
        ]
        return [group for group, possible in groups if possible]

    @property
    def stateful(self) -> bool:
        return self.core != "plain"

    @property
    def holder(self) -> str:
        return "model.memory" if self.on_module else "state"

    @property
    def initial(self) -> str:
        return "None" if self.starts_as_none else CORES[self.core].zeros

    @property
    def restart(self) -> str:
        return f"{self.holder} = {self.initial}" if self.stateful else ""

    def _cut_of(self, value: str) -> str:
        return CUTS[self.cut][self.core == "lstm"].format(value)

    def _cut(self, at: str) -> str:
        if at == "end" and self.cut_at == "restart":
            return self.restart
        if not self.stateful or at != self.cut_at or "state-never-cut" in self.faults:
            return ""
        cut = f"{self.holder} = {self._cut_of(self.holder)}"
        if at == "start" and self.starts_as_none:
            cut = under(f"if {self.holder} is not None:", cut)
        if at == "start" and self.schedule == "truncated":
            cut = under("if position % 3 == 0:", cut)
        return cut

    def definitions(self) -> dict[str, str]:
        """The classes and functions that the program uses, by name."""
        found = {"Network": self._network()}
        if self.stateful and self.cut == "helper":
            found["repackage"] = REPACKAGE
        if self.log == "meter":
            found["Meter"] = METER
        return found

    def _network(self) -> str:
        core, memory = CORES[self.core], ""
        if not self.stateful:
            forward = under("def forward(self, inputs):", core.call, "return self.head(features)")
        elif self.on_module:
            memory = f"self.memory = {self.initial}"
            cuts = self.cut_at == "forward" and "state-never-cut" not in self.faults
            forward = under(
                "def forward(self, inputs):",
                core.call.format(given="self.memory"),
                f"self.memory = {self._cut_of('carried') if cuts else 'carried'}",
                "return self.head(features)",
            )
        else:
            forward = under(
                "def forward(self, inputs, state):",
                core.call.format(given="state"),
                "return self.head(features), carried",
            )
        layers = block(f"self.core = {core.layer}", "self.head = nn.Linear(4, 1)", memory)
        constructor = under("def __init__(self):", "super().__init__()", layers)
        return under("class Network(nn.Module):", constructor, forward)

    def set_up(self) -> str:
        data = "samples = torch.randn(6, 4, 2, 3)"
        if self.loads:
            cut = "" if "loaded-with-grad" in self.faults else ".detach()"
            data = block(
                'torch.save(torch.randn(6, 4, 2, 3, requires_grad=True), "samples.pt")',
                f'samples = torch.load("samples.pt"){cut}',
                "samples = torch.tanh(samples)",
            )
        stepped = "model.core" if self.two_optimizers else "model"
        return block(
            data,
            "batches = [(samples[n], torch.randn(4, 2, 1)) for n in range(6)]",
            "model = Network()",
            "criterion = nn.MSELoss()",
            f"optimizer = torch.optim.SGD({stepped}.parameters(), lr=0.1)",
            self.two_optimizers * "second = torch.optim.Adam(model.head.parameters(), lr=0.01)",
            self.critic * "critic = nn.Linear(1, 1)",
            self.critic * "tutor = torch.optim.SGD(critic.parameters(), lr=0.1)",
            "limit = 0.01" if self.clip else "",
            "" if self.restarts_each_epoch or self.on_module else self.restart,
        )

    def before_batches(self) -> str:
        return block(
            self.restart if self.restarts_each_epoch else "",
            "window = 0" if self.schedule == "truncated" else "",
            LOGS[self.log][0] if self.log else "",
        )

    def _predict(self, result: str, given: str, taken: str) -> str:
        if self.stateful and not self.on_module:
            return f"{result}, {taken} = model(inputs, {given})"
        return f"{result} = model(inputs)"

    def _on_optimizers(self, method: str) -> str:
        return block(f"optimizer.{method}()", self.two_optimizers * f"second.{method}()")

    def _clip(self, fault: str | None) -> str:
        """The clip, if this is its place. None stands for the right place."""
        planted = next((name for name in self.faults if name.startswith("clip")), None)
        return CLIPS[self.clip] if self.clip and planted == fault else ""

    def forward(self) -> str:
        slope = "(slope,) = torch.autograd.grad(loss, [model.head.weight], create_graph=True)"
        return block(
            self._cut("start"),
            self._predict("outputs", "state", "state"),
            "loss = criterion(outputs, targets)",
            block(slope, "loss = loss + slope.pow(2).sum()") if self.penalty == "gradient" else "",
            "window = window + loss" if self.schedule == "truncated" else "",
        )

    def update(self) -> str:
        needed = "" if "missing-flag" in self.faults else "retain_graph=True"
        needless = "retain_graph=True" if "needless-flag" in self.faults else ""
        root = {"each": "loss", "truncated": "window", "accumulated": "(loss / 3)"}[self.schedule]
        zero = self._on_optimizers("zero_grad")
        backward = block(
            zero if self.zeroes_first else "",
            self._clip("clip-before-backward"),
            f"outputs.pow(2).mean().backward({needed})" if self.penalty == "backward" else "",
            f"{root}.backward({needless})",
        )
        step = block(
            self._clip(None),
            self._on_optimizers("step"),
            self._clip("clip-after-step"),
            "" if self.zeroes_first else zero,
        )
        third = "if (position + 1) % 3 == 0:"
        if self.schedule == "truncated":
            return under(third, backward, step, "window = 0", self._cut("end"))
        if self.schedule == "accumulated":
            step = under(third, step)
        return block(backward, step, self._cut("end"))

    def wrap_up(self) -> str:
        """What follows the update, for each batch."""
        seen = "outputs" if "critic-on-live-outputs" in self.faults else "outputs.detach()"
        critic = block(
            "tutor.zero_grad()", f"criterion(critic({seen}), targets).backward()", "tutor.step()"
        )
        value = "loss.detach()" if self.logs_tensors else "loss.item()"
        if "logged-with-graph" in self.faults:
            value = "loss"
        return block(self.critic * critic, LOGS[self.log][1].format(value) if self.log else "")

    def after_batches(self) -> str:
        summary = LOGS[self.log][2] if self.log else ""
        if summary and self.logs_tensors:
            summary = f"({summary}).item()"
        return block(self._clip("clip-after-loop"), summary and f"print({summary})")

    def evaluate(self) -> str:
        if not self.evaluation:
            return ""
        thanks_to = "" if "evaluated-with-graph" in self.faults else self.evaluation
        restart = self.restart if self.on_module else ""
        loop = under(
            "for inputs, targets in batches:",
            restart,
            self._predict("guesses", self.initial, "_"),
            f"score += criterion(guesses, targets){'.item()' if thanks_to == 'item' else ''}",
        )
        if thanks_to == "no_grad":
            loop = under("with torch.no_grad():", loop)
        return block("model.eval()", "score = 0", loop, "print(score)", "model.train()", restart)


@st.composite
def recipes(draw, *, faulty: bool) -> Recipe:
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    def flag():
        return draw(st.booleans())

    core, schedule = one_of(*CORES), one_of("each", "truncated", "accumulated")
    on_module = core != "plain" and flag()
    in_forward = ["forward"] if on_module and schedule != "truncated" else []
    recipe = Recipe(
        core=core,
        on_module=on_module,
        starts_as_none=CORES[core].takes_none and flag(),
        restarts_each_epoch=flag(),
        cut=one_of(*CUTS),
        cut_at=one_of("end", "start", *in_forward, "restart"),
        schedule=schedule,
        zeroes_first=schedule != "accumulated" and flag(),
        two_optimizers=flag(),
        penalty=one_of("", "backward", "gradient"),
        critic=schedule != "truncated" and flag(),
        clip=one_of("", *CLIPS),
        log=one_of("", *LOGS),
        logs_tensors=flag(),
        evaluation=one_of("", "no_grad", "item"),
        loads=flag(),
    )
    if not faulty:
        return recipe
    groups = st.sampled_from(recipe.possible_faults())
    chosen = draw(st.lists(groups, min_size=1, max_size=3, unique_by=tuple))
    return replace(recipe, faults=frozenset(one_of(*group) for group in chosen))
