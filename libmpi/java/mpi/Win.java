package mpi;

import static mpi.Call.Use.*;

import java.nio.Buffer;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntSupplier;

/** A window for one-sided communication. Its size and its displacement unit count elements of the buffer. */
public final class Win implements Freeable {
    public static final int WIN_NULL = 0, FLAVOR_PRIVATE = 0, FLAVOR_SHARED = 1;

    /** Holds each window until it is freed, since other ranks use its memory whether or not this one refers to it. */
    private static final Set<Win> OPEN = ConcurrentHashMap.newKeySet();

    private long handle;
    private final Attributes attributes = new Attributes();

    /** The exposed buffers, by address. */
    private final Map<Long, Buffer> exposed = new ConcurrentHashMap<>();

    /** The buffers of the operations that may not be complete, by target. The map is its own lock. */
    private final Map<Integer, List<Object>> incomplete = new HashMap<>();

    /** Exposes a direct buffer. */
    public Win(Buffer base, int size, int dispUnit, Info info, Comm comm) throws MPIException {
        try (Call c = Call.blocking()) {
            if (base == null) base = MPI.newByteBuffer(0);
            int unit = Call.elementSize(base);
            long address = writable(c, base, size), win = c.word(0);
            c.finish(Native.Win_create(address, (long) size * unit, Math.multiplyExact(dispUnit, unit), info.handle, comm.handle, win));
            exposed.put(address, base);
            open(win);
        }
    }

    /** Has MPI allocate the memory, whose address is the attribute WIN_BASE. The buffer gives only the type of the elements. */
    public Win(int size, int dispUnit, Info info, Comm comm, Buffer base, int flavor) throws MPIException {
        try (Call c = Call.blocking()) {
            long bytes = (long) size * Call.elementSize(base), address = c.word(0), win = c.word(0);
            int unit = Math.multiplyExact(dispUnit, Call.elementSize(base));
            c.finish(switch (flavor) {
                case FLAVOR_PRIVATE -> Native.Win_allocate(bytes, unit, info.handle, comm.handle, address, win);
                case FLAVOR_SHARED -> Native.Win_allocate_shared(bytes, unit, info.handle, comm.handle, address, win);
                default -> throw new MPIException(MPI.ERR_ARG, "flavor is " + flavor + ", and not Win.FLAVOR_PRIVATE or Win.FLAVOR_SHARED");
            });
            open(win);
        }
    }

    /** Makes a dynamic window. */
    public Win(Info info, Comm comm) throws MPIException {
        try (Call c = Call.blocking()) {
            long win = c.word(0);
            c.finish(Native.Win_create_dynamic(info.handle, comm.handle, win));
            open(win);
        }
    }

    private static long writable(Call c, Buffer base, int size) throws MPIException {
        if (base.isReadOnly()) throw new MPIException(MPI.ERR_BUFFER, "base is read-only");
        return c.direct("base", base, (long) size * Call.elementSize(base));
    }

    private void open(long win) throws MPIException {
        handle = Memory.getLong(win);
        OPEN.add(this);
        setErrhandler(Errhandler.THROW);
    }

    @Override
    public void free() throws MPIException {
        release();
        OPEN.remove(this);
        exposed.clear();
        takeIncomplete(null);
    }

    public void attach(Buffer base, int size) throws MPIException {
        try (Call c = Call.blocking()) {
            long address = writable(c, base, size);
            c.finish(Native.Win_attach(handle, address, (long) size * Call.elementSize(base)));
            exposed.put(address, base);
        }
    }

    public void detach(Buffer base) throws MPIException {
        try (Call c = Call.blocking()) {
            long address = c.direct("base", base, 0);
            c.finish(Native.Win_detach(handle, address));
            exposed.remove(address);
        }
    }

    public void fence(int assertion) throws MPIException { synchronize(null, () -> Native.Win_fence(assertion, handle)); }
    public void complete() throws MPIException { synchronize(null, () -> Native.Win_complete(handle)); }
    public void unlock(int rank) throws MPIException { synchronize(rank, () -> Native.Win_unlock(rank, handle)); }
    public void unlockAll() throws MPIException { synchronize(null, () -> Native.Win_unlock_all(handle)); }
    public void flush(int rank) throws MPIException { synchronize(rank, () -> Native.Win_flush(rank, handle)); }
    public void flushAll() throws MPIException { synchronize(null, () -> Native.Win_flush_all(handle)); }
    public void flushLocal(int rank) throws MPIException { synchronize(rank, () -> Native.Win_flush_local(rank, handle)); }
    public void flushLocalAll() throws MPIException { synchronize(null, () -> Native.Win_flush_local_all(handle)); }

    /** Calls a function that completes the operations so far on a target, or on all for null, and lets their buffers go. */
    private void synchronize(Integer target, IntSupplier function) throws MPIException {
        try (Call c = Call.blocking()) {
            Object buffers = takeIncomplete(target);
            c.keep(buffers);
            int code = function.getAsInt();
            if (code != MPI.SUCCESS) keepUntilComplete(MPI.UNDEFINED, buffers);
            c.finish(code);
        }
    }

    private Object takeIncomplete(Integer target) {
        synchronized (incomplete) {
            if (target != null) return incomplete.remove(target);
            Object[] all = incomplete.values().toArray();
            incomplete.clear();
            return all;
        }
    }

    private void keepUntilComplete(int target, Object buffers) {
        if (buffers == null || target == MPI.PROC_NULL) return;
        synchronized (incomplete) {
            incomplete.computeIfAbsent(target, absent -> new ArrayList<>()).add(buffers);
        }
    }

    public Object getAttr(int keyval) throws MPIException { return attributes.get(Native::Win_get_attr, handle, keyval); }
    public void setAttr(int keyval, Object value) throws MPIException { attributes.set(Native::Win_set_attr, handle, keyval, value); }
    public void deleteAttr(int keyval) throws MPIException { attributes.delete(Native::Win_delete_attr, handle, keyval); }

    public void callErrhandler(int code) throws MPIException {
        try (Call c = Call.blocking()) {
            getErrhandler().called(c, Native.Win_call_errhandler(handle, code), code);
        }
    }
}
