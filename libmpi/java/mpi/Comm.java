package mpi;

import static mpi.Call.Use.*;

/** A communicator. */
public class Comm implements Freeable, Cloneable {
    /** For Intracomm.splitType. Classes that were compiled with Open MPI hold this value. */
    public static final int TYPE_SHARED = 0;

    /** The numbers of a rank's neighbors in a topology. */
    record Degrees(int in, int out, int weighted) {}

    /** What the size of a collective's buffers depends on. The rank is ROOT in an intercommunicator. */
    private record Shape(int rankAsRoot, int peers) {}

    long handle;
    private final Attributes attributes = new Attributes();
    private Request request;
    private Shape shape; // found on first use; threads that race find the same

    Comm(long handle) { this.handle = handle; }

    /** Returns a communicator of this one's class. */
    Comm wrap(long handle) { return new Comm(handle); }

    public boolean isNull() { return handle == Native.MPI_COMM_NULL; }

    @Override
    public Comm clone() {
        try {
            return dup();
        } catch (MPIException cause) {
            throw new IllegalStateException(cause);
        }
    }

    public Comm dup() throws MPIException { return copy(duplicate()); }
    public Comm dupWithInfo(Info info) throws MPIException { return copy(duplicate(info)); }

    /** The duplicate is usable once its getRequest() has completed. */
    public Comm iDup() throws MPIException {
        try (Call c = Call.nonblocking()) {
            long comm = c.word(0), pending = c.word(0);
            c.finish(Native.Comm_idup(handle, comm, pending));
            Comm duplicate = copy(Memory.getLong(comm));
            duplicate.request = new Request(Memory.getLong(pending));
            return duplicate;
        }
    }

    /** Returns the request of the iDup that made this communicator, or null. */
    public Request getRequest() { return request; }

    private Comm copy(long handle) {
        Comm duplicate = wrap(handle);
        attributes.copyTo(duplicate.attributes);
        return duplicate;
    }

    /** Is called on the peer communicator, through which the two leaders talk. */
    public Intercomm createIntercomm(Comm local, int localLeader, int remoteLeader, int tag) throws MPIException {
        return local.connectGroups(localLeader, this, remoteLeader, tag);
    }

    public Object getAttr(int keyval) throws MPIException { return attributes.get(Native::Comm_get_attr, handle, keyval); }
    public void setAttr(int keyval, Object value) throws MPIException { attributes.set(Native::Comm_set_attr, handle, keyval, value); }
    public void deleteAttr(int keyval) throws MPIException { attributes.delete(Native::Comm_delete_attr, handle, keyval); }

    public void callErrhandler(int code) throws MPIException {
        try (Call c = Call.blocking()) {
            getErrhandler().called(c, Native.Comm_call_errhandler(handle, code), code);
        }
    }

    /** Returns the position that follows the packed data. */
    public int pack(Object inbuf, int count, Datatype type, byte[] outbuf, int position) throws MPIException {
        try (Call c = Call.blocking()) {
            int room = packedRoom(outbuf, position, count, type);
            long in = c.buffer(READ, "inbuf", inbuf, count, type), used = c.ints(0);
            long out = c.buffer(UPDATE, "outbuf", MPI.slice(outbuf, position), room, MPI.BYTE);
            c.finish(Native.Pack(in, count, type.handle, out, room, used, handle));
            return position + Memory.getInt(used);
        }
    }

    /** Returns the position that follows the unpacked data. */
    public int unpack(byte[] inbuf, int position, Object outbuf, int count, Datatype type) throws MPIException {
        try (Call c = Call.blocking()) {
            int room = packedRoom(inbuf, position, count, type);
            long in = c.buffer(READ, "inbuf", MPI.slice(inbuf, position), room, MPI.BYTE), used = c.ints(0);
            c.finish(Native.Unpack(in, room, used, c.buffer(UPDATE, "outbuf", outbuf, count, type), count, type.handle, handle));
            return position + Memory.getInt(used);
        }
    }

    /** Returns how much of the array one call can use. Copying all of it for each call would take quadratic time. */
    private int packedRoom(byte[] packed, int position, int count, Datatype type) throws MPIException {
        if (position < 0 || position > packed.length) throw new MPIException(MPI.ERR_ARG, "position " + position + " is outside an array of " + packed.length + " bytes");
        return Math.min(packed.length - position, packSize(count, type));
    }

    private Shape shape() throws MPIException {
        Shape known = shape;
        if (known != null) return known;
        known = isInter() ? new Shape(MPI.ROOT, remoteSize()) : new Shape(getRank(), getSize());
        shape = known;
        return known;
    }

    int peers() throws MPIException { return shape().peers; }
    boolean isRoot(int root) throws MPIException { return root == shape().rankAsRoot; }

    /** Returns how many blocks this rank has in the buffer that only the root needs. */
    private int rootBlocks(int root) throws MPIException { return isRoot(root) ? peers() : 0; }

    /** Returns how many it has in the other buffer. The root's group in an intercommunicator has none. */
    private static int ownBlocks(int root) { return root < 0 ? 0 : 1; }

    @SuppressWarnings("unchecked") // T is Object or Buffer
    private <T> T inPlaceAt(int root, T buffer) throws MPIException { return isRoot(root) ? (T) Call.IN_PLACE : buffer; }

    private long total(int[] recvcounts) throws MPIException {
        Call.requireLength("recvcounts", recvcounts, getSize());
        return sum(recvcounts, getSize());
    }

    static long sum(int[] values, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) sum += values[i];
        return sum;
    }

    private Degrees neighbors() throws MPIException {
        int topology = getTopology();
        if (topology == MPI.DIST_GRAPH) return degrees();
        int count = topology == MPI.CART ? 2 * dimensions() : topology == MPI.GRAPH ? neighborCount(getRank()) : 0;
        return new Degrees(count, count, 0);
    }
}
