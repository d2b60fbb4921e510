package mpi;

/** An object that holds a resource of MPI's. The garbage collector does not free that. */
public interface Freeable {
    void free() throws MPIException;
}
