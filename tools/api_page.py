"""Prints the site's API page, from the signatures and docstrings of the package's public names."""

import inspect
import re
from collections.abc import Iterator
from typing import Any

import spectral_ssnc as ssnc
from spectral_ssnc import evaluation
from spectral_ssnc._modidx import d as index
from spectral_ssnc.auto.data import FoldData, NodeData
from spectral_ssnc.blockmodel.model import BlockModel
from spectral_ssnc.blockmodel.propagation import Beliefs
from spectral_ssnc.estimators.base import GraphClassifier
from spectral_ssnc.io.options import Options
from spectral_ssnc.report.assessment import Assessment

CHAPTERS = {
    "Graphs": ("graphs.",),
    "Classifiers": ("estimators.", "classifier"),
    "Views of your own": ("auto.",),
    "Files": ("io.",),
    "Assessing a model": ("report.",),
    "The block model": ("blockmodel.",),
    "Spectral filters": ("spectral.",),
    "Evaluation": ("evaluation.",),
}
RETURNED = [
    GraphClassifier,
    NodeData,
    FoldData,
    Options,
    Assessment,
    BlockModel,
    Beliefs,
    evaluation.Dataset,
    evaluation.Split,
]
BASELINES = "GCNClassifier GATClassifier APPNPClassifier SGCClassifier train_network duplicate_nodes"


def call(name: str, symbol: Any) -> str:
    """A signature without annotations, which the linked source shows."""
    if inspect.isclass(symbol) and issubclass(symbol, Warning):
        return name
    parameters = [each.replace(annotation=each.empty) for each in inspect.signature(symbol).parameters.values()]
    text = str(inspect.Signature([each for each in parameters if each.name != "self"]))
    return name + re.sub(r"<(?:built-in method|function) (\w+).*?>", r"\1", text)


def prose(symbol: Any) -> str:
    """A NumPy-style docstring as Markdown."""
    text, *sections = re.split(r"^(\w+)\n-+\n", inspect.cleandoc(symbol.__doc__ or ""), flags=re.M)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        text += f"\n\n*{title}*\n\n"
        for head, details in re.findall(r"^(\S.*)((?:\n    .*)*)", body, flags=re.M):
            names, _, kind = head.partition(" : ")
            text += f"- `{names}`{f' ({kind})' * bool(kind)}{':' * bool(details)} {' '.join(details.split())}\n"
    return "" if text.startswith(f"{getattr(symbol, '__name__', '')}(") else text


def entry(symbol: Any) -> Iterator[str]:
    name, links = symbol.__name__, index["syms"][symbol.__module__]
    yield f"### {name}\n\n```python\n{call(name, symbol)}\n```\n\n{prose(symbol)}\n"
    members = []
    for member, value in vars(symbol).items() if inspect.isclass(symbol) else ():
        is_method = inspect.isfunction(value) or isinstance(value, classmethod)
        if (
            not member.startswith("_")
            and not member.endswith("_request")
            and (is_method or "property" in type(value).__name__)
        ):
            shown = call(member, getattr(symbol, member)) if is_method else member
            members.append(f"- `.{shown}` {' '.join(prose(value).split())}")
    if members:
        yield from ("*Methods and properties*\n", *members)
    yield f"\n[Derivation and source]({links[f'{symbol.__module__}.{name}'][0]})\n"


def page() -> Iterator[str]:
    yield "---\ntitle: API\nsubtitle: Every public name\ncode-overflow: wrap\n---\n"
    yield "Write `import spectral_ssnc as ssnc`. The graph networks and their helpers are in `ssnc.evaluation`."
    yield "For the command, see [`ssnc`](cli.html).\n"
    public = [getattr(ssnc, name) for name in ssnc.__all__] + [getattr(evaluation, name) for name in BASELINES.split()]
    left = [symbol for symbol in RETURNED + public if callable(symbol)]
    for title, marks in CHAPTERS.items():
        yield f"## {title}\n"
        for symbol in [each for each in left if any(mark in each.__module__.partition(".")[2] for mark in marks)]:
            left.remove(symbol)
            yield from entry(symbol)
    if left:
        raise LookupError(f"No chapter takes {left}.")


if __name__ == "__main__":
    print("\n".join(page()))
