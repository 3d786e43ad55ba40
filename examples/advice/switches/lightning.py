"""Lightning's own switches."""

from collections.abc import Callable

import torch
from lightning import LightningModule, Trainer
from lightning.fabric.plugins.environments import LightningEnvironment
from torch.utils.data import DataLoader

from advice.harness import KIB, Array
from advice.switches import Work


def fit(work: Work, log: Callable[[LightningModule, Array], None]) -> None:
    class Regression(LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.weights = torch.nn.Parameter(torch.ones(8))

        def training_step(self, batch: Array, step: int) -> Array:
            loss = (work.features(step, 8) * self.weights).square().mean()
            log(self, loss)
            return loss

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.SGD(self.parameters(), lr=0.01)

    model = Regression()
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_model_summary", "enable_progress_bar"], False)
    trainer = Trainer(accelerator="cuda", devices=1, max_epochs=1, plugins=[LightningEnvironment()], **quiet)
    trainer.fit(model, DataLoader(range(work.steps)))
    work.log(model.weights.tolist())


# Example: no_progress_values
# Frame: trainer/connectors/logger_connector/result.py metrics
# Copies: DtoH
# Checked: lightning 2.6.6
# Fix: Lightning reads back each value that is logged for the progress bar, in every step. Drop `prog_bar=True` from
#   your calls of `log`.
# Trap: The bar no longer shows those values. The loggers still get them. Time this change: in a small loop that the
#   host limits, it was no faster.
def no_progress_values(work: Work) -> None:
    work.prepare(steps=200, size=4 * KIB, kernel_us=1000)
    if work.start() == "slow":
        fit(work, lambda module, loss: module.log("loss", loss, prog_bar=True))
    else:
        fit(work, lambda module, loss: module.log("loss", loss))
