"""See how the ear's representation of a voice tells speakers apart."""

import lazy_loader

__version__ = "0.2.0"

# Names load on first use, from the list in __init__.pyi, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
