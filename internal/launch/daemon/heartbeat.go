package daemon

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A daemon must tell an mpirun that is stopped, as by SIGSTOP or a debugger, from a network that
// has failed. So a second process beside mpirun also writes heartbeats to its children.
//
// mpirun may stop in the middle of a message. What goes to a child is therefore cut into frames,
// each a length and that many bytes, which a pipe takes in one piece. An empty frame is a heartbeat.
const (
	frameHeader = 2
	maxFrame    = 4096 // PIPE_BUF
)

type frameWriter struct{ io.WriteCloser }

func (w frameWriter) Write(data []byte) (written int, err error) {
	frame := make([]byte, 0, min(frameHeader+len(data), maxFrame))
	for piece := range slices.Chunk(data, maxFrame-frameHeader) {
		frame = append(binary.BigEndian.AppendUint16(frame[:0], uint16(len(piece))), piece...)
		if _, err := w.WriteCloser.Write(frame); err != nil {
			return written, err
		}
		written += len(piece)
	}
	return written, nil
}

type frameReader struct {
	in   io.Reader
	left int // of the current frame
}

// Read returns no bytes and no error for an empty frame.
func (r *frameReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		var header [frameHeader]byte
		if _, err := io.ReadFull(r.in, header[:]); err != nil {
			return 0, err
		}
		r.left = int(binary.BigEndian.Uint16(header[:]))
	}
	n, err := io.ReadFull(r.in, p[:min(len(p), r.left)])
	r.left -= n
	return n, err
}

// HeartbeatFlag is the one argument of this program when it is to run Heartbeat.
const HeartbeatFlag = "--heartbeat"

// heartbeatConfig is the standard input of that process.
type heartbeatConfig struct {
	Period time.Duration
	Pipes  map[string]uint64 // the inodes of mpirun's pipes to its children, by their paths in /proc
}

// startHeartbeat follows the start of the children.
func (d *Daemon) startHeartbeat() error {
	config := heartbeatConfig{d.setup.Silence / beats, map[string]uint64{}}
	for _, c := range d.children {
		config.Pipes[c.input.path] = c.input.inode
	}
	var input bytes.Buffer
	if err := gob.NewEncoder(&input).Encode(config); err != nil {
		return err
	}
	command := thisProgram(HeartbeatFlag)
	command.Stdin, command.SysProcAttr = &input, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	if err := command.Start(); err != nil {
		return err
	}
	d.heartbeat = command
	return nil
}

// pipeName says where another process finds a pipe of this one, and how it knows that it is that pipe.
type pipeName struct {
	path  string
	inode uint64
}

func nameOf(pipe syscall.Conn) (name pipeName) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it is open
			name = pipeName{fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd), inodeOf(int(fd))}
		})
	}
	return name
}

// inodeOf returns 0 for anything but a pipe.
func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	return stat.Ino
}

// Heartbeat writes heartbeats to the children of mpirun, its parent, until that kills it. It
// holds no pipe open in between, so a child still sees the end of its input when mpirun hangs up.
func Heartbeat() error {
	var config heartbeatConfig
	if err := gob.NewDecoder(os.Stdin).Decode(&config); err != nil {
		return fmt.Errorf("%s is for Covey's own use: %w", HeartbeatFlag, err)
	}
	for {
		time.Sleep(config.Period)
		for path, inode := range config.Pipes {
			fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
			if err != nil {
				continue
			}
			if inodeOf(fd) == inode {
				_, _ = unix.Write(fd, make([]byte, frameHeader)) // a full pipe needs no heartbeat
			} else {
				delete(config.Pipes, path)
			}
			unix.Close(fd)
		}
	}
}
