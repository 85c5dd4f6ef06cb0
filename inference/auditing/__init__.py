"""The same comparison under other choices, and a search for classes that bookkeeping made."""
