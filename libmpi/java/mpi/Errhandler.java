package mpi;

/**
 * What an error does. With MPI.ERRORS_ARE_FATAL it ends the job, and otherwise the call throws MPIException. Communicators
 * and windows begin with a third handler, which differs from MPI.ERRORS_RETURN in that callErrhandler throws too.
 */
public final class Errhandler {
    static final Errhandler THROW = new Errhandler(Native.COVEY_ERRORS_THROW);

    final long handle;

    Errhandler(long handle) { this.handle = handle; }

    /** Finishes callErrhandler, whose C function has returned a status. */
    void called(Call c, int status, int code) throws MPIException { c.finish(status == MPI.SUCCESS && equals(THROW) ? code : status); }

    @Override public boolean equals(Object other) { return other instanceof Errhandler that && handle == that.handle; }
    @Override public int hashCode() { return Long.hashCode(handle); }
}
