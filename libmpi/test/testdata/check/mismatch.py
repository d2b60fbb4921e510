"""mismatch.py LIBRARY: the ranks make different collective calls, of which one is a constructor."""
import ctypes
import os
import sys

mpi, world = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p(0x101)
mpi.MPI_Init(None, None)
if os.environ["OMPI_COMM_WORLD_RANK"] == "0":
    mpi.MPI_Comm_dup(world, ctypes.byref(ctypes.c_void_p()))
else:
    mpi.MPI_Barrier(world)
