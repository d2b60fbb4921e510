package mpiio

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// TypedView is a view as MPI has it, in which offsets count etypes. It never changes.
type TypedView struct {
	View
	Etype, Filetype Type // both nil in a file's first view, which is of bytes
	Representation  *Representation
	unit            int64 // bytes of an etype in the file
}

var firstView = &TypedView{View: Whole, Representation: builtIn["native"], unit: 1}

// DisplacementCurrent starts the view of a sequential file at the shared pointer.
const DisplacementCurrent = -1

// CurrentView returns the view that a [Call] goes through.
func (f *File) CurrentView() *TypedView {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

// SetView changes that view, and puts both pointers at its start. It is collective.
func (f *File) SetView(displacement int64, etype, filetype Type, representation string, hints Hints) error {
	current := displacement == DisplacementCurrent && f.config.Mode&ModeSequential != 0
	if current {
		displacement = 0
	}
	v := &TypedView{Etype: etype, Filetype: filetype}
	refusal := f.completeView(v, displacement, representation)
	shared, err := f.moveShared("size of etype", v.unit, refusal, func(int64) (int64, error) { return 0, nil })
	if err != nil {
		return err
	}
	if current {
		v.View, err = NewView(f.CurrentView().Offset(shared), v.tile)
	}
	f.mu.Lock()
	f.view, f.position = v, 0
	f.mu.Unlock()
	return cmp.Or(err, f.SetHints(hints))
}

// completeView checks the types of v, and works out its other fields.
func (f *File) completeView(v *TypedView, displacement int64, representation string) (err error) {
	v.Representation, err = f.config.Representations.named(representation)
	if err != nil {
		return err
	}
	etype, err := v.Representation.Layout(v.Etype)
	if err != nil {
		return err
	}
	tile, err := v.Representation.Layout(v.Filetype)
	if err != nil {
		return err
	}
	// The class is the one that other MPIs give.
	for _, t := range []*datatype.Type{etype, tile} {
		if lower, _ := t.TrueExtent(); lower < 0 || !t.Ascending() && (f.writable() || stepsBack(t)) {
			return errs.New(errs.IO, "etype or filetype has displacements that are negative, that decrease or that overlap")
		}
	}
	if tile.Size() > 0 && (etype.Size() == 0 || tile.Size()%etype.Size() != 0) {
		return errs.New(errs.Type, "filetype has %d bytes, which is no whole number of etypes of %d", tile.Size(), etype.Size())
	}
	v.unit = max(etype.Size(), 1)
	v.View, err = NewView(displacement, tile)
	return err
}

// stepsBack reports whether a piece of t starts before the last one did.
func stepsBack(t *datatype.Type) (back bool) {
	var last int64
	t.Pieces(0, t.Size(), func(offset, _ int64) bool {
		back, last = offset < last, offset
		return !back
	})
	return back
}

// Displacement returns where in the file the view starts.
func (v *TypedView) Displacement() int64 { return v.displacement }

// positionOf returns the position that is an offset in etypes from another.
func (v *TypedView) positionOf(from, offset int64) (int64, error) {
	bytes, fits := datatype.Multiply(offset, v.unit)
	if !fits || from+bytes < 0 {
		return 0, errs.New(errs.Arg, "offset is %d, which leads outside the view", offset)
	}
	return from + bytes, nil
}

// ByteOffset returns where in the file an offset in etypes lies.
func (v *TypedView) ByteOffset(offset int64) (int64, error) {
	position, err := v.positionOf(0, offset)
	if err == nil && v.tile.Size() > 0 {
		err = v.check(position, 1)
	}
	if err != nil {
		return 0, err
	}
	return v.Offset(position), nil
}
