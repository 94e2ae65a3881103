"""Speech analysis: voice activity detection, voicing, frame selection, linear prediction and fingerprints."""
