package core

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// No launcher serves two jobs, and any process that a rank could ask for an address later may be
// computing, or have ended. So each rank gets the contacts of the whole other side at once.

// contactTable has the contact of each member of a group, as it has come: in rows of one width.
type contactTable struct {
	rankOf func(pmi.Proc) int
	rows   []byte
	width  int
}

func newContactTable(g *group.Group, rows []byte) *contactTable {
	return &contactTable{g.Index(), rows, len(rows) / g.Size()}
}

// find returns nil for a process that is no member.
func (t *contactTable) find(proc pmi.Proc) bml.Contact {
	if rank := t.rankOf(proc); rank >= 0 {
		return t.rows[rank*t.width:][:t.width]
	}
	return nil
}

// The first byte that a side sends in the exchange of contacts says what follows.
const (
	rowsFollow byte = iota
	failureFollows
)

// shareContactsLocked opens the transports for other jobs, and sets s.membership. If any rank cannot open
// them, it fails on both sides. Network says that the processes are not all of one locality.
func (s *side) shareContactsLocked(network bool) error {
	c, in := s.comm, s.comm.instance
	var mine bml.Contact
	err := in.admitOtherJobsLocked()
	if err == nil {
		mine, err = in.peers.OpenExternal(network)
	}
	width, err := combineLocked(c, int64(len(mine)), greater, err, "set up a transport")
	if err != nil && !isLoss(err) {
		_, _ = s.exchangeLocked(append([]byte{failureFollows}, errs.Message(err)...), nil) // this side's own failure is the news
		return errs.New(errs.Other, "the jobs cannot be connected: %s", errs.Message(err))
	}
	needsLocal := c.p.Spans || !in.peers.ServesJob()
	var out []byte
	if err == nil {
		out, err = s.gatherContactsLocked(mine, width, needsLocal)
	}
	answer, err := s.exchangeLocked(out, err)
	if err != nil {
		return err
	}
	if answer[0] == failureFollows {
		return errs.New(errs.Other, "the jobs cannot be connected: in the other one, %s", answer[1:])
	}
	tables := []*contactTable{newContactTable(&s.remote, answer[1:])}
	if needsLocal {
		tables = append(tables, newContactTable(c.Group(), out[1:]))
	}
	s.membership = in.memberships.add(&membership{group: &s.all, tables: tables})
	return nil
}

// gatherContactsLocked returns rowsFollow and the side's rows: to the leader, or to all ranks.
func (s *side) gatherContactsLocked(mine bml.Contact, width int64, toAll bool) (out []byte, err error) {
	row := make([]byte, width)
	copy(row, mine)
	call := coll.Call{Shape: coll.Shape{Operation: coll.Gather, Root: s.leader, Bytes: width}, Send: datatype.Bytes(row)}
	if toAll {
		call.Operation, call.Root = coll.Allgather, 0
	}
	if toAll || s.comm.Rank() == s.leader {
		out = make([]byte, 1+width*int64(s.comm.Size()))
		out[0], call.Recv = rowsFollow, datatype.Bytes(out[1:])
	}
	return out, s.comm.runLocked(&call)
}
