package mpiio

// TreatAsIncoherent has a file behave as on NFS. Most local file systems then refuse O_DIRECT, or
// want it aligned.
func (f *File) TreatAsIncoherent() error {
	f.caching = incoherent
	return f.system("open", f.bypassCache)
}
