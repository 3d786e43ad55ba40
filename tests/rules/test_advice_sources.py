"""All code that memtoll advises is quoted from examples/advice, which tests/gpu/test_advice.py runs."""

import re
import textwrap

import pytest

from advice.catalog import FOLDER, examples
from support.product import ROOT, memtoll

EXAMPLES = {str(example): example for example in examples()}
LIBRARIES = sorted({example.library for example in EXAMPLES.values()} - {"bindings", "switches"})
PAGES = sorted(ROOT.glob("reports/rules/*.md"))
SOURCES = sorted([*ROOT.glob("reports/rules/*.?pp"), *ROOT.glob("reports/common/*.?pp")])

QUOTE = re.compile(r"`([^`]*)`")
LINK = re.compile(r"^Example: \[(\w+)\]\((.*)\)$", re.MULTILINE)
BLOCK = re.compile(r"^    .*\n(?:\n*    .*\n)*", re.MULTILINE)
IMPORT = re.compile(r"\nimport .*")
# A word with an underscore, a dot or a capital inside, a call, a keyword argument, or a macro.
CODE = re.compile(r"\w*[A-Za-z]_\w*|[A-Za-z]\w*\.[A-Za-z]\w*|\w*[a-z][A-Z]\w*|\w+!?\(|\w+=|@\w+")
KEYS = "Example|Fix|Trap|Needs|See also|Frame|Line|Range|Copies|Operation|Removes|Checked"
NAMES = {"PyTorch", "CuPy", "NumPy", "PyG", "OpenACC", "OpenMP", "NaN", "NVLink", "PCIe", "KiB", "MiB", "PtoP"}
# These concern the machine, and are no part of a program.
COMMANDS = re.compile(
    r"memtoll doctor|memtoll try -- COMMAND|nvidia-smi topo .*|numactl --cpunodebind=\S+ --membind=\S+"
    r"|CUDA_VISIBLE_DEVICES"
)


def unquoted_code(text):
    return [word for word in CODE.findall(QUOTE.sub("", text)) if word not in NAMES]


def stray_code(text, sources=()):
    """The code in `text` that is not a quotation from one of the examples. In a quotation, "..." omits something."""
    code = "\n".join(f"{example.slow}\n{example.fixed}" for example in sources)
    code += "".join(line for path in {example.path for example in sources} for line in IMPORT.findall(path.read_text()))

    def is_quoted(quote):
        pattern = ".*".join(map(re.escape, " ".join(quote.split()).split("...")))
        return re.search(rf"(?<!\w){pattern}(?!\w)" if quote[0].isalpha() and quote[-1].isalpha() else pattern, code)

    quotes = [quote for quote in QUOTE.findall(text) if not COMMANDS.fullmatch(quote) and not is_quoted(quote)]
    return quotes + unquoted_code(text)


def summaries():
    return [line.split(maxsplit=1)[1] for line in memtoll("explain").stdout.splitlines()]


def sentences_in(source):
    """The string literals of a C++ file that hold more than one word. Adjacent ones are joined."""
    tokens = re.findall(r'//.*|\'(?:\\.|[^\'\\])\'|((?:"(?:\\.|[^"\\])*"\s*)+)', source.read_text())
    literals = ["".join(re.findall(r'"((?:\\.|[^"\\])*)"', token)) for token in tokens]
    return [literal.replace("\\n", " ") for literal in literals if " " in literal]


@pytest.mark.parametrize(
    "text",
    [
        "Use `torch.empty(shape, pin_memory=True)`.",
        "Use torch.empty with the flag.",
        "Call cudaMemcpyBatchAsync.",
        "Pass non_blocking.",
        "Call synchronize() first.",
        "Use `lax.cond`.",
        "Use `torch.empt`.",
    ],
)
def test_code_that_is_in_no_example_is_noticed(text):
    assert stray_code(text, [EXAMPLES["pytorch/pin_downloads"]])


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_examples_advice_quotes_its_own_code(name):
    example = EXAMPLES[name]
    sources = [example, *(EXAMPLES[f"{example.library}/{other}"] for other in example.see_also)]
    assert stray_code(f"{example.fix} {example.trap}", sources) == []
    # What has run on a GPU quotes nothing that has not.
    assert example.needs or not any(source.needs for source in sources)


def test_no_line_of_an_examples_header_is_lost():
    """A formatter that rewraps a comment drops its indentation, and memtoll would then cut the advice short."""
    for path in {example.path for example in EXAMPLES.values()}:
        for header in re.findall(r"^(?:#|//) Example: .*\n(?:(?:#|//).*\n)*", path.read_text(), re.MULTILINE):
            for line in header.splitlines():
                assert re.match(rf"(#|//) (  |({KEYS}): )\S", line), path


def test_the_rules_own_words_hold_no_code():
    listed = summaries()
    sentences = [sentence for source in SOURCES for sentence in sentences_in(source) if sentence not in listed]
    assert "Pinning does not help: the same pages must still be read." in sentences
    assert {sentence: code for sentence in sentences if (code := stray_code(sentence))} == {}


def test_the_list_of_rules_names_only_calls_from_examples():
    words = [f"`{word}`" for summary in summaries() for word in unquoted_code(summary)]
    assert words
    assert stray_code(" ".join(words), EXAMPLES.values()) == []


def test_every_example_is_used_and_every_one_that_is_named_exists():
    in_rules = {name for source in SOURCES for name in re.findall(r'\.example = "(\w+)"', source.read_text())}
    in_pages = {name for page in PAGES for name, _ in LINK.findall(page.read_text())}
    assert in_rules | in_pages == {example.name for example in EXAMPLES.values() if example.library != "switches"}
    assert [name for name, example in EXAMPLES.items() if example.name in in_rules and not example.fix] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_links_to_its_code(page):
    text = page.read_text()
    for name, target in LINK.findall(text):
        path = (page.parent / target).resolve()
        assert EXAMPLES[f"{path.relative_to(FOLDER).parent}/{name}"].path == path
    assert BLOCK.findall(text) == []
    assert stray_code(LINK.sub("", text), EXAMPLES.values()) == []


@pytest.mark.parametrize("library", [None, *LIBRARIES])
def test_explain_prints_the_examples_and_no_other_code(library):
    shown = set()
    for page in PAGES:
        text = memtoll("explain", page.stem, *(["--library", library] if library else [])).stdout
        names = [name for name, _ in LINK.findall(page.read_text())]
        owners = re.findall(r"^Slow \((\w+)\):$", text, re.MULTILINE)
        assert len(owners) == len(names), f"{page.name} links an example that does not exist, among {names}"
        chosen = [EXAMPLES[f"{owner}/{name}"] for owner, name in zip(owners, names, strict=True)]
        blocks = [textwrap.dedent(block).rstrip() for block in BLOCK.findall(text)]
        assert blocks == [version for example in chosen for version in (example.slow, example.fixed)]
        assert all(example.library == library for example in chosen if f"{library}/{example.name}" in EXAMPLES)
        assert text.count("This has not run on hardware") == sum(bool(example.needs) for example in chosen)
        assert stray_code(BLOCK.sub("", text), EXAMPLES.values()) == []
        shown |= set(owners)
    assert library is None or library in shown
