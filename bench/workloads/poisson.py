"""poisson.py EDGE SOLVES OPTION...: set up and solve a 3-D Poisson problem with PETSc."""
# mypy: disable-error-code="import-not-found, import-untyped"

import sys

import numpy as np
from petsc4py import PETSc

edge, solves = map(int, sys.argv[1:3])
PETSc.Options().insertString(" ".join(sys.argv[3:]))
matrix = PETSc.Mat().createAIJ((edge**3, edge**3), nnz=(7, 7))
rows = np.arange(*matrix.getOwnershipRange(), dtype=PETSc.IntType)
neighbours = [
    np.where(rows // stride % edge == border, -1, rows + way * stride)  # PETSc skips -1
    for stride in (1, edge, edge * edge)
    for way, border in ((-1, 0), (1, edge - 1))
]
stencils = np.tile([6.0] + [-1.0] * 6, (len(rows), 1))
matrix.setValuesRCV(rows[:, None], np.stack([rows, *neighbours], axis=1), stencils)
matrix.assemble()

exact, source = matrix.createVecs()
found = exact.duplicate()
for step in range(solves):
    exact.array[:] = np.sin(0.37 * rows + step)
    matrix.mult(exact, source)
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setType("cg")
    solver.setTolerances(rtol=1e-12)
    solver.setFromOptions()
    solver.solve(source, found)
    assert (found - exact).norm(PETSc.NormType.INFINITY) < 1e-8
    solver.destroy()
PETSc.Sys.Print("the solutions match")
