package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/mpiio"
)

func (*call) mpiFileSetView(f *file, displacement int64, etype, filetype *dataType, rep string, hints *info) error {
	return f.SetView(displacement, etype, filetype, rep, fileHints(hints))
}

// publishViewType gives the program a handle for a type of a view, which it frees unless that is predefined.
func publishViewType(given mpiio.Type, out *handle) error {
	t, ok := given.(*dataType)
	switch {
	case !ok:
		return store(out, abiByte)
	case t.predefined:
		return store(out, t.handle)
	}
	return t.clone(t.recipe, true).publish(out)
}

func (*call) mpiFileGetView(f *file, displacement *int64, etype, filetype *handle, rep text) error {
	v := f.CurrentView()
	*displacement = v.Displacement()
	rep.set(v.Representation.Name, abiMaxDatarepString)
	return cmp.Or(publishViewType(v.Etype, etype), publishViewType(v.Filetype, filetype))
}

func (*call) mpiFileGetTypeExtent(f *file, t *dataType, out sized) error {
	layout, err := f.CurrentView().Representation.Layout(t)
	if err == nil {
		_, extent := layout.Extent()
		out.set(extent)
	}
	return err
}

func (*call) mpiFileSeek(f *file, offset int64, whence int) error {
	return f.SeekIndividual(offset, mpiio.Whence(whence))
}

func (*call) mpiFileSeekShared(f *file, offset int64, whence int) error {
	return f.SeekShared(offset, mpiio.Whence(whence))
}

func (*call) mpiFileGetPosition(f *file, offset *int64) (err error) {
	*offset, err = f.IndividualOffset()
	return err
}

func (*call) mpiFileGetPositionShared(f *file, offset *int64) (err error) {
	*offset, err = f.SharedOffset()
	return err
}

func (*call) mpiFileGetByteOffset(f *file, offset int64, out *int64) error {
	bytes, err := f.CurrentView().ByteOffset(offset)
	if err != nil {
		return err
	}
	return store(out, bytes)
}
