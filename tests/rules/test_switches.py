"""A stall inside a library gets that library's own switch."""

import lzma

import pytest

from advice.catalog import examples
from support.cases import analyze, only
from support.libraries import BOOL, ITEM, TO, package, torch
from support.product import ROOT, SHARED, report
from support.timeline import KIB

SWITCHES = {example.name: example for example in examples() if example.library == "switches"}
EPOCH = package("transformers/trainer.py", "_run_epoch")
LOADER = (
    TO + package("accelerate/utils/operations.py", "send_to_device") + package("accelerate/data_loader.py", "__iter__")
)


def switch_in(folder, under, direction="DtoH", size=4, host="pinned"):
    def program(c):
        for _ in range(50):
            c.work(1000)
            c.kernel(1300, line=2)
            c.copy(direction, size, host, line=3, under=under)
            c.sync(line=3, under=under)

    finding = only(analyze(folder, program), "sync-readback" if direction == "DtoH" else "needless-sync")
    name = finding["details"].get("switch")
    if name:
        assert finding["fix"].startswith(SWITCHES[name].fix)
        assert (finding["trap"], finding["price"]) == (SWITCHES[name].trap, None)
    return name


@pytest.mark.parametrize("name", SWITCHES)
def test_an_entry_is_whole(name):
    entry = SWITCHES[name]
    assert entry.fix and entry.trap and entry.checked
    assert len(entry.frame) > 1 or entry.operation
    assert entry.copies[0] in ("HtoD", "DtoH", "DtoD")
    assert set(entry.copies[1:]) <= {"pageable", "pinned", "awaited", "once"}


def test_the_manual_lists_every_entry():
    section = (ROOT / "docs" / "reference" / "rules.md").read_text().split("## Switches")[1].split("\n## ")[0]
    assert section.count("\n| ") - 1 == len(SWITCHES)


@pytest.mark.parametrize(
    ("under", "name"),
    [
        (BOOL + EPOCH, "keep_bad_losses"),
        (ITEM + EPOCH, None),
        (BOOL + package("transformers/masking_utils.py", "sdpa_mask") + EPOCH, None),
        (torch("one_hot", "one_hot", "item"), "give_class_count"),
        (torch("one_hot", "one_hot", "item") + package("acme/loss.py", "dice"), None),
        (
            BOOL + package("torchmetrics/functional/classification/auroc.py", "_binary_tensor_validation"),
            "trust_inputs",
        ),
        (torch("cpu") + package("sentence_transformers/SentenceTransformer.py", "encode"), "keep_embeddings"),
        (torch("cpu") + package("sentence_transformers/sentence_transformer/model.py", "encode"), "keep_embeddings"),
        (torch("cpu") + package("sentence_transformers/sparse_encoder/model.py", "encode"), None),
        (BOOL + package("torchvision/transforms/_functional_tensor.py", "normalize"), "normalize_unchecked"),
    ],
)
def test_an_entry_matches_only_its_own_stall(tmp_path, under, name):
    assert switch_in(tmp_path, under) == name


@pytest.mark.parametrize("in_library", [False, True])
def test_a_sync_just_below_the_threshold_is_named_if_a_library_hides_it(tmp_path, in_library):
    def program(c):
        for _ in range(50):
            c.work(9000)
            c.kernel(100, line=2)
            c.item(line=3, under=BOOL + (package("acme/masks.py", "is_packed") if in_library else []))

    result = analyze(tmp_path, program)
    assert "sync-readback" not in [each["rule"] for each in result["findings"]]
    listed = [(each["site"]["library"]["package"], each["no_known_fix"]) for each in result["not_worth_fixing"]]
    assert listed == [("acme", True)] * in_library


@pytest.mark.parametrize("loop", ["get_batch_samples", "evaluation_loop"])
def test_the_library_nearest_to_the_user_has_the_switch(tmp_path, loop):
    assert switch_in(tmp_path, LOADER, "HtoD", 32 * KIB) == "loader_non_blocking"
    trainer = package("transformers/trainer.py", loop)
    assert switch_in(tmp_path, LOADER + trainer, "HtoD", 32 * KIB) == "trainer_non_blocking"


@pytest.mark.parametrize(
    ("file", "function"), [("_functional_tensor.py", "normalize"), ("v2/functional/_misc.py", "normalize_image")]
)
def test_both_forms_of_torchvisions_normalize_send_their_constants(tmp_path, file, function):
    under = TO + package(f"torchvision/transforms/{file}", function)
    assert switch_in(tmp_path, under, "HtoD", 12, "pageable") == "normalize_with_tensors"


def test_a_switch_that_is_on_is_not_advised(tmp_path):
    saving = package("torch/serialization.py", "_save")
    assert switch_in(tmp_path, saving, host="pageable") == "save_pinned"
    assert switch_in(tmp_path, saving, host="pinned") is None


@pytest.mark.parametrize(
    ("program", "names"),
    [("gnn", {"cache_normalization"}), ("load_save", {"load_to_gpu", "save_pinned"}), ("tuned", set())],
)
def test_real_programs(tmp_path, program, names):
    packed = SHARED / "programs" / "captures" / f"{program}-slow.sqlite.xz"
    if not packed.exists():
        pytest.skip("the captures of real programs are absent")
    (tmp_path / "run.sqlite").write_bytes(lzma.decompress(packed.read_bytes()))
    findings = report(tmp_path / "run.sqlite")["findings"]
    assert sorted(each["details"]["switch"] for each in findings if "switch" in each["details"]) == sorted(names)
    assert any(each["site"]["library"] for each in findings)


@pytest.mark.parametrize("helper_is_shared", [False, True])
def test_the_kernels_of_a_check_go_with_it_unless_other_code_runs_them_too(tmp_path, helper_is_shared):
    check = package("torch/distributions/distribution.py", "_validate_sample")
    helper = package("torch/distributions/constraints.py", "check")

    def program(c, fixed):
        for _ in range(50):
            c.work(1000)
            c.kernel(1300, line=2, under=helper if helper_is_shared else None)
            if not fixed:
                c.kernel(2000, "compare", line=3, under=helper + check)
                c.item(line=3, under=BOOL + check)

    slow, fixed = (analyze(tmp_path, program, version) for version in (False, True))
    real = slow["wall_ns"] - fixed["wall_ns"] - (50 * 2_000_000 if helper_is_shared else 0)
    assert only(slow, "sync-readback")["saving_ns"]["expected"] == pytest.approx(real, rel=0.1)
