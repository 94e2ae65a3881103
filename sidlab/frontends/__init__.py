"""Front ends, one per module: each converts Audio to Features."""

from sidlab.frontends.base import FrontEnd
from sidlab.spec import import_submodules

__all__ = ["FrontEnd"]

import_submodules(__name__)
