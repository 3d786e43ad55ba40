"""Made-up runs for `diff` and `check`."""

import json

from support.product import memtoll
from support.timeline import MIB, Capture


class Placed(Capture):
    """`line=` also takes (file, function, line), in a checkout at `root`."""

    def __init__(self, path, root="/home/user", **options):
        self.root = root
        super().__init__(path, **options)

    def stack(self, line, under):
        if line is None:
            return 0
        file, function, number = line if isinstance(line, tuple) else (self.file, "step", line)
        known, key = self.ids["stack"], (file, function, number)
        if key not in known:
            known[key] = len(known) + 1
            frame = self.python_frame(function, f"{self.root}/{file}", number)
            self.insert("stack", id=known[key], depth=0, frame=frame)
        return known[key]


def record(path, *programs, kind=Placed, **options):
    path.parent.mkdir(exist_ok=True)
    capture = kind(path, **options)
    for program in programs:
        program(capture)
    capture.close()
    return path


def uploads(*copies, steps=50, kernel=None, **options):
    """A loop of copies, each (line, MiB) or (line, MiB, "pinned"), and a kernel at the line `kernel`."""

    def program(c):
        for step in range(steps):
            for number, (line, size, *host) in enumerate(copies):
                address = 0x7F0000000000 + (number * 4 + step % 2) * 256 * MIB
                c.work(1500)
                c.copy("HtoD", size * MIB, *(host or ["pageable"]), line=line, address=address, **options)
            if kernel:
                c.kernel(100, line=kernel)

    return program


def blocking_frames(host):
    """Its finding is pageable-copy, or sync-copy if the memory is pinned."""

    def program(c):
        for _ in range(100):
            c.copy("HtoD", 32 * MIB, host, api="cudaMemcpy", line=19)
            c.kernel(750, line=20)

    return program


def lose(name, count=3):
    return lambda c: c.insert("loss", name=name, count=count)


def hide(*sources, reason="turned_off"):
    return lambda c: [c.source(source, reason) for source in sources]


def facts(**values):
    return lambda c: c.facts(**values)


def diff(*arguments):
    return json.loads(memtoll("diff", "--format", "json", *arguments).stdout)


def check(status, *arguments, **options):
    return json.loads(memtoll("check", "--format", "json", *arguments, status=status, **options).stdout)


def statuses(result):
    """(status, line before, line after) of each finding that is no guess."""

    def line(finding):
        return finding and finding["site"]["line"]

    proven = [each for each in result["findings"] if not (each["before"] or each["after"])["suspected"]]
    return {(each["status"], line(each["before"]), line(each["after"])) for each in proven}


def words(text):
    """Without the line breaks of a terminal."""
    return " ".join(text.split())
