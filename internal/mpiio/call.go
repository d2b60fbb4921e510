package mpiio

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Manner tells MPI's functions that read and write apart.
type Manner uint8

// The manners, which may be combined. With neither AtOffset nor AtShared a call uses the individual pointer.
const (
	Writing Manner = 1 << iota
	AtOffset
	AtShared
	ByAll
	Reading Manner = 0
)

// Call is a read or a write as MPI has it: through the file's current view, in that view's representation.
type Call struct {
	Manner Manner
	Offset int64 // in etypes, with AtOffset
	Data   datatype.Buffer
	// The program gave the data as Count instances of Type at Address. A conversion needs these.
	Address uintptr
	Count   int64
	Type    Type
}

// prepare turns a call into an access. A pointer moves at once, and by all that was asked for.
func (f *File) prepare(c Call, refusal error) Access {
	v := f.CurrentView()
	a := Access{View: v.View, Data: c.Data, Write: c.Manner&Writing != 0, Collective: c.Manner&ByAll != 0}
	a.Refusal = cmp.Or(refusal, f.checkAccess(a.Write))
	if a.Refusal == nil && c.Manner&AtShared == 0 {
		a.Refusal = f.checkSeekable()
	}
	if a.Refusal == nil && c.Data.Size() > 0 && !v.Representation.asInMemory() {
		a.Refusal = f.convert(v.Representation, &a, c)
	}
	size := a.Data.Size()
	if a.Refusal == nil && size%v.unit != 0 {
		a.Refusal = errs.New(errs.Type, "the data has %d bytes, which is no whole number of etypes of %d", size, v.unit)
	}
	switch {
	case c.Manner&AtShared != 0:
		f.PlaceAtShared(&a)
	case a.Refusal != nil:
	case c.Manner&AtOffset != 0:
		a.Position, a.Refusal = v.positionOf(0, c.Offset)
	default:
		f.mu.Lock()
		a.Position, f.position = f.position, f.position+size
		f.mu.Unlock()
	}
	if f.config.Observe != nil {
		return f.config.Observe(a)
	}
	return a
}

// DoCall is [File.Do] for a call.
func (f *File) DoCall(c Call) (int64, error) { return f.doCall(c, nil) }

// doCall moves the individual pointer back if another rank refuses the call, so that all may make it again.
func (f *File) doCall(c Call, refusal error) (int64, error) {
	a := f.prepare(c, refusal)
	if c.Manner&(AtOffset|AtShared|ByAll) == ByAll && a.Refusal == nil {
		a.onRefusal = func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.position = a.Position
		}
	}
	return f.Do(a)
}

// StartCall is [File.Start] for a call.
func (f *File) StartCall(c Call) (request.Ref, error) {
	a := f.prepare(c, nil)
	if a.Write || a.Refusal != nil || f.CurrentView().Representation.Extent == nil {
		return f.Start(a)
	}
	// The program's conversion must run on its own thread, so this rank reads now, and alone. It
	// still takes part in the first agreement, which a rank that refuses the call has started.
	if a.Collective {
		a.Collective = false
		f.agreeInBackground(nil)
	}
	ref, complete := f.comm.Instance().Generalized()
	complete(f.Do(a))
	return ref, nil
}

// splitCall is a split collective call between its halves.
type splitCall struct {
	manner Manner
	bytes  int64
}

// Begin is the first half of a split collective call. It does all the work.
func (f *File) Begin(c Call) error {
	var refusal error
	f.mu.Lock()
	if f.split != nil {
		refusal = errs.New(errs.IO, "the last split collective call on %q has not been ended", f.config.Name)
	}
	f.mu.Unlock()
	bytes, err := f.doCall(c, refusal)
	if err == nil {
		f.mu.Lock()
		f.split = &splitCall{c.Manner, bytes}
		f.mu.Unlock()
	}
	return err
}

// End is the second half, and returns the bytes that moved.
func (f *File) End(m Manner) (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	begun := f.split
	if begun == nil || begun.manner != m {
		return 0, errs.New(errs.IO, "no split collective call of this kind has begun on %q", f.config.Name)
	}
	f.split = nil
	return begun.bytes, nil
}
