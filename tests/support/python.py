"""Runs Python programs that import memtoll, as it is laid out in a virtual environment.

They drive the fake driver with `from fake_gpu import cuda, item`: `cuda` takes a line of support.fake's scripts.
MEMTOLL_TEST_INSTALLED can name a folder that pip has installed a wheel into. That package is then used instead.
"""

import os
import shutil
import subprocess
import sys
import textwrap

from support.fake import CUPTI, DRIVER, sanitizer_environment
from support.product import AGENT, MEMTOLL, ROOT

FAKE_GPU = '''
import ctypes

def cuda(line):
    ctypes.CDLL("libcuda.so.1").fake_cuda_run(line.encode())

def item():
    """The calls that PyTorch makes for Tensor.item()."""
    cuda("copy api=cudaMemcpyAsync src=device dst=pageable bytes=4 us=50 ; call cudaStreamSynchronize")
'''
IMPORTS = "import memtoll; from fake_gpu import cuda, item"
NOTEBOOK = ROOT / "tests/support/notebook.py"
ON_THE_FAKE = {"MEMTOLL_CUPTI": CUPTI, "LD_LIBRARY_PATH": DRIVER.parent}


class Installation:
    def __init__(self, folder, on_the_fake=True):
        self.folder = folder / "work"
        self.temporary = folder / "tmp"
        self.prefix = folder / "venv"
        self.packages = self.prefix / "lib/python3/site-packages"
        shutil.copytree(ROOT / "python", self.packages)
        (self.packages / "fake_gpu.py").write_text(FAKE_GPU)
        (metadata := self.packages / "memtoll-0.dist-info").mkdir()
        (metadata / "METADATA").write_text("Name: memtoll\nVersion: 0\n")
        (metadata / "entry_points.txt").write_text("[pytest11]\nmemtoll = pytest_memtoll\n")
        for name, built in (("bin/memtoll", MEMTOLL), ("libexec/memtoll/libmemtoll.so", AGENT)):
            (self.prefix / name).parent.mkdir(parents=True)
            (self.prefix / name).symlink_to(built)
        self.folder.mkdir()
        self.temporary.mkdir()
        path = filter(
            None, [os.environ.get("MEMTOLL_TEST_INSTALLED"), str(self.packages), os.environ.get("PYTHONPATH")]
        )
        own = {"PYTHONPATH": os.pathsep.join(path), "TMPDIR": self.temporary, "IPYTHONDIR": folder / "ipython"}
        self.variables = {**own, **({**ON_THE_FAKE, **sanitizer_environment()} if on_the_fake else {})}

    def environment(self, **more):
        merged = {**os.environ, **self.variables, **more}
        return {name: str(value) for name, value in merged.items() if value is not None}

    def python(self, *arguments, status=0, **more):
        """The timeout only ends a hang."""
        command = [sys.executable, *map(str, arguments)]
        options = {"capture_output": True, "text": True, "timeout": 600, "check": False}
        done = subprocess.run(command, cwd=self.folder, env=self.environment(**more), **options)
        assert done.returncode == status, done.stdout + done.stderr
        return done

    def write(self, name, source, first_line=IMPORTS):
        """The source's empty first line is replaced, so its statements begin at line 2."""
        (self.folder / name).write_text(first_line + textwrap.dedent(source))
        return name

    def script(self, source, first_line=IMPORTS, **options):
        return self.python(self.write("train.py", source, first_line), **options)

    def pytest(self, source, *arguments, first_line=IMPORTS + "; import pytest", **options):
        test = self.write("test_model.py", source, first_line)
        return self.python("-m", "pytest", "--strict-markers", test, *arguments, **options).stdout
