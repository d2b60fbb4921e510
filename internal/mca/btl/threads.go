package btl

// ThreadLevel says how a program's threads share MPI. The zero value promises nothing.
type ThreadLevel int

// The levels, from the freest to the strictest.
const (
	ThreadMultiple ThreadLevel = iota
	ThreadSerialized
	ThreadFunneled
	ThreadSingle
)

func (l ThreadLevel) String() string {
	return "MPI_THREAD_" + [...]string{"MULTIPLE", "SERIALIZED", "FUNNELED", "SINGLE"}[l]
}
