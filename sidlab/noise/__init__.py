"""Audio degradations: additive noise at a specified SNR, reverberation and telephone channels."""

from sidlab.noise.babble import Babble, create_synthetic_talkers
from sidlab.noise.base import Channel, Noise, Room, Telephone
from sidlab.noise.degradation import Degradation, mix
from sidlab.noise.recording import Recording
from sidlab.noise.rooms import RecordedRoom, SimulatedRoom
from sidlab.noise.stationary import Pink, SpeechShaped, White
from sidlab.noise.telephone import TelephoneBand, TelephoneLine
from sidlab.spec import import_submodules

__all__ = [
    "Babble",
    "Channel",
    "Degradation",
    "Noise",
    "Pink",
    "RecordedRoom",
    "Recording",
    "Room",
    "SimulatedRoom",
    "SpeechShaped",
    "Telephone",
    "TelephoneBand",
    "TelephoneLine",
    "White",
    "create_synthetic_talkers",
    "mix",
]

import_submodules(__name__)
