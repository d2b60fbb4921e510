import java.nio.*;
import java.util.concurrent.FutureTask;
import mpi.*;

/** Runs every check on three ranks. Its argument is a path for a file. */
public final class Job {
    private static final Intracomm WORLD = MPI.COMM_WORLD;
    private static int rank;

    /** Joins decimal digits, so the order matters. */
    private static final Op JOIN = new Op(new UserFunction() {
        @Override
        public void call(Object in, Object inOut, int count, Datatype type) throws MPIException {
            for (int i = 0; i < count * type.getSize(); i++) {
                ((int[]) inOut)[i] = Integer.parseInt(String.valueOf(((int[]) in)[i]).concat(String.valueOf(((int[]) inOut)[i])));
            }
        }
    }, false);

    private Job() {}

    public static void main(String[] args) throws Exception {
        Check.fails(MPI.ERR_OTHER, "MPI.Init has not been called", WORLD::getRank);
        FutureTask<Void> signals = new FutureTask<>(() -> {
            do Runtimes.takeSignals(); while (!MPI.isInitialized()); // while Go's runtime loads
            return null;
        });
        new Thread(signals).start();
        Check.equal(MPI.InitThread(args, MPI.THREAD_MULTIPLE), MPI.THREAD_MULTIPLE);
        signals.get();
        rank = WORLD.getRank();
        if (rank == 0) Buffers.run();
        if (rank == 1) Runtimes.run();
        collectives();
        reductions();
        intercommunicator();
        topologies();
        requests();
        objects();
        file(args[0]);
        Check.equal(new Object[] {MPI.INFO_ENV.get("command"), MPI.INFO_ENV.get("argv")}, new Object[] {"Job", args[0]});
        MPI.Finalize();
        Check.fails(MPI.ERR_OTHER, "MPI.Finalize has already been called", WORLD::barrier);
    }

    private static void collectives() throws MPIException {
        int[] counts = {1, 1, 1}, displs = {4, 2, 0}, all = {9, 9, 9, 9, 9};
        WORLD.gatherv(new int[] {rank}, 1, MPI.INT, rank == 1 ? all : null, rank == 1 ? counts : null, displs, MPI.INT, 1);
        if (rank == 1) Check.equal(all, new int[] {2, 9, 1, 9, 0});

        int[] own = rank == 2 ? new int[] {5, 6, 7} : new int[1];
        WORLD.scatter(own, 1, MPI.INT, 2);
        Check.equal(own[rank == 2 ? 2 : 0], 5 + rank);

        // The arrays' copies are overwritten by later calls while this one runs.
        IntBuffer gathered = MPI.newIntBuffer(5).put(displs[rank], 10 + rank);
        if (rank == 0) WORLD.recv(null, 0, MPI.INT, 1, 0);
        Request request = WORLD.iAllGatherv(gathered, counts, displs, MPI.INT);
        MPI.COMM_SELF.allReduce(new long[64], 64, MPI.LONG, MPI.SUM);
        if (rank == 1) WORLD.send(null, 0, MPI.INT, 0, 0);
        request.waitFor();
        Check.equal(gathered, IntBuffer.wrap(new int[] {12, 0, 11, 0, 10}));

        Check.fails(MPI.ERR_BUFFER, "recvbuf has 8 bytes, but the call needs 12", () -> WORLD.allGather(own, 1, MPI.INT, new int[2], 1, MPI.INT));
        Check.fails(MPI.ERR_ARG, "counts has length 2", () -> WORLD.allGatherv(all, new int[2], displs, MPI.INT));
    }

    private static void reductions() throws MPIException {
        int[] digits = {rank + 1, 3 - rank};
        WORLD.allReduce(digits, 2, MPI.INT, JOIN);
        Check.equal(digits, new int[] {123, 321});
        IntBuffer direct = MPI.newIntBuffer(1).put(0, rank + 1);
        WORLD.iScan(direct, 1, MPI.INT, JOIN).waitFor();
        Check.equal(direct.get(0), new int[] {1, 12, 123}[rank]);
        JOIN.free();
        Check.fails(MPI.ERR_OP, "", () -> WORLD.allReduce(digits, 2, MPI.INT, JOIN));

        int[] sums = {1, 2, 3, 4};
        WORLD.reduceScatter(sums, new int[] {1, 2, 1}, MPI.INT, MPI.SUM);
        Check.equal(sums[0], new int[] {3, 6, 12}[rank]);
        byte[] signed = {(byte) (rank - 1)};
        WORLD.allReduce(signed, 1, MPI.BYTE, MPI.MAX);
        Check.equal(signed, new byte[] {1});

        byte[] pairs = new byte[2 * MPI.shortInt.getExtent()];
        ShortInt.Data pair = MPI.shortInt.getData(pairs, 1);
        pair.putValue((short) (rank == 1 ? -5 : rank));
        pair.putIndex(rank);
        WORLD.allReduce(pairs, 2, MPI.SHORT_INT, MPI.MINLOC);
        Check.equal(new int[] {pair.getValue(), pair.getIndex()}, new int[] {-5, 1});
    }

    private static void intercommunicator() throws MPIException {
        Intracomm half = WORLD.split(rank == 0 ? 0 : 1, 0);
        Intercomm inter = WORLD.createIntercomm(half, 0, rank == 0 ? 1 : 0, 9);
        int[] got = new int[rank == 0 ? 2 : 0];
        inter.gather(rank == 0 ? null : new int[] {rank}, 1, MPI.INT, got, 1, MPI.INT, rank == 0 ? MPI.ROOT : 0);
        Check.equal(got, rank == 0 ? new int[] {1, 2} : new int[0]);
        inter.free();
        half.free();
    }

    private static void topologies() throws MPIException {
        int[] dims = {0};
        CartComm.createDims(3, dims);
        CartComm line = WORLD.createCart(dims, new boolean[] {false}, false);
        int[] neighbors = {9, 9};
        line.neighborAllGather(new int[] {rank}, 1, MPI.INT, neighbors, 1, MPI.INT);
        Check.equal(neighbors, new int[][] {{9, 1}, {0, 2}, {1, 9}}[rank]);
        Check.equal(line.shift(0, 1).getRankDest(), rank == 2 ? MPI.PROC_NULL : rank + 1);
        Check.equal(line.getTopo().getCoord(0), rank);
        line.free();

        GraphComm ring = WORLD.createDistGraph(new int[] {rank}, new int[] {1}, new int[] {(rank + 1) % 3}, new int[] {rank + 4}, MPI.INFO_NULL, false);
        DistGraphNeighbors edges = ring.getDistGraphNeighbors();
        Check.equal(new int[] {edges.getSource(0), edges.getSourceWeight(0)}, new int[] {(rank + 2) % 3, (rank + 2) % 3 + 4});
        ring.free();
    }

    private static void requests() throws MPIException {
        IntBuffer got = MPI.newIntBuffer(2);
        Prequest again = WORLD.recvInit(got, 1, MPI.INT, (rank + 2) % 3, 1);
        Request[] requests = {MPI.REQUEST_NULL, WORLD.iRecv(MPI.slice(got, 1), 1, MPI.INT, rank, 2), again};
        again.start();
        WORLD.send(new int[] {rank}, 1, MPI.INT, (rank + 1) % 3, 1);
        Check.equal(Request.waitSome(requests), new int[] {2});
        Check.equal(Request.testAnyStatus(requests), null);
        WORLD.send(new int[] {8}, 1, MPI.INT, rank, 2);
        Check.equal(Request.waitAnyStatus(requests).getIndex(), 1);
        Check.equal(got, IntBuffer.wrap(new int[] {(rank + 2) % 3, 8}));
        Check.equal(new boolean[] {requests[1].isNull(), again.isNull(), Request.waitSome(requests) == null}, new boolean[] {true, false, true});
        again.free();
    }

    private static void objects() throws MPIException {
        int key = Comm.createKeyval();
        WORLD.setAttr(key, "value");
        Intracomm copy = WORLD.iDup();
        copy.getRequest().waitFor();
        WORLD.deleteAttr(key);
        Check.equal(new Object[] {WORLD.getAttr(key), copy.getAttr(key)}, new Object[] {null, "value"});
        Check.equal((Integer) WORLD.getAttr(MPI.TAG_UB) >= 32767, true);
        copy.setName("n\u00e4me");
        Check.equal(copy.getName(), "n\u00e4me");
        copy.free();
        Check.fails(MPI.ERR_COMM, "", copy::barrier);

        Info info = new Info();
        info.set("key", "value");
        Check.equal(new Object[] {info.get("key"), info.get("other"), info.getKey(0)}, new Object[] {"value", null, "key"});
        info.free();
    }

    private static void file(String path) throws MPIException {
        File file = new File(WORLD, path, MPI.MODE_CREATE | MPI.MODE_RDWR | MPI.MODE_DELETE_ON_CLOSE);
        file.setView(0, MPI.INT, MPI.INT, "native");
        try {
            file.writeAll(new int[rank], 1, MPI.INT); // only rank 0's is too short
            throw new AssertionError("a write that one rank has refused succeeded");
        } catch (MPIException e) {
            Check.equal(file.getPosition(), 0L);
        }
        new Win(null, 0, 1, MPI.INFO_NULL, WORLD).free();
        file.setAtomicity(true);
        file.writeAtAll(rank, new int[] {rank + 1}, 1, MPI.INT);
        WORLD.barrier();
        int[] got = {9, 9, 9, 9};
        file.readAtAllBegin(0, got, 4, MPI.INT);
        Check.equal(file.getSize(), 12L);
        Check.equal(file.readAtAllEnd(got).getCount(MPI.INT), 3);
        Check.equal(got, new int[] {1, 2, 3, 9});
        file.close();
    }
}
