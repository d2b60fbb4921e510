/* Times a ping-pong from Java, as "mpibench latency" does from C.
 *
 *     mpirun -n 2 java PingPong array|direct [BYTES]
 *
 * Rank 0 prints one line per sample: microseconds per message.
 */
import java.nio.ByteBuffer;
import mpi.*;

public final class PingPong {
    private static final int SAMPLES = 20;
    private static final double SAMPLE_SECONDS = 0.008, WARM_UP_SECONDS = 2;

    private final Comm world = MPI.COMM_WORLD;
    private final int rank, bytes;
    private final ByteBuffer view;
    private final Object buffer;

    private PingPong(boolean direct, int bytes) throws MPIException {
        this.bytes = bytes;
        rank = world.getRank();
        view = direct ? MPI.newByteBuffer(bytes) : ByteBuffer.allocate(bytes);
        buffer = direct ? view : view.array();
    }

    /** Both ends of a message change each time. */
    private void send(int stamp) throws MPIException {
        view.put(0, (byte) stamp).put(bytes - 1, (byte) stamp);
        world.send(buffer, bytes, MPI.BYTE, 1 - rank, 0);
    }

    private void receive(int stamp) throws MPIException {
        world.recv(buffer, bytes, MPI.BYTE, 1 - rank, 0);
        if (view.get(0) != (byte) stamp || view.get(bytes - 1) != (byte) stamp) throw new MPIException("wrong result in ping-pong");
    }

    /** Returns the seconds that some messages take on the slower rank. */
    private double time(int messages) throws MPIException {
        world.barrier();
        double start = MPI.wtime();
        for (int i = 0; i < messages; i += 2) {
            if (rank == 0) send(i);
            receive(i + 1 - rank);
            if (rank == 1) send(i + 1);
        }
        double[] seconds = {MPI.wtime() - start};
        world.allReduce(seconds, 1, MPI.DOUBLE, MPI.MAX);
        return seconds[0];
    }

    public static void main(String[] args) throws MPIException {
        MPI.Init(args);
        if (MPI.COMM_WORLD.getSize() != 2 || args.length == 0 || !args[0].matches("array|direct")) {
            throw new MPIException("usage: mpirun -n 2 java PingPong array|direct [BYTES]");
        }
        PingPong bench = new PingPong(args[0].equals("direct"), args.length > 1 ? Integer.parseInt(args[1]) : 8);
        int messages = 2;
        for (double spent = 0; spent < WARM_UP_SECONDS; ) { // for the JVM's compilers
            double seconds = bench.time(messages);
            if (seconds < SAMPLE_SECONDS) messages *= 2;
            spent += seconds;
        }
        double[] samples = new double[SAMPLES];
        for (int i = 0; i < SAMPLES; i++) samples[i] = bench.time(messages) / messages * 1e6;
        for (int i = 0; bench.rank == 0 && i < SAMPLES; i++) System.out.printf(java.util.Locale.ROOT, "%.4f%n", samples[i]);
        MPI.Finalize();
    }
}
