"""The manual says what the program does: its links, its commands, its quick examples and its exercises."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("GYRUS_PROGRAM", ROOT / "build/release/gyrus")).resolve()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
CODE_BLOCK = re.compile(r"^```([^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def code_blocks(text, *kinds):
    return [code for kind, code in CODE_BLOCK.findall(text) if kind in kinds]


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """The names that GitHub gives to a page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def options(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


@functools.cache
def help_of(*command):
    return subprocess.check_output([PROGRAM, *command, "--help"], text=True)


def run(script, folder):
    """Runs a block of the manual in an empty folder, and returns its standard output."""
    preamble = 'set -euo pipefail; gyrus() { "$GYRUS_PROGRAM" "$@"; }\n'
    environment = {**os.environ, "GYRUS_PROGRAM": str(PROGRAM)}
    return subprocess.check_output(["bash", "-c", preamble + script], cwd=folder, env=environment, text=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []


def test_readme_lists_every_page():
    readme = prose(ROOT / "README.md")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_commands_and_options_exist():
    calls = [
        (page.name, command, arguments)
        for page in PAGES
        for code in code_blocks(page.read_text(), "sh", "sh quick", "console", "")
        for command, arguments in re.findall(r"(?<![\w-])gyrus ([a-z]+)([^|;&#\n]*)", code.replace("\\\n", " "))
    ]
    commands = re.findall(r"^  ([a-z]+)  ", help_of(), re.MULTILINE)
    assert calls
    for page, command, arguments in calls:
        assert command in commands, page
        assert options(arguments) - options(help_of(command)) == set(), f"{page}: gyrus {command}"


QUICK_EXAMPLES = [
    pytest.param(code, id=page.name) for page in PAGES for code in code_blocks(page.read_text(), "sh quick")
]


@pytest.mark.parametrize("example", QUICK_EXAMPLES)
def test_quick_example_runs(example, tmp_path):
    assert run(example, tmp_path)


EXERCISES = (ROOT / "docs/exercises.md").read_text().split("\n## ")[1:]


@pytest.mark.parametrize("exercise", EXERCISES, ids=lambda exercise: exercise.splitlines()[0])
def test_exercise_has_the_programs_answer(exercise, tmp_path):
    """The bold numbers of an answer are the numbers that its last command prints, in order and rounded."""
    answers = re.findall(r"\*\*([\d,.]+)\*\*", exercise)
    (commands,) = code_blocks(exercise, "sh")
    *preparation, last = commands.splitlines()
    run("\n".join(preparation), tmp_path)
    printed = re.findall(r"\d[\d.]*", run(last, tmp_path))
    assert answers
    for answer, number in zip(answers, printed, strict=True):
        decimals = len(answer.partition(".")[2])
        assert f"{float(number):,.{decimals}f}" == answer
