package mpi;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** A reduction operation. */
public final class Op implements Freeable {
    /** The handle of a program's operation until its first use, since the constructor may run before MPI.Init. */
    private static final long NOT_MADE = 0;

    /** What C calls. It does not refer to the Op, so that an Op and its stub can be collected. */
    private record Callback(UserFunction function, Map<Long, Datatype> types) {
        void call(long in, long inOut, long count, long datatype) {
            try {
                int n = Memory.getInt(count);
                Datatype type = types.get(Memory.getLong(datatype));
                if (!type.layout.isEmpty(n)) function.call(view(in, n, type), view(inOut, n, type), n, type);
            } catch (Throwable thrown) {
                // It cannot pass through C, and the other ranks would get a wrong result.
                System.err.print("Exception in the function of an MPI reduction: ");
                thrown.printStackTrace();
                MPI.abort();
            }
        }

        private static ByteBuffer view(long address, int count, Datatype type) {
            return Memory.ALL.asSlice(address, type.layout.high(count)).asByteBuffer().order(ByteOrder.nativeOrder());
        }
    }

    volatile long handle;
    private final boolean commutative;
    private final Callback callback;
    private MemorySegment stub; // guarded by this

    Op(long handle) {
        this.handle = handle;
        commutative = true;
        callback = null;
    }

    public Op(UserFunction function, boolean commutative) {
        this.commutative = commutative;
        handle = NOT_MADE;
        callback = new Callback(function, new ConcurrentHashMap<>());
    }

    /** Prepares for a reduction of a datatype. */
    long handleFor(Call c, Datatype type) throws MPIException {
        if (callback == null) return handle;
        if (handle == NOT_MADE) make();
        callback.types.put(type.handle, type);
        c.keep(this);
        return handle;
    }

    @SuppressWarnings("restricted")
    private synchronized void make() throws MPIException {
        if (handle != NOT_MADE) return;
        try (Call c = Call.blocking()) {
            FunctionDescriptor type = FunctionDescriptor.ofVoid(Library.words(4));
            MethodHandle target = MethodHandles.lookup().bind(callback, "call", type.toMethodType());
            stub = Linker.nativeLinker().upcallStub(target, type, Arena.ofAuto());
            long op = c.word(0);
            c.finish(Native.Op_create(stub.address(), commutative ? 1 : 0, op));
            handle = Memory.getLong(op);
        } catch (ReflectiveOperationException impossible) {
            throw new AssertionError(impossible);
        }
    }

    public boolean isCommutative() { return commutative; }
    public boolean isNull() { return handle == Native.MPI_OP_NULL; }

    @Override
    public synchronized void free() throws MPIException {
        if (handle == NOT_MADE) handle = Native.MPI_OP_NULL;
        else release();
    }
}
