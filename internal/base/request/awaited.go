package request

import (
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/progress"
)

// Whole returns r.
func (r *Request) Whole() *Request { return r }

// Awaited returns who waits for the operation, or for one that it is part of: a waiter, or the
// place that asked for a channel. Both are nil if nobody does.
func (r *Request) Awaited() (*progress.Waiter, *callsite.Site) {
	if r.waiter != nil {
		return r.waiter, nil
	}
	switch o := r.observer.(type) {
	case *signal:
		return nil, &o.site
	case Composite:
		return o.Whole().Awaited()
	}
	return nil, nil
}

// Background reports whether the library has started the operation for its own ends.
func (r *Request) Background() bool {
	switch o := r.observer.(type) {
	case nil, *signal, callback, detached:
		return false
	case Composite:
		return o.Whole().Background()
	}
	return true
}
