package btl

// Fetcher is an Endpoint that can read memory that its peer has registered, without the peer's
// help and while the caller goes on.
type Fetcher interface {
	// Register opens b, which is not empty, to the peer: for fetches, and if it is writable for
	// the calls of a Storer too. After an error the caller sends the bytes some other way.
	Register(b []byte, writable bool) (Region, error)
	// Fetch starts to fill dst, which is not empty, from an offset in the peer's region with this
	// key, which it does not keep. It never lacks room. If it returns an error it has done
	// nothing, and the caller gets the bytes some other way. Otherwise dst is the transport's until
	// it calls done, or is closed.
	Fetch(dst, key []byte, offset int64, done Completion) error
}

// Storer is a Fetcher that can also change its peer's regions. Its calls keep the rules of Fetch,
// and each has taken effect at the peer when it is done. A key serves all the peers of its module.
type Storer interface {
	Fetcher
	Store(src, key []byte, offset int64, done Completion) error
}

// Updater is a Storer that has atomic operations.
type Updater interface {
	Storer
	// FetchAdd adds to a word at an address that is a multiple of 8, and stores what it held in
	// old. It is atomic only against these two calls.
	FetchAdd(old *uint64, key []byte, offset int64, addend uint64, done Completion) error
	// CompareSwap is FetchAdd for replacing a word if it equals compare.
	CompareSwap(old *uint64, key []byte, offset int64, compare, swap uint64, done Completion) error
}

// MaxKey is the length of the longest key.
const MaxKey = 128

// Region is registered memory.
type Region interface {
	// Key returns the bytes by which the peer names the region. They are valid until Release.
	Key() []byte
	// Release closes the region, once the peer has said that it is finished with it, or has failed.
	// It is called once at most. Closing the module closes its regions too.
	Release()
}

// Completion hears the end of a transfer.
type Completion interface {
	// Done is called once, while the module is being polled, and may send. The transfers with a
	// failed peer are done before the Receiver hears of it.
	Done(err error)
}
