"""Runtime infrastructure: SIMD kernels, thread pools, caches and atomic file writes."""
