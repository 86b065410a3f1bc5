"""Writes docs/api.md from the docstrings of the public names."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import attrs

MODULES = "factorgraph", "factorgraph.models", "factorgraph.solvers", "factorgraph.studies"
RESULTS = {
    "factorgraph.ansatz.bethe": "BeliefResult",
    "factorgraph.ansatz.decoding": "MaxProductResult",
    "factorgraph.ansatz.survey_sweeps": "SurveyResult",
    "factorgraph.dense.fields": "DenseResult",
    "factorgraph.cavity.results": "EnsembleResult",
    "factorgraph.ansatz.glass": "OneRSBResult",
    "factorgraph.dense.phases": "StateResult",
    "factorgraph.solvers.exact": "ExactResult",
    "factorgraph.solvers.monte_carlo": "MonteCarloResult",
    "factorgraph.solvers.learning": "LearningResult",
    "factorgraph.solvers.search": "SearchResult",
}


def signature(thing):
    try:
        parameters = inspect.signature(thing).parameters.values()
    except ValueError:
        return ""
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return re.sub(r"=BeliefPropagation\(.*?\)", "=...", str(inspect.Signature(plain)))


def members(kind, inherited):
    """The public methods and properties that say what they do."""
    for name in sorted(dir(kind) if inherited else vars(kind)):
        member = inspect.getattr_static(kind, name)
        if not name.startswith("_") and (inspect.isroutine(member) or isinstance(member, property)):
            text = (inspect.getdoc(getattr(kind, name)) or "").replace("\n", " ").replace("  ", " ")
            called = signature(getattr(kind, name)) if callable(getattr(kind, name)) else ""
            if text:
                yield f"- `{name}{called}`: {text}"


def entry(name, thing, is_result=False):
    lines = [f"### {name}", ""]
    if is_result:
        lines += [f"Fields: {', '.join(f'`{field.name}`' for field in attrs.fields(thing))}.", ""]
    elif not (inspect.isclass(thing) and (issubclass(thing, BaseException) or inspect.isabstract(thing))):
        lines += [f"`{name}{signature(thing)}`", ""]
    lines += [inspect.getdoc(thing), ""]
    if inspect.isclass(thing) and (
        listed := list(members(thing, is_result or "solvers" in thing.__module__))
    ):
        lines += [*listed, ""]
    return lines


def reference():
    lines = ["# API reference", "", "`make api` generates this page from the docstrings.", ""]
    for module in map(import_module, MODULES):
        lines += [f"## {module.__name__}", ""]
        for name in sorted(module.__all__, key=str.lower):
            lines += [] if name.startswith("_") else entry(name, getattr(module, name))
    lines += ["## Results", ""]
    for module, name in RESULTS.items():
        lines += entry(name, getattr(import_module(module), name), is_result=True)
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
