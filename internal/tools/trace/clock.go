package trace

import (
	"time"

	"golang.org/x/sys/unix"
)

// Clock reads the monotonic clock that a host's processes share.
type Clock struct {
	base   time.Time
	offset int64
}

// NewClock measures the offset of CLOCK_MONOTONIC from package time, whose readings need no system call.
func NewClock() Clock {
	c, best := Clock{base: time.Now()}, time.Hour
	for range 8 {
		var now unix.Timespec
		before := time.Since(c.base)
		_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // every kernel has this one
		if width := time.Since(c.base) - before; width < best {
			best, c.offset = width, now.Nano()-int64(before+width/2)
		}
	}
	return c
}

// Now returns the time in nanoseconds.
func (c *Clock) Now() int64 { return int64(time.Since(c.base)) + c.offset }

const (
	// maxExtrapolation is how many ticks may pass before the clock is read again. It bounds the error
	// from a counter whose rate changes, or that differs between processors.
	maxExtrapolation = 1 << 17
	// baseline is the least time over which the counter's rate is measured.
	baseline = int64(time.Millisecond)
	// maxReadTicks is the longest that a reading of the clock takes if nothing interrupts it.
	maxReadTicks = 1 << 9
)

// stopwatch is a Clock for one thread at a time, which is quicker when it is read often: between
// readings of the clock it follows the processor's counter. It never goes back.
type stopwatch struct {
	Clock
	anchor, start reading // the latest reading of the clock, and the one that the next rate is measured from
	rate          uint64  // nanoseconds in 2^32 ticks, or 0
	latest        int64
}

type reading struct {
	ticks uint64
	time  int64
}

func (s *stopwatch) now() int64 {
	if elapsed := ticks() - s.anchor.ticks; elapsed < maxExtrapolation && s.rate != 0 {
		s.latest = max(s.latest, s.anchor.time+int64(elapsed*s.rate>>32))
	} else {
		s.latest = max(s.latest, s.read())
	}
	return s.latest
}

func (s *stopwatch) read() int64 {
	before, now := ticks(), s.Now()
	width := ticks() - before
	if width > maxReadTicks {
		return now
	}
	s.anchor = reading{before + width/2, now}
	if span := now - s.start.time; span >= baseline {
		s.rate = 0
		if s.start.time != 0 && s.anchor.ticks > s.start.ticks {
			s.rate = uint64(float64(span) / float64(s.anchor.ticks-s.start.ticks) * (1 << 32))
		}
		s.start = s.anchor
	}
	return now
}
