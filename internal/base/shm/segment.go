//go:build linux && !portable

package shm

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
)

// Create returns a descriptor for size zero bytes of shareable memory. The memory has no name
// in any file system, so it vanishes with its last user; label only shows in /proc.
func Create(label string, size int) (fd int, err error) {
	fd, err = unix.MemfdCreate(label, unix.MFD_CLOEXEC)
	if err != nil {
		return -1, descriptor.Explain(os.NewSyscallError("memfd_create", err))
	}
	if err := unix.Ftruncate(fd, int64(size)); err != nil {
		unix.Close(fd)
		return -1, fmt.Errorf("sizing %d bytes of shared memory: %w", size, err)
	}
	return fd, nil
}

// Map maps all of the memory behind fd. Free it with Unmap.
func Map(fd int) ([]byte, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return nil, os.NewSyscallError("fstat", err)
	}
	memory, err := unix.Mmap(fd, 0, int(stat.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return memory, os.NewSyscallError("mmap", err)
}

// ReadProcess fills dst from an address in another process, with one copy.
func ReadProcess(pid int, dst []byte, address uint64) error {
	return os.NewSyscallError("process_vm_readv", copyProcess(unix.SYS_PROCESS_VM_READV, pid, dst, address))
}

// WriteProcess is ReadProcess in the other direction.
func WriteProcess(pid int, src []byte, address uint64) error {
	return os.NewSyscallError("process_vm_writev", copyProcess(unix.SYS_PROCESS_VM_WRITEV, pid, src, address))
}

func copyProcess(call uintptr, pid int, b []byte, address uint64) error {
	for len(b) > 0 {
		size := min(len(b), 1<<30) // the kernel moves under 2 GiB a call
		local, remote := unix.Iovec{Base: &b[0]}, unix.RemoteIovec{Base: uintptr(address), Len: size}
		local.SetLen(size)
		n, _, err := unix.Syscall6(call, uintptr(pid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
		if err != 0 {
			return err
		}
		b, address = b[n:], address+uint64(n)
	}
	return nil
}

// AllowReaders lets the process pid and its descendants read this one where the Yama security
// module would refuse. Without Yama there is nothing to allow, so failure is not an error.
func AllowReaders(pid int) { _ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(pid), 0, 0, 0) }

// Reopen returns a descriptor for the memory that Create gave another process under a label that is unique. It
// fails if this process may not look into that one, or numbers processes differently.
func Reopen(pid, theirs int, label string) (fd int, err error) {
	path := fmt.Sprintf("/proc/%d/fd/%d", pid, theirs)
	if target, _ := os.Readlink(path); target != "/memfd:"+label+" (deleted)" {
		return -1, fmt.Errorf("%s is not the memory %s", path, label)
	}
	return unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
}

// CloseDescriptor closes one that Create or Reopen has returned, or that a peer has sent.
func CloseDescriptor(fd int) error { return unix.Close(fd) }

// MapPrivate returns size zero bytes that only this process has. Free them with Unmap.
func MapPrivate(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
}

// PreferHugePages only spares page faults, so it cannot fail.
func PreferHugePages(mapping []byte) { _ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) }

// Discard gives whole pages back to the system, unless they are locked. They stay mapped.
func Discard(pages []byte) { _ = unix.Madvise(pages, unix.MADV_DONTNEED) }
