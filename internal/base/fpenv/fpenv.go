// Package fpenv carries a thread's floating-point mode to another thread. A C program may choose a
// rounding direction, or flush subnormal numbers to zero, and a reduction must obey whichever
// thread computes it. It is part of the base.
package fpenv

import "runtime"

// Mode is the part of the control registers that changes results. It leaves out which exceptions trap.
type Mode uint64

// Current returns the calling thread's mode.
func Current() Mode { return Mode(control() & modeBits) }

// Run calls f in mode m.
func (m Mode) Run(f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := control()
	defer setControl(before)
	setControl(before&^modeBits | uint64(m))
	f()
}
