"""The real programs, and which findings each of their versions fixes.

The rules and lines come from reading each program. Do not change them to suit a prediction.
"""

from pathlib import Path

from programs import PINNING, Change, Fix, Loop, Program

WAITS = ("sync-readback", "needless-sync")
COPIES = (*PINNING, "small-copies", "no-overlap")


def real_programs(folder: Path) -> list[Program]:
    def program(file: str, loops: list[Loop], *fixes: Fix, prepare: Path | None = None) -> Program:
        return Program(file, folder / file, fixes, real=True, loops=tuple(loops), prepare=prepare)

    # The self-loops in each convolution, the masks in both passes, the loss and the accuracies.
    all_readbacks = (Change(WAITS, (18, 19, 24, 25, 26, 28, 31, 32)),)
    load_and_save = (Change((*COPIES, "needless-sync"), (33, 35, 44)),)
    return [
        # Pins the batches, and does not wait for them. loss.item() stays.
        program("compiled.py", [Loop(500, 5)], Fix("fixed", (Change((*PINNING, "needless-sync"), (19,)),))),
        program(
            "gnn.py",
            [Loop(150, 3)],
            Fix("item", (Change(WAITS, (28,)),)),
            Fix("fixed", all_readbacks),
            Fix("cached", all_readbacks),
        ),
        # Another thread builds and uploads the batches. JAX uploads on a thread of its own, while the loop may already
        # stand at line 40. `late` reads the losses after the loop.
        program(
            "flax_mlp.py",
            [Loop(300, 5)],
            Fix("fixed", (Change(("input-wait",), (25, 26, 37)), Change(COPIES, (38, 40)))),
            Fix("late", (Change(WAITS, (40,)),)),
        ),
        # Skips one check in transformers.
        program("tuned.py", [Loop(40, 3)], Fix("fixed", (Change(WAITS, (13,), ("masking_utils.py",)),))),
        # Keeps the arrays on the GPU.
        program(
            "numba_nbody.py",
            [Loop(700, 3)],
            Fix("fixed", (Change((*COPIES, *WAITS, "repeated-copy", "alloc-churn", "pin-churn"), (34,)),)),
        ),
        # Drops the distributions' checks and frac.item(). The uploads and action.cpu() stay.
        program(
            "ppo.py",
            [Loop(10, 1), Loop(1280, 128), Loop(160, 16)],
            Fix("fixed", (Change(("sync-readback",), (21, 23, 35, 36, 38)),)),
        ),
        # Both versions load and save through pinned memory.
        program(
            "load_save.py",
            [],
            Fix("fixed", load_and_save),
            Fix("switch", load_and_save),
            prepare=folder / "prepare.py",
        ),
        # `fixed` adds workers and loses, so it is a control for that advice.
        # `nolog` drops the Trainer's own waits, and not the model's.
        program(
            "hf_trainer.py",
            [Loop(50, 5)],
            Fix("fixed", held_to=("input-wait",)),
            Fix("nolog", (Change(WAITS, (25,), ("trainer.py", "trainer_pt_utils.py", "operations.py")),)),
        ),
        # Pins the batches, which Lightning already sends without waiting.
        program(
            "lit_timm.py", [Loop(50, 15)], Fix("fixed", (Change(("pageable-copy", "demand-paged-copy"), (37, 40)),))
        ),
        # Launch-bound. Its steps are requests, and in them tokens.
        program("hf_generate.py", [Loop(6, 1), Loop(288, 48)], Fix(None)),
    ]
