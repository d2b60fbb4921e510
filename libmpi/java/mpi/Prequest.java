package mpi;

/** A persistent request. It keeps its buffer until it is freed. */
public final class Prequest extends Request {
    Prequest(long handle, Object kept) { super(handle, kept); }

    public static void startAll(Prequest[] requests) throws MPIException {
        try (Call c = Call.blocking()) {
            long handles = c.array("requests", requests, 0);
            finish(c, requests, handles, Native.Startall(requests.length, handles));
        }
    }
}
