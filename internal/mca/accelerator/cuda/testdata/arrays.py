"""CuPy's and PyTorch's arrays through mpi4py, on a real GPU. Kernels write the data that is sent, and check what arrives."""
import cupy
import torch
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size
following, previous = (rank + 1) % size, (rank - 1) % size
LENGTHS = (1, 1000, 5000, 300_000, 20_000_000)
assert "Covey" in MPI.Get_library_version()


def exchange(xp, **where):
    for n in LENGTHS:
        for step in range(3):
            base = xp.arange(n, dtype=xp.int64, **where)
            out, got = base + rank + step, xp.zeros_like(base)
            cupy.cuda.runtime.deviceSynchronize()
            world.Sendrecv(out, following, 0, got, previous, 0)
            assert bool((got == base + previous + step).all()), (xp.__name__, n)
            world.Allreduce(out, got)
            assert bool((got == (base + step) * size + size * (size - 1) // 2).all()), (xp.__name__, n)
            world.Bcast(out, step % size)
            assert bool((out == base + step % size + step).all()), (xp.__name__, n)


def during_capture():
    out, got = torch.full((1 << 20,), rank, device="cuda"), torch.zeros(1 << 20, dtype=torch.int64, device="cuda")
    send, receive = (MPI.buffer.fromaddress(t.data_ptr(), 8 << 20) for t in (out, got))
    count, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count += 1
        world.Sendrecv([send, MPI.BYTE], following, 0, [receive, MPI.BYTE], previous, 0)
        count += 1
    graph.replay()
    assert count.item() == 2 and bool((got == previous).all())


def beside_a_kernel():
    """A message does not wait for a kernel, which here ends only once the message has arrived."""
    spin = cupy.RawKernel('extern "C" __global__ void spin(volatile int *flag) { while (!*flag); }', "spin")
    flag = cupy.cuda.alloc_pinned_memory(4)
    memoryview(flag).cast("i")[0] = 0
    out, got = cupy.full(1 << 20, rank), cupy.zeros(1 << 20, dtype=int)
    cupy.cuda.runtime.deviceSynchronize()
    world.Sendrecv(out, following, 0, got, previous, 0)
    with cupy.cuda.Stream(non_blocking=True):
        spin((1,), (1,), (flag.ptr,))
    world.Sendrecv(got, following, 0, out, previous, 0)
    memoryview(flag).cast("i")[0] = 1
    cupy.cuda.runtime.deviceSynchronize()
    assert bool((out == (rank - 2) % size).all())


during_capture()
exchange(torch, device="cuda")
exchange(cupy)
beside_a_kernel()
cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
exchange(cupy)
