package tcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/seal"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func TestSealedConnectionsConform(t *testing.T) {
	sealing := *Component
	sealing.Open = func(env btl.Env) (btl.Module, error) {
		m, err := open(env)
		if err == nil {
			m.(*module).sealLoopback = true
		}
		return m, err
	}
	btltest.Run(t, &sealing, "btl_tcp_if_include=lo")
}

// sealedPair returns the stream of one rank, and the rank that it leads to. Only one of them asks for sealing.
func sealedPair(t testing.TB, asker int) (*stream, *rank) {
	ranks := start(t, pmi.NewJob(2, false))
	ranks[asker].sealLoopback, ranks[1].env.Params.Log = true, io.Discard
	talk(t, ranks[0], ranks[1])
	ranks[1].packets = nil
	return ranks[0].reach(ranks[1]).(*stream), ranks[1]
}

func frameOf(payload string) []byte {
	return append(appendPrefix(nil, btl.Header{}, len(payload)), payload...)
}

// The connection stays open, so a change that left the receiver waiting for more would hang the test.
func TestAnyChangedByteEndsTheConnection(t *testing.T) {
	for at := range seal.Size(len(frameOf("second"))) {
		from, to := sealedPair(t, at%2)
		first, second := from.sealer.Append(nil, frameOf("first")), from.sealer.Append(nil, frameOf("second"))
		second[at] ^= 1 << (at % 8)
		must(send(from.fd, first, second))
		to.until(t, func() bool { return to.failure != nil })
		if !errors.Is(to.failure, seal.ErrAltered) || !slices.Equal(to.packets, []string{"first"}) {
			t.Errorf("a change at %d brought %q and %v", at, to.packets, to.failure)
		}
	}
}

func TestReplayedAndReorderedRecordsEndTheConnection(t *testing.T) {
	for order, want := range map[[2]int]string{{0, 0}: "[0]", {1, 0}: "[]", {0, 2}: "[0]"} {
		from, to := sealedPair(t, 0)
		var log strings.Builder
		to.withLock(func() { to.env.Params.Log = &log })
		var records [3][]byte
		for i := range records {
			records[i] = from.sealer.Append(nil, frameOf(fmt.Sprint(i)))
		}
		must(send(from.fd, records[order[0]], records[order[1]]))
		to.until(t, func() bool { return to.failure != nil })
		if fmt.Sprint(to.packets) != want || !strings.Contains(log.String(), "rank 0: data failed authentication") {
			t.Errorf("the order %v brought %q, and the warning %q", order, to.packets, &log)
		}
	}
}

func TestAChangedOfferIsNotProved(t *testing.T) {
	r := start(t, pmi.NewJob(1, false))[0]
	h, answer, at := hello{Offer: offer{Seal: 1}}, offer{Seal: 1}, r.listeners[0].Addr()
	proof := r.proof("listener", h, answer, at)
	for _, changed := range []offer{{}, {Share: seal.Share{1}, Seal: 1}} {
		if r.proves(proof, "listener", h, changed, at) || r.proves(proof, "listener", hello{Offer: changed}, answer, at) {
			t.Errorf("%v passes", changed)
		}
	}
}

// Any bytes, in records of any size that arrive in pieces of any size, read as they do unsealed.
func FuzzSealedFramesReadAsPlainOnes(f *testing.F) {
	frames := slices.Concat(frameOf("abc"), frameOf(""), frameOf(strings.Repeat("long", 50)), frameOf("end"))
	f.Add(frames, uint8(0), uint8(200))
	f.Add(frames, uint8(70), uint8(0))
	f.Add(frames, uint8(255), uint8(60))
	f.Add(appendPrefix(nil, btl.Header{}, maxFragment+1), uint8(9), uint8(9))
	f.Fuzz(func(t *testing.T, data []byte, record, step uint8) {
		data = data[:min(len(data), 400)]
		read := func(from *stream, to *rank, wire []byte) string {
			for piece := range slices.Chunk(wire, int(step)+1) {
				if _, err := send(from.fd, piece, nil); err == nil { // the rank may have hung up
					to.until(t, func() bool { return true })
				}
			}
			from.module.withLock(from.close)
			to.until(t, func() bool { return to.failure != nil })
			return fmt.Sprintf("%q %v", to.packets, to.failure)
		}
		from, to := sealedPair(t, 0)
		var records []byte
		for piece := range slices.Chunk(data, int(record)+1) {
			records = from.sealer.Append(records, piece)
		}
		got := read(from, to, records)
		from, to = sealedPair(t, 0)
		to.withLock(func() { to.streams[0].opener = nil })
		if want := read(from, to, bytes.Clone(data)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
