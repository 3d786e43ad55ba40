"""The files of the model loads: 16 transformer layers of width 1,024 in float32, each 48 MiB in 12 tensors."""

import math
import os
from pathlib import Path

LAYERS = 16
FILES = {"load": 1, "shards": LAYERS}  # How many each workload divides the layers among.
WIDTH = 1024
MATRICES = [(3 * WIDTH, WIDTH), (WIDTH, WIDTH), (4 * WIDTH, WIDTH), (WIDTH, 4 * WIDTH)]
SHAPES: list[tuple[int, ...]] = [*MATRICES, *((rows,) for rows, _ in MATRICES), *4 * [(WIDTH,)]]


def paths(folder: Path, files: int) -> list[Path]:
    return [folder / f"{number}-of-{files}" for number in range(files)]


def write(folder: Path) -> None:
    folder.mkdir()
    layer = b"\1" * (4 * sum(map(math.prod, SHAPES)))
    for files in FILES.values():
        for path in paths(folder, files):
            with path.open("wb") as file:
                file.writelines(LAYERS // files * [layer])
                file.flush()
                os.fsync(file.fileno())  # Or the disk would be busy during the rounds.
