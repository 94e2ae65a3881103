"""Speech corpora from directories, manifests, uploads, downloads and the speech synthesiser."""

from sidlab.corpora.audio_statistics import Measurement, find_duplicates, measure
from sidlab.corpora.corpus import Corpus, as_corpus
from sidlab.corpora.corpus_statistics import SpeakerRow, Survey, equipment_warning, survey
from sidlab.corpora.downloads import SUBSETS, download, is_downloaded
from sidlab.corpora.layout import AmbiguousLayoutError
from sidlab.corpora.utterance import SkippedFile, Utterance
from sidlab.io.text_encoding import decode_text

__all__ = [
    "SUBSETS",
    "AmbiguousLayoutError",
    "Corpus",
    "Measurement",
    "SkippedFile",
    "SpeakerRow",
    "Survey",
    "Utterance",
    "as_corpus",
    "decode_text",
    "download",
    "equipment_warning",
    "find_duplicates",
    "is_downloaded",
    "measure",
    "survey",
]
