import java.nio.*;
import java.util.Arrays;
import mpi.*;

/** Which bytes of an array or a buffer a call reads and writes, and what it refuses. */
final class Buffers {
    private static final Comm SELF = MPI.COMM_SELF;

    private Buffers() {}

    static void run() throws Exception {
        eachKindOfBuffer();
        onlyTheMessageIsWritten();
        mistakes();
        structs();
        packing();
    }

    private static Status move(Object from, int count, Datatype type, Object to, int toCount, Datatype toType) throws MPIException {
        return SELF.sendRecv(from, count, type, 0, 7, to, toCount, toType, MPI.ANY_SOURCE, MPI.ANY_TAG);
    }

    private static Datatype committed(Datatype type) throws MPIException {
        type.commit();
        return type;
    }

    private static void eachKindOfBuffer() throws MPIException {
        Object[] arrays = {new byte[] {1, -2}, new boolean[] {false, true}, new char[] {'a', '\uffff'}, new short[] {1, -2},
            new int[] {1, -2}, new long[] {1, 1L << 40}, new float[] {1, -0f}, new double[] {1, Double.NaN}};
        Datatype[] types = {MPI.BYTE, MPI.BOOLEAN, MPI.CHAR, MPI.SHORT, MPI.INT, MPI.LONG, MPI.FLOAT, MPI.DOUBLE};
        ByteBuffer direct = MPI.newByteBuffer(16);
        for (int i = 0; i < types.length; i++) {
            Object back = java.lang.reflect.Array.newInstance(arrays[i].getClass().componentType(), 2);
            move(arrays[i], 2, types[i], direct, 2, types[i]);
            Check.equal(move(direct, 2, types[i], back, 2, types[i]).getCount(types[i]), 2);
            Check.equal(back, arrays[i]);
        }

        int[] got = new int[4];
        IntBuffer moved = MPI.newIntBuffer(4).put(5).put(6).put(7).limit(3); // its position and limit do not count
        move(MPI.slice(moved, 1), 3, MPI.INT, MPI.slice(got, 1), 3, MPI.INT);
        Check.equal(got, new int[] {0, 6, 7, 0});
        move(moved, 4, MPI.INT, got, 4, MPI.INT);
        Check.equal(got, new int[] {5, 6, 7, 0});
        move(IntBuffer.wrap(new int[] {8, 9}).position(1).asReadOnlyBuffer(), 2, MPI.INT, got, 2, MPI.INT);
        Check.equal(got, new int[] {8, 9, 7, 0});

        long[] big = new long[100_000], copy = new long[big.length];
        Arrays.setAll(big, i -> i * 31L);
        move(big, big.length, MPI.LONG, copy, big.length, MPI.LONG);
        Check.equal(copy, big);
    }

    private static void onlyTheMessageIsWritten() throws MPIException {
        int[] message = {1, 2, 3}, got = {9, 9, 9, 9, 9, 9, 9, 9};
        Status status = move(message, 2, MPI.INT, got, 8, MPI.INT);
        Check.equal(got, new int[] {1, 2, 9, 9, 9, 9, 9, 9});
        Check.equal(new int[] {status.getSource(), status.getTag(), status.getError()}, new int[] {0, 7, MPI.SUCCESS});

        Datatype pairs = committed(Datatype.createVector(3, 2, 3, MPI.INT));
        Check.equal(new int[] {pairs.getSize(), pairs.getExtent()}, new int[] {6, 8});
        Arrays.fill(got, 9);
        Check.equal(move(message, 3, MPI.INT, got, 1, pairs).getElements(pairs), 3);
        Check.equal(got, new int[] {1, 2, 9, 3, 9, 9, 9, 9});

        Datatype reversed = committed(Datatype.createIndexed(new int[] {1, 1, 1}, new int[] {2, 1, 0}, MPI.INT));
        Arrays.fill(got, 9);
        move(message, 2, MPI.INT, got, 1, reversed);
        Check.equal(got, new int[] {9, 2, 1, 9, 9, 9, 9, 9});

        Datatype backwards = committed(Datatype.createResized(MPI.INT, 0, -8));
        Arrays.fill(got, 9);
        move(message, 3, MPI.INT, MPI.slice(got, 5), 3, backwards);
        Check.equal(got, new int[] {9, 3, 9, 2, 9, 1, 9, 9});
        Check.fails(MPI.ERR_BUFFER, "before its start", () -> move(message, 3, MPI.INT, MPI.slice(got, 3), 3, backwards));
    }

    private static void mistakes() throws MPIException {
        Check.fails(MPI.ERR_BUFFER, "buf has 8 bytes, but the call needs 12", () -> SELF.send(new int[2], 3, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_BUFFER, "buf has 8 bytes, but the call needs 12", () -> SELF.iRecv(MPI.newIntBuffer(2), 3, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_BUFFER, "buf is null", () -> SELF.send(null, 1, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_BUFFER, "int[][]", () -> SELF.send(new int[2][2], 4, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_BUFFER, "read-only", () -> SELF.recv(MPI.newIntBuffer(1).asReadOnlyBuffer(), 1, MPI.INT, 0, 0));
        Check.raises(IllegalArgumentException.class, () -> SELF.iRecv(IntBuffer.allocate(1), 1, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_ARG, "displacements has length 1", () -> Datatype.createIndexed(new int[2], new int[1], MPI.INT));
        Check.fails(MPI.ERR_COUNT, "MPI_Send", () -> SELF.send(new int[1], -1, MPI.INT, 0, 0));
        Check.fails(MPI.ERR_RANK, "MPI_Send", () -> MPI.COMM_WORLD.send(new int[1], 1, MPI.INT, 99, 0));
        Check.fails(MPI.ERR_TRUNCATE, "MPI_Sendrecv", () -> move(new int[2], 2, MPI.INT, new int[2], 1, MPI.INT));
        Check.fails(MPI.ERR_TAG, "MPI_ERR_TAG", () -> SELF.callErrhandler(MPI.ERR_TAG));
        Check.equal(SELF.recv(null, 5, MPI.INT, MPI.PROC_NULL, 0).getSource(), MPI.PROC_NULL);
    }

    private static final class Particle extends Struct {
        private final int position = addDouble(2), kind = addByte();

        @Override protected View newData() { return new View(); }

        private final class View extends Struct.Data {
            void set(double y, int k) {
                putDouble(position, 1, y);
                putByte(kind, (byte) k);
            }

            double sum() { return getDouble(position, 1) + getByte(kind); }
        }
    }

    private static void structs() throws MPIException {
        Particle particle = new Particle();
        Check.equal(particle.getExtent(), 24);
        byte[] from = new byte[48];
        particle.<Particle.View>getData(from, 1).set(0.5, 3);
        ByteBuffer to = MPI.newByteBuffer(48);
        move(from, 2, particle.getType(), to, 2, particle.getType());
        Check.equal(particle.<Particle.View>getData(to, 1).sum(), 3.5);
    }

    private static void packing() throws MPIException {
        byte[] packed = new byte[14];
        int position = SELF.pack(new short[] {5}, 1, MPI.SHORT, packed, 0);
        Check.equal(SELF.pack(new int[] {6, 7, 8}, 3, MPI.INT, packed, position), 14);
        Check.raises(MPIException.class, () -> SELF.pack(new int[1], 1, MPI.INT, packed, 12));
        int[] got = new int[3];
        Check.equal(SELF.unpack(packed, position, got, 3, MPI.INT), 14);
        Check.equal(got, new int[] {6, 7, 8});
    }
}
