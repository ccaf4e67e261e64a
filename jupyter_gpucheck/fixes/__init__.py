"""The fixes that gpucheck applies, and where a notebook's are kept between kernels."""
