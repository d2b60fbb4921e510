package check

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A receive from any source races if a later receive gets a message that fits it too, from another sender
// who cannot have known of the first match. That is certain if this rank has told nobody anything between the
// two matches, or if the two ranks share a clock and the send began before the first match.

var (
	wildcardSeed = &param.Param{
		Name: "mpi_check_seed", Type: param.Int, Default: "0", Max: math.MaxInt32, Level: param.UserDetail,
		Help: "Unless it is 0, this decides which sender a receive from any source gets under mpi_check, where several have sent.",
	}
	wildcardWait = &param.Param{
		Name: "mpi_check_seed_wait", Type: param.Int, Default: "20", Max: math.MaxInt32, Level: param.UserDetail,
		Help: "Milliseconds for which such a receive waits for more senders.",
	}
)

// now returns a time that the processes of a host can compare.
func now() int64 { return time.Now().UnixNano() }

// match is a receive or a probe, and then its meeting with a message.
type match struct {
	comm   *core.Comm
	site   callsite.Site
	any    bool // its source is a wildcard
	tag    int
	posted uint64 // counts the rank's receives

	source int32
	time   int64
	told   uint64 // the value of wildcards.told
}

// wildcards is what a rank remembers in order to find races. The rank's lock guards it.
type wildcards struct {
	posted  uint64
	told    uint64 // counts what the rank has done that another may have seen
	choices uint64 // counts those that the seed has made
	recent  []match
}

const maxRecent = 16

// sendCounter counts every message, those of collectives, files and windows included.
type sendCounter struct {
	pml.Module
	*wildcards
}

func (s sendCounter) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	s.told++
	return s.Module.TrySend(c, buf, dest, tag)
}

func (s sendCounter) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	s.told++
	return s.Module.Isend(c, buf, dest, tag, mode)
}

func (c *checkedCall) newMatch(source, tag int) match {
	k := c.checker
	k.engine.Lock()
	defer k.engine.Unlock()
	k.wildcards.posted++
	return match{comm: c.comm, site: c.site, any: source == request.AnySource, tag: tag, posted: k.wildcards.posted}
}

// stamp says that m has just met its message.
func (w *wildcards) stamp(m *match) { m.time, m.told = now(), w.told }

func (w *wildcards) remember(m match, status request.Status) {
	if m.any {
		m.source = status.Source
		w.recent = append(w.recent[max(0, len(w.recent)+1-maxRecent):], m)
	}
}

// noteMatchLocked reports the latest receive that could have had this message.
func (k *Checker) noteMatchLocked(m match, status request.Status, header []byte) {
	w, job := &k.wildcards, k.instance.Job()
	sameHost := job.HostOf(int(binary.LittleEndian.Uint32(header[rankAt:]))) == job.HostOf(int(k.instance.Proc().Rank))
	sent := int64(binary.LittleEndian.Uint64(header[timeAt:]))
	for _, r := range slices.Backward(w.recent) {
		fits := r.comm == m.comm && r.posted < m.posted && r.source != status.Source && (r.tag == request.AnyTag || r.tag == int(status.Tag))
		if fits && (r.told == m.told || sameHost && sent < r.time) {
			sender, _ := readHeader(header)
			sender.Did = "sends a message that fits it too"
			k.reportLocked(wildcardRace, k.party(r.site, "takes the first message that comes"), sender)
			break
		}
	}
	w.remember(m, status)
	w.told += uint64(header[synchronousAt]) // its sender learns of the match
}

// choose is a probe that lets the seed pick among the senders. It reports false where there is no such
// choice to make, and the caller then goes on as it would have.
func (c *checkedCall) choose(source, tag int, wait bool, take *core.Message) (bool, request.Status) {
	k, params := c.checker, c.checker.instance.Params()
	if source != request.AnySource || params.Int(wildcardSeed) == 0 {
		return false, request.Empty
	}
	if found, _, _ := c.comm.Probe(source, tag, wait, nil); !found {
		return false, request.Empty
	}
	k.engine.Lock()
	k.wildcards.choices++
	random := rand.New(rand.NewPCG(uint64(params.Int(wildcardSeed)), k.wildcards.choices<<32|uint64(k.instance.Proc().Rank))) //nolint:gosec // runs must repeat
	k.engine.Unlock()
	order := random.Perm(c.comm.RemoteSize())
	for end := time.Now().Add(time.Duration(params.Int(wildcardWait)) * time.Millisecond); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if found, _, _ := c.comm.Probe(order[0], tag, false, nil); found {
			break
		}
	}
	for _, sender := range order {
		if found, status, _ := c.comm.Probe(sender, tag, false, take); found {
			return true, status
		}
	}
	return false, request.Empty // another thread has taken the message
}
