//go:build race

package observe

import "sync/atomic"

// raceSync shows the race detector that a goroutine which reuses a Thread starts after the
// previous one has ended. Only the runtime orders them, out of the detector's sight.
type raceSync struct{ left atomic.Bool }

func (h *raceSync) acquire() { h.left.Load() }
func (h *raceSync) release() { h.left.Store(true) }
