package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// fileView is what MPI_File_set_view was given. It never changes.
type fileView struct {
	mpiio.View
	displacement    int64
	etype, filetype *dataType
	rep             *representation
	unit            int64 // bytes of an etype in the file
}

func firstView() *fileView {
	return &fileView{View: mpiio.Whole, etype: namedType(abiByte), filetype: namedType(abiByte), rep: native, unit: 1}
}

func (f *file) currentView() *fileView {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.view
}

// seekable reports why only the shared pointer may be used, and only forwards.
func (f *file) seekable() error {
	if f.mode&abiModeSequential != 0 {
		return errs.New(errs.UnsupportedOperation, "%q was opened with MPI_MODE_SEQUENTIAL", f.name)
	}
	return nil
}

// lay works out the rest of a view from its types.
func (v *fileView) lay(name string, readOnly bool) (tile *datatype.Type, err error) {
	if v.rep, err = representationNamed(name); err != nil {
		return nil, err
	}
	etype, err := v.rep.layout(v.etype)
	if err != nil {
		return nil, err
	}
	if tile, err = v.rep.layout(v.filetype); err != nil {
		return nil, err
	}
	// The class is the one that other MPIs give.
	for _, t := range []*datatype.Type{etype, tile} {
		if lower, _ := t.TrueExtent(); lower < 0 || !t.Ascending() && (!readOnly || stepsBack(t)) {
			return nil, errs.New(errs.IO, "etype or filetype has displacements that are negative, that decrease or that overlap")
		}
	}
	if v.unit = etype.Size(); tile.Size() > 0 && (v.unit == 0 || tile.Size()%v.unit != 0) {
		return nil, errs.New(errs.Type, "filetype has %d bytes, which is no whole number of etypes of %d", tile.Size(), v.unit)
	}
	v.unit = max(v.unit, 1)
	v.View, err = mpiio.NewView(v.displacement, tile)
	return tile, err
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

func (*call) mpiFileSetView(f *file, displacement int64, etype, filetype *dataType, rep string, hints *info) error {
	v := &fileView{displacement: displacement, etype: etype, filetype: filetype}
	current := displacement == abiDisplacementCurrent && f.seekable() != nil
	if current {
		v.displacement = 0
	}
	tile, err := v.lay(rep, f.mode&abiModeRdonly != 0)
	shared, err := f.MoveShared("size of etype", v.unit, err, func(int64) (int64, error) { return 0, nil })
	if err != nil {
		return err
	}
	if current {
		v.displacement = f.currentView().Offset(shared)
		v.View, err = mpiio.NewView(v.displacement, tile)
	}
	f.mu.Lock()
	f.view, f.position = v, 0
	f.mu.Unlock()
	return cmp.Or(err, f.SetHints(fileHints(hints)))
}

// lend gives the program a handle that it frees unless t is predefined.
func (t *dataType) lend(out *handle) error {
	if t.predefined {
		return store(out, t.handle)
	}
	return t.clone(t.recipe).publish(out)
}

func (*call) mpiFileGetView(f *file, displacement *int64, etype, filetype *handle, rep text) error {
	v := f.currentView()
	*displacement = v.displacement
	rep.set(v.rep.name, abiMaxDatarepString)
	return cmp.Or(v.etype.lend(etype), v.filetype.lend(filetype))
}

func (*call) mpiFileGetTypeExtent(f *file, t *dataType, out sized) error {
	layout, err := f.currentView().rep.layout(t)
	if err == nil {
		_, extent := layout.Extent()
		out.set(extent)
	}
	return err
}

// positionOf returns the position that is an offset in etypes from another.
func (v *fileView) positionOf(from, offset int64) (int64, error) {
	bytes, fits := datatype.Multiply(offset, v.unit)
	if !fits || from+bytes < 0 {
		return 0, errs.New(errs.Arg, "offset is %d, which leads outside the view", offset)
	}
	return from + bytes, nil
}

// seek returns where a pointer goes from its current position.
func (f *file) seek(v *fileView, current, offset int64, whence int) (int64, error) {
	switch whence {
	case abiSeekSet:
		return v.positionOf(0, offset)
	case abiSeekCur:
		return v.positionOf(current, offset)
	case abiSeekEnd:
		size, err := f.Size()
		if err != nil {
			return 0, err
		}
		return v.positionOf((v.End(size)+v.unit-1)/v.unit*v.unit, offset)
	}
	return 0, errs.New(errs.Arg, "whence is %d, which is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence)
}

func (*call) mpiFileSeek(f *file, offset int64, whence int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	position, err := f.seek(f.view, f.position, offset, whence)
	if err = cmp.Or(f.seekable(), err); err == nil {
		f.position = position
	}
	return err
}

func (*call) mpiFileSeekShared(f *file, offset int64, whence int) error {
	_, err := f.MoveShared("offset or whence", offset<<2^int64(whence), f.seekable(), func(from int64) (int64, error) {
		return f.seek(f.currentView(), from, offset, whence)
	})
	return err
}

func (*call) mpiFileGetPosition(f *file, offset *int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	*offset = f.position / f.view.unit
	return f.seekable()
}

func (*call) mpiFileGetPositionShared(f *file, offset *int64) error {
	position, err := f.Advance(0)
	*offset = position / f.currentView().unit
	return err
}

func (*call) mpiFileGetByteOffset(f *file, offset int64, out *int64) error {
	v := f.currentView()
	position, err := v.positionOf(0, offset)
	if err == nil && v.filetype.Size() > 0 {
		err = v.Check(position, 1)
	}
	if err == nil {
		*out = v.Offset(position)
	}
	return err
}
