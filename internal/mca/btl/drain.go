package btl

// Drainer is a Module that would lose packets which it has taken, if its process exited too soon.
type Drainer interface {
	// Drained reports whether all of them have reached their receivers' hosts.
	Drained() bool
}

// Drained reports whether every transport is.
func (s Set) Drained() bool {
	for _, transport := range s {
		if d, ok := transport.Module.(Drainer); ok && !d.Drained() {
			return false
		}
	}
	return true
}
