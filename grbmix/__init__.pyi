from .catalogs.loading import load as load
from .inference.sample import Sample as Sample
from .models.checks import GrbmixError as GrbmixError
