"""Cochlear models, one per module. Importing this package registers every `Cochlea` subclass in it."""

from sidlab.auditory.cochleas.base import Cochlea, CochleaBlock
from sidlab.spec import import_submodules

__all__ = ["Cochlea", "CochleaBlock"]

import_submodules(__name__)
