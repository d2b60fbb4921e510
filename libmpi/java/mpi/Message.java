package mpi;

import static mpi.Call.Use.*;

/** A message that a probe has matched, so that no other receive can. */
public final class Message {
    private long handle = Native.MPI_MESSAGE_NULL;

    public Message() {}

    public boolean isNull() { return handle == Native.MPI_MESSAGE_NULL; }
    public boolean isNoProc() { return handle == Native.MPI_MESSAGE_NO_PROC; }

    public Status mProbe(int source, int tag, Comm comm) throws MPIException {
        try (Call c = Call.blocking()) {
            long message = c.word(0), status = c.status();
            c.finish(Native.Mprobe(source, tag, comm.handle, message, status));
            handle = Memory.getLong(message);
            return new Status(status);
        }
    }

    /** Returns null if no message matches. */
    public Status imProbe(int source, int tag, Comm comm) throws MPIException {
        try (Call c = Call.blocking()) {
            long flag = c.word(0), message = c.word(0), status = c.status();
            c.finish(Native.Improbe(source, tag, comm.handle, flag, message, status));
            if (Memory.getInt(flag) == 0) return null;
            handle = Memory.getLong(message);
            return new Status(status);
        }
    }
}
