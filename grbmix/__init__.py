"""How many classes of gamma-ray burst are there?

Names are imported on first use, so that `import grbmix` loads neither Numba nor PyMC.
"""

import os as _os

import lazy_loader

# In a checkout, models/ and inference/ lie beside this folder. Not every clone has links to them.
if not _os.path.isdir(_os.path.join(__path__[0], "models")):
    __path__.append(_os.path.dirname(__path__[0]))

from grbmix.api import progress as _progress
from grbmix.models import interrupts as _interrupts
from grbmix.models import notices as _notices

_notices.listeners.append(_progress.compiling)
_find, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    with _interrupts.whole_imports():
        return _find(name)
