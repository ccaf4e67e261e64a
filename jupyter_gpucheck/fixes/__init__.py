"""The fixes that gpucheck applies. Each file in `kinds/` holds one fix or family, whole."""
