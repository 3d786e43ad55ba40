"""The program around PyTorch's examples."""

import torch

from advice.harness import Array, BaseWork, Case

CYCLES_A_MICROSECOND = 1800


class Work(BaseWork):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        torch.cuda.set_stream(torch.cuda.Stream() if case.own_stream else torch.cuda.default_stream())

    def pinned_batches(self) -> list[Array]:
        return self.for_each_step(lambda batch: self.wrap(batch).pin_memory())

    def wrap(self, batch: Array) -> Array:
        return torch.from_numpy(batch)

    def upload(self, batch: Array) -> Array:
        return self.wrap(batch).to("cuda")

    def download(self, array: Array) -> Array:
        return array.cpu().numpy()

    def duplicate(self, array: Array, stride: int, *stream: object) -> Array:
        return array.reshape(-1)[::stride].clone()

    def spin(self, microseconds: int, *stream: object) -> None:
        torch.cuda._sleep(microseconds * CYCLES_A_MICROSECOND)

    def synchronize(self) -> None:
        torch.cuda.synchronize()
