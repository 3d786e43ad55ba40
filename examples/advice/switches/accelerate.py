"""The switches of Hugging Face's accelerate."""

from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader

from advice.harness import KIB
from advice.switches import Work


# Example: loader_non_blocking
# Frame: accelerate/data_loader.py __iter__
# Copies: HtoD pinned awaited
# Checked: accelerate 1.13.0 and 1.15.0
# Fix: A prepared loader waits for each tensor that it sends. Construct the accelerator with
#   `dataloader_config=DataLoaderConfiguration(non_blocking=True)`.
# Trap: Do not change a batch on the host after it has been sent.
def loader_non_blocking(work: Work) -> None:
    dataset = work.prepare(steps=100, size=16 * KIB, kernel_us=400, host_us=200)
    if work.start() == "slow":
        accelerator = Accelerator()
    else:
        accelerator = Accelerator(dataloader_config=DataLoaderConfiguration(non_blocking=True))
    for batch in accelerator.prepare(DataLoader(dataset, pin_memory=True)):
        work.use(batch)
