package mpi;

/** Hints, as keys and values. */
public final class Info implements Freeable, Cloneable {
    long handle;

    public Info() throws MPIException { this(create()); }

    Info(long handle) { this.handle = handle; }

    public boolean isNull() { return handle == Native.MPI_INFO_NULL; }

    @Override
    public Info clone() {
        try {
            return dup();
        } catch (MPIException cause) {
            throw new IllegalStateException(cause);
        }
    }
}
