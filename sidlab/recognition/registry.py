"""Turn a user's function into a kind of front end or embedder, and so into a named system."""

import hashlib
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from types import new_class
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from sidlab.audio import Audio, Floats
from sidlab.embeddings import Embedder
from sidlab.errors import AudioError, ClusterError
from sidlab.features import Features
from sidlab.frontends import FrontEnd
from sidlab.limits import MAX_RATE_HZ, MIN_RATE_HZ
from sidlab.plugins import MODULE_PREFIX, Plugin, PluginError, execute_file, load_plugins
from sidlab.recognition.augmentation import create_test_signal
from sidlab.recognition.presets import CUSTOM, MODEL_PRESETS, PLUGIN_PRESETS, PRESETS
from sidlab.spec import Spec

type _Decorator[F] = Callable[[F], F]
type _Function = Callable[[Audio], ArrayLike]

_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}")
_worker_lock, _loaded_tokens = threading.Lock(), set[str]()
_declared_classes: list[type] = []  # `__subclasses__` holds weak references, and a worker has no preset


class PluginSpec(Spec):
    """The base of each plug-in's class. The class exists without its `plugin` while a saved run names it."""

    is_listed = False
    tracks_source = True
    plugin: ClassVar[Plugin | None] = None
    setting: ClassVar[str]

    def compute_external_key(self) -> str:
        """Digest the source file, and a test signal's output, which covers imported code and weights."""
        load_plugins()
        if not (plugin := self.plugin):
            return ""
        with suppress(AudioError):
            output_digest = hashlib.sha256(plugin(create_test_signal(5)).tobytes()).hexdigest()
            return (plugin.source_digest or plugin.token) + output_digest
        return plugin.token

    def __reduce__(self) -> tuple[Callable[..., Spec], tuple[Any, ...]]:
        return _restore_on_worker, (self.setting, self._get_plugin())

    def _get_plugin(self) -> Plugin:
        if not self.plugin:
            load_plugins()
        if not self.plugin:
            raise PluginError(f"the plug-in {self.kind} is not loaded; add its file to SIDLAB_PLUGINS")
        return self.plugin


class _FunctionFrontEnd(PluginSpec, FrontEnd):
    setting = "front_end"

    def blocks(self, audio: Audio) -> Iterator[Features]:
        if not (plugin := self._get_plugin()).n_dims:  # a second duration reveals transposed output
            with suppress(AudioError):
                plugin(create_test_signal(5))
        if n_frames := len(values := plugin(audio)):
            yield Features(values[:, None], (np.arange(n_frames) + 0.5) * audio.duration_s / n_frames)


class _FunctionEmbedder(PluginSpec, Embedder):
    setting = "embedder"

    def embed_audio(self, speech: Audio) -> Floats:
        if not (embedding := self._get_plugin()(speech)).any():
            raise AudioError(f"gets only zeros from the plug-in {self.kind}, and they have no cosine")
        return embedding


_BASES: dict[str, type[PluginSpec]] = {base.setting: base for base in (_FunctionFrontEnd, _FunctionEmbedder)}


def register_front_end[F: _Function](name: str, *, rate_hz: int = 16_000) -> _Decorator[F]:
    """Register a feature extractor as the system `name`, which models each speaker with a codebook.

    Parameters
    ----------
    name
        The name for `preset` and `--system`. It is also a value of the setting `front_end`.
    rate_hz
        The sample rate at which the function receives speech.

    Returns
    -------
    decorator
        For a thread-safe function from `Audio` to a finite array of shape (n_frames, n_dims). The audio has
        no pauses and an RMS of 0.05. The frames are taken to be evenly spaced over it.

    Raises
    ------
    PluginError
        If `name` is invalid or in use.
    """
    return _create_decorator(_FunctionFrontEnd, name, ("n_frames", "n_dims"), rate_hz)


def register_embedding[F: _Function](name: str, *, rate_hz: int = 16_000) -> _Decorator[F]:
    """Register a speaker embedding as the system `name`, which scores by cosine distance and stores no audio.

    Parameters
    ----------
    name
        The name for `preset` and `--system`.
    rate_hz
        The sample rate at which the function receives speech.

    Returns
    -------
    decorator
        For a thread-safe function from `Audio` to a finite array of shape (n_dims,). The audio has no pauses,
        an RMS of 0.05 and a duration of at most 60 s.

    Raises
    ------
    PluginError
        If `name` is invalid or in use.
    """
    return _create_decorator(_FunctionEmbedder, name, ("n_dims",), rate_hz)


def declare_plugin(setting: str, name: str) -> type[PluginSpec]:
    """Return the class of the plug-in `name` for `setting`, creating one without a function if necessary."""
    base = _BASES[setting]
    if existing := base.find_class(name):
        return existing
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise PluginError(
            f"a plug-in cannot be named {name!r}; pass a letter followed by letters, digits, '.', '_' or '-'"
        )
    namespace = {"kind": name, "__module__": "sidlab_plugins", "__qualname__": name}
    _declared_classes.append(new_class(name, (base,), exec_body=lambda body: body.update(namespace)))
    return _declared_classes[-1]


def _create_decorator[F: _Function](
    base: type[PluginSpec], name: str, axes: tuple[str, ...], rate_hz: int
) -> _Decorator[F]:
    if callable(name):
        raise PluginError('the decorator needs a name, as in @sidlab.register_front_end("log-mel")')
    kinds = (kind for kind in (*FrontEnd.get_kinds(), *Embedder.get_kinds()) if kind not in PLUGIN_PRESETS)
    if name in (*PRESETS, *MODEL_PRESETS, CUSTOM, *kinds):
        raise PluginError(f"a plug-in cannot be named {name}, which is in use; choose another name")
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise PluginError(f"rate_hz of the plug-in {name} is {rate_hz}, outside {MIN_RATE_HZ}-{MAX_RATE_HZ}")
    spec_class = declare_plugin(base.setting, name)

    def register(function: F) -> F:
        plugin, previous = Plugin(name, function, axes, rate_hz, sys._getframe(1)), spec_class.plugin
        if name in PLUGIN_PRESETS and not (previous and plugin.is_redefinition_of(previous)):
            raise PluginError(f"the plug-in name {name} is registered twice; rename one of the two")
        spec_class.plugin, spec_class.is_listed, spec_class.__doc__ = plugin, True, function.__doc__
        _loaded_tokens.add(plugin.token)
        PLUGIN_PRESETS[name] = {base.setting: spec_class()}
        return function

    return register


def _restore_on_worker(setting: str, original: Plugin) -> Spec:
    """Unpickle a plug-in's Spec in a Dask or joblib worker, and load the code of `original` there once."""
    with _worker_lock:
        load_plugins()
        spec_class = declare_plugin(setting, original.name)
        if original.token not in _loaded_tokens:
            if original.module == "__main__":
                spec_class.plugin = original
            elif not original.module.startswith(MODULE_PREFIX):
                import_module(original.module)
            elif original.path.is_file():
                execute_file(original.path)
            _loaded_tokens.add(original.token)
        if not spec_class.plugin or spec_class.plugin.source_digest != original.source_digest:
            raise ClusterError(
                f"a worker lacks this version of the plug-in {original.name}; make {original.path} readable "
                "there, or install its package and restart the worker"
            )
    return spec_class()
