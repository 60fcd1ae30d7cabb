"""Files of named arrays: NumPy, MAT and HDF5."""

from drsn_jax.io.arrays.array_file import ARRAY_READERS, ArrayFile

__all__ = ["ARRAY_READERS", "ArrayFile"]
