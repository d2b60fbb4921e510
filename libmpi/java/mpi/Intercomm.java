package mpi;

/** A communicator between two groups. */
public final class Intercomm extends Comm {
    private static Intercomm parent; // guarded by Intercomm.class; one object, since it holds the attributes

    Intercomm(long handle) { super(handle); }

    @Override Intercomm wrap(long handle) { return new Intercomm(handle); }
    @Override public Intercomm clone() { return (Intercomm) super.clone(); }
    @Override public Intercomm dup() throws MPIException { return (Intercomm) super.dup(); }
    @Override public Intercomm iDup() throws MPIException { return (Intercomm) super.iDup(); }
    @Override public Intercomm dupWithInfo(Info info) throws MPIException { return (Intercomm) super.dupWithInfo(info); }

    /** Returns a communicator that isNull() if this job was not spawned. */
    public static synchronized Intercomm getParent() throws MPIException {
        if (parent == null) parent = findParent();
        return parent;
    }
}
