package mpiio

import (
	"cmp"
	"io"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Access is a read or a write.
type Access struct {
	View       View
	Position   int64
	Data       datatype.Buffer
	Write      bool
	Collective bool
	// Refusal is why the access fails. A collective one still tells the other ranks.
	Refusal error
	// Finish, if set, is called once. It turns the bytes that moved into those to report.
	Finish func(bytes int64) (int64, error)

	onRefusal func() // if set, it is called when a collective access fails before any rank has begun it
}

// Do returns how many bytes of the data moved, even with an error. A read that meets the end of
// the file is short, which is no error.
func (f *File) Do(a Access) (int64, error) {
	if a.Collective {
		f.collectives.wait()
	}
	return f.do(&a)
}

// Start is Do in the background.
func (f *File) Start(a Access) (request.Ref, error) {
	if err := f.check(&a); err != nil {
		if a.Collective {
			f.Refuse(err)
		}
		if a.Finish != nil {
			_, _ = a.Finish(0) // it fails only on data
		}
		return request.Ref{}, err
	}
	ref, complete := f.comm.Instance().Generalized()
	q := &f.independents
	if a.Collective {
		q = &f.collectives
	}
	q.add(func() { complete(f.do(&a)) })
	return ref, nil
}

func (f *File) check(a *Access) error {
	if f.closed() {
		return errClosed
	}
	return cmp.Or(a.Refusal, f.checkAccess(a.Write), a.View.check(a.Position, a.Data.Size()))
}

func (f *File) do(a *Access) (bytes int64, err error) {
	if err = f.check(a); a.Collective && !f.closed() {
		bytes, err = f.collective(a, err)
	} else if err == nil {
		bytes, err = f.independent(a)
	}
	if a.Finish == nil {
		return bytes, err
	}
	bytes, late := a.Finish(bytes)
	return bytes, cmp.Or(err, late)
}

const (
	// stageSize bounds the copy through which scattered memory goes.
	stageSize = 1 << 20
	// A piece shorter than sieveBelow is read along with what follows it, up to sieveSize.
	sieveBelow = 2 << 10
	sieveSize  = 64 << 10
)

func (f *File) independent(a *Access) (int64, error) {
	size := a.Data.Size()
	if size == 0 {
		return 0, nil
	}
	low, high := a.View.envelope(a.Position, size)
	s := stream{File: f, Access: a, high: high}
	if !f.Atomic() {
		return s.run()
	}
	return f.atomically(a.Write, low, high, s.run)
}

func (s *stream) run() (done int64, err error) {
	a, size := s.Access, s.Data.Size()
	if a.Data.Contiguous() {
		return s.move(a.Data.Bytes(), 0)
	}
	for stage := make([]byte, min(size, stageSize)); done < size && len(stage) > 0; {
		stage = stage[:min(int64(len(stage)), size-done)]
		if a.Write {
			a.Data.Pack(stage, done)
		}
		n, err := s.move(stage, done)
		if !a.Write {
			a.Data.Unpack(stage[:n], done)
		}
		done += n
		if err != nil || n < int64(len(stage)) {
			return done, err
		}
	}
	return done, nil
}

// stream is an independent access under way.
type stream struct {
	*File
	*Access
	high    int64  // the access lies below this offset
	sieve   []byte // what was last read ahead
	sieveAt int64
}

// move reads or writes packed bytes, which come after skip others of the access.
func (s *stream) move(packed []byte, skip int64) (done int64, err error) {
	s.View.pieces(s.Position+skip, int64(len(packed)), func(offset, length int64) bool {
		var n int64
		if piece := packed[done:][:length]; !s.Write && length < min(sieveBelow, s.Data.Size()) {
			n, err = s.readSieved(piece, offset)
		} else {
			n, err = s.transfer(s.Write, piece, offset)
		}
		done += n
		return err == nil && n == length
	})
	return done, err
}

func (s *stream) readSieved(piece []byte, offset int64) (n int64, err error) {
	if offset < s.sieveAt || offset+int64(len(piece)) > s.sieveAt+int64(len(s.sieve)) {
		ahead := resize(s.sieve, min(sieveSize, s.high-offset))
		n, err = s.transfer(false, ahead, offset)
		s.sieve, s.sieveAt = ahead[:n], offset
	}
	return int64(copy(piece, s.sieve[offset-s.sieveAt:])), err
}

// transfer moves one stretch of the file.
func (f *File) transfer(write bool, data []byte, offset int64) (done int64, err error) {
	action := "read"
	if write {
		action = "write"
	}
	err = f.system(action, func(fd int) error {
		for done < int64(len(data)) {
			n, err := f.readOrWrite(fd, write, data[done:], offset+done)
			if err == nil && n == 0 && write {
				return io.ErrShortWrite
			}
			if err != nil || n == 0 {
				return err
			}
			done += int64(n)
		}
		return nil
	})
	return done, err
}

// resize returns s with another length, and any contents.
func resize[T any](s []T, length int64) []T {
	if int64(cap(s)) < length {
		return make([]T, length)
	}
	return s[:length]
}
