"""What -o does to the file that it names, and how that name picks a format."""

import fcntl
import os
import resource
import signal
import stat
import subprocess

import pytest

from support.pages import made
from support.product import MEMTOLL, memtoll

EARLIER = "the earlier result\n"
BUDGET = ["--max-saving", "1h"]
WRITERS = {
    "report": ["report", "{capture}", "-o", "{file}"],
    "json": ["report", "{capture}", "--format", "json", "-o", "{file}"],
    "stats": ["stats", "{capture}", "-o", "{file}"],
    "diff": ["diff", "{capture}", "{capture}", "-o", "{file}"],
    "export": ["export", "{capture}", "-o", "{file}"],
    "check": ["check", "{capture}", *BUDGET, "-o", "{file}"],
    "sarif": ["check", "{capture}", *BUDGET, "--sarif", "{file}"],
    "junit": ["check", "{capture}", *BUDGET, "--junit", "{file}"],
    "summarize": ["summarize", "{capture}", "-o", "{file.parent}"],
}


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return made(tmp_path_factory.mktemp("run") / "capture.sqlite")


@pytest.fixture(params=WRITERS)
def writer(request, capture, tmp_path):
    """A command's arguments. The folder holds only the file that they write, with an earlier result in it."""
    arguments = [word.format(capture=capture, file=tmp_path / "result") for word in WRITERS[request.param]]
    memtoll(*arguments)
    (file,) = tmp_path.iterdir()
    file.write_text(EARLIER)
    return arguments


def contents(folder):
    return [file.read_text() for file in folder.iterdir()]


def full_disk():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (32, 32))


def signal_at_first_write(folder, number, action=signal.SIG_DFL):
    """Options for subprocess, with which the kernel signals the program as soon as it writes into the folder."""

    def prepare():
        signal.signal(number, action)
        watched = os.open(folder, os.O_RDONLY)
        os.set_inheritable(watched, True)
        fcntl.fcntl(watched, fcntl.F_SETSIG, number)
        fcntl.fcntl(watched, fcntl.F_NOTIFY, fcntl.DN_MODIFY)

    return {"preexec_fn": prepare, "close_fds": False}


def test_a_full_disk_keeps_the_earlier_file(writer, tmp_path):
    assert "File too large" in memtoll(*writer, status=2, preexec_fn=full_disk).stderr
    assert contents(tmp_path) == [EARLIER]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_earlier_file(writer, tmp_path, number):
    memtoll(*writer, status=-number, **signal_at_first_write(tmp_path, number))
    assert contents(tmp_path) == [EARLIER]


def test_the_permissions_stay(writer, tmp_path):
    (file,) = tmp_path.iterdir()
    file.chmod(0o604)
    memtoll(*writer)
    assert list(tmp_path.iterdir()) == [file]
    assert (stat.S_IMODE(file.stat().st_mode), file.read_bytes() == EARLIER.encode()) == (0o604, False)


def test_a_failure_leaves_no_new_file(capture, tmp_path):
    memtoll("export", capture, "-o", tmp_path / "trace.json.gz", status=2, preexec_fn=full_disk)
    assert contents(tmp_path) == []


def test_a_signal_that_is_ignored_stays_ignored(capture, tmp_path):
    memtoll("report", capture, "-o", tmp_path / "new", **signal_at_first_write(tmp_path, signal.SIGHUP, signal.SIG_IGN))
    assert contents(tmp_path) == [memtoll("report", capture).stdout]


def test_a_new_file_follows_the_umask(capture, tmp_path):
    memtoll("report", capture, "-o", "new", cwd=tmp_path, umask=0o027)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


def test_links_stay_links(capture, tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "latest").symlink_to("results/link")
    (tmp_path / "results" / "link").symlink_to("../file")
    memtoll("report", capture, "-o", tmp_path / "latest")
    memtoll("stats", capture, "-o", tmp_path / "latest", status=2, preexec_fn=full_disk)
    assert (tmp_path / "file").read_text() == memtoll("report", capture).stdout
    assert (tmp_path / "latest").is_symlink() and (tmp_path / "results" / "link").is_symlink()
    (tmp_path / "loop").symlink_to("loop")
    assert "symbolic links" in memtoll("report", capture, "-o", tmp_path / "loop", status=2).stderr


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"])
def test_standard_output_by_name(capture, tmp_path, name):
    expected = memtoll("report", capture).stdout
    assert memtoll("report", capture, "-o", name).stdout == expected
    with (tmp_path / "redirected").open("w+") as file:
        subprocess.run([MEMTOLL, "report", capture, "-o", name], stdout=file, check=True)
        assert file.read() == expected


def test_a_named_pipe(capture, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([MEMTOLL, "report", capture, "-o", tmp_path / "pipe"]):
        assert (tmp_path / "pipe").read_text() == memtoll("report", capture).stdout
    assert (tmp_path / "pipe").is_fifo()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_the_permissions_of_the_file_decide_and_not_those_of_its_folder(capture, tmp_path):
    file = tmp_path / "result"
    file.write_text(EARLIER)
    file.chmod(0o444)
    assert "Permission denied" in memtoll("report", capture, "-o", file, status=2).stderr
    assert contents(tmp_path) == [EARLIER]
    file.chmod(0o644)
    tmp_path.chmod(0o555)
    memtoll("report", capture, "-o", file)
    tmp_path.chmod(0o755)
    assert contents(tmp_path) == [memtoll("report", capture).stdout]


def arguments_of(command, capture):
    more = {"diff": [capture], "check": BUDGET, "stats": ["--report", "cuda_api_sum"]}
    return [command, capture, *more.get(command, [])]


@pytest.mark.parametrize(
    ("command", "name", "form"),
    [
        ("report", "r.html", "html"),
        ("report", "R.HTM", "html"),
        ("report", "r.json", "json"),
        ("report", "r.md", "markdown"),
        ("report", "r.txt", "text"),
        ("report", "r.json.old", "text"),
        ("report", "json", "text"),
        ("stats", "s.csv", "csv"),
        ("stats", "s.json", "json"),
        ("stats", "s.markdown", "markdown"),
        ("diff", "d.json", "json"),
        ("check", "c.json", "json"),
        ("check", "c.sarif", "sarif"),
        ("check", "c.sarif.json", "sarif"),
        ("check", "c.xml", "junit"),
    ],
)
def test_the_extension_picks_the_format_unless_one_is_given(capture, tmp_path, command, name, form):
    arguments, file = arguments_of(command, capture), tmp_path / name
    assert "has no" not in memtoll(*arguments, "-o", file).stderr
    assert file.read_text() == memtoll(*arguments, "--format", form).stdout
    memtoll(*arguments, "-o", file, "--format", "text")
    assert file.read_text() == memtoll(*arguments).stdout


def test_a_format_that_the_command_lacks_gets_a_warning(capture, tmp_path):
    assert "diff has no html format" in memtoll("diff", capture, capture, "-o", tmp_path / "d.html").stderr
    assert contents(tmp_path) == [memtoll("diff", capture, capture).stdout]
