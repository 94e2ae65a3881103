"""File input and output: audio decoders, text encodings, CSV tables and array archives."""
