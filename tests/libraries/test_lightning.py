"""The order in which the analysis calls Lightning's hooks, checked against a real Trainer."""

import pytest
import torch
from support.snippets import Interpreted

from autodetach.domain.events import GradRead

pytestmark = pytest.mark.filterwarnings("ignore")

OWN_BODIES = {
    "configure_callbacks": "return []",
    "configure_optimizers": "return torch.optim.SGD(self.parameters(), lr=0.1)",
    "training_step": "return self.layer(torch.ones(2)).sum()",
    "backward": "arguments[0].backward()",
    "optimizer_step": "super().optimizer_step(*arguments, **keywords)",
}
OTHER_HOOKS = [
    "prepare_data",
    "setup",
    "configure_model",
    "teardown",
    "validation_step",
    "optimizer_zero_grad",
    "configure_gradient_clipping",
]
# They move batches and switch modes, which the analysis does not follow.
NOT_DRIVEN = {
    "on_before_batch_transfer",
    "on_after_batch_transfer",
    "on_validation_model_eval",
    "on_validation_model_train",
    "on_validation_model_zero_grad",
}


def program(lightning, overrides_step):
    """Each hook notes its name for the real run, and reads a gradient for the analysis."""
    hooks = dict.fromkeys([n for n in dir(lightning.LightningModule) if n.startswith("on_")], "")
    hooks = {name: "" for name in [*hooks, *OTHER_HOOKS] if name not in ("on_gpu", *NOT_DRIVEN)}
    hooks |= {n: body for n, body in OWN_BODIES.items() if overrides_step or n != "optimizer_step"}
    methods = "".join(
        f"""
    def {name}(self, *arguments, **keywords):
        called.append("{name}")
        self.layer.weight.grad
        {body}"""
        for name, body in hooks.items()
    )
    return f"""
import lightning, torch
called = []
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 2){methods}
trainer = lightning.Trainer(
    accelerator="cpu", max_epochs=1, num_sanity_val_steps=0, logger=False,
    enable_checkpointing=False, enable_progress_bar=False, enable_model_summary=False,
)
trainer.fit(Model(), [torch.ones(2)], [torch.ones(2)])
"""


@pytest.mark.parametrize("overrides_step", [False, True])
def test_hooks_run_in_the_order_of_a_real_trainer(overrides_step, tmp_path, monkeypatch):
    source = program(pytest.importorskip("lightning"), overrides_step)
    monkeypatch.chdir(tmp_path)
    real = {"__name__": __name__}
    with torch.enable_grad():
        exec(source, real)
    reads = Interpreted(source).events(GradRead)
    analysed = [read.point.frame.function.node.name for read in reads if not read.owner]
    assert list(dict.fromkeys(analysed)) == list(dict.fromkeys(real["called"]))
