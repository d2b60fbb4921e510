package mpi;

/** The two neighbors that CartComm.shift finds. */
public final class ShiftParms {
    private final int source, dest;

    ShiftParms(int source, int dest) {
        this.source = source;
        this.dest = dest;
    }

    public int getRankSource() { return source; }
    public int getRankDest() { return dest; }
}
