"""The program around PyTorch's examples."""

import multiprocessing

import torch

from advice.harness import Array, BaseWork, Case

CYCLES_A_MICROSECOND = 1800

# A data loader's workers start from a server that holds no CUDA context and none of the other libraries' threads.
multiprocessing.set_start_method("forkserver", force=True)
multiprocessing.set_forkserver_preload(["torch", "torch._dynamo"])


class Work(BaseWork):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        torch.cuda.set_stream(torch.cuda.Stream() if case.own_stream else torch.cuda.default_stream())
        self.loader_batches = 0

    def time_only_between(self, batches: int) -> None:
        """Times from the first batch to the last. A long run starts and stops its loader's workers only once."""
        self.loader_batches = batches

    def use(self, array: Array, *stream: object) -> None:
        super().use(array)
        if not self.case.timed or self.loader_batches == 0:
            return
        if len(self.rows) == 1:
            self.start()
        elif len(self.rows) == self.loader_batches:
            self.stop()

    def pinned_batches(self) -> list[Array]:
        return self.for_each_step(lambda batch: self.wrap(batch).pin_memory())

    def features(self, step: int, columns: int) -> Array:
        """Queues a step that writes rows of the numbers 1 to 7 in float32, whatever the data's type."""
        values = self.compute(step).view(torch.uint8) % 7 + 1
        return values.float().view(-1, columns)

    def labels(self, step: int, classes: int) -> Array:
        """Queues a step that writes a label for each byte of its data. Every class occurs."""
        labels = self.features(step, 1).flatten().long() % classes
        labels[:classes] = torch.arange(classes, device="cuda")
        return labels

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
