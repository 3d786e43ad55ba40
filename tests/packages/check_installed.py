"""Each package works where the checkout and its builds cannot be seen. scripts/check-packages runs this."""

import json
import shutil
import sys

import pytest

from support import packages
from support.containers import assert_whole
from support.packages import FOREIGN, RELEASE_BUILD, SYSROOT, VERSION, run
from support.product import ROOT
from support.python import FAKE_GPU

EXAMPLE = "share/memtoll/examples/slow-load.sqlite"
ALWAYS = [
    "include/memtoll/control.h",
    "share/man/man1/memtoll.1",
    "share/bash-completion/completions/memtoll",
    "share/zsh/site-functions/_memtoll",
    "share/fish/vendor_completions.d/memtoll.fish",
    "share/doc/memtoll/LICENSE",
    "share/doc/memtoll/NOTICE",
    "share/doc/memtoll/docs/guides/install.md",
]
UNSHARE = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]


@pytest.fixture(scope="module", params=packages.RELEASED + packages.FROM_SOURCE)
def install(request):
    return request.param


@pytest.fixture(scope="module")
def prefix(install, tmp_path_factory):
    return install(tmp_path_factory.mktemp(install.__name__))


@pytest.fixture(scope="module")
def old_root(tmp_path_factory):
    """glibc 2.28 with its loader and nothing else, and under /gpu the example and the fakes that it runs on."""
    root = tmp_path_factory.mktemp("old-root")
    for folder in ("lib64", "gpu", "proc", "dev", "tmp", "opt"):
        (root / folder).mkdir()
    (root / "lib").symlink_to("lib64")
    for name in ("ld-linux-*", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0"):
        shutil.copy(next((SYSROOT / "lib64").glob(name)), root / "lib64")
    for name in ("examples/slow-load", "testing/fake/libcupti.so.13", "testing/fake/driver/libcuda.so.1"):
        shutil.copy(RELEASE_BUILD / name, root / "gpu")
    return root


@pytest.fixture
def outside(old_root, tmp_path):
    """Runs a command with an empty folder in the checkout's place."""
    gpu = old_root / "gpu"
    env = {"LD_LIBRARY_PATH": gpu, "MEMTOLL_CUPTI": gpu / "libcupti.so.13", "QEMU_LD_PREFIX": old_root}
    hide = 'mount -t tmpfs none "$0"; exec "$@"'
    return lambda *command, **more: run(*UNSHARE, hide, ROOT, *command, cwd=tmp_path, **{**env, **more})


def agent_of(prefix):
    (agent,) = prefix.rglob("libmemtoll.so")
    return agent


def test_the_checkout_is_hidden(outside):
    assert outside("ls", "-A", ROOT) == ""


def test_it_holds_the_header_the_manual_and_the_notices(prefix):
    assert [name for name in ALWAYS if not (prefix / name).is_file()] == []


def test_it_prints_a_report(prefix, outside):
    assert VERSION in outside(prefix / "bin/memtoll", "--version")
    assert "slow_load.cpp:" in outside(prefix / "bin/memtoll", "report", prefix / EXAMPLE)
    assert "uPlot" in outside(prefix / "bin/memtoll", "report", "--format", "html", prefix / EXAMPLE)


def test_it_records_through_a_link(prefix, outside, old_root, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(prefix / "bin/memtoll")
    assert "slow_load.cpp:" in outside(link, "run", "--", old_root / "gpu/slow-load")
    assert_whole(json.loads(outside(link, "report", "--format", "json", "memtoll-out")))
    assert outside(link, "run", "--", "printenv", "CUDA_INJECTION64_PATH").startswith(f"{agent_of(prefix)}\n")


GUARDED_TEST = """
import pytest
from fake_gpu import item

@pytest.mark.memtoll(max_waits=0)
def test_it():
    item()
"""


@pytest.mark.skipif(FOREIGN, reason="this Python cannot load that agent")
def test_python_finds_the_program_the_agent_and_the_plugin(prefix, outside, tmp_path):
    package = next(prefix.rglob("memtoll/py.typed")).parent
    (tmp_path / "fake_gpu.py").write_text(FAKE_GPU)
    (tmp_path / "test_it.py").write_text(GUARDED_TEST)
    assert VERSION in outside(sys.executable, "-m", "memtoll", "--version", PYTHONPATH=package.parent)
    printed = outside(sys.executable, "-m", "pytest", "--strict-markers", PYTHONPATH=package.parent, status=1)
    assert "1 is over the budget of 0" in printed


@pytest.mark.skipif(FOREIGN, reason="the emulator does not change where the agent looks")
@pytest.mark.parametrize(
    ("way", "folder"),
    [(packages.wheel_in_venv, "nvidia/cu13/lib"), (packages.wheel_in_target, "nvidia/cuda_cupti/lib")],
)
def test_the_agent_finds_cupti_where_the_extras_put_it(way, folder, outside, old_root, tmp_path):
    prefix = way(tmp_path / "home")
    cupti = next(prefix.rglob("memtoll/py.typed")).parents[1] / folder / "libcupti.so.13"
    cupti.parent.mkdir(parents=True)
    shutil.copy(old_root / "gpu/libcupti.so.13", cupti)
    outside(prefix / "bin/memtoll", "run", "--", old_root / "gpu/slow-load", MEMTOLL_CUPTI="")
    (capture,) = tmp_path.glob("memtoll-out/*/*.sqlite")
    assert f"{folder}/libcupti.so.13".encode() in capture.read_bytes()


@pytest.mark.parametrize("way", [packages.tarball, packages.deb, packages.wheel_in_target])
class TestARelease:
    def test_its_only_binaries_are_its_own_and_need_only_old_glibc(self, way, tmp_path):
        prefix = way(tmp_path)
        files = [path for path in tmp_path.rglob("*") if path.is_file()]
        binaries = {path for path in files if path.read_bytes().startswith((b"\x7fELF", b"!<arch>"))}
        assert binaries == {prefix / "bin/memtoll", agent_of(prefix)}
        run(ROOT / "scripts/check-symbols", *binaries)

    def test_it_holds_the_terms_of_elfutils(self, way, tmp_path):
        terms = way(tmp_path) / "share/doc/memtoll/licences"
        assert "LESSER GENERAL PUBLIC LICENSE" in (terms / "LGPL-3").read_text()
        assert "GENERAL PUBLIC LICENSE" in (terms / "GPL-3").read_text()
        assert "Red Hat" in (terms / "libdw-dev.txt").read_text()
        assert "source package elfutils" in (terms / "versions").read_text()

    @pytest.mark.skipif(FOREIGN, reason="the emulator runs every other check on that glibc")
    def test_it_records_in_a_root_with_glibc_2_28_alone(self, way, old_root, tmp_path):
        (tmp_path / "home").mkdir()
        (tmp_path / "out").mkdir()
        enter = """cd "$0"; mount --bind "$1" opt; mount --bind "$2" tmp; shift 2
                   mount --rbind /proc proc; mount --rbind /dev dev; exec /usr/sbin/chroot . "$@" """
        inside = [*UNSHARE, enter, old_root, way(tmp_path / "home"), tmp_path / "out"]
        env = {"LD_LIBRARY_PATH": "/gpu", "MEMTOLL_CUPTI": "/gpu/libcupti.so.13", "TMPDIR": "/tmp"}
        assert "version 2.28" in run(*inside, "/lib64/libc.so.6")
        assert "slow_load.cpp:" in run(*inside, "/opt/bin/memtoll", "run", "-o", "/tmp", "--", "/gpu/slow-load", **env)
        assert_whole(json.loads(run(*inside, "/opt/bin/memtoll", "report", "--format", "json", "/tmp")))
