"""Writes the reference into the folder that Quarto is about to render: the API, the commands, and an index of names.

Quarto runs this before each build, in `_proc/`, so no copy is kept that could grow stale.
"""

import inspect
import json
import re
import reprlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import typer
from public import CONTRACT, PACKAGE, RESULT_SECTIONS, Item, Name, public_names

from spectral_ssnc._modidx import d as module_index
from spectral_ssnc.cli import app
from spectral_ssnc.estimators.base import GraphClassifier


class Chapter(NamedTuple):
    page: str
    title: str


GRAPHS = Chapter("api_graphs", "Graphs")
ESTIMATORS = Chapter("api_estimators", "Estimators")
FILES = Chapter("api_files", "Files")
ASSESSING = Chapter("api_assessing", "Assessing a model")
VIEWS = Chapter("api_views", "Views of your own")
BLOCK_MODEL = Chapter("api_block_model", "The block model")
FILTERS = Chapter("api_filters", "Spectral filters")
EVALUATION = Chapter("api_evaluation", "Evaluation")
CHAPTERS = (GRAPHS, ESTIMATORS, FILES, ASSESSING, VIEWS, BLOCK_MODEL, FILTERS, EVALUATION)
CHAPTER_OF_SUBPACKAGE = {
    "graphs": GRAPHS,
    "estimators": ESTIMATORS,
    "io": FILES,
    "report": ASSESSING,
    "auto": VIEWS,
    "blockmodel": BLOCK_MODEL,
    "spectral": FILTERS,
    "evaluation": EVALUATION,
}
SECTIONS_OF_ITEMS = ("Parameters", "Other Parameters", "Attributes", "Raises", "Warns", *RESULT_SECTIONS)
# What all estimators inherit besides the contract is described once, with their base.
SHARED_HELPERS = {
    (member.defined_by, member.name): member
    for member in Name(GraphClassifier.__name__, GraphClassifier, GraphClassifier.__module__).members
    if member.name not in CONTRACT
}
SIGNATURE_WIDTH = 100  # a longer signature gets one line for each parameter
VALUE = reprlib.Repr()  # a default that is long is cut short
VALUE.maxstring = VALUE.maxother = 60
VALUE.maxtuple = VALUE.maxlist = 12


def chapter_of(name: Name) -> Chapter:
    name = name.owner or name
    chapter = CHAPTER_OF_SUBPACKAGE[name.module.split(".")[1]]
    if name.is_estimator and chapter != EVALUATION:
        return ESTIMATORS
    return chapter


def address(name: Name) -> str:
    return f"{chapter_of(name).page}.html#{name.full_name}"


def source_address(name: Name) -> str:
    """The place in a notebook's page that defines a name; for a constant, the page."""
    symbols = module_index["syms"][name.module]
    page = next(iter(symbols.values()))[0].partition("#")[0]
    if callable(name.value):
        return f"{page}#{name.name.lower()}"
    return page


def as_written(name: Name) -> str:
    """The name as a user writes it, after `import spectral_ssnc as ssnc`."""
    if name.owner:
        return name.full_name
    return f"{name.imported_from.replace(PACKAGE, 'ssnc')}.{name.name}"


def is_reached_by_attribute(name: Name) -> bool:
    return name.imported_from.count(".") <= 1  # the package loads its subpackages on demand, but not their modules


# The API


def parameter_text(parameter: inspect.Parameter) -> str:
    """Without its annotation: the docstring gives the type in words."""
    text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    if parameter.default is parameter.empty:
        return text
    return f"{text}={getattr(parameter.default, '__name__', None) or VALUE.repr(parameter.default)}"


def call_text(callee: str, signature: inspect.Signature) -> str:
    parts: list[str] = []
    for parameter in signature.parameters.values():
        is_after_star = any(part.startswith("*") for part in parts)
        if parameter.kind is parameter.KEYWORD_ONLY and not is_after_star:
            parts.append("*")
        parts.append(parameter_text(parameter))
    line = f"{callee}({', '.join(parts)})"
    if len(line) <= SIGNATURE_WIDTH:
        return line
    return "\n".join([f"{callee}(", *(f"    {part}," for part in parts), ")"])


def usage(name: Name) -> str:
    lines = []
    text = as_written(name)
    if not is_reached_by_attribute(name):
        lines.append(f"from {name.imported_from} import {name.name}\n")
        text = name.name
    if name.signature is not None:
        text = call_text(text, name.signature)
    return "\n".join(["```python", *lines, text, "```"])


def definition(term: str, text: str) -> str:
    indented = text.replace("\n", "\n    ")
    return f"{term}\n:   {indented}"


def escaped(text: str) -> str:
    """Plain text as Markdown."""
    return re.sub(r"([\\`*_{}\[\]<>$|'\"@~^-])", r"\\\1", text)


def item_text(item: Item, is_named: bool) -> str:
    """Under Returns and Raises, a head that stands alone is a type and not a name."""
    if is_named or item.kind:
        term = f"**{escaped(item.head)}** [{escaped(item.kind).replace(escaped('`'), '')}]{{.kind}}"
    elif item.text:
        term = f"[{escaped(item.head).replace(escaped('`'), '')}]{{.kind}}"
    else:
        return item.head
    return definition(term, item.text or "&nbsp;")


def examples_text(body: str) -> str:
    """Each paragraph that starts with a prompt is code."""
    paragraphs = []
    for paragraph in body.strip().split("\n\n"):
        prose, prompt, code = paragraph.partition(">>>")
        paragraphs.append(prose)
        if prompt:
            paragraphs.append(f"```python\n{prompt}{code}\n```")
    return "\n\n".join(paragraphs)


def sections(name: Name) -> Iterator[str]:
    doc = name.doc
    inherited = name.inherited_parameters
    titles = list(doc.sections)
    if inherited and "Parameters" not in titles:
        titles.insert(0, "Parameters")
    for title in titles:
        yield f"::: {{.rubric}}\n{title}\n:::"
        if title in SECTIONS_OF_ITEMS:
            items = doc.items(title)
            if title == "Parameters":
                items += inherited
            is_named = title.endswith(("Parameters", "Attributes"))
            yield from (item_text(item, is_named) for item in items)
        elif title == "Examples":
            yield examples_text(doc.sections[title])
        else:
            yield doc.sections[title]


def link(name: Name, text: str) -> str:
    return f"[`{text}`]({address(name)})"


def shown_members(name: Name) -> list[Name]:
    """An estimator repeats the contract's methods in full, and only names the helpers that all share."""
    if not name.is_estimator or name.value is GraphClassifier:
        return name.members
    return [member for member in name.members if (member.defined_by, member.name) not in SHARED_HELPERS]


def entry(name: Name) -> Iterator[str]:
    yield f"## {escaped(name.name)} {{#{name.full_name}}}"
    yield usage(name)
    yield name.doc.introduction
    yield from sections(name)
    yield f"[Source]({source_address(name)}){{.source}}"

    shown = shown_members(name)
    properties = [member for member in shown if member.is_property]
    if properties:
        yield "::: {.rubric}\nProperties\n:::"
    for member in properties:
        yield definition(f"[**{escaped(member.name)}**]{{#{member.full_name}}}", member.doc.introduction or "&nbsp;")

    for member in shown:
        if not member.is_property:
            yield f"### {escaped(member.name)} {{#{member.full_name}}}"
            yield usage(member)
            yield member.doc.introduction
            yield from sections(member)

    helpers = [SHARED_HELPERS[each.defined_by, each.name] for each in name.members if each not in shown]
    if helpers:
        yield f"`{name.name}` also has {', '.join(link(helper, helper.name) for helper in helpers)}."


def front_matter(**fields: Any) -> str:
    return "\n".join(["---", *(f"{key}: {json.dumps(value)}" for key, value in fields.items()), "---"])


def in_chapter(chapter: Chapter, names: list[Name]) -> list[Name]:
    """The automatic estimators lead their chapter, and what all estimators share ends it."""
    chosen = [name for name in names if chapter_of(name) == chapter]
    if chapter == ESTIMATORS:
        chosen.sort(key=lambda name: (".auto." not in name.module, ".estimators." in name.module))
    return chosen


def chapter_page(chapter: Chapter, names: list[Name]) -> Iterator[str]:
    yield front_matter(title=chapter.title, order=CHAPTERS.index(chapter) + 1, toc=True, **{"body-classes": "api"})
    for name in in_chapter(chapter, names):
        yield from entry(name)


def overview_page(names: list[Name]) -> Iterator[str]:
    yield front_matter(title="All names", description="The Python interface", **{"body-classes": "overview"})
    yield (
        "The examples assume `import numpy as np`, `import pandas as pd` and `import spectral_ssnc as ssnc`, "
        "and the tests run them all. For the shell, see [the commands](commands.html)."
    )
    for chapter in CHAPTERS:
        yield f"## {chapter.title}"
        rows = [
            f"| {link(name, name.name)} | {name.doc.summary.replace('|', '&#124;')} |"
            for name in in_chapter(chapter, names)
        ]
        yield "\n".join(["| | |", "|---|---|", *rows])


# The commands


def command_entry(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    yield f"## ssnc {name} {{#{name}}}"
    yield f"```default\nssnc {name} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield escaped(inspect.cleandoc(command.help or ""))
    groups: dict[str, list[str]] = {}
    for parameter in command.params:
        if not parameter.hidden:
            flags, text = parameter.get_help_record(context)
            title = parameter.rich_help_panel or f"{parameter.param_type_name.capitalize()}s"
            groups.setdefault(title, []).append(definition(f"`{flags}`", escaped(text.replace("\\[", "["))))
    for title, definitions in groups.items():
        yield f"::: {{.rubric}}\n{title}\n:::"
        yield from definitions
    yield escaped(command.epilog or "")


def commands() -> dict[str, Any]:
    return typer.main.get_command(app).commands


def commands_page() -> Iterator[str]:
    description = "Every command of `ssnc`, with all its options"
    yield front_matter(title="Commands", description=description, toc=True, **{"body-classes": "api commands"})
    yield (
        "`ssnc COMMAND --help` prints the same. [Your own files](own_files.html) is a tutorial, "
        "and [Reading a graph](reading.html) gives the rules by which files are read."
    )
    for name, command in commands().items():
        yield from command_entry(name, command)


# The index, which links.lua and search.html read


def definitions_per_name() -> Counter[str]:
    """How many modules define each name."""
    return Counter(
        symbol.removeprefix(f"{module}.") for module, symbols in module_index["syms"].items() for symbol in symbols
    )


def index(everything: list[Name]) -> Iterator[dict[str, Any]]:
    """A name is ambiguous if it is also an ordinary word, as `sweep` is, or if another module uses it too."""
    counts = definitions_per_name()
    for name in everything:
        is_word = name.full_name.isalpha() and name.full_name.islower()
        yield {
            "name": name.full_name,
            "written": as_written(name),
            "href": address(name),
            "chapter": chapter_of(name).title,
            "summary": name.doc.summary.replace("`", ""),
            "home": source_address(name.owner or name).partition("#")[0],
            "ambiguous": is_word or counts[name.full_name] > 1,
        }
    for name, command in commands().items():
        yield {
            "name": f"ssnc {name}",
            "written": f"ssnc {name}",
            "href": f"commands.html#{name}",
            "chapter": "Commands",
            "summary": (command.help or "").partition("\n")[0],
            "home": "commands.html",
            "ambiguous": False,
        }


def write_reference(folder: Path) -> None:
    names = public_names()
    ordered = [name for chapter in CHAPTERS for name in in_chapter(chapter, names)]  # the order of search results
    everything = [each for name in ordered for each in (name, *shown_members(name))]
    pages = {chapter.page: chapter_page(chapter, names) for chapter in CHAPTERS}
    pages["api"] = overview_page(names)
    pages["commands"] = commands_page()
    for page, blocks in pages.items():
        (folder / f"{page}.qmd").write_text("\n\n".join(blocks) + "\n", encoding="utf-8")
    (folder / "names.json").write_text(json.dumps(list(index(everything))), encoding="utf-8")


if __name__ == "__main__":
    write_reference(Path.cwd())
