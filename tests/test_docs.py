"""Run the manual's examples, with every model replaced by whisper-tiny, and check its links."""

import re
import shlex
import shutil
from itertools import pairwise
from pathlib import Path

import pytest

from subtool.cli.app import build_command, run_command
from subtool.pipeline.library import is_media_name

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND_PATTERN = re.compile(r"^ *(?:\$ )?(subtool (?:-|\w+).*)$", re.MULTILINE)
CODE_BLOCK_PATTERN = re.compile(r"^```(\w*)\n(?s:(.*?))^```|^\n((?: {4}.*\n)+)", re.MULTILINE)
MODEL_OPTION_PATTERN = re.compile(r'(--model |-m |model=")[\w.-]+')
# A command with one of these arguments is parsed but not run: it needs a terminal, a cluster or
# the network, never exits, or modifies the developer's own files.
PARSE_ONLY_ARGUMENTS = {"review", "--watch", "--scheduler", "--device", "download", "remove"}
PARSE_ONLY_ARGUMENTS |= {"--install-completion"}


def read_code_blocks(page, is_python=False):
    """Return the page's Python or non-Python code blocks, with model names replaced by tiny."""
    matches = CODE_BLOCK_PATTERN.findall(page.read_text(encoding="utf-8"))
    blocks = (
        fenced or indented
        for language, fenced, indented in matches
        if (language == "python") == is_python
    )
    return [MODEL_OPTION_PATTERN.sub(r"\1tiny", block) for block in blocks]


def extract_commands(text):
    """Return the argument list of each `subtool` line in `text`, up to any redirection or pipe."""
    lines = (
        re.split(" [>|] ", line)[0].replace("~/", "") for line in COMMAND_PATTERN.findall(text)
    )
    return [shlex.split(line, comments=True)[1:] for line in lines]


def read_page_commands(page):
    return extract_commands("".join(read_code_blocks(page)))


def parse_arguments(arguments):
    """Parse a command line without running it. Invalid `arguments` raise a usage error."""
    command = build_command()
    while arguments and arguments[0] in getattr(command, "commands", ()):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    if "--install-completion" not in arguments:  # parsing this option installs the completion
        command.make_context("subtool", list(arguments))


@pytest.fixture(scope="module")
def template_directory(tmp_path_factory, english_clip, ffmpeg):
    """A directory with a 14 s film.mkv and the files that `make` writes for it."""
    directory = tmp_path_factory.mktemp("template")
    video_options = "-f lavfi -i color=s=160x90:r=25 -c:v libx264 -c:a aac -t 14"
    ffmpeg("-i", english_clip, video_options, directory / "film.mkv")
    (directory / "subtool.toml").write_text('model = "tiny"')
    assert run_command(["make", str(directory / "film.mkv")]) == 0
    return directory


@pytest.fixture
def input_factory(template_directory, english_text, tmp_path, monkeypatch):
    """A function that creates an example's input file, with content chosen by its extension.

    The working directory is a copy of `template_directory`. Names that are not input files are
    ignored, and existing files are kept.
    """
    monkeypatch.chdir(shutil.copytree(template_directory, tmp_path / "work"))

    def create_input(name, is_directory=False):
        path = Path(name, "episode.mkv") if is_directory else Path(name)
        assert not path.is_absolute()
        if path.suffix == ".txt":
            text = english_text if "names" not in name else "Dashwood"
        elif path.suffix == ".toml":
            text = 'extends = "netflix"'
        elif path.suffix in (".srt", ".subtool"):
            text = (template_directory / f"film.en{path.suffix}").read_text(encoding="utf-8")
        elif not is_media_name(path.name):
            return
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            if is_media_name(path.name):
                shutil.copy(template_directory / "film.mkv", path)
            else:
                path.write_text(text, encoding="utf-8")

    return create_input


@pytest.mark.parametrize(
    "page", [page for page in PAGES if read_page_commands(page)], ids=lambda page: page.name
)
def test_page_commands_succeed_when_run_in_order(page, input_factory, capsys):
    for arguments in read_page_commands(page):
        if PARSE_ONLY_ARGUMENTS.intersection(arguments):
            parse_arguments(arguments)
            continue
        for previous_argument, argument in pairwise(arguments):
            if previous_argument != "-o":
                input_factory(argument, is_directory=previous_argument == "batch")
        exit_code, stderr = run_command(arguments), capsys.readouterr().err
        expected_exit_codes = (0, 1) if arguments[0] == "check" else (0,)
        assert exit_code in expected_exit_codes and "error:" not in stderr, (
            f"{shlex.join(arguments)}: {stderr}"
        )


def test_python_examples_run_without_error(input_factory, capsys):
    code = "".join(block for page in PAGES for block in read_code_blocks(page, is_python=True))
    for string_literal in re.findall(r'"(.+?)"', code):
        input_factory(string_literal)
    exec(code, {})
    assert "02.mkv made" in capsys.readouterr().out


def test_help_examples_parse_without_error():
    help_texts = [command.help for command in build_command().commands.values()]
    examples = extract_commands("\n".join(text.partition("Examples:")[2] for text in help_texts))
    assert len(examples) >= len(help_texts)
    for arguments in examples:
        parse_arguments(arguments)


def test_commands_page_has_heading_for_every_command():
    headings = re.findall(r"^## (\w+)$", (ROOT / "docs/commands.md").read_text("utf-8"), re.M)
    assert set(headings) == set(build_command().commands)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve_to_existing_files_and_headings(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for relative_path, anchor in links:
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), relative_path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_paths_in_architecture_page_exist():
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py))`", text)
    missing_paths = [
        path
        for path in paths
        if not any(ROOT.glob(f"subtool/**/{path}")) and not (ROOT / path).exists()
    ]
    assert paths and not missing_paths
