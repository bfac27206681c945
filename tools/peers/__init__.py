"""Drivers of the libraries that lasgd is compared with. docs/benchmarks.md says how to install them.

Each ALS peer computes in float32, with BLAS limited to one thread inside the peer's own parallel loop, which is its
fastest configuration.

The scripts in `commands` are timed with their imports, so neither this file nor the modules that they import
(`libmf` and `readers`) may import lasgd or `harness`.
"""
