import base64
import io
import json
import os
import re
import shlex
import shutil
import string
import subprocess
import sys
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from fontTools.ttLib import TTFont
from markdown_it import MarkdownIt
from openpyxl import load_workbook
from pypdf import PdfReader
from run_folders import predictions
from selenium import webdriver

import toolkit
from toolkit.report.exports import FORMATS
from toolkit.words import templates

ODD = {"날짜": "<b>날짜</b>", "율": "=1+1", "금액": "$x$ a|b [/red] `c` *d*"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, terms, tiny_lm):
    folder = tmp_path_factory.mktemp("odd")
    rows = terms.assign(label=terms["label"].map(ODD))
    rows.to_csv(folder / "it's $(data).csv", index=False)
    test = rows[::3].copy()
    test.iloc[0] = ["<r>등록일시 시작일시</r>", ODD["율"]]
    test.to_csv(folder / "test.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        return toolkit.run_recipe(
            data=folder / "it's $(data).csv",
            test=folder / "test.csv",
            methods="tfidf,ulmfit-plus",
            lm=tiny_lm,
            sizes="4,10,100,200",
            seeds=2,
            epochs=5,
            target=0.99,
            out=folder / "run",
        )


@pytest.fixture
def run(finished):
    return toolkit.Run(shutil.copytree(finished.folder, "run"))


def test_both_languages_have_every_template_with_the_same_values():
    def fields(language):
        return {
            (section, key): {name for _, name, *_ in string.Formatter().parse(text) if name}
            for section, texts in templates(language).items()
            for key, text in texts.items()
        }

    assert fields("ko") == fields("en")


def test_the_numbers_are_the_results_at_the_labels_really_used(run):
    report = json.loads(toolkit.write_report(run, format="json")[0].read_bytes())
    scores = pd.DataFrame(report["scores"])
    for metric in ("macro_f1", "accuracy"):
        expected = run.results.groupby(["method", "n_train"], sort=False)[metric].mean()
        assert scores.query("metric == @metric")["value"].tolist() == pytest.approx(list(expected))
    assert (scores["low"] <= scores["value"] + 1e-9).all() and (scores["high"] <= 1 + 1e-9).all()
    assert sorted(set(scores["per_class"])) == [
        4,
        10,
        sum(n["pool"] for n in run.record.classes.values()) / 3,
    ]
    assert "draws the same rows: 200." in " ".join(report["notes"])
    assert report["answer"][0].startswith("Use ") and run.answer.startswith("Use ")
    before, after = report["methods"][1]["details"]["perplexity"]
    assert after < before
    assert report["suspects"][0]["row"] == 2


def test_report_never_imports_torch_and_opens_with_the_answer(run):
    line = [sys.executable, "-X", "importtime", "-m", "toolkit", "report", run.folder]
    done = subprocess.run([*line, "--format", ",".join(FORMATS)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)
    assert done.stdout.startswith("Use ")
    assert ODD["금액"] in done.stdout
    assert (run.folder / "report.png").read_bytes().startswith(b"\x89PNG")
    assert ElementTree.parse(run.folder / "report.svg").getroot().tag.endswith("svg")


def test_labels_stay_text_in_every_format(run):
    page, markdown, book, pdf = toolkit.write_report(run, format="html,md,xlsx,pdf")
    rendered = MarkdownIt("js-default", {"html": True}).render(markdown.read_text("utf-8"))
    printed = "".join(page.extract_text() for page in PdfReader(pdf).pages)
    cells = [cell for sheet in load_workbook(book) for row in sheet.iter_rows() for cell in row]
    for text in [*ODD.values(), "<r>등록일시 시작일시</r>"]:
        assert f">{escape(text)}</td>" in page.read_text("utf-8")
        assert f">{escape(text)}</td>" in rendered
        assert "".join(text.split()) in "".join(printed.split())
        assert {cell.data_type for cell in cells if cell.value == text} == {"s"}
    assert "\\$x\\$" in markdown.read_text("utf-8")
    pictures = re.findall(r'<img src="([^"]+)"', rendered)
    assert len(pictures) == 3 and all((run.folder / name).exists() for name in pictures)


def test_the_korean_page_stands_alone_with_its_font(run):
    page = toolkit.write_report(run, lang="ko")[0].read_text("utf-8")
    assert "모델을 권합니다" in page and " the " not in page.partition("<body>")[2]
    assert set(re.findall(r'(?:src="|href="|url\()(#|\w+)', page)) == {"data", "#"}
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"woff;base64,([^)]+)", page)[1])))
    assert set(map(ord, re.findall("[가-힣]", page))) <= set(font.getBestCmap())
    assert escape(page) in run._repr_html_()


def test_the_reports_command_repeats_the_run(run, command):
    line = json.loads(toolkit.write_report(run, format="json")[0].read_bytes())["command"]
    assert command(shlex.join([*shlex.split(line)[1:], "--out", "again"]))[0] == 0
    assert predictions(toolkit.Run("again")) == predictions(run)


def test_damaged_predictions_are_named(run, command):
    path = run.folder / "predictions" / "tfidf-4-0.csv"
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:-1]))
    code, _, error = command("report run")
    assert code == 2 and "tfidf-4-0.csv or split/test.csv is missing or damaged" in error


def test_the_page_in_a_browser_on_a_phone(run):
    programs = [shutil.which(name) for name in ("chromium", "chromedriver")]
    if not all(programs):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = programs[0]
    flags = "headless disable-gpu disable-quic disable-background-networking no-first-run "
    flags += "disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    metrics = {"width": 375, "height": 740, "touch": False}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": metrics})
    with webdriver.Chrome(options, webdriver.ChromeService(programs[1])) as browser:
        browser.get(Path(run.report).absolute().as_uri())
        ask = browser.execute_script
        assert ask("return document.documentElement.scrollWidth") <= 375
        assert ask("return document.querySelector('.lead').getBoundingClientRect().bottom") < 740
        assert ask("return document.querySelectorAll('b, script').length") == 0
        assert ask("return performance.getEntriesByType('resource').length") == 0
        assert ask("return [...document.images].every(image => image.naturalWidth > 0)")
        assert ask("return [...document.fonts].map(font => font.status)") == ["loaded"]
        point = browser.find_element("css selector", ".point use")
        ask("arguments[0].scrollIntoView({block: 'center'})", point)
        webdriver.ActionChains(browser).move_to_element(point).perform()
        hint = ask("return document.querySelector('.point:hover title').textContent")
        assert re.fullmatch(r".+, 4 labels per class: [\d.]+ \(.+\)", hint)
