"""The report's page: one HTML file that needs no other, and no network."""

import re
from base64 import b64encode
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from grbmix.inference.results.display import as_html
from grbmix.report import glossary
from grbmix.report.explorer import listing
from grbmix.report.folder import TABLES
from grbmix.report.section import Section

_MOST_ROWS = 100
_MOST_BYTES_A_TABLE, _MOST_BYTES = 1_000_000, 2_500_000
"""Of the tables that a page carries for download. With its figures it can still be emailed."""


class Image(NamedTuple):
    png: bytes
    panels: list[dict[str, Any]]
    """Where it shows rows as points."""


class Written(NamedTuple):
    """A section, and what was made of it."""

    section: Section
    images: list[Image]
    """One for each of its pictures."""
    files: dict[str, Path]
    """By their names in the folder."""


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


def _downloads(written: list[Written]) -> dict[str, bytes]:
    """The tables that the page carries: as many as fit, CSV before others and small ones first."""
    paths = {n: p for each in written for n, p in each.files.items() if n.startswith(f"{TABLES}/")}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    carried, room = {}, _MOST_BYTES
    for name in sorted(paths, key=lambda name: (not name.endswith(".csv"), sizes[name])):
        if sizes[name] <= min(room, _MOST_BYTES_A_TABLE):
            carried[name], room = paths[name].read_bytes(), room - sizes[name]
    return carried


def render(written: list[Written]) -> str:
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"listing": listing, "base64": lambda data: b64encode(data).decode()}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template, script = (
        (files("grbmix.report") / name).read_text(encoding="utf-8")
        for name in ("page.html.jinja", "page.js")
    )
    sections = [each.section for each in written]
    samples = [section.sample for section in sections if section.sample is not None]
    verdicts = [section.verdict for section in sections if section.verdict]
    bodies = [_body(section) for section in sections]
    text = re.sub("<.*?>", " ", " ".join([*verdicts, *(s.title for s in sections), *bodies]))
    sources = [sample.provenance.instrument or sample.provenance.source for sample in samples]
    return environment.from_string(template).render(
        title=sections[0].title,
        sources=list(dict.fromkeys(sources)),
        introduction=glossary.introduction(samples, text),
        terms=glossary.terms_in(text),
        verdicts=verdicts,
        written=written,
        bodies=bodies,
        downloads=_downloads(written),
        script=Markup(script),
        version=version("grbmix"),
    )
