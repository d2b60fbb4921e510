package capi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
)

// publishTracked is publish for an operation that did not start through core.Typed.
func (c *call) publishTracked(ref request.Ref, err error, out *handle) error {
	if err == nil {
		instance.TrackRequest(ref)
	}
	return c.publish(ref, err, out)
}

// cachesHandles reports whether a freed handle may be kept to give out again. A tool must see each one made and freed.
func cachesHandles() bool {
	return observed.Load() == nil && (instance == nil || !instance.Checked())
}

// noteOriginLocked remembers which call made a handle, if a tool will report those that are not freed.
func (t *table[T]) noteOriginLocked(h handle) {
	if instance == nil || !instance.Checked() {
		return
	}
	if t.origins == nil {
		t.origins = map[handle]callsite.Site{}
	}
	t.origins[h] = caller()
}

// leakedHandles returns the calls that made the handles which the program has not freed. Infos,
// error handlers and keyvals may outlive MPI_Finalize, so they do not count.
func leakedHandles() []callsite.Site {
	return slices.Concat(
		derivedTypes.leaked(func(t *dataType) bool { return !t.predefined && !t.freed.Load() }),
		groups.leaked(nil), operations.leaked(nil), persistents.leaked(nil),
	)
}

// leaked returns the origins of the objects in the table: those that count, or all if counts is nil.
func (t *table[T]) leaked(counts func(*T) bool) (sites []callsite.Site) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for h, made := range t.origins {
		if object := t.get(h); object != nil && (counts == nil || counts(object)) {
			sites = append(sites, made)
		}
	}
	return sites
}
