import java.lang.ref.WeakReference;
import java.nio.IntBuffer;
import java.util.concurrent.FutureTask;
import mpi.*;

/** The JVM's signals and its garbage collector, beside MPI. */
final class Runtimes {
    private static final Comm SELF = MPI.COMM_SELF;
    private static int[] nothing;
    private static int zero;

    private interface User {
        void use(IntBuffer buffer) throws MPIException;
    }

    private Runtimes() {}

    static void run() throws Exception {
        takeSignals();
        collectDuringReceive();
        keepBuffers();
    }

    private static int recurse(int depth) { return recurse(depth + 1) + 1; }

    /** The JVM finds each of these by a signal. */
    static void takeSignals() throws MPIException {
        Check.raises(NullPointerException.class, () -> zero = nothing.length);
        Check.raises(ArithmeticException.class, () -> zero = 1 / zero);
        Check.raises(StackOverflowError.class, () -> recurse(0));
    }

    /** The second message is sent only after a collection. The first tells that the thread is in its call. */
    private static void collectDuringReceive() throws Exception {
        int[] got = new int[1];
        FutureTask<Status> receive = new FutureTask<>(() -> SELF.sendRecv(null, 0, MPI.INT, 0, 1, got, 1, MPI.INT, 0, 2));
        Thread.ofVirtual().start(receive);
        SELF.recv(null, 0, MPI.INT, 0, 1);
        System.gc();
        SELF.send(new int[] {42}, 1, MPI.INT, 0, 2);
        receive.get();
        Check.equal(got[0], 42);
    }

    private static WeakReference<IntBuffer> lend(User user) throws MPIException {
        IntBuffer buffer = MPI.newIntBuffer(1);
        user.use(buffer);
        return new WeakReference<>(buffer);
    }

    private static void keepBuffers() throws MPIException {
        Request[] held = new Request[1];
        Win[] window = new Win[1];
        WeakReference<IntBuffer> waited = lend(buffer -> held[0] = SELF.iRecv(buffer, 1, MPI.INT, 0, 3));
        WeakReference<IntBuffer> dropped = lend(buffer -> SELF.iRecv(buffer, 1, MPI.INT, 0, 4));
        WeakReference<IntBuffer> freed = lend(buffer -> SELF.iRecv(buffer, 1, MPI.INT, 0, 5).free());
        WeakReference<IntBuffer> exposed = lend(buffer -> window[0] = new Win(buffer, 1, 1, MPI.INFO_NULL, SELF));
        window[0].fence(0);
        WeakReference<IntBuffer> origin = lend(buffer -> window[0].put(buffer.put(0, 6), 1, MPI.INT, 0, 0, 1, MPI.INT));
        System.gc();
        Check.equal(alive(waited, dropped, freed, exposed, origin), "yyyyy");

        for (int tag = 3; tag <= 5; tag++) SELF.sSend(new int[] {tag}, 1, MPI.INT, 0, tag);
        window[0].fence(0);
        Check.equal(new int[] {first(waited), first(dropped), first(freed), first(exposed)}, new int[] {3, 4, 5, 6});
        Request.waitAll(held);
        window[0].free();
        lend(buffer -> SELF.iRecv(buffer, 1, MPI.INT, 0, 6).free()); // this looks at the one that was freed before
        SELF.sSend(new int[1], 1, MPI.INT, 0, 6);
        System.gc();
        Check.equal(alive(waited, freed, exposed, origin), "nnnn");
    }

    private static int first(WeakReference<IntBuffer> buffer) { return buffer.get().get(0); }

    private static String alive(WeakReference<?>... buffers) {
        StringBuilder marks = new StringBuilder();
        for (WeakReference<?> buffer : buffers) marks.append(buffer.refersTo(null) ? 'n' : 'y');
        return marks.toString();
    }
}
