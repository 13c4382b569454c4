"""fields.py EDGE STEPS: write square fields to one HDF5 file with h5py, and read them back."""
# mypy: disable-error-code="import-not-found, import-untyped"

import os
import sys

import h5py
import numpy as np
from mpi4py import MPI

edge, steps = map(int, sys.argv[1:])
world = MPI.COMM_WORLD
rank, ranks = world.rank, world.size
field = np.arange(edge * edge, dtype="f8").reshape(edge, edge)
band = edge // ranks
SHARES = {
    "rows": np.s_[rank * band : (rank + 1) * band],
    "slabs": np.s_[:, rank * band : (rank + 1) * band],
    "columns": np.s_[:, rank::ranks],
}

with h5py.File("fields.h5", "w", driver="mpio", comm=world) as file:
    for step in range(steps):
        for name, share in SHARES.items():
            data = file.create_dataset(f"{step}/{name}", field.shape, "f8")
            with data.collective:
                data[share] = field[share] + step

# Each rank reads another shape than it wrote, and one step without MPI-IO.
with h5py.File("fields.h5", "r+", driver="mpio", comm=world) as file:
    for step in range(steps):
        for name, other in zip(SHARES, ["slabs", "columns", "rows"]):
            data, share = file[f"{step}/{name}"], SHARES[other]
            with data.collective:
                assert np.array_equal(data[share], field[share] + step)
with h5py.File("fields.h5", "r") as file:
    assert all(np.array_equal(file[f"0/{name}"], field) for name in SHARES)

world.Barrier()
if rank == 0:
    os.remove("fields.h5")
    print("the fields match")
