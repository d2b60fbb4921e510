package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// ScanLinear passes the running result from each rank to the next. It also serves exscan.
func ScanLinear(p *coll.Schedule) {
	s := newScan(p)
	if p.Rank > 0 {
		s.extend(p.Rank - 1)
	}
	if p.Rank+1 < p.Size {
		p.Send(p.Rank+1, s.running)
	}
	s.finish()
}

// ScanRecursiveDoubling doubles the run of ranks that a rank's result covers in each round. It
// also serves exscan.
func ScanRecursiveDoubling(p *coll.Schedule) {
	s := newScan(p)
	for distance := 1; distance < p.Size; distance *= 2 {
		if p.Rank+distance < p.Size {
			p.Send(p.Rank+distance, s.running)
		}
		if p.Rank >= distance {
			s.extend(p.Rank - distance)
		}
	}
	s.finish()
}

// scan is the reduction of a run of ranks that ends with this one.
type scan struct {
	*coll.Schedule
	running coll.Span // at first, this rank's operand
	room    coll.Span // where running moves to
}

func newScan(p *coll.Schedule) *scan {
	s := &scan{p, p.Whole(coll.Send), p.Whole(coll.Recv)}
	if p.Operation == coll.Exscan && p.Rank > 0 {
		s.room = p.Temporary(p.Bytes)
	}
	return s
}

// extend adds the run that comes just before, which a peer sends.
func (s *scan) extend(peer int) {
	if s.Operation == coll.Scan {
		absorb(s.Schedule, s.room, s.running, peer)
		s.running = s.room
		return
	}
	result, theirs := s.Whole(coll.Recv), s.Inbox(s.room, s.room)
	s.Recv(peer, theirs)
	s.Wait()
	s.Apply(s.room, theirs, s.running)
	if s.running == s.room {
		s.Apply(result, theirs, result)
	} else {
		s.Copy(result, theirs)
	}
	s.running = s.room
}

func (s *scan) finish() {
	if s.Operation == coll.Scan {
		s.Copy(s.Whole(coll.Recv), s.running)
	}
}
