"""Arithmetic and conditions on a table's columns, written as in Python but never run as code.

The text is parsed, and only the nodes and functions listed here have a meaning. A condition is
true (1), false (0) or undecided (½), as it is for a missing value, so "and" is the least of its
parts, "or" the greatest, and "not" one less it.
"""

import ast
import operator
import re
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import error_columns, resolve
from grbmix.catalogs.columns import measured
from grbmix.catalogs.uncertainty import in_quadrature
from grbmix.models.checks import GrbmixError
from grbmix.tables.cells import Limit, Measurements

UNDECIDED = 0.5
MAX_LENGTH = 2000

_ARITHMETIC: dict[type, Callable] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive},
}
_COMPARISONS: dict[type, Callable] = {
    **{ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge},
    **{ast.Eq: operator.eq, ast.NotEq: operator.ne},
}
_FUNCTIONS = {"log10": np.log10, "ln": np.log, "exp": np.exp, "sqrt": np.sqrt, "abs": np.abs}
_WORDS = {"&": " and ", "|": " or ", "~": " not "}
_SPECIAL = re.compile(r"""'[^']*'|"[^"]*"|`[^`]*`|&&?|\|\|?|~""")
_FAR = 1e30
_ALLOWED = (
    "use columns, numbers, 'text', + - * / ** %, comparisons, in, and, or, not, "
    f"{', '.join(_FUNCTIONS)} and known"
)


class _Expression:
    def __init__(self, table: Catalogue, text: str) -> None:
        self.table, self.text = table, text
        self._quoted: dict[str, str] = {}
        self._cells: dict[str, Measurements] = {}
        if len(text) > MAX_LENGTH:
            raise GrbmixError(f"an expression may have {MAX_LENGTH} characters, not {len(text):,}")
        try:
            self.tree = ast.parse(_SPECIAL.sub(self._as_python, text).strip(), mode="eval").body
        except (SyntaxError, ValueError, MemoryError):
            raise self._refusal("write == for equality, and `T90 (s)` in backticks") from None

    def _as_python(self, found: re.Match) -> str:
        """& and | become words, so that they bind more loosely than comparisons, as in pandas."""
        if not found[0].startswith("`"):
            return _WORDS.get(found[0][0], found[0])
        self._quoted[name := f"_quoted_{len(self._quoted)}"] = found[0][1:-1]
        return f" {name} "

    def _refusal(self, advice: str) -> GrbmixError:
        return GrbmixError(f"cannot read {self.text!r}: {advice}")

    def label(self, node: ast.Name) -> str:
        return resolve(self.table, self._quoted.get(node.id, node.id))

    def labels(self, *nodes: ast.expr) -> list[str]:
        """The columns of numbers in these parts."""
        parts = [part for node in nodes for part in ast.walk(node)]
        called = [part.func for part in parts if isinstance(part, ast.Call)]
        found = [self.label(x) for x in parts if isinstance(x, ast.Name) and x not in called]
        return list(filter(self.table.holds_numbers, dict.fromkeys(found)))

    def cells(self, label: str) -> Measurements:
        if label not in self._cells:
            self._cells[label] = measured(self.table, label, error_columns(self.table, label))
        return self._cells[label]

    def number(self, node: ast.expr, moved: Mapping[str, np.ndarray]) -> Any:
        """The value, with `moved` in place of some columns. A limit counts as its number."""
        match node:
            case ast.Constant(value=int() | float() as value):
                return np.float64(value)
            case ast.Name():
                label = self.label(node)
                if self._is_text(node):
                    raise self._refusal(f"column {label} holds text: compare it with 'text'")
                cells = self.cells(label)
                return moved.get(label, np.where(cells.limit == Limit.ROUGH, np.nan, cells.value))
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self.number(left, moved), self.number(right, moved))
            case ast.UnaryOp(op, operand) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](self.number(operand, moved))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](self.number(argument, moved))
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not()):
                truth = self.truth(node)
                return np.where(truth == UNDECIDED, np.nan, truth)
        raise self._refusal(_ALLOWED)

    def _words(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str() | bool() as value):
                return str(value)
            case ast.Name():
                return self.table.text(self.label(node)).replace("", np.nan)
        raise self._refusal("compare 'text' with a column")

    def _is_text(self, node: ast.expr) -> bool:
        if isinstance(node, ast.Name):
            label = self.label(node)
            return not self.table.holds_numbers(label) and self.table.series(label).notna().any()
        return isinstance(node, ast.Constant) and isinstance(node.value, str)

    def _compared(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        if isinstance(op, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple | ast.Set):
            found = reduce(np.maximum, (self._compared(left, ast.Eq(), x) for x in right.elts), 0)
            return found if isinstance(op, ast.In) else 1 - found
        if type(op) not in _COMPARISONS:
            raise self._refusal(_ALLOWED)

        def holds(first: Any, second: Any) -> np.ndarray:
            missing = pd.isna(first) | pd.isna(second)
            return np.where(missing, UNDECIDED, _COMPARISONS[type(op)](first, second))

        if self._is_text(left) or self._is_text(right):
            return holds(self._words(left), self._words(right))
        truth = holds(self.number(left, {}), self.number(right, {}))
        limits = np.zeros(len(self.table), dtype=int)
        for label in self.labels(left, right):
            if (sides := self.cells(label).sides).any():
                # A limit decides only what is so both just beyond it and far beyond it.
                value, limits = self.cells(label).value, limits + np.abs(sides)
                near = value + sides * 1e-9 * np.abs(value)
                far = np.where((sides < 0) & (value > 0), 1 / _FAR, sides * _FAR)
                ends = [{label: np.where(sides, end, value)} for end in (near, far)]
                near, far = (holds(self.number(left, x), self.number(right, x)) for x in ends)
                decided = (near == far) & (limits == 1) & (not isinstance(op, ast.Eq | ast.NotEq))
                truth = np.where(sides, np.where(decided, near, UNDECIDED), truth)
        return truth

    def truth(self, node: ast.expr) -> Any:
        match node:
            case ast.BoolOp(op, parts):
                join = np.minimum if isinstance(op, ast.And) else np.maximum
                return reduce(join, map(self.truth, parts))
            case ast.UnaryOp(ast.Not(), operand):
                return 1 - self.truth(operand)
            case ast.Compare(left, ops, rights):
                return reduce(np.minimum, map(self._compared, [left, *rights], ops, rights))
            case ast.Call(ast.Name("known"), [ast.Name() as column], []):
                return self.table.series(self.label(column)).notna().to_numpy(dtype=float)
            case ast.Name() if self._is_text(node):
                flags = self._words(node).str.lower()
                if flags.dropna().isin(["true", "false"]).all():
                    return np.where(flags.isna(), UNDECIDED, flags == "true")
        values = self.number(node, {})
        if not (np.isin(values, (0, 1)) | np.isnan(values)).all():
            raise self._refusal("a condition must be true or false, as in t90 > 2")
        return np.nan_to_num(values, nan=UNDECIDED)

    def measurements(self) -> Measurements:
        value = np.broadcast_to(self.number(self.tree, {}), len(self.table))
        value = np.where(np.isfinite(value), value, np.nan)
        errors, has_errors = np.zeros((2, len(value))), False
        rises, falls = np.zeros((2, len(value)), dtype=bool)
        is_condition = isinstance(self.tree, ast.Compare | ast.BoolOp)
        for label in [] if is_condition else self.labels(self.tree):
            cells = self.cells(label)
            step = 1e-6 * np.fmax(np.abs(cells.value), 1e-3 * np.nan_to_num(cells.upper)) + 1e-300
            up, down = (self.number(self.tree, {label: cells.value + x}) for x in (step, -step))
            slope = (up - down) / (2 * step)
            rises, falls = rises | (slope * cells.sides > 0), falls | (slope * cells.sides < 0)
            if not np.isnan(cells.lower).all():
                sides = np.array([cells.lower, cells.upper])
                sides = np.abs(slope) * np.where(slope < 0, sides[::-1], sides)
                errors, has_errors = in_quadrature(errors, sides), True
        limit = np.select([rises & falls, rises, falls], [Limit.ROUGH, Limit.LOWER, Limit.UPPER])
        lower, upper = np.where(has_errors & ~np.isnan(value), errors, np.nan)
        return Measurements(value, lower, upper, limit.astype(np.int8))


def _worked[T](table: Catalogue, text: str, work: Callable[[_Expression], T]) -> T:
    try:
        with np.errstate(all="ignore"):
            return work(_Expression(table, text))
    except (RecursionError, OverflowError):
        raise GrbmixError(f"cannot read {text[:60]!r}: it is too deep or too large") from None


def condition(table: Catalogue, text: str) -> np.ndarray:
    """(n,) 1 where it holds, 0 where it does not, and `UNDECIDED`."""
    return np.broadcast_to(_worked(table, text, lambda each: each.truth(each.tree)), len(table))


def formula(table: Catalogue, text: str) -> Measurements:
    """Its values, with limits, and with errors to first order from columns taken as independent."""
    return _worked(table, text, _Expression.measurements)
