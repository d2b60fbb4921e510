package dpm

import (
	"io"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// exchangeOver returns the exchange of two leaders over the stream that open returns. The first exchange
// opens it, so that every rank learns if that fails. A stream that breaks is an error of the given class.
func (r *Rank) exchangeOver(class errs.Class, open func() (io.ReadWriter, error)) core.LeaderExchange {
	var stream io.ReadWriter
	return func(out []byte) (answer []byte, err error) {
		if len(out) == 0 { // the end of the stream will fail the other side
			return nil, nil
		}
		err = r.in.AwaitExternalLocked(func() (err error) {
			if stream == nil {
				stream, err = r.greet(class, open)
			}
			if err != nil {
				return err
			}
			answer, err = ports.Exchange(stream, out)
			return brokenOff(class, err)
		})
		return answer, err
	}
}

// greet opens the stream, and fails on both sides unless the jobs have the same dialect.
func (r *Rank) greet(class errs.Class, open func() (io.ReadWriter, error)) (io.ReadWriter, error) {
	stream, err := open()
	if err != nil {
		return nil, err
	}
	ours := r.dialect()
	theirs, err := ports.Exchange(stream, []byte(ours))
	if err == nil && string(theirs) != ours {
		return nil, errs.New(errs.Other, "the jobs cannot exchange messages: this one speaks %q, and the other %q", ours, theirs)
	}
	return stream, brokenOff(class, err)
}

// dialect names what processes must share in order to work together, as those of one job do: the
// protocol, the layout of data, and the parameters that choose the algorithm of a collective or a constructor.
func (r *Rank) dialect() string {
	text, params := pmi.Dialect(), r.in.Params()
	for _, entry := range params.Entries() {
		chooses := entry.Param == core.GatherLimit || strings.HasPrefix(entry.Name, coll.Name) && !strings.HasSuffix(entry.Name, "_verbose")
		if value := params.Value(entry.Param); chooses && value.Text != entry.Default {
			text += ", " + entry.Name + "=" + value.Text
		}
	}
	return text
}

// brokenOff words an error of the stream, if there is one.
func brokenOff(class errs.Class, err error) error {
	if err == nil {
		return nil
	}
	return errs.New(class, "the exchange with the other side broke off: %w", err)
}
