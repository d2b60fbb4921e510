package mpiio

import (
	"math/bits"
	"os"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// Mode is MPI's access mode.
type Mode int

// The bits of a mode, with the values of the standard ABI.
const (
	ModeAppend Mode = 1 << iota // the pointers start at the end
	ModeCreate
	ModeDeleteOnClose
	ModeExclusive
	ModeReadOnly
	ModeReadWrite
	ModeSequential
	ModeUniqueOpen
	ModeWriteOnly
)

// Flag returns the flag of os.OpenFile for a mode.
func (m Mode) Flag() (int, error) {
	const access = ModeReadOnly | ModeReadWrite | ModeWriteOnly
	switch {
	case m < 0 || m >= 2*ModeWriteOnly:
		return 0, errs.New(errs.Amode, "amode is %#x, which has bits that are no mode of a file", int(m))
	case bits.OnesCount(uint(m&access)) != 1:
		return 0, errs.New(errs.Amode, "amode needs just one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY")
	case m&ModeReadOnly != 0 && m&(ModeCreate|ModeExclusive) != 0:
		return 0, errs.New(errs.Amode, "amode has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL")
	case m&ModeReadWrite != 0 && m&ModeSequential != 0:
		return 0, errs.New(errs.Amode, "amode has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL")
	}
	flag := map[Mode]int{ModeReadOnly: os.O_RDONLY, ModeReadWrite: os.O_RDWR, ModeWriteOnly: os.O_WRONLY}[m&access]
	switch m & (ModeCreate | ModeExclusive) {
	case ModeCreate:
		flag |= os.O_CREATE
	case ModeCreate | ModeExclusive:
		flag |= os.O_CREATE | os.O_EXCL
	}
	return flag, nil
}

// Mode returns the mode that the file was opened with.
func (f *File) Mode() Mode { return f.config.Mode }

// checkAccess reports why the file cannot be written, or read.
func (f *File) checkAccess(write bool) error {
	switch {
	case write && !f.writable():
		return errs.New(errs.ReadOnly, "%q is open only for reading", f.config.Name)
	case !write && f.config.Flag&os.O_WRONLY != 0:
		return errs.New(errs.Access, "%q is open only for writing", f.config.Name)
	}
	return nil
}

// checkSeekable reports why only the shared pointer may be used, and only forwards.
func (f *File) checkSeekable() error {
	if f.config.Mode&ModeSequential != 0 {
		return errs.New(errs.UnsupportedOperation, "%q was opened with MPI_MODE_SEQUENTIAL", f.config.Name)
	}
	return nil
}

// Path drops the prefix of a file's name with which programs choose a driver in other MPIs.
func Path(name string) string {
	switch driver, path, _ := strings.Cut(name, ":"); {
	case path == "":
	case driver == "ufs", driver == "nfs", driver == "lustre", driver == "gpfs":
		return path
	}
	return name
}
