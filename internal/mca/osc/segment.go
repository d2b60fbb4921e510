package osc

import (
	"cmp"
	"math"
	"os"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// ControlSize is how many bytes a component has for each rank of a Segment: two cache lines.
const ControlSize = 128

// Member is a rank that shares a Segment.
type Member struct {
	Part
	Rank int64 // in the window
}

// Segment is the memory of the ranks of a window that are on one host, as one of them has mapped it.
type Segment struct {
	Members []Member // in the order of their ranks
	Control []byte   // the component's own state, ControlSize for each member; zero at first
	Parts   [][]byte // by member; an empty one has an address only in a packed layout
	mapping []byte
}

// Index returns the place of a rank among the Members, or -1. The segment may be nil.
func (s *Segment) Index(rank int) int {
	if s == nil {
		return -1
	}
	if i := rank - int(s.Members[0].Rank); uint(i) < uint(len(s.Members)) && int(s.Members[i].Rank) == rank {
		return i
	}
	i, found := slices.BinarySearchFunc(s.Members, int64(rank), func(m Member, rank int64) int { return cmp.Compare(m.Rank, rank) })
	if !found {
		return -1
	}
	return i
}

// Layout describes a Segment. All of its ranks give the same.
type Layout struct {
	Name    string // unique; it labels the memory, and the socket over which the first member may hand that out
	Members []Member
	Packed  bool // each part starts where the one before ends, and not on a page
}

// starts returns the offset of each part, and then the size of the whole.
func (l *Layout) starts() ([]int64, error) {
	page := int64(os.Getpagesize())
	starts, at := make([]int64, 0, len(l.Members)+1), int64(len(l.Members))*ControlSize
	for i, m := range l.Members {
		if i == 0 || !l.Packed {
			at = (at + page - 1) / page * page
		}
		if m.Size > math.MaxInt-2*page-at {
			return nil, errs.New(errs.NoMem, "the %d bytes of rank %d are more than memory can hold", m.Size, m.Rank)
		}
		starts, at = append(starts, at), at+m.Size
	}
	return append(starts, at+1), nil
}

// Offer is what a rank says of its descriptor for a Segment's memory. It is zero if the rank has none.
type Offer struct{ PID, Descriptor int32 }

// Agree gives every rank the offer of each, and returns an error to all if any gave one.
type Agree func(Offer, error) ([]Offer, error)

// Map is called by every member, with its rank among them.
func (l *Layout) Map(rank int, agree Agree) (*Segment, error) {
	starts, err := l.starts()
	if err != nil {
		return nil, err
	}
	s := &Segment{Members: l.Members}
	if err := s.share(l.Name, rank, int(starts[len(l.Members)]), agree); err != nil {
		s.Close()
		return nil, err
	}
	s.Control = s.mapping[:len(l.Members)*ControlSize]
	s.Parts = make([][]byte, len(l.Members))
	for i, m := range l.Members {
		if m.Size > 0 || l.Packed {
			s.Parts[i] = s.mapping[starts[i]:][:m.Size]
		}
	}
	return s, nil
}

// share has rank 0 make the memory, and the others open its descriptor. If one may not, rank 0 hands
// that out over a socket, which takes several times as long.
func (s *Segment) share(name string, rank, size int, agree Agree) (err error) {
	var own Offer
	hold := func(fd int) error {
		own = Offer{int32(os.Getpid()), int32(fd)}
		return s.attach(fd)
	}
	defer func() {
		if own != (Offer{}) {
			_ = shm.CloseDescriptor(int(own.Descriptor))
		}
	}()
	if rank == 0 {
		var fd int
		fd, err = create("covey-"+name, size)
		if err == nil {
			err = hold(fd)
		}
	}
	offers, err := agree(own, err)
	if err != nil {
		return err
	}
	if rank != 0 {
		if fd, failure := shm.Reopen(int(offers[0].PID), int(offers[0].Descriptor), "covey-"+name); failure == nil {
			err = hold(fd)
		}
	}
	offers, err = agree(own, err)
	if err != nil || !slices.Contains(offers, Offer{}) {
		return err
	}
	return s.shareOverSocket(name, rank, own, agree)
}

// create makes shared memory. The kernel grants that in any size, so a long one is first tried as private memory.
func create(name string, size int) (int, error) {
	if size >= 1<<30 {
		trial, err := Private(int64(size))
		if err != nil {
			return -1, err
		}
		trial.Close()
	}
	fd, err := shm.Create(name, size)
	if err != nil {
		return -1, errs.New(errs.NoMem, "%w", err)
	}
	return fd, nil
}

func (s *Segment) shareOverSocket(name string, rank int, own Offer, agree Agree) (err error) {
	stop := func() {}
	if rank == 0 {
		stop, err = serve(name, int(own.Descriptor))
	}
	defer stop()
	if _, err := agree(own, err); err != nil {
		return err
	}
	if s.mapping == nil {
		err = s.receive(name)
	}
	_, err = agree(own, err)
	return err
}

// serve hands a descriptor to whoever connects, until stop is called.
func serve(name string, fd int) (stop func(), err error) {
	listener, err := shm.Listen(name)
	if err != nil {
		return func() {}, err
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		defer listener.Close() // so that after a failure nobody waits for an answer
		for conn, err := listener.Next(); err == nil; conn, err = listener.Next() {
			_ = conn.SendDescriptors([]byte{0}, fd) // the peer reports that it got none
			conn.Close()
		}
	})
	return func() {
		listener.Close()
		serving.Wait()
	}, nil
}

func (s *Segment) receive(name string) error {
	conn, err := shm.Dial(name)
	if err != nil {
		return errs.New(errs.RMAShared, "the ranks cannot share memory: %w", err)
	}
	defer conn.Close()
	fds, err := conn.ReceiveDescriptors(make([]byte, 1), 1)
	if err != nil {
		return errs.New(errs.RMAShared, "the ranks cannot share memory: %w", err)
	}
	return cmp.Or(s.attach(fds[0]), shm.CloseDescriptor(fds[0]))
}

func (s *Segment) attach(fd int) (err error) {
	s.mapping, err = shm.Map(fd)
	if err != nil {
		return errs.New(errs.NoMem, "%w", err)
	}
	return nil
}

// Private returns a segment of one part that no other process has.
func Private(size int64) (*Segment, error) {
	mapping, err := shm.MapPrivate(int(max(size, 1)))
	if err != nil {
		return nil, errs.New(errs.NoMem, "allocating %d bytes: %w", size, err)
	}
	return &Segment{Parts: [][]byte{mapping[:size]}, mapping: mapping}, nil
}

// Close unmaps the memory, if there is any.
func (s *Segment) Close() {
	if s != nil && s.mapping != nil {
		shm.Unmap(s.mapping)
	}
}
