package mtl

// RDMA is a library's way into the memory that a peer has registered.
type RDMA interface {
	// Register opens b, which is not empty, to every access. Closing the module releases it too.
	Register(b []byte) (key []byte, release func(), err error)
	// Start is like Module.Send. The event comes once the transfer has taken effect at the peer.
	Start(t *Transfer, id ID) error
}

// Access is what a Transfer does.
type Access int32

// The accesses. The last two work on an aligned word of 8 bytes, and store what it held in Local.
const (
	Get Access = iota
	Put
	FetchAdd
	CompareSwap
)

// Transfer is one access to registered memory.
type Transfer struct {
	Access  Access
	Rank    int
	Key     []byte
	Address uint64 // in the peer's process
	Local   []byte // at most Properties.MaxMessage bytes
	// Operand is the addend, or the value to store if the word equals Compare.
	Operand, Compare uint64
}
