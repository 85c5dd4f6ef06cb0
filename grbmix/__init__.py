"""How many classes of gamma-ray burst are there?

Names are imported on first use, so that `import grbmix` loads neither Numba nor PyMC.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
