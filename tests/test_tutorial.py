import re
import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page):
    return re.findall(r"```(\w+)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S)


def test_both_languages_have_the_same_commands():
    korean = [(kind, code.replace(" --lang ko", "")) for kind, code in blocks("tutorial.ko.md")]
    assert korean == blocks("tutorial.md")


def test_the_tutorial_leads_to_a_package_that_predicts(command, capsys, monkeypatch):
    steps = blocks("tutorial.md")
    steps.insert(4, steps[2])  # "Run the script again"
    for kind, code in steps:
        if kind == "python":
            exec(code, {})
        for line in code.splitlines() * (kind == "sh"):
            program, _, arguments = line.partition(" ")
            if program == "pip":  # not into the tests' own environment
                pip = [
                    sys.executable,
                    "-m",
                    "pip",
                    "install",
                    "-q",
                    "--no-deps",
                    "--target",
                    "site",
                ]
                subprocess.run([*pip, *Path().glob(arguments.split()[-1])], check=True)
                monkeypatch.syspath_prepend(Path("site").absolute())
            else:
                status, _, error = command(arguments)
                assert status == 0, error
    assert re.fullmatch(r"\[\('날짜', [\d.]+\), \('금액', [\d.]+\)\]\n", capsys.readouterr().out)
