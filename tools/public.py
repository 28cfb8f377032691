"""The package's public names, and what their docstrings say. The reference is made from this, and its tests read it."""

import inspect
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple

from sklearn.base import BaseEstimator

import spectral_ssnc as ssnc

PACKAGE = ssnc.__name__
# Public names that `ssnc.__all__` lacks: the graph networks, and the types that users are handed or derive from.
FURTHER_NAMES = {
    "estimators.base": "GraphClassifier",
    "estimators.cross_fitting": "HeldOut",
    "auto.node_data": "NodeData",
    "auto.data": "FoldData",
    "auto.explanation": "Explanation explain_nodes",
    "report.assessment": "Assessment ClassAssessment LabelSetAssessment NumberAssessment RankingAssessment summary",
    "blockmodel.model": "BlockModel",
    "blockmodel.propagation": "Beliefs",
    "evaluation": "Dataset Split duplicate_nodes "
    "GCNClassifier GATClassifier APPNPClassifier SGCClassifier train_network",
}
# Every estimator's entry shows these first and in full, wherever they are defined.
CONTRACT = ("fit", "predict", "predict_proba", "decision_function", "predict_interval", "score", "save")
# A constant cannot carry a docstring.
CONSTANTS = {
    "DEFAULT_VIEWS": """The views that `NodeClassifier` tries, as a tuple. Pass a shorter or a longer list as `views`.

        Examples
        --------
        >>> label_views = [view for view in ssnc.DEFAULT_VIEWS if isinstance(view, ssnc.LabelView)]
        >>> model = ssnc.NodeClassifier(views=label_views)
        >>> 0 < len(model.views) < len(ssnc.DEFAULT_VIEWS)
        True
        """,
    "PAPER_GRID": """The values that Vinas and Amini search, as a dict from each setting of a `Trial` to a tuple.

        Examples
        --------
        >>> ssnc.PAPER_GRID["matrix"]
        ('adjacency', 'laplacian')
        """,
}
PARAMETER_SECTIONS = ("Parameters", "Other Parameters", "Attributes")
RESULT_SECTIONS = ("Returns", "Yields")


class Item(NamedTuple):
    """One item of a section: `head : kind`, and the indented text under it."""

    head: str
    kind: str
    text: str

    @property
    def names(self) -> list[str]:
        return [name.strip(" *\\") for name in self.head.split(",")]


@dataclass(frozen=True)
class Docstring:
    """A docstring in NumPy's style."""

    introduction: str
    sections: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Docstring:
        introduction, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(text), flags=re.M)
        return cls(introduction.strip(), dict(zip(parts[::2], parts[1::2], strict=True)))

    @property
    def summary(self) -> str:
        first_paragraph = self.introduction.partition("\n\n")[0]
        return " ".join(first_paragraph.split())

    def items(self, *titles: str) -> list[Item]:
        body = "\n".join(self.sections.get(title, "") for title in titles)
        found = []
        for line, indented in re.findall(r"^(\S.*)((?:\n+ +.*)*)", body, flags=re.M):
            head, _, kind = line.partition(" : ")
            found.append(Item(head.strip(), kind.strip(), inspect.cleandoc(indented)))
        return found


@dataclass(frozen=True)
class Name:
    """A public function, class or constant, or a member of such a class."""

    name: str
    value: Any
    module: str  # where it is defined
    imported_from: str = PACKAGE
    owner: Name | None = None
    defined_by: type | None = None  # for a member: its owner's class, or the base that it is inherited from

    @property
    def full_name(self) -> str:
        if self.owner:
            return f"{self.owner.name}.{self.name}"
        return self.name

    @property
    def is_class(self) -> bool:
        return inspect.isclass(self.value)

    @property
    def is_property(self) -> bool:
        return isinstance(self.value, property | cached_property)

    @property
    def is_estimator(self) -> bool:
        return self.is_class and issubclass(self.value, BaseEstimator)

    @property
    def is_inherited(self) -> bool:
        return self.owner is not None and self.defined_by is not self.owner.value

    @property
    def text(self) -> str:
        """The docstring. A member that has none takes that of the member which it overrides."""
        if self.owner:
            versions = [getattr(base, self.name, None) for base in package_bases(self.owner.value)]
            return next((version.__doc__ for version in versions if version and version.__doc__), "")
        if not callable(self.value):
            return CONSTANTS.get(self.name, "")
        text = self.value.__doc__ or ""
        is_generated = text.startswith(f"{self.name}(")  # as a dataclass or a named tuple writes it
        return "" if is_generated else text

    @property
    def doc(self) -> Docstring:
        return Docstring.parse(self.text)

    @property
    def signature(self) -> inspect.Signature | None:
        """How it is called, less `self`; None if it is not called."""
        if not callable(self.value) or (self.is_class and issubclass(self.value, BaseException)):
            return None
        signature = inspect.signature(self.value)
        return signature.replace(parameters=[each for each in signature.parameters.values() if each.name != "self"])

    @property
    def inherited_parameters(self) -> list[Item]:
        """The parameters of a class that only the docstring of a base describes."""
        if not self.is_class or self.signature is None:
            return []
        described = {name for item in self.doc.items(*PARAMETER_SECTIONS) for name in item.names}
        left = set(self.signature.parameters) - described
        found = []
        for base in package_bases(self.value)[1:]:
            for item in Docstring.parse(base.__doc__ or "").items(*PARAMETER_SECTIONS):
                if left.issuperset(item.names):
                    found.append(item)
                    left.difference_update(item.names)
        return found

    @property
    def members(self) -> list[Name]:
        """The public methods and properties that the package gives a class, inherited ones included."""
        if not self.is_class:
            return []
        found: dict[str, Name] = {}
        for base in package_bases(self.value):
            for name, value in vars(base).items():
                is_member = inspect.isfunction(value) or isinstance(
                    value, classmethod | staticmethod | property | cached_property
                )
                if is_member and not name.startswith("_") and name not in found:
                    found[name] = Name(name, getattr(self.value, name), base.__module__, owner=self, defined_by=base)
        first = [found.pop(name) for name in CONTRACT if self.is_estimator and name in found]
        return [*first, *found.values()]


def package_bases(cls: type) -> list[type]:
    """A class and those of its bases that are ours, nearest first."""
    return [base for base in cls.__mro__ if base is cls or base.__module__.startswith(PACKAGE)]


def public_names() -> list[Name]:
    names = {name: Name(name, getattr(ssnc, name), ssnc._HOMES[name]) for name in ssnc.__all__}
    for path, listed in FURTHER_NAMES.items():
        module = import_module(f"{PACKAGE}.{path}")
        for name in listed.split():
            value = getattr(module, name)
            names.setdefault(name, Name(name, value, value.__module__, imported_from=module.__name__))
    return list(names.values())


def with_members(names: list[Name]) -> Iterator[Name]:
    """The names and their members; a member that several classes inherit comes once."""
    seen = set()
    for name in names:
        yield name
        for member in name.members:
            if (member.defined_by, member.name) not in seen:
                seen.add((member.defined_by, member.name))
                yield member


def omissions(name: Name) -> Iterator[str]:
    """What a docstring lacks. A property needs only a summary, and a method may rely on its class's example."""
    doc = name.doc
    if not doc.summary:
        yield "no summary"
    if name.is_property:
        return
    if name.signature is not None:
        yield from _parameter_omissions(name, name.signature)
        returns_nothing = name.is_class or name.signature.return_annotation in (None, "None")
        if not returns_nothing and not doc.items(*RESULT_SECTIONS):
            yield "no Returns"
    if name.owner is None and ">>>" not in doc.sections.get("Examples", ""):
        yield "no Examples"


def _parameter_omissions(name: Name, signature: inspect.Signature) -> Iterator[str]:
    items = name.doc.items(*PARAMETER_SECTIONS) + name.inherited_parameters
    described = {each for item in items if item.text for each in item.names}
    listed = {each for item in name.doc.items("Parameters") for each in item.names}
    strangers = listed - set(signature.parameters)
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD and strangers:  # the keywords are described one by one
            described.add(parameter.name)
            strangers = set()
    missing = [each for each in signature.parameters if each not in described and not each.startswith("_")]
    if missing:
        yield f"no description of {', '.join(missing)}"
    if strangers:
        yield f"describes {', '.join(sorted(strangers))}, which it does not take"
