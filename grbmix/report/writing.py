"""`write_report`: results in, a folder out."""

from os import PathLike
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from grbmix.api.export import write_table
from grbmix.report.contents import sections_of
from grbmix.report.explorer import panels
from grbmix.report.folder import FIGURES, TABLES, check
from grbmix.report.page import Image, Written, render
from grbmix.report.section import Picture, Section
from grbmix.report.staging import Stage, staged

_MOST_LATEX_ROWS = 5000
_DPI = 200
_STYLE: Any = {"pdf.fonttype": 42, "text.usetex": False}
"""Journals want TrueType fonts in a PDF, and users' text is not LaTeX."""


def _draw(picture: Picture, stage: Stage) -> Image:
    """Write the picture's files, without pyplot."""
    png, pdf = (stage.add(f"{FIGURES}/{picture.name}.{ending}") for ending in ("png", "pdf"))
    with mpl.rc_context(_STYLE):
        figure = Figure(picture.size, _DPI, layout="constrained")
        picture.draw(ax=(ax := figure.add_subplot()))
        figure.savefig(png, dpi=_DPI, pil_kwargs={"compress_level": 3})
        image = Image(png.read_bytes(), list(panels(ax)))
        figure.set_layout_engine(None)  # The second file keeps the layout of the first.
        figure.savefig(pdf, dpi=300, metadata={"CreationDate": None})
    return image


def _write(section: Section, stage: Stage) -> Written:
    first = len(stage.names)
    for name, result in section.saved.items():
        result.save(stage.add(name))
    for name, table in (section.tables | section.listings).items():
        write_table(table, stage.add(f"{TABLES}/{name}.csv"))
        if name in section.tables and len(table) <= _MOST_LATEX_ROWS:
            write_table(table, stage.add(f"{TABLES}/{name}.tex"))
    if section.catalogue is not None and section.sample is not None:
        name = f"{TABLES}/catalogue-{section.catalogue.attrs['model']}"
        small = len(section.catalogue) <= _MOST_LATEX_ROWS
        for ending in ("csv", "mrt") if small else ("csv",):
            write_table(section.catalogue, stage.add(f"{name}.{ending}"))
    images = [_draw(picture, stage) for picture in section.pictures]
    return Written(section, images, {name: stage.path(name) for name in stage.names[first:]})


def write_report(results: Any, folder: str | PathLike) -> Path:
    """Write the tables, figures and saved form of a result, or a list of them, with a page that
    shows it all. Returns the page's path.

    Only files that an earlier report wrote, and that nobody has changed since, are replaced. If
    another file has a name that is needed, the new one gets a number, with a warning.
    """
    check(folder)
    sections = sections_of(list(results) if isinstance(results, list | tuple) else [results])
    with staged(Path(folder)) as stage:
        page = render([_write(section, stage) for section in sections])
        stage.add("report.html").write_text(page, encoding="utf-8")
    return Path(folder) / stage.names[-1]
