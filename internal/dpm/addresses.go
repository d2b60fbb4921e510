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

// ConnectLocked has the ranks of a new intercommunicator learn each other's addresses. It takes two
// rounds. In the first each rank says only where it is, so that nobody listens on the network for
// a process on its own host.
func (r *Rank) ConnectLocked(side core.Side, fresh *core.Comm) error {
	peers := r.in.Peers()
	mine := bml.Contact{Proc: r.in.Proc(), Locality: peers.Locality()}
	err := fresh.AdmitOtherJobsLocked()
	all, err := r.gatherContactsLocked(side, mine, err)
	if err != nil {
		return err
	}
	mine, err = peers.OpenFor(all)
	all, err = r.gatherContactsLocked(side, mine, err)
	if err != nil {
		return err
	}
	peers.Add(all)
	return nil
}

// greeting is what one side of an intercommunicator tells the other.
type greeting struct {
	Failure string            `json:",omitempty"` // why the side cannot connect
	Ranks   []json.RawMessage // each is a rankInfo
}

type rankInfo struct {
	Contact bml.Contact
	Dialect string
}

// gatherContactsLocked gives each rank of both sides the addresses of all. If any rank gives an
// error as own, it fails on both sides.
func (r *Rank) gatherContactsLocked(side core.Side, mine bml.Contact, own error) ([]bml.Contact, error) {
	dialect := r.dialect()
	text, _ := json.Marshal(rankInfo{mine, dialect}) // its type allows no error
	local, failure := side.Comm.AgreeBytesLocked(text, own, "set up a transport")
	ours := greeting{Failure: errs.Message(failure)}
	for _, info := range local {
		ours.Ranks = append(ours.Ranks, info)
	}
	text, _ = json.Marshal(ours) // each rank has given JSON
	answer, err := side.ExchangeLocked(text)
	if err != nil {
		return nil, err
	}
	var theirs greeting
	switch err := json.Unmarshal(answer, &theirs); {
	case failure != nil:
		return nil, errs.New(errs.Other, "the jobs cannot be connected: %s", ours.Failure)
	case err != nil:
		return nil, errs.New(errs.Other, "the jobs cannot exchange messages: the other one is not this version of Covey")
	case theirs.Failure != "":
		return nil, errs.New(errs.Other, "the jobs cannot be connected: in the other one, %s", theirs.Failure)
	}
	var all []bml.Contact
	for _, text := range slices.Concat(ours.Ranks, theirs.Ranks) {
		var info rankInfo
		if err := json.Unmarshal(text, &info); err != nil || info.Dialect != dialect {
			return nil, errs.New(errs.Other, "the jobs cannot exchange messages: this one speaks %q, and the other %q", dialect, info.Dialect)
		}
		all = append(all, info.Contact)
	}
	return all, nil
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
