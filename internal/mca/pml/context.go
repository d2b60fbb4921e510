package pml

import (
	"math"
	"slices"
)

// Context is the number under which a rank receives a communicator's messages. Each rank may pick
// its own and tell the others, so no agreement is needed and threads never wait for one.
//
// Its low bits are an index, which is reused once the communicator has gone. Its high bits are a
// generation, which counts those reuses, so that a message that was sent late to one communicator
// does not match in the next.
type Context uint32

const (
	indexBits = 24
	// MaxIndex is the highest index of a context.
	MaxIndex = 1<<indexBits - 1

	// reuseDelay is how many other indices are released before one is used again. It protects from
	// late messages where only the index travels, as it does in a network library's tags.
	reuseDelay = 256
	// maxIdle is how many free indices a rank may have and still take a new one to suit its peers. So no
	// program runs out of indices unless it holds them.
	maxIdle = 1 << 16
)

// Index returns a small number that no other live context of the rank has.
func (c Context) Index() int { return int(c & MaxIndex) }

// Contexts allocates the contexts of a rank, for all of its modules. The zero value is ready, and
// its methods need the engine's lock.
type Contexts struct {
	users []uint8   // by index, how many modules hold it; 0 exactly if it is in free
	free  []Context // oldest first, each in the generation that it will have next
	// preferred is what the next Allocate returns if it can, or 0.
	preferred Context
}

// Allocate returns an unused context, which the caller holds. Its index is above maxIndex only if
// no other can be had. If reusable is not nil, Allocate asks it before it uses an index again; one
// that is refused waits for its next turn.
//
// Ranks that allocate and release in the same order get the same contexts.
func (a *Contexts) Allocate(maxIndex int, reusable func(Context) bool) Context {
	preferred := a.preferred
	a.preferred = 0
	if preferred != 0 && preferred.Index() <= maxIndex && a.claim(preferred, reusable) {
		return preferred
	}
	delay := reuseDelay
	if len(a.users) > maxIndex {
		delay = 0
	}
	for range len(a.free) - delay {
		c := a.free[0]
		a.free = a.free[1:]
		if c.Index() <= maxIndex && (reusable == nil || reusable(c)) {
			a.Hold(c)
			return c
		}
		a.free = append(a.free, c)
	}
	a.users = append(a.users, 1)
	return Context(len(a.users) - 1)
}

// Occupied stands in a list of Vacancies for an index that cannot be had.
const Occupied Context = math.MaxUint32

// Vacancies lists the contexts that the rank could take: count of them from the index first on, a stride
// apart. Where several ranks take the maximum of their lists, any entry but Occupied suits them all.
func (a *Contexts) Vacancies(first, stride, count int) []Context {
	list := make([]Context, count)
	for i := range list {
		list[i] = Occupied
		if index := first + i*stride; index >= len(a.users) {
			list[i] = Context(index)
		}
	}
	for _, c := range a.cooled() {
		if offset := c.Index() - first; offset >= 0 && offset < count*stride && offset%stride == 0 {
			list[offset/stride] = c
		}
	}
	return list
}

// Unused returns the lowest context above all that the rank has ever had.
func (a *Contexts) Unused() Context { return Context(len(a.users)) }

// cooled returns the free contexts whose reuseDelay has passed.
func (a *Contexts) cooled() []Context { return a.free[:max(len(a.free)-reuseDelay, 0)] }

// Prefer has the next Allocate return c, if its index is still vacant.
func (a *Contexts) Prefer(c Context) { a.preferred = c }

func (a *Contexts) claim(c Context, reusable func(Context) bool) bool {
	if c.Index() >= len(a.users) {
		if len(a.free) > maxIdle {
			return false
		}
		var skipped []Context
		for len(a.users) < c.Index() {
			skipped, a.users = append(skipped, Context(len(a.users))), append(a.users, 0)
		}
		a.free, a.users = slices.Insert(a.free, 0, skipped...), append(a.users, 1)
		return true
	}
	i := slices.IndexFunc(a.cooled(), func(free Context) bool { return free.Index() == c.Index() })
	if i < 0 || reusable != nil && !reusable(a.free[i]) {
		return false
	}
	a.free = slices.Delete(a.free, i, i+1)
	a.Hold(c)
	return true
}

// Hold lets a second module use a context that is held already.
func (a *Contexts) Hold(c Context) { a.users[c.Index()]++ }

// Release undoes an Allocate or a Hold. After the last, the index is free for the next generation.
func (a *Contexts) Release(c Context) {
	a.users[c.Index()]--
	if a.users[c.Index()] == 0 {
		a.free = append(a.free, c+1<<indexBits)
	}
}
