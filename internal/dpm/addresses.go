package dpm

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// ConnectLocked has the ranks of a new intercommunicator learn each other's addresses, in one allgather on
// each side. They know already where each rank is, so nobody listens on the network for a process on its own host.
func (r *Rank) ConnectLocked(side core.Side, fresh *core.Comm, local, remote []bml.Location) error {
	peers, all := r.in.Peers(), slices.Concat(local, remote)
	var mine bml.Contact
	err := fresh.AdmitOtherJobsLocked()
	if err == nil {
		mine, err = peers.OpenFor(all)
	}
	contacts, err := r.gatherContactsLocked(side, mine, err)
	if err != nil {
		return err
	}
	if len(contacts) != len(all) {
		return errOtherVersion
	}
	peers.Add(all, contacts)
	return nil
}

var errOtherVersion = errs.New(errs.Other, "the jobs cannot exchange messages: the other one is not this version of Covey")

// greeting is what one side of an intercommunicator tells the other.
type greeting struct {
	Failure  string `json:",omitempty"` // why the side cannot connect
	Dialect  string
	Contacts []bml.Contact
}

// gatherContactsLocked gives each rank the contacts of its own side, and then those of the other. If any
// rank gives an error as own, it fails on both sides.
func (r *Rank) gatherContactsLocked(side core.Side, mine bml.Contact, own error) ([]bml.Contact, error) {
	local, failure := side.Comm.AgreeBytesLocked([]byte(mine), own, "set up a transport")
	ours := greeting{Failure: errs.Message(failure), Dialect: r.dialect()}
	for _, contact := range local {
		ours.Contacts = append(ours.Contacts, bml.Contact(contact))
	}
	text, _ := json.Marshal(ours) // its type allows no error
	answer, err := side.ExchangeLocked(text)
	if err != nil {
		return nil, err
	}
	var theirs greeting
	switch err := json.Unmarshal(answer, &theirs); {
	case failure != nil:
		return nil, errs.New(errs.Other, "the jobs cannot be connected: %s", ours.Failure)
	case err != nil:
		return nil, errOtherVersion
	case theirs.Dialect != ours.Dialect:
		return nil, errs.New(errs.Other, "the jobs cannot exchange messages: this one speaks %q, and the other %q", ours.Dialect, theirs.Dialect)
	case theirs.Failure != "":
		return nil, errs.New(errs.Other, "the jobs cannot be connected: in the other one, %s", theirs.Failure)
	}
	return append(ours.Contacts, theirs.Contacts...), nil
}

// dialect names what processes must share in order to work together, as those of one job do: the
// protocol, the layout of data, and the parameters that choose a collective's algorithm.
func (r *Rank) dialect() string {
	text, params := pmi.Dialect(), r.in.Params()
	for _, entry := range params.Entries() {
		value := params.Value(entry.Param)
		if strings.HasPrefix(entry.Name, coll.Name) && !strings.HasSuffix(entry.Name, "_verbose") && value.Text != entry.Default {
			text += ", " + entry.Name + "=" + value.Text
		}
	}
	return text
}
