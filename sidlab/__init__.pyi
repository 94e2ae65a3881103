from .audio import Audio as Audio
from .corpora import Corpus as Corpus
from .corpora import Utterance as Utterance
from .decoding import read as read
from .errors import SidlabError as SidlabError
from .frames import Features as Features
