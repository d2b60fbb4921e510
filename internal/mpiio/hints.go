package mpiio

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Hints tune collective access. Rank 0's count, and one that is not positive changes nothing.
type Hints struct {
	Window      int64 // the bytes of the file that an aggregator holds at once
	Aggregators int64
	PerHost     int64 // the most aggregators on one host
	// StripeSize and StripeCount say how the file lies on its servers.
	StripeSize, StripeCount int64
	Reads, Writes           Buffering
}

// Buffering says when a collective access goes through aggregators.
type Buffering int64

// The kinds of Buffering.
const (
	Automatic Buffering = iota + 1 // where the ranks' pieces are short and lie among each other's
	Enable
	Disable
)

var bufferingNames = []string{Automatic: "automatic", Enable: "enable", Disable: "disable"}

const (
	defaultWindow = 2 << 20
	// maxDefaultWindow bounds a window that has grown to hold a stripe.
	maxDefaultWindow = 64 << 20
	maxWindow        = 1 << 30
	// leastAggregators keeps the cores and disks of a few hosts busy.
	leastAggregators = 16
)

// ParseHints reads the keys that the standard and ROMIO have for these. A value that it cannot read changes nothing.
func ParseHints(get func(key string) string) Hints {
	number := func(text string) int64 {
		n, _ := strconv.ParseInt(text, 10, 64) // it is 0 for anything but a number
		return n
	}
	buffering := func(key string) Buffering {
		both := map[string]Buffering{"true": Automatic, "false": Disable}[strings.ToLower(get("collective_buffering"))]
		return cmp.Or(Buffering(max(slices.Index(bufferingNames, strings.ToLower(get(key))), 0)), both)
	}
	h := Hints{
		Window: number(get("cb_buffer_size")), Aggregators: number(get("cb_nodes")),
		StripeSize: number(get("striping_unit")), StripeCount: number(get("striping_factor")),
		Reads: buffering("romio_cb_read"), Writes: buffering("romio_cb_write"),
	}
	if each, ok := strings.CutPrefix(get("cb_config_list"), "*:"); each == "*" {
		h.PerHost = math.MaxInt32
	} else if ok {
		h.PerHost = number(each)
	}
	return h
}

// Each calls set with the key and the value of each hint that is not zero.
func (h Hints) Each(set func(key, value string)) {
	number := func(key, prefix string, n int64) {
		if n == math.MaxInt32 && prefix != "" {
			set(key, prefix+"*")
		} else if n > 0 {
			set(key, prefix+strconv.FormatInt(n, 10))
		}
	}
	number("cb_buffer_size", "", h.Window)
	number("cb_nodes", "", h.Aggregators)
	number("cb_config_list", "*:", h.PerHost)
	number("striping_unit", "", h.StripeSize)
	number("striping_factor", "", h.StripeCount)
	set("romio_cb_read", bufferingNames[cmp.Or(h.Reads, Automatic)])
	set("romio_cb_write", bufferingNames[cmp.Or(h.Writes, Automatic)])
}

// over returns h, with the value of old wherever its own is not positive.
func (h Hints) over(old Hints) Hints {
	or := func(a, b int64) int64 { return cmp.Or(max(a, 0), b) }
	return Hints{
		or(h.Window, old.Window), or(h.Aggregators, old.Aggregators), or(h.PerHost, old.PerHost),
		or(h.StripeSize, old.StripeSize), or(h.StripeCount, old.StripeCount), cmp.Or(h.Reads, old.Reads), cmp.Or(h.Writes, old.Writes),
	}
}

// tuning is what follows from the hints. It is the same on every rank, and never changes.
type tuning struct {
	given, inForce Hints
	// window is the length of each window: whole stripes, unless the hint allows less than one.
	window int64
	// aggregators are ranks. Window i of the file always belongs to aggregators[i%len(aggregators)], so
	// that a lock on a stripe stays with one host.
	aggregators []int
}

// Hints returns the values in force.
func (f *File) Hints() Hints { return f.tuning.Load().inForce }

// SetHints is collective.
func (f *File) SetHints(h Hints) error {
	f.waitForPending()
	return f.agreeOnHints(h, nil)
}

func (f *File) agreeOnHints(h Hints, refusal error) error {
	if _, err := f.agree(summary{}, refusal); err != nil {
		return err
	}
	old := f.tuning.Load()
	shared := []struct {
		Hints
		blockSize int64
	}{{h.over(old.given), f.blockSize}}
	if err := f.comm.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Bcast}, Recv: datatype.Of(shared)}); err != nil {
		return err
	}
	if old.aggregators == nil || shared[0].Hints != old.given {
		f.tuning.Store(tune(shared[0].Hints, shared[0].blockSize, f.comm.Size(), f.hostOf()))
	}
	return nil
}

// hostOf returns the function that gives a rank's host, or nil if all count as being on one.
func (f *File) hostOf() func(rank int) int {
	job, ranks := f.comm.Instance().Job(), f.comm.Group()
	if f.comm.PML().Spans || job.OneHost() {
		return nil
	}
	return func(rank int) int { return job.HostOf(int(ranks.Proc(rank).Rank)) }
}

func tune(given Hints, blockSize int64, ranks int, hostOf func(rank int) int) *tuning {
	t := &tuning{given: given, inForce: given}
	h, stripe := &t.inForce, cmp.Or(given.StripeSize, blockSize, 1)
	h.Window = min(cmp.Or(given.Window, min(max(defaultWindow, stripe), maxDefaultWindow)), maxWindow)
	t.window = cmp.Or(h.Window/stripe*stripe, h.Window)

	// hosts[k] is how many hosts have more than k ranks.
	var hosts []int64
	eachPlace(ranks, hostOf, func(_, place int) {
		if place == len(hosts) {
			hosts = append(hosts, 0)
		}
		hosts[place]++
	})
	count, allowed := max(hosts[0], leastAggregators), int64(0)
	for _, n := range hosts[:min(cmp.Or(given.PerHost, math.MaxInt32), int64(len(hosts)))] {
		allowed += n
	}
	count = min(count, allowed)
	if given.PerHost > 0 {
		count = allowed
	} else if count > given.StripeCount && given.StripeCount > 0 {
		count -= count % given.StripeCount // each aggregator then always meets the same servers
	}
	h.Aggregators = min(cmp.Or(given.Aggregators, count), allowed)

	if hosts[0] == 1 {
		for i := range h.Aggregators {
			t.aggregators = append(t.aggregators, int(i*int64(ranks)/h.Aggregators))
		}
		return t
	}
	left := h.Aggregators // every host gives its first rank before any gives its second
	for place, n := range hosts {
		hosts[place] = min(n, left)
		left -= hosts[place]
	}
	eachPlace(ranks, hostOf, func(rank, place int) {
		if hosts[place] > 0 {
			hosts[place]--
			t.aggregators = append(t.aggregators, rank)
		}
	})
	return t
}

// eachPlace visits each rank with its place among the ranks of its host.
func eachPlace(ranks int, hostOf func(rank int) int, visit func(rank, place int)) {
	var seen []int // by host
	for rank := range ranks {
		host := 0
		if hostOf != nil {
			host = hostOf(rank)
		}
		for host >= len(seen) {
			seen = append(seen, 0)
		}
		visit(rank, seen[host])
		seen[host]++
	}
}
