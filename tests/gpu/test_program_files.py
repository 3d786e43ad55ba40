"""On a GPU: a PyTorch program backs up its output folder, or takes over the descriptors of its capture."""

from support.gpu import needs_gpu, record_python
from support.product import MEMTOLL

pytestmark = needs_gpu
MARKED = "SELECT count(*) FROM memcpy WHERE bytes = 12345"
PRELUDE = f'''
import glob, os, shutil, subprocess, sys, tempfile, time
import torch

folder = os.path.realpath(os.environ["MEMTOLL_OUTPUT"])
host = torch.full((12345,), 3, dtype=torch.uint8)
CLIENT = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); print(d.execute(sys.argv[2]).fetchone()[0]); d.close()"

def upload(count):
    for _ in range(count):
        assert host.cuda().sum().item() == 3 * 12345

def wait_for(query, value):
    """Another process polls the capture. The deadline only ends a hang."""
    deadline = time.monotonic() + 60
    while True:
        for capture in glob.glob(folder + "/*.sqlite"):
            if subprocess.check_output([sys.executable, "-c", CLIENT, capture, query], text=True) == f"{{value}}\\n":
                return
        assert time.monotonic() < deadline, query
        time.sleep(0.05)

upload(100)
wait_for({MARKED!r}, 100)
'''


def test_a_backup_of_the_folder_and_then_readers(tmp_path):
    source = f"""{PRELUDE}
with tempfile.TemporaryDirectory() as backup:
    shutil.copytree(folder, backup + "/copy")
for count in range(200, 1100, 100):
    upload(100)
    wait_for({MARKED!r}, count)
subprocess.run([{str(MEMTOLL)!r}, "stop", folder], check=True)
"""
    run = record_python(tmp_path, "torch", source)
    assert "1 of 1 process" in run.stdout and "memtoll:" not in run.stderr
    assert (run.capture.value(MARKED), run.capture.losses, run.capture.info["exit_status"]) == (1000, {}, 0)


def test_descriptors_that_the_program_replaces_with_its_own(tmp_path):
    """It spares the driver's descriptors, without which CUDA itself would fail."""
    source = f"""{PRELUDE}
own = os.open(folder + "/own.txt", os.O_RDWR | os.O_CREAT)
numbers = [int(name) for name in os.listdir("/proc/self/fd") if ".sqlite" in os.path.realpath("/proc/self/fd/" + name)]
for number in numbers:
    os.dup2(own, number)
wait_for("SELECT count(*) FROM loss WHERE name = 'write_failed'", 1)
upload(100)
for number in numbers:
    os.write(number, b"x")
print(len(numbers))
sys.exit(3)
"""
    run = record_python(tmp_path, "torch", source, status=3)
    assert int(run.stdout) >= 3 and (tmp_path / "own.txt").read_bytes() == b"x" * int(run.stdout)
    assert "the program closed a file descriptor of the capture" in run.stderr
    assert (run.capture.value(MARKED), run.capture.info["exit_status"]) == (100, 3)
    assert run.capture.losses["write_failed"] >= 200
