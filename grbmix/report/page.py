"""The report's page: one HTML file that needs no other."""

from base64 import b64encode
from importlib.metadata import version
from importlib.resources import files
from typing import NamedTuple

import jinja2
from markupsafe import Markup

from grbmix.inference.results.display import as_html
from grbmix.report.section import Section

_MOST_ROWS = 100


class Written(NamedTuple):
    """A section, and what was made of it."""

    section: Section
    images: list[bytes]
    """A PNG for each of its pictures."""
    files: list[str]


def _body(section: Section) -> Markup:
    """The section's blocks, less what the page says elsewhere, with long tables cut short."""
    parts = []
    for block in section.blocks:
        if not isinstance(block, str):
            parts.append(f'<div class="table" tabindex="0">{as_html([block[:_MOST_ROWS]])}</div>')
            if len(block) > _MOST_ROWS:
                parts.append(as_html([f"The first {_MOST_ROWS} of {len(block):,} rows."]))
        elif block not in (section.verdict, repr(section.sample)):
            parts.append(as_html([block]))
    return Markup("\n".join(parts))


def render(written: list[Written]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"body": _body, "base64": lambda data: b64encode(data).decode()}
    template = (files("grbmix.report") / "page.html.jinja").read_text(encoding="utf-8")
    sections = [each.section for each in written]
    sources = [each.sample.provenance.source for each in sections if each.sample is not None]
    return environment.from_string(template).render(
        title=sections[0].title,
        sources=list(dict.fromkeys(sources)),
        verdicts=[section.verdict for section in sections if section.verdict],
        written=written,
        version=version("grbmix"),
    )
