//go:build (verbs || ucx) && cgo

package rcache

import "slices"

// Registration is memory that a card has been given. It refers to no Go memory, which may be collected while it is cached.
type Registration interface{ Close() }

// maxEntries bounds the search of a cache.
const maxEntries = 256

// Cache holds the registrations of one owner, whose lock guards it. Registrations of different kinds,
// such as those for different cards or rights, do not stand in for each other.
type Cache[Kind comparable, R Registration] struct {
	// Limit is how many bytes it may hold.
	Limit int64

	entries []*Entry[Kind, R] // the least recently used first
	bytes   int64
	changes changes
}

// Entry is a registration that holds all of a buffer, and maybe more.
type Entry[Kind comparable, R Registration] struct {
	Registration R

	span   Span
	kind   Kind
	users  int
	cached bool
}

// Acquire returns an entry for b, which is not empty. It calls register if it has none.
func (c *Cache[Kind, R]) Acquire(b []byte, kind Kind, register func() (R, error)) (*Entry[Kind, R], error) {
	span := SpanOf(b)
	if e := c.find(span, kind); e != nil {
		e.users++
		return e, nil
	}
	// The watch comes first, so that no change falls between the two.
	watching := span.size() <= c.Limit && watch(span.pages())
	r, err := register()
	if err != nil && len(c.entries) > 0 {
		c.Clear() // they may be what has used up the locked memory
		r, err = register()
	}
	e := &Entry[Kind, R]{Registration: r, span: span, kind: kind, users: 1, cached: watching && err == nil && isPrivate(span.pages())}
	if err != nil {
		return nil, err
	}
	if e.cached {
		c.entries, c.bytes = append(c.entries, e), c.bytes+span.size()
		c.drop(func(old *Entry[Kind, R]) bool { return old != e && old.kind == kind && span.contains(old.span) })
		for c.bytes > c.Limit || len(c.entries) > maxEntries {
			oldest := c.entries[0]
			c.drop(func(old *Entry[Kind, R]) bool { return old == oldest })
		}
	}
	return e, nil
}

func (c *Cache[Kind, R]) find(span Span, kind Kind) *Entry[Kind, R] {
	current := len(c.entries) > 0 && isCurrent()
	c.Sweep()
	for i, e := range slices.Backward(c.entries) {
		if current && e.kind == kind && e.span.contains(span) {
			c.entries = append(slices.Delete(c.entries, i, i+1), e)
			return e
		}
	}
	return nil
}

// Release undoes Acquire.
func (e *Entry[Kind, R]) Release() {
	e.users--
	e.closeIfUnused()
}

func (e *Entry[Kind, R]) closeIfUnused() {
	if e.users == 0 && !e.cached {
		e.Registration.Close()
	}
}

// Sweep lets go of the pages that the process has given back. Acquire does so too.
func (c *Cache[Kind, R]) Sweep() {
	c.changes.drain(func(changed Span) {
		c.drop(func(e *Entry[Kind, R]) bool { return e.span.overlaps(changed) })
	})
}

// Clear empties the cache. An entry that is in use is closed when it is released.
func (c *Cache[Kind, R]) Clear() {
	c.drop(func(*Entry[Kind, R]) bool { return true })
}

func (c *Cache[Kind, R]) drop(unwanted func(*Entry[Kind, R]) bool) {
	c.entries = slices.DeleteFunc(c.entries, func(e *Entry[Kind, R]) bool {
		if !unwanted(e) {
			return false
		}
		c.bytes, e.cached = c.bytes-e.span.size(), false
		e.closeIfUnused()
		return true
	})
}
