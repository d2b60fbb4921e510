package pml

// Context is the number under which a rank receives a communicator's messages. Each rank picks
// its own and tells the others, so no agreement is needed and threads never compete for one.
//
// Its low bits are an index, which is reused once the communicator has gone. Its high bits count
// those reuses, so that what was sent late to one communicator does not reach the next.
type Context uint32

const indexBits = 24

// Index returns a small number that no other live context of the rank has.
func (c Context) Index() int { return int(c & (1<<indexBits - 1)) }

// Contexts allocates a rank's contexts. The zero value is ready.
type Contexts struct {
	next Context   // the lowest index that has never been used
	free []Context // each in the generation that it will have next
}

// Allocate returns an unused context. Ranks that allocate and free in one order get the same ones.
func (a *Contexts) Allocate() Context {
	n := len(a.free)
	if n == 0 {
		a.next++
		return a.next - 1
	}
	c := a.free[n-1]
	a.free = a.free[:n-1]
	return c
}

// Free lets the index of c be used again.
func (a *Contexts) Free(c Context) { a.free = append(a.free, c+1<<indexBits) }
