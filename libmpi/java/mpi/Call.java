package mpi;

import java.lang.foreign.*;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.nio.*;
import java.nio.charset.StandardCharsets;

/** Turns the arguments of one call into C's, and owns the memory that this takes. Each conversion returns an address. */
final class Call implements AutoCloseable {
    /** What a call does with a buffer. It writes only as much of a RECEIVE buffer as its status says. */
    enum Use { READ, UPDATE, RECEIVE }

    /** Stands for MPI_IN_PLACE. */
    static final Buffer IN_PLACE = ByteBuffer.allocate(0);

    /** A thread's stack of short arguments. Calls nest when a reduction's function calls MPI. */
    private static final class Scratch {
        final MemorySegment memory = Arena.ofAuto().allocate(4096, ALIGNMENT);
        final long end = memory.address() + memory.byteSize();
        long next = memory.address();
    }

    private record Link<T>(T value, Link<T> next) {}

    private static final int ALIGNMENT = 16;

    /** Up to so many bytes, copying a whole array both ways is faster than asking how much has arrived. */
    private static final int SHORT_RECEIVE = 256;

    private static final ThreadLocal<Scratch> SCRATCH = ThreadLocal.withInitial(Scratch::new);

    private final Scratch scratch;
    private final long mark;
    private final boolean nonblocking;
    private Link<Object> kept;       // what C uses, and the collector must not free
    private Link<Long> allocated;    // from C's heap
    private ArrayCopy result;        // no function that takes arrays writes to two
    private boolean resultHasStatus;
    private long status;

    private Call(Scratch scratch, boolean nonblocking) {
        this.scratch = scratch;
        this.mark = scratch.next;
        this.nonblocking = nonblocking;
    }

    static Call blocking() throws MPIException {
        MPI.requireRunning();
        return new Call(SCRATCH.get(), false);
    }

    /** Begins a call whose buffers stay in use after it returns. Whoever learns of their completion holds kept(). */
    static Call nonblocking() throws MPIException {
        MPI.requireRunning();
        return new Call(SCRATCH.get(), true);
    }

    /** Begins a call that a later method finishes, perhaps on another thread. */
    static Call split() throws MPIException {
        MPI.requireRunning();
        return new Call(new Scratch(), false);
    }

    /** Begins a call that also works before MPI.Init and after MPI.Finalize. */
    static Call anytime() { return new Call(SCRATCH.get(), false); }

    /** Throws the C function's error, or copies its result to the program's array. */
    void finish(int code) throws MPIException {
        if (code != MPI.SUCCESS) throw MPIException.of(code);
        if (result != null) result.fromC(resultHasStatus ? bytesReceived() : Long.MAX_VALUE);
    }

    private long bytesReceived() {
        long count = allocateShort(Long.BYTES);
        Native.Get_count(status, Native.MPI_BYTE, count);
        if (Memory.getInt(count) != MPI.UNDEFINED) return Memory.getInt(count);
        Native.Get_count_c(status, Native.MPI_BYTE, count);
        return Memory.getLong(count);
    }

    @Override
    public void close() {
        scratch.next = mark;
        for (; allocated != null; allocated = allocated.next) Memory.Heap.free(allocated.value);
        Reference.reachabilityFence(kept);
    }

    void keep(Object object) { kept = new Link<>(object, kept); }
    Object kept() { return kept; }

    /** Returns uninitialized memory that lasts until the call is closed. */
    long allocate(long bytes) throws MPIException {
        long address = take(bytes);
        if (address == 0) throw new MPIException(MPI.ERR_NO_MEM, "there is no memory for a copy of " + bytes + " bytes");
        return address;
    }

    /** Is for a length that does not depend on the program. */
    long allocateShort(int bytes) {
        long address = take(bytes);
        if (address == 0) throw new OutOfMemoryError("C's heap is exhausted");
        return address;
    }

    private long take(long bytes) {
        long address = scratch.next;
        if (bytes >= scratch.end - address) return takeFromHeap(bytes);
        scratch.next += (bytes + ALIGNMENT - 1) & -ALIGNMENT;
        return address;
    }

    private long takeFromHeap(long bytes) {
        allocated = new Link<>(Memory.Heap.allocate(bytes), allocated);
        return allocated.value;
    }

    long word(long value) {
        long address = allocateShort(Long.BYTES);
        Memory.putLong(address, value);
        return address;
    }

    long status() {
        status = allocateShort(Status.BYTES);
        Status.clear(status);
        return status;
    }

    long string(String text) throws MPIException {
        if (text == null) return 0;
        if (text.indexOf(0) >= 0) throw new MPIException(MPI.ERR_ARG, "a string for MPI cannot hold the character NUL");
        long address = allocate(text.getBytes(StandardCharsets.UTF_8).length + 1L);
        Memory.ALL.setString(address, text);
        return address;
    }

    long ints(int... values) throws MPIException {
        long address = allocate(4L * values.length);
        MemorySegment.copy(values, 0, Memory.ALL, ValueLayout.JAVA_INT, address, values.length);
        return address;
    }

    long zeros(int count) throws MPIException { return ints(new int[count]); }

    static void requireLength(String name, Object array, long least) throws MPIException {
        if (least <= 0 || array != null && Array.getLength(array) >= least) return;
        String found = array == null ? " is null" : " has length " + Array.getLength(array);
        throw new MPIException(MPI.ERR_ARG, name + found + ", but the call needs " + least + " elements");
    }

    long array(String name, int[] values, long least) throws MPIException {
        requireLength(name, values, least);
        return values == null ? 0 : ints(values);
    }

    long array(String name, boolean[] values, long least) throws MPIException {
        requireLength(name, values, least);
        int[] numbers = new int[values.length];
        for (int i = 0; i < values.length; i++) numbers[i] = values[i] ? 1 : 0;
        return ints(numbers);
    }

    /** Converts ranges of ranks. */
    long array(String name, int[][] ranges, long least) throws MPIException {
        requireLength(name, ranges, least);
        int[] numbers = new int[3 * ranges.length];
        for (int i = 0; i < ranges.length; i++) {
            requireLength("a range", ranges[i], 3);
            System.arraycopy(ranges[i], 0, numbers, 3 * i, 3);
        }
        return ints(numbers);
    }

    /** Converts to handles or addresses, and ends them with a null, as argv needs. */
    long array(String name, Object[] values, long least) throws MPIException {
        requireLength(name, values, least);
        if (values == null) return 0;
        long address = allocate(8L * values.length + 8);
        for (int i = 0; i < values.length; i++) Memory.putLong(address + 8L * i, element(name, values[i]));
        Memory.putLong(address + 8L * values.length, 0);
        return address;
    }

    private long element(String name, Object value) throws MPIException {
        if (value instanceof Request request) return request.handle;
        if (value instanceof Datatype type) return type.handle;
        if (value instanceof Info info) return info.handle;
        if (value instanceof String[] argv) return array(name, argv, 0);
        return string((String) value);
    }

    long longs(String name, int[] values, long least) throws MPIException {
        requireLength(name, values, least);
        long address = allocate(8L * values.length);
        for (int i = 0; i < values.length; i++) Memory.putLong(address + 8L * i, values[i]);
        return address;
    }

    long buffer(Use use, String name, Object buffer, long count, Datatype type) throws MPIException {
        return buffer(use, name, buffer, count, type.layout);
    }

    /** For a collective call on a file. If the buffer is bad, refuse makes the call with a bad count, so that it fails on all ranks. */
    long agreedBuffer(Runnable refuse, Use use, String name, Object buffer, long count, Datatype type) throws MPIException {
        try {
            return buffer(use, name, buffer, count, type);
        } catch (MPIException | IllegalArgumentException e) {
            refuse.run();
            throw e;
        }
    }

    /** Converts a buffer with a block for each of some ranks. */
    long buffer(Use use, String name, Object buffer, int ranks, int[] counts, int[] displs, Datatype type) throws MPIException {
        Layout.Block[] blocks = blocksFor(ranks, counts, displs);
        for (int i = 0; i < ranks; i++) blocks[i] = new Layout.Block(displs[i] * type.layout.extent, counts[i], type.layout);
        return buffer(use, name, buffer, 1, new Layout(0, blocks));
    }

    long buffer(Use use, String name, Object buffer, int ranks, int[] counts, int[] offsets, Datatype[] types) throws MPIException {
        Layout.Block[] blocks = blocksFor(ranks, counts, offsets);
        requireLength("an array of datatypes", types, ranks);
        for (int i = 0; i < ranks; i++) blocks[i] = new Layout.Block(offsets[i], counts[i], types[i].layout);
        return buffer(use, name, buffer, 1, new Layout(0, blocks));
    }

    private static Layout.Block[] blocksFor(int ranks, int[] counts, int[] displs) throws MPIException {
        requireLength("an array of counts", counts, ranks);
        requireLength("an array of displacements", displs, ranks);
        return new Layout.Block[ranks];
    }

    /** Checks that a buffer holds count elements. If they cover nothing, any buffer will do. */
    private long buffer(Use use, String name, Object object, long count, Layout layout) throws MPIException {
        if (object == IN_PLACE) return Native.MPI_IN_PLACE;
        if (layout.isEmpty(count)) return 0;
        if (object instanceof Buffer buffer) {
            if (use != Use.READ && buffer.isReadOnly()) throw badBuffer(name, "is read-only");
            if (buffer.isDirect()) return direct(name, buffer, layout.high(count));
            if (nonblocking) throw notDirect(name);
        }
        ArrayCopy copy = ArrayCopy.of(object, 0, layout, count);
        long low = layout.low(count), high = layout.high(count);
        if (copy == null || copy.start + low < 0 || copy.start + high > copy.length) throw badArray(name, object, copy, low, high);
        low &= -ALIGNMENT;
        long address = allocate(high - low) - low;
        copy.placeAt(address);
        boolean byStatus = use == Use.RECEIVE && high - low > SHORT_RECEIVE;
        if (!byStatus) copy.toC();
        if (use != Use.READ) {
            result = copy;
            resultHasStatus = byStatus;
        }
        return address;
    }

    /** Returns the address of a direct buffer's element 0, whatever its position, if the buffer has so many bytes. */
    long direct(String name, Buffer buffer, long bytes) throws MPIException {
        if (!buffer.isDirect()) throw notDirect(name);
        long unit = elementSize(buffer);
        if (bytes > unit * buffer.capacity()) throw tooShort(name, unit * buffer.capacity(), bytes);
        MemorySegment segment = MemorySegment.ofBuffer(buffer);
        if (!segment.scope().isAlive()) throw badBuffer(name, "is of an Arena that has been closed");
        keep(buffer);
        return segment.address() - unit * buffer.position();
    }

    static int elementSize(Buffer buffer) {
        if (buffer instanceof ByteBuffer) return 1;
        if (buffer instanceof DoubleBuffer || buffer instanceof LongBuffer) return 8;
        return buffer instanceof IntBuffer || buffer instanceof FloatBuffer ? 4 : 2;
    }

    private static MPIException badArray(String name, Object object, ArrayCopy copy, long low, long high) {
        if (object == null) return badBuffer(name, "is null");
        if (copy == null) return badBuffer(name, "is of type " + object.getClass().getSimpleName() + ", and not a Buffer or a one-dimensional array of a primitive type");
        if (copy.start + low < 0) return badBuffer(name, "has " + copy.start + " bytes before its start, but the datatype needs " + -low);
        return tooShort(name, copy.length - copy.start, high);
    }

    private static MPIException tooShort(String name, long bytes, long needed) {
        return badBuffer(name, "has " + bytes + " bytes, but the call needs " + needed);
    }

    private static MPIException badBuffer(String name, String problem) { return new MPIException(MPI.ERR_BUFFER, name + " " + problem); }

    private static IllegalArgumentException notDirect(String name) {
        return new IllegalArgumentException(name + " must be a direct buffer, such as one from MPI.newByteBuffer, since MPI uses it after the call returns");
    }
}
