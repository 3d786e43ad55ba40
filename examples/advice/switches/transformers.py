"""The switches of Hugging Face's transformers."""

from typing import Any

import torch
from transformers import AutoModel, GPT2Config, Trainer, TrainingArguments

from advice.harness import KIB, Array
from advice.switches import Work


class Regression(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, work: Work) -> None:
        super().__init__()
        self.work, self.weights = work, torch.nn.Parameter(torch.ones(8))

    def forward(self, inputs: Array) -> dict[str, Array]:
        self.work.take_time()
        return {"loss": (inputs * self.weights).square().mean()}


def train(work: Work, **options: Any) -> None:
    model, rows = Regression(work), [{"inputs": torch.full((8,), float(row))} for row in range(work.steps)]
    quiet = {"save_strategy": "no", "report_to": "none", "disable_tqdm": True}
    arguments = TrainingArguments(
        work.folder.name, per_device_train_batch_size=1, max_steps=work.steps, **quiet, **options
    )
    Trainer(model, arguments, train_dataset=rows).train()
    work.use(model.weights.detach())


# Example: load_to_gpu
# Frame: transformers/modeling_utils.py to cuda
# Copies: HtoD once
# Checked: transformers 5.17.0
# Fix: These are a model's weights, which are sent one after another. If `from_pretrained` loads them, pass it
#   `device_map="cuda"` and drop the move: it then sends them from several threads.
# Trap: That argument needs the package accelerate. Time this change: for a model of 500 MB, its gain was within the
#   noise.
def load_to_gpu(work: Work) -> None:
    work.prepare(steps=1, size=4 * KIB)
    torch.manual_seed(0)
    config = GPT2Config(n_embd=768 if work.case.timed else 48, n_layer=12 if work.case.timed else 2)
    AutoModel.from_config(config).save_pretrained(work.folder.name)
    if work.start() == "slow":
        model = AutoModel.from_pretrained(work.folder.name).to("cuda")
    else:
        model = AutoModel.from_pretrained(work.folder.name, device_map="cuda")
    for weights in model.parameters():
        work.use(weights.detach())


# Example: keep_bad_losses
# Line: transformers/trainer.py _run_epoch _inner_training_loop
# Operation: bool()
# Copies: DtoH
# Checked: transformers 5.17.0
# Fix: The trainer tests each loss for NaN and infinity, only to keep them out of its log. Add
#   `logging_nan_inf_filter=False` to its arguments.
# Trap: Such a loss then shows in the logged mean. The training itself does not change.
def keep_bad_losses(work: Work) -> None:
    work.prepare(steps=200, size=4 * KIB, kernel_us=2000)
    if work.start() == "slow":
        train(work, accelerator_config={"non_blocking": True})
    else:
        train(work, accelerator_config={"non_blocking": True}, logging_nan_inf_filter=False)


# Example: log_less_often
# Line: transformers/trainer.py _maybe_log_save_evaluate
# Copies: DtoH
# Checked: transformers 5.17.0
# Fix: The trainer reads the loss and the gradient's norm each time it logs. Log less often, as with `logging_steps=50`
#   in its arguments.
# Trap: The log then holds the mean loss of those steps.
def log_less_often(work: Work) -> None:
    work.prepare(steps=200, size=4 * KIB, kernel_us=2000)
    if work.start() == "slow":
        train(work, logging_nan_inf_filter=False, accelerator_config={"non_blocking": True}, logging_steps=1)
    else:
        train(work, logging_nan_inf_filter=False, accelerator_config={"non_blocking": True}, logging_steps=50)


# Example: trainer_non_blocking
# Frame: transformers/trainer.py get_batch_samples evaluation_loop
# Copies: HtoD pinned awaited
# Checked: transformers 5.17.0
# Fix: The trainer waits for each tensor of a batch that it sends. Add `accelerator_config={"non_blocking": True}` to
#   its arguments.
# Trap: Do not change a batch on the host after it has been sent.
def trainer_non_blocking(work: Work) -> None:
    work.prepare(steps=200, size=4 * KIB, kernel_us=2000)
    if work.start() == "slow":
        train(work, logging_nan_inf_filter=False)
    else:
        train(work, logging_nan_inf_filter=False, accelerator_config={"non_blocking": True})
