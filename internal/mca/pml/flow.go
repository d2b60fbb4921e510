package pml

import (
	"math"
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Flow control has two steps in every module. A sender that is far ahead of its receiver is
// throttled: its short sends wait for their receives. Many programs rely on their never waiting,
// so a receiver that is itself blocked lets a throttled sender go on, up to UnexpectedLimit.

// UnexpectedLimit bounds the memory of the second step.
var UnexpectedLimit = &param.Param{
	Name: "pml_base_unexpected_limit", Type: param.Size, Default: "0", Max: math.MaxInt, Level: param.UserAll,
	Help: "Bytes of unreceived short messages, from all peers, that a blocked rank takes beyond flow control's allowance. " +
		"0 means an eighth of the host's memory, divided among its ranks.",
}

// BlockedAfter is how long a rank that polls must go without receiving from a throttled sender to
// count as blocked. One that falls asleep in a wait counts at once.
const BlockedAfter = 10 * time.Millisecond

// UnexpectedLimit returns a function for the value of that parameter, which most jobs never need.
func (env Env) UnexpectedLimit() func() int64 {
	return sync.OnceValue(func() int64 {
		if limit := env.Params.Int(UnexpectedLimit); limit > 0 {
			return int64(limit)
		}
		job := env.PMI.Job()
		neighbours := job.RanksOn(job.HostOf(int(env.PMI.Self().Rank)))
		return hwtopo.Memory() / 8 / int64(len(neighbours))
	})
}
