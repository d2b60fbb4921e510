package mpi;

import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/** A nonblocking operation. Its buffers stay alive until it completes, even if the program drops or frees it. */
public class Request implements Freeable {
    /** The head of a ring of the requests that hold buffers. It is also the lock for their links. */
    private static final Request HOLDERS = new Request(Native.MPI_REQUEST_NULL);

    /** Stand-ins for requests that were freed before they completed. */
    private static final Queue<Request> ABANDONED = new ConcurrentLinkedQueue<>();

    long handle;
    private Object kept;
    private Request previous = this, next = this;

    Request(long handle) { this.handle = handle; }

    Request(long handle, Object kept) {
        this.handle = handle;
        this.kept = kept;
        if (kept == null) return;
        synchronized (HOLDERS) {
            previous = HOLDERS;
            next = HOLDERS.next;
            next.previous = this;
            HOLDERS.next = this;
        }
    }

    /** Takes the handle that a C function has left. */
    final void update(long handle) {
        this.handle = handle;
        if (kept == null || !isNull()) return;
        kept = null;
        synchronized (HOLDERS) {
            previous.next = next;
            next.previous = previous;
            previous = next = this;
        }
    }

    public boolean isNull() { return handle == Native.MPI_REQUEST_NULL; }

    /** Does nothing if the request is null, as it is after a wait. */
    @Override
    public void free() throws MPIException {
        if (isNull()) return;
        if (kept == null || isComplete()) {
            release();
            return;
        }
        // C would not tell when a freed request ends. Each one that is added pays for a look at two others.
        for (int i = 0; i < 2; i++) {
            Request older = ABANDONED.poll();
            if (older == null) break;
            if (older.isComplete()) older.release();
            else ABANDONED.add(older);
        }
        ABANDONED.add(new Request(handle, kept));
        update(Native.MPI_REQUEST_NULL);
    }

    /** One that has failed is complete too. */
    private boolean isComplete() throws MPIException {
        try (Call c = Call.blocking()) {
            long flag = c.word(0);
            return Native.Request_get_status(handle, flag, Native.MPI_STATUS_IGNORE) != MPI.SUCCESS || Memory.getInt(flag) != 0;
        }
    }

    /** Hands the abandoned requests to MPI_Finalize. They stay in the ring, so their buffers outlive that. */
    static void releaseAbandoned() throws MPIException {
        try (Call c = Call.blocking()) {
            for (Request request = ABANDONED.poll(); request != null; request = ABANDONED.poll()) c.finish(Native.Request_free(c.word(request.handle)));
        }
    }

    /** Returns UNDEFINED if no request is active. */
    public static int waitAny(Request[] requests) throws MPIException { return any(requests, true).getIndex(); }
    public static Status waitAnyStatus(Request[] requests) throws MPIException { return any(requests, true); }

    /** Returns UNDEFINED if no request has completed. */
    public static int testAny(Request[] requests) throws MPIException {
        Status status = any(requests, false);
        return status == null ? MPI.UNDEFINED : status.getIndex();
    }

    /** Returns null if requests are active and none has completed. */
    public static Status testAnyStatus(Request[] requests) throws MPIException { return any(requests, false); }

    public static void waitAll(Request[] requests) throws MPIException { all(requests, true, false); }
    public static Status[] waitAllStatus(Request[] requests) throws MPIException { return all(requests, true, true); }
    public static boolean testAll(Request[] requests) throws MPIException { return all(requests, false, false) != null; }

    /** Returns null unless all have completed. */
    public static Status[] testAllStatus(Request[] requests) throws MPIException { return all(requests, false, true); }

    /** Like the three methods that follow, returns null if no request is active. */
    public static int[] waitSome(Request[] requests) throws MPIException { return indices(some(requests, true)); }
    public static int[] testSome(Request[] requests) throws MPIException { return indices(some(requests, false)); }
    public static Status[] waitSomeStatus(Request[] requests) throws MPIException { return some(requests, true); }
    public static Status[] testSomeStatus(Request[] requests) throws MPIException { return some(requests, false); }

    private static Status any(Request[] requests, boolean wait) throws MPIException {
        try (Call c = Call.blocking()) {
            int n = requests.length;
            long handles = c.array("requests", requests, n), index = c.word(0), flag = c.word(0), status = c.status();
            finish(c, requests, handles, wait ? Native.Waitany(n, handles, index, status) : Native.Testany(n, handles, index, flag, status));
            return wait || Memory.getInt(flag) != 0 ? new Status(status, Memory.getInt(index)) : null;
        }
    }

    private static Status[] all(Request[] requests, boolean wait, boolean withStatuses) throws MPIException {
        try (Call c = Call.blocking()) {
            int n = requests.length;
            long handles = c.array("requests", requests, n), flag = c.word(0), room = withStatuses ? statuses(c, n) : Native.MPI_STATUSES_IGNORE;
            finish(c, requests, handles, wait ? Native.Waitall(n, handles, room) : Native.Testall(n, handles, flag, room));
            if (!wait && Memory.getInt(flag) == 0) return null;
            Status[] statuses = new Status[withStatuses ? n : 0];
            for (int i = 0; i < statuses.length; i++) statuses[i] = new Status(room + (long) i * Status.BYTES, i);
            return statuses;
        }
    }

    private static Status[] some(Request[] requests, boolean wait) throws MPIException {
        try (Call c = Call.blocking()) {
            int n = requests.length;
            long handles = c.array("requests", requests, n), count = c.word(0), indices = c.allocate(4L * n), room = statuses(c, n);
            finish(c, requests, handles, wait ? Native.Waitsome(n, handles, count, indices, room) : Native.Testsome(n, handles, count, indices, room));
            if (Memory.getInt(count) == MPI.UNDEFINED) return null;
            Status[] statuses = new Status[Memory.getInt(count)];
            for (int i = 0; i < statuses.length; i++) statuses[i] = new Status(room + (long) i * Status.BYTES, Memory.getInt(indices + 4L * i));
            return statuses;
        }
    }

    private static long statuses(Call c, int count) throws MPIException {
        long address = c.allocate((long) count * Status.BYTES);
        for (int i = 0; i < count; i++) Status.clear(address + (long) i * Status.BYTES);
        return address;
    }

    private static int[] indices(Status[] statuses) {
        if (statuses == null) return null;
        int[] indices = new int[statuses.length];
        for (int i = 0; i < indices.length; i++) indices[i] = statuses[i].getIndex();
        return indices;
    }

    /** Requests may have ended even if the call has failed. */
    static void finish(Call c, Request[] requests, long handles, int code) throws MPIException {
        for (int i = 0; i < requests.length; i++) requests[i].update(Memory.getLong(handles + 8L * i));
        c.finish(code);
    }
}
