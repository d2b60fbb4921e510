package mpi;

/** An ordered set of processes. */
public final class Group implements Freeable {
    long handle;

    Group(long handle) { this.handle = handle; }

    public boolean isNull() { return handle == Native.MPI_GROUP_NULL; }
}
