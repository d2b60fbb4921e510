package mpi;

/** A communicator with a Cartesian topology. */
public final class CartComm extends Intracomm {
    CartComm(long handle) { super(handle); }

    @Override CartComm wrap(long handle) { return new CartComm(handle); }
    @Override public CartComm clone() { return (CartComm) super.clone(); }
    @Override public CartComm dup() throws MPIException { return (CartComm) super.dup(); }
    @Override public CartComm iDup() throws MPIException { return (CartComm) super.iDup(); }
    @Override public CartComm dupWithInfo(Info info) throws MPIException { return (CartComm) super.dupWithInfo(info); }

    /** Replaces the zeros in dims. */
    public static void createDims(int nnodes, int[] dims) throws MPIException {
        try (Call c = Call.blocking()) {
            c.finish(Native.Dims_create(nnodes, dims.length, c.buffer(Call.Use.UPDATE, "dims", dims, dims.length, MPI.INT)));
        }
    }
}
