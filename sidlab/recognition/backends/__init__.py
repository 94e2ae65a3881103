"""Back ends, one per module: each models speakers' features and measures new frames against them."""

from sidlab.recognition.backends.base import BackEnd, TrainingSet
from sidlab.spec import import_submodules

__all__ = ["BackEnd", "TrainingSet"]

import_submodules(__name__)
