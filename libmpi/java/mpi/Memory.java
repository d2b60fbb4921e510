package mpi;

import static java.lang.foreign.ValueLayout.*;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;

/** Reads and writes C's memory by address. */
@SuppressWarnings("restricted")
final class Memory {
    static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

    private Memory() {}

    static int getInt(long address) { return ALL.get(JAVA_INT_UNALIGNED, address); }
    static long getLong(long address) { return ALL.get(JAVA_LONG_UNALIGNED, address); }
    static int[] getInts(long address, int count) { return ALL.asSlice(address, 4L * count).toArray(JAVA_INT); }
    static String getString(long address) { return ALL.getString(address); }
    static void putInt(long address, int value) { ALL.set(JAVA_INT_UNALIGNED, address, value); }
    static void putLong(long address, long value) { ALL.set(JAVA_LONG_UNALIGNED, address, value); }

    /** C's heap. An Arena would clear every page, also those that a sparse datatype or a short message never touches. */
    static final class Heap {
        private static final MethodHandle MALLOC = link("malloc", FunctionDescriptor.of(JAVA_LONG, JAVA_LONG));
        private static final MethodHandle FREE = link("free", FunctionDescriptor.ofVoid(JAVA_LONG));

        private Heap() {}

        private static MethodHandle link(String name, FunctionDescriptor type) {
            Linker linker = Linker.nativeLinker();
            return linker.downcallHandle(linker.defaultLookup().find(name).orElseThrow(), type);
        }

        /** Returns 0 if there is no room. */
        static long allocate(long bytes) {
            try {
                return (long) MALLOC.invokeExact(bytes);
            } catch (Throwable cause) {
                throw Library.unchecked(cause);
            }
        }

        static void free(long address) {
            try {
                FREE.invokeExact(address);
            } catch (Throwable cause) {
                throw Library.unchecked(cause);
            }
        }
    }
}
