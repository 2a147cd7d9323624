"""The manual's examples. Those that need outside data, a GPU or hours are parsed and not run."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from lensval.cli import app
from lensval.io.config import parse, read_toml
from lensval.models.settings import FitConfig

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# In the order in which a reader meets them, since later examples use earlier ones' files.
FOLLOWED = [
    "getting-started.md",
    "fitting.md",
    "mocks.md",
    "masses.md",
    "physics.md",
    "campaigns.md",
]
OUTSIDE = ("--data", "red.toml", "draws.csv")
REDUCED = {"-n 6": "-n 2", "campaign gate": "campaign gate --workers 1"}


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(text):
    return re.findall(r"^(?:- run: )?lensval (.*)", text.replace("\\\n", " "), re.MULTILINE)


def test_a_reader_can_follow_the_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for language, text in (block for page in FOLLOWED for block in blocks(ROOT / "docs" / page)):
        if language == "python":
            exec(text, {})
        elif name := re.match(r"# (\S+\.toml)\n", text):
            Path(name[1]).write_text(text)
        for line in commands(text) if language == "sh" else ():
            for full, reduced in REDUCED.items():
                line = line.replace(full, reduced)
            if not any(need in line for need in OUTSIDE):
                result = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
    assert "other data" not in Path("out/both/report.html").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_has_its_options_and_every_link_its_file(page):
    for line in (line for _, text in blocks(page) for line in commands(text)):
        command, words = get_command(app), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {name for parameter in command.params for name in parameter.opts}
        assert {word for word in words if re.match("--?[a-z]", word)} <= options, line
    for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("docs/examples/*.toml")), ids=lambda path: path.name
)
def test_each_example_configuration_is_valid(path):
    table = read_toml(path)
    images = dict.fromkeys(table["images"], (1.0, 0.0))
    assert parse(FitConfig, table | {"images": images}, path).model.z_lens > 0
