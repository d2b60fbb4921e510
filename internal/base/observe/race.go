//go:build race

package observe

import "sync/atomic"

// handover shows the race detector that a goroutine which carries on as a Thread starts after the
// last one has ended. Only the runtime orders them, out of the detector's sight.
type handover struct{ left atomic.Bool }

func (h *handover) take() { h.left.Load() }
func (h *handover) give() { h.left.Store(true) }
