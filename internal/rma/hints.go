package rma

import (
	"slices"
	"strconv"
	"sync"
)

// Hint is one of MPI's hints for a window.
type Hint struct{ Key, Value string }

// noncontiguous is the hint that lets the parts of a shared window lie apart. It is fixed at creation.
const noncontiguous = "alloc_shared_noncontig"

// defaultHints lists the hints that may change.
var defaultHints = []Hint{
	{"no_locks", "false"}, {"accumulate_ordering", "rar,raw,war,waw"}, {"accumulate_ops", "same_op_no_op"},
	{"mpi_accumulate_granularity", "0"}, {"same_size", "false"}, {"same_disp_unit", "false"},
}

// hints holds the values in force.
type hints struct {
	apart bool

	mu     sync.Mutex
	values []Hint // in the order of defaultHints
}

func newHints(value func(key string) string) *hints {
	h := &hints{values: slices.Clone(defaultHints)}
	if value != nil {
		h.apart = value(noncontiguous) == "true"
		h.set(value)
	}
	return h
}

func (h *hints) set(value func(key string) string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i, hint := range h.values {
		if given := value(hint.Key); given != "" {
			h.values[i].Value = given
		}
	}
}

func (h *hints) all() []Hint {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append([]Hint{{noncontiguous, strconv.FormatBool(h.apart)}}, h.values...)
}

// SetHints changes each hint whose value is not "".
func (w *Window) SetHints(value func(key string) string) { w.hints.set(value) }

// Hints returns every hint, with the value in force.
func (w *Window) Hints() []Hint { return w.hints.all() }
