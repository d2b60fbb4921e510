package mpiio

import "os"

// caching is how a file system keeps the caches of its clients.
type caching int64

const (
	unknown    caching = iota // taken to keep writes apart, but told to drop its cache at a sync
	local                     // there is one cache, that of this host
	coherent                  // the file system keeps the caches of all hosts in step
	incoherent                // it does not, or only under some mount options
)

func (f *File) writable() bool { return f.config.Flag&(os.O_WRONLY|os.O_RDWR) != 0 }
