"""Writes the arrays in this folder with NumPy itself. Run it here."""

import numpy as np

votes = np.array([[0, -1, 2], [1, 1, -1]])
for name, dtype in {"int8": "i1", "int16-big": ">i2", "int32": "<i4", "float16": "<f2", "float64-big": ">f8"}.items():
    np.save(name, votes.astype(dtype))
np.save("int64-fortran", np.asfortranarray(votes))
with open("version-3.npy", "wb") as file:
    np.lib.format.write_array(file, votes, version=(3, 0))
np.save("uint8-wrapped", votes.astype("u1"))
cube = np.arange(24).reshape(2, 3, 4)
np.save("cube-float32", cube.astype("<f4"))
np.save("cube-uint32-fortran", np.asfortranarray(cube.astype(">u4")))
