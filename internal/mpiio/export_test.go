package mpiio

// TreatAsIncoherent has a file behave as on NFS. Most local file systems then refuse O_DIRECT, or
// want it aligned.
func (f *File) TreatAsIncoherent() error {
	f.caching = incoherent
	return f.system("open", f.bypassCache)
}

// Advance moves the shared pointer, and returns where it was.
func (f *File) Advance(bytes int64) (int64, error) { return f.shared.add(bytes) }

var NewRangeLock = newRangeLock

func (l *rangeLock) Close() { l.close() }
