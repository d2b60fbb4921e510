package mpi;

import java.util.*;

/** The attribute values of one object. The C library checks the keys, and holds the predefined values. */
final class Attributes {
    /** MPI_Comm_get_attr and its kin. */
    interface Getter {
        int get(long handle, int keyval, long value, long flag);
    }

    /** MPI_Comm_set_attr and its kin. */
    interface Setter {
        int set(long handle, int keyval, long value);
    }

    /** MPI_Comm_delete_attr and its kin. */
    interface Deleter {
        int delete(long handle, int keyval);
    }

    private final Map<Integer, Object> values = new HashMap<>(); // guarded by this

    synchronized Object get(Getter getter, long handle, int keyval) throws MPIException {
        try (Call c = Call.blocking()) {
            long value = c.word(0), flag = c.word(0);
            c.finish(getter.get(handle, keyval, value, flag));
            if (Memory.getInt(flag) == 0) return null;
            long address = Memory.getLong(value);
            return switch (keyval) {
                case MPI.WIN_BASE -> Long.valueOf(address);
                case MPI.WIN_SIZE -> Integer.valueOf(Math.toIntExact(Memory.getLong(address)));
                case MPI.WIN_DISP_UNIT, MPI.TAG_UB, MPI.HOST, MPI.IO, MPI.WTIME_IS_GLOBAL, MPI.APPNUM, MPI.LASTUSEDCODE, MPI.UNIVERSE_SIZE ->
                    Integer.valueOf(Memory.getInt(address));
                default -> values.get(keyval);
            };
        }
    }

    synchronized void set(Setter setter, long handle, int keyval, Object value) throws MPIException {
        try (Call c = Call.blocking()) {
            c.finish(setter.set(handle, keyval, 0));
            values.put(keyval, value);
        }
    }

    synchronized void delete(Deleter deleter, long handle, int keyval) throws MPIException {
        try (Call c = Call.blocking()) {
            c.finish(deleter.delete(handle, keyval));
            values.remove(keyval);
        }
    }

    /** Fills those of a duplicate, which no other thread has yet. */
    synchronized void copyTo(Attributes duplicate) { duplicate.values.putAll(values); }
}
