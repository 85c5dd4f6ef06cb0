"""The names that a table gives its rows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grbmix.catalogs.annotated import Catalogue
from grbmix.catalogs.choosing import name_column
from grbmix.tables.cells import all_differ, trimmed
from grbmix.tables.headings import key, numbered


def given_names(table: Catalogue) -> pd.Index:
    label = name_column(table)
    if label is None:
        return pd.RangeIndex(len(table))
    text = trimmed(table.data[label])
    if key(label) == "triggernum":
        text = pc.ascii_ltrim(text, "0")
    names = pd.array(text, dtype="str")
    if len(blank := np.flatnonzero(pc.binary_length(text).to_numpy() == 0)):
        names[blank] = [f"row {position}" for position in blank]
    return pd.Index(names, copy=False)


def made_unique(given: pd.Index) -> pd.Index:
    if given.dtype == "str" and not all_differ(pa.chunked_array(pa.array(given))):
        return pd.Index(numbered(given.tolist()))
    return given


def other_names(table: Catalogue) -> list[pd.Index]:
    """What else each row is called, such as a burst's name beside its trigger number."""
    labels = map(table.find, ("name", "trigger_name", "trig_id"))
    others = [x for x in labels if x not in (None, name_column(table), *table.added)]
    return [pd.Index(pd.array(trimmed(table.data[label]), dtype="str")) for label in others]
