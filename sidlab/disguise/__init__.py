"""Voice disguise: independent modification of pitch and vocal-tract length."""

from sidlab.disguise.psola import VoiceChange

__all__ = ["VoiceChange"]
