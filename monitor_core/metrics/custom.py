"""Users' metrics: expressions over other metrics, and values that Python functions gave."""

from __future__ import annotations

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from monitor_core.metrics.metric import Metric, UndefinedError
from monitor_core.summary.outcomes import Outcomes

FUNCTIONS = {
    "abs": abs,
    "min": min,
    "max": max,
    "sqrt": math.sqrt,
    "exp": math.exp,
    "log": math.log,
    "log2": math.log2,
    "log10": math.log10,
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_NODES = (ast.BinOp, ast.UnaryOp, ast.Call, ast.Name, ast.Load, *_OPERATORS)
_MOST_NODES = 300
# `for` and `macro[f1]` are not Python names, so every metric's name is swapped for a placeholder before parsing.
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*(?:\[\s*\w+\s*\])?")


class Expression:
    """A formula that reaches metrics, numbers, arithmetic and FUNCTIONS, and nothing else."""

    def __init__(self, text: str, find: Callable[[str], Metric], unusable: Callable[[str], str | None]) -> None:
        self._find = find
        self._unusable = unusable
        self.names: list[str] = []
        try:
            self._tree = ast.parse(_NAME.sub(self._placeholder, " ".join(text.split())), mode="eval").body
        except SyntaxError:
            raise ValueError(f"{text!r} is not an expression. Write it like 'rmse / mae'.") from None
        nodes = list(ast.walk(self._tree))
        if len(nodes) > _MOST_NODES:
            raise ValueError(f"{text[:40]!r}... is too long. Split it into several metrics.")
        if not all(map(_allowed, nodes)):
            raise ValueError(f"{text!r} may hold only metrics, numbers, + - * / ** and {', '.join(FUNCTIONS)}.")

    def _placeholder(self, match: re.Match[str]) -> str:
        if match[0] in FUNCTIONS and match.string[match.end() :].lstrip().startswith("("):
            return match[0]
        self.names.append(match[0].replace(" ", ""))
        return f"_{len(self.names) - 1}"

    def __call__(self, outcomes: Outcomes) -> float:
        return self.evaluate(lambda metric: metric.apply(outcomes))

    def evaluate(self, operand: Callable[[Metric], tuple[float | None, str | None]]) -> float:
        """`operand` gives each metric's value, or the reason why it has none."""
        from simpleeval import SimpleEval

        values = {}
        for index, name in enumerate(self.names):
            value, reason = (None, why) if (why := self._unusable(name)) else operand(self._find(name))
            if value is None:
                raise UndefinedError(f"{name} is undefined: {reason}")
            values[f"_{index}"] = value
        try:
            return float(SimpleEval(_OPERATORS, FUNCTIONS, values).eval("", previously_parsed=self._tree))
        except (ArithmeticError, ValueError, TypeError) as error:
            raise UndefinedError(str(error)) from None


def _allowed(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.Call):
        return isinstance(node.func, ast.Name) and node.func.id in FUNCTIONS
    return isinstance(node, _NODES)


def expression_metric(name: str, expression: Expression, traits: Mapping[str, Any]) -> Metric:
    return Metric(name, "performance", expression, custom=True, **traits)


def function_metric(name: str, traits: Mapping[str, Any]) -> Metric:
    """The engine calls the function, since only it has the rows; the metric reads what came back."""

    def formula(outcomes: Outcomes) -> float:
        result = outcomes.functions.get(name, "the rows were not available")
        if isinstance(result, str):
            raise UndefinedError(result)
        return result

    return Metric(name, "performance", formula, custom=True, **traits)
