"""The Voice lab page: the controls for a voice and its change, and the recognisers' results."""
