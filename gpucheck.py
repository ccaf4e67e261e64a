"""Makes `%load_ext gpucheck` work. The package is `jupyter_gpucheck`."""

from jupyter_gpucheck import diagnose, explain, load_ipython_extension, unload_ipython_extension

__all__ = ["diagnose", "explain", "load_ipython_extension", "unload_ipython_extension"]
