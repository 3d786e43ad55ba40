"""GPU times that cannot be right are counted, and enter no saving."""

import pytest

from support.fake import needs_fake, record
from support.product import report

pytestmark = needs_fake
READBACKS = "copy src=device dst=pageable bytes=8388608 us=2000 count=50"


def test_with_sound_times_there_is_a_finding(tmp_path):
    record(tmp_path, READBACKS)
    # On a busy machine the first steps can be slow enough to count as start-up, with a finding of their own.
    assert {finding["rule"] for finding in report(tmp_path)["findings"]} == {"pageable-copy"}


@pytest.mark.parametrize("fault", ["timed=0", "reversed=1", "skew_us=-50000", "skew_us=50000", "skew_us=3600000000"])
def test_copies_back(tmp_path, fault):
    record(tmp_path, f"{READBACKS} {fault}")
    result = report(tmp_path)
    assert (result["totals"]["copies"], result["findings"]) == (50, [])
    assert [entry["lost"] for entry in result["not_seen"] if entry["code"] == "bad_gpu_times"] == [50]


def test_kernels_that_end_long_after_the_process(tmp_path):
    record(tmp_path, "kernel count=5 skew_us=3600000000")
    assert [entry["lost"] for entry in report(tmp_path)["not_seen"] if entry["code"] == "bad_gpu_times"] == [5]
