import mpi.*;

/** Lets an exception escape from another thread, or from a reduction's function, while the main thread waits for ever. */
public final class Uncaught {
    private Uncaught() {}

    public static void main(String[] args) throws Exception {
        MPI.InitThread(args, MPI.THREAD_MULTIPLE);
        if (args[0].equals("reduction")) Comm.reduceLocal(new int[1], new int[1], 1, MPI.INT, new Op(new UserFunction() {}, true));
        new Thread(() -> {
            try {
                MPI.COMM_WORLD.send(null, 0, MPI.INT, 99, 0);
            } catch (MPIException error) {
                throw new IllegalStateException(error);
            }
        }).start();
        Thread.currentThread().join();
    }
}
