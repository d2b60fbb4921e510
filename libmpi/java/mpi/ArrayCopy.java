package mpi;

import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import java.lang.foreign.MemorySegment;
import java.nio.Buffer;

/**
 * Moves data between an array, or a Buffer over one, and its copy in C's memory. The C library never sees the array.
 * Pinning one would stop garbage collection, and so every thread, for as long as a call waits for another rank.
 */
final class ArrayCopy implements Layout.Copier {
    private final MemorySegment segment; // null for booleans, which no segment can view
    private final boolean[] booleans;
    private final Layout layout;
    private final long count;
    private boolean inward;
    private long address;

    /** The offset in the array at which the buffer starts, and the array's length, in bytes. */
    final long start, length;

    private ArrayCopy(MemorySegment segment, boolean[] booleans, long start, Layout layout, long count) {
        this.segment = segment;
        this.booleans = booleans;
        this.start = start;
        this.length = segment == null ? booleans.length : segment.byteSize();
        this.layout = layout;
        this.count = count;
    }

    /** Returns null if the object is no buffer. Start is in bytes. */
    static ArrayCopy of(Object object, long start, Layout layout, long count) {
        // This paragraph is repeated for int, byte, long, float, char, short.
        if (object instanceof double[] a) return new ArrayCopy(MemorySegment.ofArray(a), null, start, layout, count);

        if (object instanceof boolean[] a) return new ArrayCopy(null, a, start, layout, count);
        if (!(object instanceof Buffer buffer)) return null;
        if (buffer.hasArray()) return of(buffer.array(), (long) buffer.arrayOffset() * Call.elementSize(buffer), layout, count);
        return new ArrayCopy(MemorySegment.ofBuffer(buffer.duplicate().clear()), null, 0, layout, count);
    }

    /** Says which address in C's memory stands for the buffer's start. */
    void placeAt(long address) { this.address = address; }

    void toC() {
        inward = false;
        layout.copy(0, count, Long.MAX_VALUE, this);
    }

    /** Writes only what the datatype covers, since the rest of the array may be another thread's. */
    void fromC(long bytes) {
        inward = true;
        layout.copy(0, count, bytes, this);
    }

    @Override
    public void copy(long offset, long bytes) {
        if (segment == null) copyBooleans((int) offset, (int) bytes);
        else if (inward) MemorySegment.copy(Memory.ALL, address + offset, segment, start + offset, bytes);
        else MemorySegment.copy(segment, start + offset, Memory.ALL, address + offset, bytes);
    }

    private void copyBooleans(int first, int bytes) {
        for (int i = first; i < first + bytes; i++) {
            if (inward) booleans[i] = Memory.ALL.get(JAVA_BYTE, address + i) != 0;
            else Memory.ALL.set(JAVA_BOOLEAN, address + i, booleans[i]);
        }
    }
}
