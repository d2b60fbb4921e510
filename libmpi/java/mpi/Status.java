package mpi;

/** What a receive, or another operation, has found. It holds a copy of an MPI_Status. */
public final class Status {
    static final int BYTES = 32;

    private int source, tag, error, internal0;
    private long internal1, internal2;
    private final int index;

    Status(long address) { this(address, 0); }

    Status(long address, int index) {
        this.index = index;
        load(address);
    }

    /** Prepares an MPI_Status, since most calls leave its error as it was. */
    static void clear(long address) { Memory.putInt(address + 8, MPI.SUCCESS); }

    private void load(long address) {
        source = Memory.getInt(address);
        tag = Memory.getInt(address + 4);
        error = Memory.getInt(address + 8);
        internal0 = Memory.getInt(address + 12);
        internal1 = Memory.getLong(address + 16);
        internal2 = Memory.getLong(address + 24);
    }

    private long store(Call c) {
        long address = c.allocateShort(BYTES);
        Memory.putInt(address, source);
        Memory.putInt(address + 4, tag);
        Memory.putInt(address + 8, error);
        Memory.putInt(address + 12, internal0);
        Memory.putLong(address + 16, internal1);
        Memory.putLong(address + 24, internal2);
        return address;
    }

    public int getSource() { return source; }
    public int getTag() { return tag; }
    public int getError() { return error; }

    /** Returns the request's place in the array of a call such as Request.waitAnyStatus. */
    public int getIndex() { return index; }

    public void setElementsX(Datatype type, Count count) throws MPIException { setLongElements(type, count.getCount()); }
}
