"""The switches of torchvision."""

import torch
from torchvision import transforms
from torchvision.transforms import v2

from advice.harness import KIB
from advice.switches import Work

MEAN, STD = [0.5, 0.25], [0.5, 2.0]


# Example: normalize_unchecked
# Frame: torchvision/transforms/_functional_tensor.py normalize
# Copies: DtoH
# Checked: torchvision 0.26.0
# Fix: To normalise on the GPU, torchvision sends the mean and the deviation in each call, and its first API reads a
#   check back. Make both once, with `torch.tensor(..., device="cuda")`, and call
#   `v2.functional.normalize(image, mean, std)` from torchvision's transforms.
# Trap: A deviation of zero then raises no error. Use the function and not the class, which turns tensors into lists.
def normalize_unchecked(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        normalize = transforms.Normalize(MEAN, STD)
        for step in range(work.steps):
            work.use(normalize(work.features(step, 8).view(2, -1, 8)))
    else:
        mean, std = torch.tensor(MEAN, device="cuda"), torch.tensor(STD, device="cuda")
        for step in range(work.steps):
            image = work.features(step, 8).view(2, -1, 8)
            work.use(v2.functional.normalize(image, mean, std))


# Example: normalize_with_tensors
# Line: torchvision/transforms/*.py normalize normalize_image
# Copies: HtoD awaited
# Checked: torchvision 0.26.0
# Fix: To normalise on the GPU, torchvision sends the mean and the deviation in each call, and its first API reads a
#   check back. Make both once, with `torch.tensor(..., device="cuda")`, and call
#   `v2.functional.normalize(image, mean, std)` from torchvision's transforms.
# Trap: A deviation of zero then raises no error. Use the function and not the class, which turns tensors into lists.
def normalize_with_tensors(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        normalize = v2.Normalize(MEAN, STD)
        for step in range(work.steps):
            work.use(normalize(work.features(step, 8).view(2, -1, 8)))
    else:
        mean, std = torch.tensor(MEAN, device="cuda"), torch.tensor(STD, device="cuda")
        for step in range(work.steps):
            image = work.features(step, 8).view(2, -1, 8)
            work.use(v2.functional.normalize(image, mean, std))
