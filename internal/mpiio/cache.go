//go:build linux && !portable

package mpiio

import (
	"cmp"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// This file gives MPI's consistency rules to file systems whose clients cache. MPI wants writes to
// different bytes never to disturb each other, and a write to be seen by others after a sync, a
// barrier and a sync. An NFS client breaks both: it writes whole pages back, with stale bytes around
// the new ones, and it answers reads and stats from its cache for up to a minute.
//
// So there, a file that can be written bypasses the page cache. That needs no locks, which a mount
// may lack, and it also lets a rank read what an aggregator on another host wrote for it. A file
// that is only read keeps the cache and its read-ahead until a sync shows that it expects news.

// The numbers of statfs that package unix lacks.
const (
	gfs2Magic     = 0x01161970
	gpfsMagic     = 0x47504653
	lustreMagic   = 0x0bd00bd0
	orangeFSMagic = 0x20030528
	vboxMagic     = 0x786f4256
	zfsMagic      = 0x2fc12fc1
)

func cachingOf(fd int) (caching, error) {
	var stat unix.Statfs_t
	if err := unix.Fstatfs(fd, &stat); err != nil {
		return unknown, err
	}
	switch uint32(stat.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.BCACHEFS_SUPER_MAGIC,
		zfsMagic, unix.TMPFS_MAGIC, unix.RAMFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC:
		return local, nil
	case lustreMagic, gpfsMagic, unix.CEPH_SUPER_MAGIC, gfs2Magic, unix.OCFS2_SUPER_MAGIC:
		return coherent, nil
	case unix.NFS_SUPER_MAGIC, unix.SMB_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, orangeFSMagic, vboxMagic:
		return incoherent, nil
	}
	return unknown, nil
}

func (c caching) mayBeStale() bool { return c == unknown || c == incoherent }

// The ways in which a read or a write treats the page cache.
const (
	cached  int32 = iota
	direct        // O_DIRECT
	flushed       // O_DIRECT was refused, so the cache is dropped before each and synced after a write
)

// prepareCache follows the opening of a regular file.
func (f *File) prepareCache() (err error) {
	f.caching, err = cachingOf(f.fd)
	if f.caching == unknown && (f.comm.PML().Spans || !f.comm.Instance().Job().OneHost()) {
		f.caching = incoherent
	}
	if err != nil || f.caching != incoherent {
		return err
	}
	if f.writable() {
		return f.bypassCache(f.fd)
	}
	return dropCache(f.fd)
}

// bypassCache sets O_DIRECT. That is not done in the open, which would pass it on to the server of
// a FUSE or 9p mount, whose own disk may then want aligned buffers.
func (f *File) bypassCache(fd int) error {
	if f.route.Load() != cached {
		return nil
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, f.config.Flag|unix.O_DIRECT)
	if errors.Is(err, unix.EINVAL) {
		f.route.Store(flushed)
		return nil
	}
	if err == nil {
		f.route.Store(direct)
	}
	return err
}

func dropCache(fd int) error { return unix.Fadvise(fd, 0, 0, unix.FADV_DONTNEED) }

// readOrWrite is one pread or pwrite, by the file's route.
func (f *File) readOrWrite(fd int, write bool, data []byte, offset int64) (int, error) {
	call := unix.Pread
	if write {
		call = unix.Pwrite
	}
	route := f.route.Load()
	if route == flushed {
		if err := dropCache(fd); err != nil {
			return 0, err
		}
	}
	n, err := call(fd, data, offset)
	switch {
	case f.caching == incoherent && route != flushed && errors.Is(err, unix.EINVAL): // O_DIRECT wants alignment here
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, f.config.Flag); err != nil {
			return 0, err
		}
		f.route.Store(flushed)
		return f.readOrWrite(fd, write, data, offset)
	case route == cached || err != nil:
	case route == flushed && write:
		err = fsync(fd)
	case !write && n == 0: // FUSE, for one, stops at the size that it remembers
		revalidate(fd, "")
		return call(fd, data, offset)
	}
	return n, err
}

// revalidate has the kernel ask the server about a path, or with none about the descriptor. For a
// folder that also ends the kernel's trust in the names that it has looked up there.
func revalidate(fd int, path string) {
	var stat unix.Statx_t
	err := unix.Statx(fd, path, unix.AT_EMPTY_PATH|unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat)
	// The folder may itself be new. Any other error is for the call that follows to report.
	if errors.Is(err, unix.ENOENT) && path != "" && path != filepath.Dir(path) {
		revalidate(fd, filepath.Dir(path))
		_ = unix.Statx(fd, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &stat)
	}
}

// revalidateName lets this host see that another has created, replaced or deleted a file.
func revalidateName(name string) { revalidate(unix.AT_FDCWD, filepath.Dir(name)) }

// size returns the bytes in the file, whichever host wrote them.
func (f *File) size(fd int) (int64, error) {
	if f.caching.mayBeStale() {
		revalidate(fd, "")
	}
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return stat.Size, err
}

// fsync accepts a file that cannot be synced, such as a device.
func fsync(fd int) error {
	if err := unix.Fsync(fd); !errors.Is(err, unix.EINVAL) {
		return err
	}
	return nil
}

// sync sends this rank's writes to the disk, and has its later reads see those of others.
func (f *File) sync(fd int) error {
	err := fsync(fd)
	switch f.caching {
	case incoherent:
		return cmp.Or(err, f.bypassCache(fd))
	case unknown:
		revalidate(fd, "")
		return cmp.Or(err, dropCache(fd))
	}
	return err
}

// syncToClose hands this rank's writes to the server, and reports any that has failed since it
// returned.
//
// A local file is not forced to the disk. Every process already sees its data, and the file system
// has set the space aside, so that would add only safety against a crash of the host, at several
// times the cost of the writes. Neither ROMIO nor OMPIO pays it, and Sync is there for those who
// want it. Waiting for the writeback of one byte is enough to hear of an error anywhere in the file.
func (f *File) syncToClose(fd int) error {
	if !f.writable() {
		return nil
	}
	if f.caching != local {
		return fsync(fd)
	}
	err := unix.SyncFileRange(fd, 0, 1, unix.SYNC_FILE_RANGE_WAIT_BEFORE)
	if errors.Is(err, unix.ESPIPE) || errors.Is(err, unix.ENOSYS) { // a device, or a sandbox without the call
		return nil
	}
	return err
}
