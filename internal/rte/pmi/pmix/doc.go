// Package pmix joins a job through libpmix, as srun --mpi=pmix and Open MPI's mpirun ask. It needs
// cgo and the build tag pmix, and loads the library only in such a job. It imports no other part
// of Covey.
package pmix

// Client is a rank's link to its launcher. Its methods are those of pmi.Client.
type Client interface {
	Place() (rank, size int)
	// Name is the launcher's own for the job.
	Name() string
	Put(key, value string) error
	Get(rank int, key string) (string, error)
	Fence() error
	Finalize() error
	Abort(status int)
}
