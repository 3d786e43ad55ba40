"""What must stop a package from being made does stop it, and says why. scripts/check-packages runs this."""

import pytest

from support.packages import copy_source, pip_from_source, run
from support.product import ROOT


def failed_pip(tmp_path, *cmake_arguments):
    printed = pip_from_source(tmp_path / "venv", copy_source(tmp_path / "source"), *cmake_arguments, status=1)
    assert not (tmp_path / "venv/bin/memtoll").exists()
    return " ".join(printed.split())


def test_pip_does_not_leave_the_agent_out(tmp_path):
    printed = failed_pip(tmp_path, "-DCUPTI_INCLUDE_DIR=")  # An empty path counts as searched for and not found.
    assert "cannot be built without: the headers of CUDA, CUPTI and NVTX" in printed
    assert "set CUDA_HOME" in printed and "apt-get" not in printed


def test_pip_names_every_missing_library_at_once(tmp_path):
    nothing = [f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE")]
    printed = failed_pip(tmp_path, f"-DCMAKE_FIND_ROOT_PATH={tmp_path}/nothing", *nothing)
    packages = "libfmt-dev libcli11-dev nlohmann-json3-dev libdw-dev zlib1g-dev libzstd-dev libsqlite3-dev"
    assert f"apt-get install {packages}" in printed


@pytest.mark.parametrize(
    ("body", "flags", "fault"),
    [
        ("return gettid();", [], "needs GLIBC_2.30, for: gettid"),
        ("return *new int(getpid());", [], "needs libstdc++.so.6"),
        ("return getpid();", ["-Wl,-rpath,/build"], "has the run path /build"),
        ("return getpid();", [], None),
    ],
)
def test_the_check_of_symbols(tmp_path, body, flags, fault):
    source, library = tmp_path / "library.cpp", tmp_path / "library.so"
    source.write_text(f"#include <unistd.h>\nint function() {{ {body} }}\n")
    run("c++", "-shared", "-fPIC", "-Wl,--as-needed", *flags, source, "-o", library)
    printed = run(ROOT / "scripts/check-symbols", library, status=1 if fault else 0)
    assert (fault or "need only GLIBC 2.28") in printed


def test_the_check_of_symbols_refuses_what_is_no_binary():
    assert "Not an ELF file" in run(ROOT / "scripts/check-symbols", ROOT / "README.md", status=1)
