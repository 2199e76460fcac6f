"""The report's sections, in order."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import PurePath

import pandas as pd

from toolkit.analysis.findings import Findings
from toolkit.analysis.theory import PRIOR_DEVIATION
from toolkit.report import charts, numbers, tables
from toolkit.report.command import commands_for
from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Picture, Table
from toolkit.report.next_step import next_command
from toolkit.report.opening import automation_lines
from toolkit.report.sentences import Sentences
from toolkit.system import printable
from toolkit.words import Words

_LONGEST_LINE = 2000


def outline(found: Findings, words: Words, *, summary: bool = False) -> Document:
    """The `summary` is the first screen alone."""
    say, data = Sentences(found, words), found.record.recipe.data
    name = "/".join(PurePath(data[0]).parts[-2:]) if data else words("word.demo")
    blocks: list[Block] = [
        Paragraph(words("title.subject", data=name, classes=len(found.pool_rows)), "quiet"),
        *(Paragraph(line, "warning") for line in say.warnings()),
    ]
    sections = (
        [_answer, _details, _scores, _comparison, _fit, _classes, _cost] if found.curves else []
    )
    sections += [_basis, _every_class, _theory] if found.curves else [_basis]
    for section in sections[: 1 if summary else None]:
        blocks += section(found, say, words)
    return Document(words("title.report"), words.language, list(map(_printable, blocks)))


def _answer(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    if lines := say.answer():
        yield Paragraph(lines[0], "lead")
        yield Bullets(lines[1:])
    yield Paragraph(say.sureness(), "quiet")
    yield Picture("curves", words("caption.curves"), partial(charts.curves, found, words))
    if command := next_command(found):
        yield Paragraph(words("word.next"))
        yield Paragraph(command, "code")


def _details(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    if lines := say.details():
        yield Heading(words("title.details"))
        yield Bullets(lines)
    if found.automation:
        yield Heading(words("title.automation"))
        yield Bullets(automation_lines(found.automation, len(found.test), words))
        yield Paragraph(words("caption.automation", model=found.in_focus.model), "quiet")


def _every_class(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    yield Heading(words("title.every_class"))
    yield tables.classes(found, words)


def _scores(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    for metric in found.metrics:
        yield Heading(words("title.scores", metric=words(f"word.{metric}")))
        yield from tables.scores(found.curves_in(metric), words)
    yield Heading(words("title.rows_to_label"))
    yield from tables.rows_to_label(found, words)
    if lines := say.others():
        yield Heading(words("title.others"))
        yield Bullets(lines)
    yield Paragraph(words("caption.plateau", within=f"{100 * found.threshold:g}"), "quiet")


def _comparison(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    if found.reference and found.comparisons:
        yield Heading(words("title.comparison"))
        yield tables.comparisons(found, words)
        yield Paragraph(words("caption.comparison", count=len(found.comparisons)), "quiet")


def _fit(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    yield Heading(words("title.fit"))
    yield tables.diagnoses(found, words)
    yield from map(Paragraph, say.advice())
    several = any(one.diagnosis.shared_error is not None for one in found.methods.values())
    yield Paragraph(words("caption.fit" if several else "caption.fit_one_draw"), "quiet")


def _classes(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    curve = found.in_focus
    size = numbers.size(curve.points[-1].per_class)
    yield Heading(words("title.classes", model=curve.model, size=size))
    weak = found.classes.label_next
    yield Paragraph(words("advice.label_next", labels=weak) if weak else words("advice.even"))
    yield Picture("confusion", words("caption.confusion"), partial(charts.confusion, found, words))
    if (pairs := tables.confused_pairs(found, words)).rows:
        yield pairs
    yield Heading(words("title.suspects"))
    if (suspects := found.suspects) is None or suspects.empty:
        yield Paragraph(words("advice.no_judges" if suspects is None else "advice.no_suspects"))
    else:
        yield Paragraph(words("advice.suspects"))
        yield tables.suspects(suspects, found.record.test_unit, words)


def _cost(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    yield Heading(words("title.cost"))
    yield tables.costs(found, words)
    yield Paragraph(words("caption.cost"), "quiet")
    if not (schedules := tables.schedules(found, words)).rows:
        return
    yield Heading(words("title.training"))
    staged = [method for method in found.methods.values() if "perplexity" in method.details]
    for method in staged:
        before, after = method.details["perplexity"]
        yield Paragraph(words("basis.perplexity", model=method.model, before=before, after=after))
    yield schedules
    yield Paragraph(words("caption.schedules"), "quiet")
    if staged:
        shown = next((method for method in staged if method.method == "ulmfit"), staged[0])
        draw = partial(charts.rates, shown.details["rates"], words)
        yield Picture("rates", words("caption.rates", model=shown.model), draw)


def _theory(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    yield Heading(words("title.theory"))
    yield tables.theory(found, words)
    yield Paragraph(words("caption.need", within=f"{100 * found.threshold:g}"), "quiet")
    if gaps := [one.pac_bayes_gap for one in found.methods.values() if one.pac_bayes_gap]:
        yield Paragraph(words("caption.bound", deviation=PRIOR_DEVIATION), "quiet")
        yield Paragraph(words("caption.empty_bound" if min(gaps) >= 1 else "caption.loose_bound"))


def _basis(found: Findings, say: Sentences, words: Words) -> Iterator[Block]:
    record = found.record
    read = found.results.get("n_unlabeled", pd.Series([1])).any()
    source = record.recipe.unlabeled if read else "none"
    hardware = dict.fromkeys(found.results.get("hardware", [record.hardware]))
    versions = ", ".join(f"{name} {version}" for name, version in record.versions.items())
    yield Heading(words("title.basis"))
    yield Bullets(
        [
            say.split(),
            words(f"basis.unlabeled_{source if source in ('pool', 'none') else 'file'}"),
            *say.reading(),
            *say.notes(),
            f"{'; '.join(hardware)}. {versions}.",
        ]
    )
    yield Paragraph(words("basis.repeat"))
    yield from (Paragraph(line, "code") for line in commands_for(found))


def _printable(block: Block) -> Block:
    match block:
        case Table():
            return replace(block, rows=[list(map(numbers.plain, row)) for row in block.rows])
        case Bullets():
            return Bullets([numbers.plain(item, _LONGEST_LINE) for item in block.items])
        case Paragraph(style="code"):  # its spaces are part of a path
            return replace(block, text=printable(block.text))
        case Paragraph() | Heading():
            return replace(block, text=numbers.plain(block.text, _LONGEST_LINE))
    return block
