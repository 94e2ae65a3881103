"""Codebook learning algorithms for vector quantisation, one per module."""

from sidlab.recognition.codebooks.base import Learner
from sidlab.spec import import_submodules

__all__ = ["Learner"]

import_submodules(__name__)
