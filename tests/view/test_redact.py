"""--redact, against secrets planted wherever a capture holds text. Every secret has "zq" in it."""

import os
import re
import sqlite3

import pytest

from support.pages import data_of, made, page_of, training
from support.product import ROOT, memtoll, report
from support.timeline import MIB, SOURCES, Capture

FORMATS = ["text", "json", "markdown", "html"]
COMMAND = "/opt/zq-env/bin/python /home/zqalice/train.py --token=zqtoken --run zqrun -pzqpass /mnt/zq-data/zqset.bin"
RANGES = [
    "epoch of zqrun for ZQALICE on zqnode0",
    "load /srv/zq private/zqfile.bin",
    "open '/srv/my zqfolder here/x y zq.bin'",
    r"C:\Users\zqbob\zqdata",
    "zqrelative/zqshard.npy",
    "s3://zqbucket/zqkey.py",
    "zqcarol@zq.example.org",
    "zqtoken_zqpass zqset.bin zqlocal",
]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zq runs")
    for rank in range(3):
        facts = {"executable": "/opt/zq-env/bin/python3.12", "cupti_path": "/home/zqalice/zqcuda/libcupti.so.13"}
        host = f"zqnode{rank}.zqlab.example"
        capture = Capture(
            folder / f"{host}-{rank}.sqlite",
            file="app.cu" if rank == 2 else "train.py",
            rank=rank,
            pid=rank + 1,
            host=host,
            **facts,
        )
        capture.facts(command=COMMAND)
        capture.device(0, uuid="GPU-zq")
        capture.source("um_migrations", "new_reason", f"no access to /var/zqlib/zqsocket on {host} (10.77.88.99)")
        capture.insert("loss", name="new_loss", count=1, detail="cannot write /scratch/zqalice/zqout: disk full")
        for scope in RANGES:
            training(capture, 6, upload=(8 + 32 * (rank == 1)) * MIB, kernel="kernel_of_zqalice", scope=scope)
        with capture.range(RANGES[0]):
            for _ in range(8):
                call = capture.copy("HtoD", 64 * MIB, "pageable", gbps=1, line=50)
                capture.paging(call, major=900, off_cpu=60_000, disk=64 * MIB, file="/data/zq models/the zq one")
        capture.close()
        with sqlite3.connect(capture.path) as database:
            database.execute("UPDATE raw_string SET text = replace(text, '/home/user/', '/home/zqalice/zq project/')")
            database.execute("UPDATE raw_symbol SET file = replace(file, '/home/user/', '/src/zqcode/')")
            database.execute(
                "UPDATE raw_module SET path = replace(path, '/home/user/', '/home/zqalice/zq build (old)/')"
            )
    blind = Capture(folder / "blind.sqlite", pid=9, command="./zqdir/app " + "x" * 96 + " zq-cut-in-the-middle")
    for source in SOURCES:
        blind.source(source, "cupti_missing", "Tried /home/zqalice/zqcuda/libcupti.so.13.")
    blind.close()
    return folder


def printed(*arguments):
    return memtoll("report", *arguments, env=os.environ | {"USER": "zqlocal"}).stdout


def secrets_in(text):
    text = re.sub(r"<script>.*</script>|<meta http-equiv[^>]*>", "", text, flags=re.DOTALL)
    return set(re.findall(r".{0,30}(?:zq|10\.77|xxxx).{0,30}", text, flags=re.IGNORECASE))


@pytest.mark.parametrize("form", FORMATS)
def test_no_secret_is_left(run, form):
    assert len(secrets_in(printed(run, "--format", form))) > 5
    text = printed(run, "--format", form, "--redact")
    assert secrets_in(text) == set()
    assert "train.py" in text


def test_the_secrets_reach_the_places_that_matter(run):
    text = printed(run, "--format", "json")
    for place in (
        "zq-cut",
        "a mapping of /data/zq models/the zq one",
        "zqsocket",
        "zqout",
        "zq build (old)",
        "zq project",
        "zqcode",
    ):
        assert place in text


def test_notes_are_redacted_too(run, tmp_path):
    assert "--nvtx *zqrun*" in printed(run, "--nvtx", "*zqrun*")
    assert secrets_in(printed(run, "--nvtx", "*zqrun*", "--redact")) == set()
    for number in range(2):
        memtoll_run = tmp_path / "zq out" / f"run-{number + 1}"
        memtoll_run.mkdir(parents=True)
        made(memtoll_run / "capture.sqlite")
    assert "zq out" in report(tmp_path / "zq out")["notes"][0]
    assert secrets_in(printed(tmp_path / "zq out", "--redact", "--format", "json")) == set()


def without_text(value):
    if isinstance(value, dict):
        return {key: without_text(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [without_text(inner) for inner in value]
    return None if isinstance(value, str) else value


def test_figures_lines_and_the_difference_between_hosts_stay(run):
    plain, hidden = report(run), report(run, "--redact")
    assert without_text(hidden) == without_text(plain)
    assert len({process["host"] for process in hidden["processes"]} - {None}) == 3
    assert hidden["straggler"]["host"] == next(one["host"] for one in hidden["processes"] if one["rank"] == 1)
    assert {finding["site"]["file"] for finding in hidden["findings"]} == {"train.py", "app.cu"}


def test_common_words_among_the_arguments_leave_the_advice_whole(tmp_path):
    capture = made(
        tmp_path / "capture",
        command="python train.py --mode train --backend nccl --memory pinned --steps 40 copy step 10",
        host="gpu",
    )
    assert printed(capture, "--redact") == printed(capture)
    assert report(capture, "--redact")["processes"][0]["host"] == "<host-1>"


@pytest.mark.parametrize("host", ["ubuntu", "gpu", "40127", "a"])
def test_the_charts_hide_a_host_whose_name_is_a_common_word(tmp_path, host):
    page = page_of(tmp_path, made(tmp_path / "capture", host=host, rank=3), "--redact")
    assert data_of(page)[0]["name"] == "rank 3 on <host-1>"


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("command", "executable", "name"),
    [
        ("/data/zqacme zqcorp/venv/bin/python train.py", "/usr/bin/python3.12", "train.py"),
        ("/data/zqacme zqcorp/venv/bin/python /opt/bin/serve", "/usr/bin/python3.12", "python"),
        ("../zqacme zqcorp/trainer --fast", "/data/zqacme zqcorp/trainer", "trainer"),
        ("/data/zqacme zqcorp/link", "/opt/trainer", "trainer"),
        (r"C:\zqacme zqcorp\trainer.exe 1", r"C:\zqacme zqcorp\trainer.exe", "trainer.exe"),
    ],
)
def test_a_folder_with_a_space_is_not_taken_for_the_program(tmp_path, form, command, executable, name):
    text = printed(made(tmp_path / "capture", command=command, executable=executable), "--redact", "--format", form)
    assert secrets_in(text) == set()
    assert re.search(f'{name}`? ran|"{name}"', text)


@pytest.mark.parametrize("form", FORMATS)
def test_the_last_part_of_an_argument_is_hidden_alone(tmp_path, form):
    capture = made(
        tmp_path / "capture",
        lambda capture: training(capture, scope="zqmodel zqset zqnight"),
        command="python train.py --model acme/zqmodel --data /mnt/zqset/ --config=conf/zqnight.yaml",
    )
    assert "zqmodel zqset zqnight" in printed(capture, "--format", form)
    assert secrets_in(printed(capture, "--redact", "--format", form)) == set()


def test_only_the_owner_of_a_home_is_a_user(tmp_path):
    capture = made(tmp_path / "capture", file="app.cu", executable="/scratch/users/zqdan/app", os="built by zqdan")
    assert report(capture, "--redact")["findings"][0]["site"]["file"] == "app.cu"
    assert "built by `<user>`" in printed(capture, "--redact", "--format", "markdown")


def test_a_report_without_secrets_reads_the_same():
    example = ROOT / "examples" / "slow-load.sqlite"
    assert printed(example, "--redact") == printed(example)


@pytest.mark.parametrize("command", ["./app --config zq.py", "python -c import zq.py", "python -m job --with zq.py"])
def test_an_argument_is_not_taken_for_the_script(tmp_path, command):
    assert secrets_in(printed(made(tmp_path / "capture", command=command), "--redact", "--format", "html")) == set()


URLS = [
    "https://zq.example/w.pt?user=zqa&sig=zqb",
    "https://zq.example/w.py?sig=zq/zqtail",
    "postgresql+psycopg://zquser:zq(pa'ss)=zq@zqhost:5432/db;zq=zq,zq",
    "http://[fe80::1]:80/zq?a[0]=zq|zq#token=zq",
    'gs://zq/a?filter={"zq":"zq"}&page=zq',
    "s3://zq/my zq/file?name=zq zq&sig=zq",
    r"https:\/\/zq.example\/a?b=zq",
    "https%3A%2F%2Fzq.example%2Fa",
    "zq.example/api?token=zq",
    "/v1/models?key=zq;zq",
    "file:/zq/a.py#part=zq",
    "mailto:zq@example.org?subject=zq",
    "data:text/plain;base64,zqzq==",
    "magnet:?xt=urn:btih:zq",
]


@pytest.mark.parametrize("url", URLS)
def test_a_url_is_hidden_whole_and_the_words_around_it_stay(tmp_path, url):
    scope = f"load {url} now (from {url}), then '{url}'."
    capture = made(tmp_path / "capture", lambda capture: training(capture, scope=scope))
    assert report(capture, "--redact")["findings"][0]["range"] == "load <path> now (from <path>), then '<path>'."


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("url", URLS[:4])
def test_a_url_is_hidden_wherever_it_stands(tmp_path, form, url):
    def program(capture):
        training(capture, scope=f"/data/set {url}", kernel=f"kernel {url}")
        capture.source("um_migrations", "new_reason", f"cannot reach {url}")
        capture.insert("loss", name="new_loss", count=1, detail=url)
        capture.db.execute("UPDATE raw_string SET text = ? WHERE text = '/home/user/train.py'", [url])

    capture = made(tmp_path / "capture", program, command=f"python train.py --data={url}", os=url)
    assert secrets_in(printed(capture, "--format", form))
    assert secrets_in(printed(capture, "--format", form, "--redact")) == set()


def test_names_that_only_resemble_a_url_stay(tmp_path):
    scope = "data:load ProfilerStep#12 ready? lr=0.1 train/step aten::to"
    capture = made(tmp_path / "capture", lambda capture: training(capture, scope=scope))
    assert report(capture, "--redact")["findings"][0]["range"] == scope
