"""Plotly figures of model outputs and experiment results, independent of Streamlit."""

import lazy_loader

# Names in __init__.pyi load on first use, so that plotting an image does not import the experiment engine.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
