"""One description of a result, shown as 80-column text or as HTML."""

import textwrap
from html import escape

import pandas as pd

type Block = str | pd.DataFrame
"""A paragraph or a table."""

WIDTH = 80


def _number(value: float) -> str:
    return f"{value:.2f}" if 100 <= abs(value) < 1e9 else f"{value:.4g}"


def _squeezed(table: str) -> str:
    """With one space between columns."""
    lines = table.splitlines()
    blank = [set(column) == {" "} for column in zip(*lines, strict=False)]
    spare = {i for i in range(1, len(blank)) if blank[i] and blank[i - 1]}
    return "\n".join("".join(c for i, c in enumerate(line) if i not in spare) for line in lines)


def as_text(blocks: list[Block]) -> str:
    def render(block: Block) -> str:
        if isinstance(block, str):
            return "\n".join(textwrap.fill(line, WIDTH) for line in block.splitlines())
        plain = block.rename_axis(index=[None] * block.index.nlevels)
        text = plain.to_string(float_format=_number, na_rep="-")
        if len(text.partition("\n")[0]) > WIDTH:
            text = _squeezed(text)
        if len(text.partition("\n")[0]) > WIDTH:
            text = plain.to_string(line_width=WIDTH - 2, float_format=_number, na_rep="-")
        return text

    return "\n\n".join(render(block) for block in blocks)


def as_html(blocks: list[Block]) -> str:
    return "\n".join(
        f"<p>{escape(block).replace('\n', '<br>')}</p>"
        if isinstance(block, str)
        else block.to_html(float_format=_number, na_rep="–", border=0, index_names=False)
        for block in blocks
    )


class Shown:
    """A result that prints well in a terminal and in a notebook."""

    def blocks(self) -> list[Block]:
        """The paragraphs and tables that describe the result."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self.blocks())

    def _repr_html_(self) -> str:
        return as_html(self.blocks())
