"""Speed benchmarks, relative to a baseline from the same run. Run them with `python -m benchmarks`."""
