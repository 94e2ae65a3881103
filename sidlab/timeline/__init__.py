"""Time-resolved recognition with a gallery: per-step speaker evidence, and diarisation."""

from sidlab.timeline.diarisation import timeline
from sidlab.timeline.export import save_turns
from sidlab.timeline.step_evidence import Evidence, evidence
from sidlab.timeline.turns import IdentifiedTurn, Turn, concatenate_turns

__all__ = ["Evidence", "IdentifiedTurn", "Turn", "concatenate_turns", "evidence", "save_turns", "timeline"]
