package mpi;

/** This rank's edges in a distributed graph. */
public final class DistGraphNeighbors {
    private final GraphComm.Edges edges;
    private final boolean weighted;

    DistGraphNeighbors(GraphComm.Edges edges, boolean weighted) {
        this.edges = edges;
        this.weighted = weighted;
    }

    public boolean isWeighted() { return weighted; }
    public int getInDegree() { return edges.sources().length; }
    public int getOutDegree() { return edges.destinations().length; }
    public int getSource(int i) { return edges.sources()[i]; }
    public int getSourceWeight(int i) { return edges.sourceWeights()[i]; }
    public int getDestination(int i) { return edges.destinations()[i]; }
    public int getDestinationWeight(int i) { return edges.destinationWeights()[i]; }
}
