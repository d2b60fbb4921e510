package mpi;

/** A communicator whose topology is a graph or a distributed graph. */
public final class GraphComm extends Intracomm {
    record Lengths(int nodes, int edges) {}
    record Edges(int[] sources, int[] sourceWeights, int[] destinations, int[] destinationWeights) {}

    GraphComm(long handle) { super(handle); }

    @Override GraphComm wrap(long handle) { return new GraphComm(handle); }
    @Override public GraphComm clone() { return (GraphComm) super.clone(); }
    @Override public GraphComm dup() throws MPIException { return (GraphComm) super.dup(); }
    @Override public GraphComm iDup() throws MPIException { return (GraphComm) super.iDup(); }
    @Override public GraphComm dupWithInfo(Info info) throws MPIException { return (GraphComm) super.dupWithInfo(info); }

    public GraphParms getDims() throws MPIException {
        Lengths lengths = lengths();
        return graph(lengths.nodes, lengths.edges);
    }

    public DistGraphNeighbors getDistGraphNeighbors() throws MPIException {
        Degrees degrees = degrees();
        return new DistGraphNeighbors(edges(degrees.in(), degrees.out()), degrees.weighted() != 0);
    }
}
