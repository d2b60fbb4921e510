// Package chain is a coll component that passes data along the ranks in their order, in segments, so
// that all links are busy at once.
package chain

import (
	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/coll"
)

func init() {
	coll.Register(coll.Component{
		Info: mca.Info{Name: "chain", Priority: 40, Params: []mca.Param{
			{Name: "segment_size", Type: mca.Size, Default: "32k", Min: 1, Max: 1 << 30, Help: "The bytes that a rank passes on at a time."},
		}},
		Open: func(params map[string]mca.Value) (coll.Chooser, error) {
			return chain{params["segment_size"].Number}.choose, nil
		},
	})
}

type chain struct{ segment int64 }

func (c chain) choose(class coll.Class) coll.Algorithm {
	switch class.Operation {
	case coll.Bcast:
		return func(call coll.Call, s coll.Schedule) { c.spread(call, s, call.Root) }
	case coll.Allreduce:
		return c.allreduce
	default:
		return nil
	}
}

// spread passes Out from the root round the ranks.
func (c chain) spread(call coll.Call, s coll.Schedule, root int) {
	before, after := (call.Rank+call.Ranks-1)%call.Ranks, (call.Rank+1)%call.Ranks
	for offset := int64(0); offset < call.Bytes; offset += c.segment {
		piece := call.Out.Slice(offset, min(c.segment, call.Bytes-offset))
		if call.Rank != root {
			s.Receive(before, piece)
			s.Wait()
		}
		if after != root {
			s.Send(after, piece)
		}
	}
}

// allreduce combines the data in the order of the ranks, so it suits any reduction.
func (c chain) allreduce(call coll.Call, s coll.Schedule) {
	last := call.Ranks - 1
	if call.Rank == 0 {
		s.Copy(call.Out, call.In)
	} else {
		s.Receive(call.Rank-1, call.Out)
		s.Wait()
		s.Combine(call.Out, call.Out, call.In)
	}
	if call.Rank != last {
		s.Send(call.Rank+1, call.Out)
		s.Wait()
	}
	c.spread(call, s, last)
}
