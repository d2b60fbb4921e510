package mpi;

import java.lang.foreign.*;
import java.lang.invoke.MethodHandle;
import java.nio.*;

/** Starts and ends MPI, holds its constants, and makes buffers. */
public final class MPI {
    public static final Intracomm COMM_WORLD = new Intracomm(Native.MPI_COMM_WORLD), COMM_SELF = new Intracomm(Native.MPI_COMM_SELF);

    public static final Datatype
        DATATYPE_NULL = new Datatype(Native.MPI_DATATYPE_NULL, byte.class, 1, new Layout(0)),
        BYTE = Datatype.basic(Native.MPI_INT8_T, byte.class, 1),
        PACKED = Datatype.basic(Native.MPI_PACKED, byte.class, 1),
        BOOLEAN = Datatype.basic(Native.MPI_UINT8_T, boolean.class, 1),
        CHAR = Datatype.basic(Native.MPI_UINT16_T, char.class, 2),
        SHORT = Datatype.basic(Native.MPI_INT16_T, short.class, 2),
        INT = Datatype.basic(Native.MPI_INT32_T, int.class, 4),
        LONG = Datatype.basic(Native.MPI_INT64_T, long.class, 8),
        FLOAT = Datatype.basic(Native.MPI_FLOAT, float.class, 4),
        DOUBLE = Datatype.basic(Native.MPI_DOUBLE, double.class, 8),
        FLOAT_COMPLEX = new Datatype(Native.MPI_C_FLOAT_COMPLEX, float.class, 4, new Layout(8)),
        DOUBLE_COMPLEX = new Datatype(Native.MPI_C_DOUBLE_COMPLEX, double.class, 8, new Layout(16)),
        INT2 = Datatype.pair(Native.MPI_2INT, 4),
        SHORT_INT = Datatype.pair(Native.MPI_SHORT_INT, 2),
        LONG_INT = Datatype.pair(Native.MPI_LONG_INT, 8),
        FLOAT_INT = Datatype.pair(Native.MPI_FLOAT_INT, 4),
        DOUBLE_INT = Datatype.pair(Native.MPI_DOUBLE_INT, 8);

    // This paragraph is repeated for float, long, short.
    public static final DoubleInt doubleInt = new DoubleInt();

    public static final Int2 int2 = new Int2();

    /** The standard has no such class, and Covey reports a lack of resources as ERR_NO_MEM. */
    public static final int ERR_SYSRESOURCE = Native.MPI_ERR_NO_MEM;

    private static volatile boolean running;

    /** The program's array for buffered sends, and the memory that stands in for it. MPI.class guards both. */
    private static byte[] attached;
    private static MemorySegment attachedMemory;

    /** All members are static. Open MPI's class had this constructor. */
    public MPI() {}

    public static String[] Init(String[] args) throws MPIException {
        InitThread(args, THREAD_SINGLE);
        return args;
    }

    public static int InitThread(String[] args, int required) throws MPIException {
        if (isInitialized()) throw new MPIException("MPI.Init has already been called");
        try (Call c = Call.anytime()) {
            long provided = c.word(0);
            c.finish(Native.Init_thread(0, 0, required, provided));
            running = true;
            describeCommand();
            for (Comm comm : new Comm[] {COMM_WORLD, COMM_SELF, Intercomm.getParent()}) {
                if (!comm.isNull() && comm.getErrhandler().equals(ERRORS_ARE_FATAL)) comm.setErrhandler(Errhandler.THROW);
            }
            if (Thread.getDefaultUncaughtExceptionHandler() == null) Thread.setDefaultUncaughtExceptionHandler(MPI::uncaught);
            return Memory.getInt(provided);
        }
    }

    /** Makes the command in INFO_ENV the main class or jar, where the C library sees the JVM and its options. */
    private static void describeCommand() throws MPIException {
        final int longest = 1023;
        String[] line = System.getProperty("sun.java.command", "").split(" ", 2);
        if (line[0].isEmpty()) return;
        if (INFO_ENV.get("argv") != null) INFO_ENV.delete("argv");
        for (int i = 0; i < line.length; i++) {
            boolean fits = line[i].getBytes(java.nio.charset.StandardCharsets.UTF_8).length <= longest;
            if (fits && !line[i].isEmpty()) INFO_ENV.set(i == 0 ? "command" : "argv", line[i]);
        }
    }

    /** Ends the job if nothing has caught an error of MPI. The JVM's other threads might keep it, and its peers, waiting. */
    private static void uncaught(Thread thread, Throwable thrown) {
        System.err.print("Exception in thread \"" + thread.getName() + "\" ");
        thrown.printStackTrace();
        if (running && (thrown instanceof MPIException || thrown.getCause() instanceof MPIException)) abort();
    }

    static void abort() {
        System.out.flush();
        Native.Abort(Native.MPI_COMM_WORLD, 1);
    }

    public static void Finalize() throws MPIException {
        try (Call c = Call.blocking()) {
            Request.releaseAbandoned();
            c.finish(Native.Finalize());
            running = false;
        }
    }

    static void requireRunning() throws MPIException {
        if (!running) throw new MPIException(isFinalized() ? "MPI.Finalize has already been called" : "MPI.Init has not been called");
    }

    public static boolean isInitialized() throws MPIException {
        try (Call c = Call.anytime()) {
            long flag = c.word(0);
            c.finish(Native.Initialized(flag));
            return Memory.getInt(flag) != 0;
        }
    }

    public static boolean isFinalized() throws MPIException {
        try (Call c = Call.anytime()) {
            long flag = c.word(0);
            c.finish(Native.Finalized(flag));
            return Memory.getInt(flag) != 0;
        }
    }

    public static Version getVersion() { return new Version(VERSION, SUBVERSION); }

    public static String getLibVersion() {
        try (Call c = Call.anytime()) {
            long text = c.allocateShort(Native.MPI_MAX_LIBRARY_VERSION_STRING);
            Native.Get_library_version(text, c.word(0));
            return Memory.getString(text);
        }
    }

    private static final class Clock {
        static final MethodHandle HANDLE = Library.caller(ValueLayout.JAVA_DOUBLE, 0);
        static final MemorySegment TIME = Library.find("MPI_Wtime"), TICK = Library.find("MPI_Wtick");

        static double read(MemorySegment function) {
            try {
                return (double) HANDLE.invokeExact(function);
            } catch (Throwable cause) {
                throw Library.unchecked(cause);
            }
        }
    }

    public static double wtime() throws MPIException { return Clock.read(Clock.TIME); }
    public static double wtick() throws MPIException { return Clock.read(Clock.TICK); }

    /** Does nothing, like MPI_Pcontrol in a program that has no profiling library. */
    public static void pControl(int level, Object argument) {}

    /** Gives buffered sends as much room as the array has. The array itself is not used, since it may move. */
    public static synchronized void attachBuffer(byte[] buffer) throws MPIException {
        try (Call c = Call.blocking()) {
            MemorySegment memory = Arena.ofAuto().allocate(buffer.length, Long.BYTES);
            c.finish(Native.Buffer_attach(memory.address(), buffer.length));
            attached = buffer;
            attachedMemory = memory;
        }
    }

    public static synchronized byte[] detachBuffer() throws MPIException {
        try (Call c = Call.blocking()) {
            c.finish(Native.Buffer_detach(c.word(0), c.word(0)));
            byte[] buffer = attached;
            attached = null;
            attachedMemory = null;
            return buffer;
        }
    }

    /** Returns a direct buffer in the machine's byte order. So do the methods for the other types. */
    public static ByteBuffer newByteBuffer(int capacity) { return ByteBuffer.allocateDirect(capacity).order(ByteOrder.nativeOrder()); }

    /** Returns a view that starts at an element. So do the methods for the other types. */
    public static ByteBuffer slice(ByteBuffer buffer, int offset) { return buffer.duplicate().clear().position(offset).slice().order(ByteOrder.nativeOrder()); }
    public static ByteBuffer slice(byte[] array, int offset) { return slice(ByteBuffer.wrap(array), offset); }

    // This paragraph is repeated for float, long, int, short, char.
    public static DoubleBuffer newDoubleBuffer(int capacity) { return newByteBuffer(Math.multiplyExact(capacity, DOUBLE.unit)).asDoubleBuffer(); }
    public static DoubleBuffer slice(DoubleBuffer buffer, int offset) { return buffer.duplicate().clear().position(offset).slice(); }
    public static DoubleBuffer slice(double[] array, int offset) { return slice(DoubleBuffer.wrap(array), offset); }
}
