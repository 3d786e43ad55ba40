"""The switches of torchmetrics."""

from torchmetrics import SumMetric
from torchmetrics.classification import BinaryStatScores

from advice.harness import KIB
from advice.switches import Work


# Example: trust_inputs
# Frame: torchmetrics/functional/classification/*.py _*_tensor_validation
# Removes: _*_tensor_validation
# Copies: DtoH
# Checked: torchmetrics 1.9.0
# Fix: The metric checks its input by reading it back. Construct it with `validate_args=False`.
# Trap: A label out of range then gives a wrong value, and no error.
def trust_inputs(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        metric = BinaryStatScores().to("cuda")
    else:
        metric = BinaryStatScores(validate_args=False).to("cuda")
    for step in range(work.steps):
        metric.update(work.labels(step, 2), work.labels(step + 1, 2))
    work.log(metric.compute().tolist())


# Example: keep_nans
# Line: torchmetrics/aggregation.py _cast_and_nan_check_input
# Copies: DtoH
# Checked: torchmetrics 1.9.0
# Fix: The metric tests each value for NaN by reading it back. Construct it with `nan_strategy="disable"`.
# Trap: One NaN then spoils the result. In this version it also ignores the weights of a mean, so do not use it with
#   weights.
def keep_nans(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        metric = SumMetric().to("cuda")
    else:
        metric = SumMetric(nan_strategy="disable").to("cuda")
    for step in range(work.steps):
        metric.update(work.features(step, 8))
    work.use(metric.compute())
