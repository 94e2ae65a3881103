"""The page's state: the enrolled speakers, their origins, and one trained gallery per system."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count

from sidlab._runtime.parallel import Progress
from sidlab.corpora import Corpus, Utterance
from sidlab.embeddings.model_validation import find_model_error
from sidlab.plugins import PluginError
from sidlab.recognition.base import Recogniser
from sidlab.recognition.gallery import Gallery
from sidlab.recognition.presets import DEFAULT_SYSTEM, get_system_name, preset, select_default_system
from sidlab.snippets import SnippetLine
from sidlab.ui.corpus_state import CorpusSelection
from sidlab.ui.views.identification.plugin_errors import capture_plugin_error
from sidlab.ui.widgets.model_prompt import list_usable_systems

FILE_NAME = "gallery.sidlab"
N_DEMO_SPEAKERS, N_DEMO_UTTERANCES = 3, 3


@dataclass(frozen=True)
class Origin:
    """The source of a speaker's audio. `test_utterances` are theirs in `selection`, and are not enrolled."""

    label: str
    selection: CorpusSelection | None = None
    corpus_speaker: str = ""
    test_utterances: tuple[Utterance, ...] = ()

    @property
    def is_synthetic(self) -> bool:
        return bool(self.selection and self.selection.unfiltered.is_synthetic)


@dataclass(frozen=True, eq=False)
class GallerySet:
    """`gallery`, the origin of each of its speakers, and the training results by system name.

    Every edit returns a new set, so `trained_galleries` never retains a removed speaker.
    """

    gallery: Gallery
    origins: dict[str, Origin]
    is_demo: bool = False
    trained_galleries: dict[str, Gallery] = field(default_factory=dict)
    training_errors: dict[str, str] = field(default_factory=dict)

    @property
    def speakers(self) -> tuple[str, ...]:
        return self.gallery.speakers

    @cached_property
    def primary_system(self) -> str:
        """The name of `gallery.system`, which is the only system that is saved."""
        return get_system_name(self.gallery.system)

    @property
    def systems(self) -> list[str]:
        """The available systems. All but the primary one are trained from the gallery's stored audio."""
        return list(dict.fromkeys([self.primary_system, *list_usable_systems() * self.gallery.holds_audio]))

    @property
    def finished_systems(self) -> list[str]:
        """The systems whose training has succeeded or failed."""
        return [*self.trained_galleries, *self.training_errors]

    def train_system(self, system: str, progress: Progress) -> None:
        """Add `system` to `trained_galleries`, or a failing plug-in to `training_errors`."""
        if system in self.finished_systems:
            return
        with capture_plugin_error(system, self.training_errors):
            if system == self.primary_system:
                self.trained_galleries[system] = self.gallery.train(progress)
            else:
                speech = {name: self.gallery.speech(name) for name in self.speakers}
                self.trained_galleries[system] = Gallery(preset(system)).enroll(speech, progress)

    def get_gallery(self, system: str) -> Gallery:
        """Return the trained gallery of a finished `system`. Raise `PluginError` if its training failed."""
        if system in self.training_errors:
            raise PluginError(self.training_errors[system])
        return self.trained_galleries[system]

    def rename_speaker(self, old_name: str, new_name: str) -> GallerySet:
        """Rename a speaker in every gallery, without retraining."""
        origins = {new_name if name == old_name else name: origin for name, origin in self.origins.items()}
        galleries = self.trained_galleries.copy()  # the training job may be adding to it
        galleries = {system: gallery.rename(old_name, new_name) for system, gallery in galleries.items()}
        return GallerySet(self.gallery.rename(old_name, new_name), origins, self.is_demo, galleries)

    def remove_speakers(self, names: Collection[str]) -> GallerySet:
        gallery = self.gallery.remove(*names, train=False)
        return GallerySet(gallery, {name: self.origins[name] for name in gallery.speakers})

    def find_conflicts(self, other: GallerySet) -> list[str]:
        """Return the speaker names that are in both sets."""
        return [name for name in other.speakers if name in self.origins]

    def merge_speakers(self, other: GallerySet) -> GallerySet:
        """Add the speakers of `other`, which has the same system. A conflicting name gets a number."""
        used_names = self.origins | other.origins
        for name in self.find_conflicts(other):
            candidates = (f"{name} ({number})" for number in count(2))
            other = other.rename_speaker(name, next(label for label in candidates if label not in used_names))
        return GallerySet(self.gallery.merge(other.gallery), self.origins | other.origins)

    def extend_speakers(self, other: GallerySet, extended_gallery: Gallery) -> GallerySet:
        """Merge `other`, taking the conflicting speakers from `extended_gallery`, which adds their speech."""
        conflicts = self.find_conflicts(other)
        # The added speech may include the test utterances, so the new origins have none.
        origins = self.origins | {
            name: Origin(f"{self.origins[name].label}, {other.origins[name].label}")
            for name in conflicts
            if extended_gallery.enrolled[name] is not self.gallery.enrolled[name]
        }
        return GallerySet(extended_gallery, origins).merge_speakers(other.remove_speakers(conflicts))

    def build_code(self, system: str) -> list[SnippetLine]:
        """Return the snippet lines that define `gallery` for `system`."""
        lines: list[SnippetLine] = [
            f'gallery = sidlab.Gallery.load("{FILE_NAME}")  # as saved from this page'
        ]
        is_secondary = system != self.primary_system
        if self.is_demo:
            lines = [
                "demo_corpus = sidlab.Corpus.demo()",
                f"speakers = demo_corpus.speakers[:{N_DEMO_SPEAKERS}]",
                f"speech = {{name: demo_corpus.get_utterances(name)"
                f"[:{N_DEMO_UTTERANCES}] for name in speakers}}",
                f"gallery = sidlab.Gallery().enroll(speech{', train=False' * is_secondary})",
            ]
        if is_secondary:
            lines += [
                "speech = {name: gallery.speech(name) for name in gallery.speakers}",
                ("gallery = sidlab.Gallery(sidlab.preset({})).enroll(speech)", system),
            ]
        return lines


@dataclass
class GalleryState:
    """A client's galleries (None while it has no speakers) and the warnings from its latest enrolment."""

    gallery_set: GallerySet | None = None
    notes: list[str] = field(default_factory=list)


@cache
def get_demo_selection() -> CorpusSelection:
    return CorpusSelection(Corpus.demo())


def get_demo_set() -> GallerySet:
    """Return the demo speakers. They are synthetic, so all clients share the set and its training."""
    # An invalid speaker model must not disable the page, which reports it.
    return _create_demo_set(preset(DEFAULT_SYSTEM if find_model_error() else select_default_system()))


@cache
def _create_demo_set(system: Recogniser) -> GallerySet:
    corpus, speech, origins = get_demo_selection().corpus, {}, {}
    for name in corpus.speakers[:N_DEMO_SPEAKERS]:
        enrolment_utterances, test_utterances = corpus.split_utterances(name)
        speech[name] = enrolment_utterances[:N_DEMO_UTTERANCES]
        origins[name] = Origin(corpus.name, get_demo_selection(), name, test_utterances)
    return GallerySet(Gallery(system).enroll(speech, train=False), origins, is_demo=True)
