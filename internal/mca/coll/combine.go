package coll

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/op"
)

// survive is deferred to turn a panic in a program's own reduction into an error of the call.
// Left alone, it would unwind whichever caller happened to be polling, with the lock held.
func survive(err *error) {
	value := recover()
	if _, fault := value.(interface{ Addr() uintptr }); fault {
		panic(value) // a bad buffer, which the C API reports
	}
	if value != nil && *err == nil {
		*err = errs.New(errs.Op, "the reduction panicked: %v", value)
	}
}

// combine works on packed copies of the operands that are not contiguous.
func (v *invocation) combine(s *Step) {
	if v.Err != nil {
		return
	}
	defer survive(&v.Err)
	dst, a, b := v.buffer(&s.Dst), v.buffer(&s.A), v.buffer(&s.B)
	if dst.Contiguous() && a.Contiguous() && b.Contiguous() {
		v.apply(dst.Bytes(), a.Bytes(), b.Bytes())
		return
	}
	pool, size := &v.runner.pool, int(dst.Size())
	second := (size + 63) &^ 63 // aligned for any type
	both, err := pool.TryGet(second + size)
	if err != nil {
		v.Err = err
		return
	}
	defer pool.Put(both)
	x, y := both[:size], both[second:]
	a.Pack(x, 0)
	b.Pack(y, 0)
	v.apply(y, x, y)
	dst.Unpack(y, 0)
}

func (v *invocation) apply(dst, a, b []byte) {
	if v.callsBack {
		v.runner.engine.Unlock()
		defer v.runner.engine.Lock()
	}
	if v.suspended {
		op.ApplyIn(v.rounding, v.op, dst, a, b)
	} else {
		op.Apply(v.op, dst, a, b)
	}
}

// RunCallback takes the step at which v has stopped, and goes on.
func (v *invocation) RunCallback() {
	step := v.combining
	v.combining = nil
	v.combine(step)
	v.advance()
}
