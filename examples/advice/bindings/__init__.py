"""Examples with NVIDIA's cuda.bindings, for any Python library that has no call of its own. CuPy makes their arrays."""

from advice.cupy import Work

__all__ = ["Work"]
