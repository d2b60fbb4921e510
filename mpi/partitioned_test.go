package mpi_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func sendPartitions(world *mpi.Comm, data []int, partitions, rounds int) error {
	send, err := mpi.PsendInit(world, data, partitions, 1, 0)
	if err != nil {
		return err
	}
	for round := range rounds {
		request, err := send.Start()
		if err != nil {
			return err
		}
		var filling sync.WaitGroup
		failures, size := make([]error, partitions+1), len(data)/partitions
		for _, p := range rand.New(rand.NewPCG(1, uint64(round))).Perm(partitions) {
			filling.Go(func() {
				for i := p * size; i < (p+1)*size; i++ {
					data[i] = i + round + 1
				}
				failures[p] = send.Ready(p)
			})
		}
		_, failures[partitions] = request.Wait()
		if filling.Wait(); errors.Join(failures...) != nil {
			return errors.Join(failures...)
		}
	}
	return send.Free()
}

func receivePartitions(world *mpi.Comm, data []int, partitions, rounds int) error {
	recv, err := mpi.PrecvInit(world, data, partitions, 0, 0)
	if err != nil {
		return err
	}
	for round := range rounds {
		request, err := recv.Start()
		for p, size := 0, len(data)/partitions; p < partitions && err == nil; p++ {
			for arrived := false; !arrived && err == nil; {
				arrived, err = recv.Arrived(p)
			}
			for i := p * size; i < (p+1)*size; i++ {
				if data[i] != i+round+1 {
					return fmt.Errorf("round %d: partition %d has arrived, but element %d is %d", round, p, i, data[i])
				}
			}
		}
		if err != nil {
			return err
		}
		if status, err := request.Wait(); err != nil || status != (mpi.Status{Count: len(data)}) {
			return fmt.Errorf("the status is %+v: %w", status, err)
		}
	}
	return recv.Free()
}

func TestAPartitionThatHasArrivedIsWhole(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		side := []func(*mpi.Comm, []int, int, int) error{sendPartitions, receivePartitions}[world.Rank()]
		for _, length := range []int{0, 60, 60_000} {
			for _, partitions := range [][2]int{{1, 1}, {4, 6}, {15, 2}, {1, 5}} {
				if err := side(world, make([]int, length), partitions[world.Rank()], 3); err != nil {
					return fmt.Errorf("%d elements in %v partitions: %w", length, partitions, err)
				}
			}
		}
		return nil
	})
}

func TestMisusedPartitionsAreErrors(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		_, uneven := mpi.PsendInit(world, make([]int, 5), 2, 0, 0)
		_, none := mpi.PsendInit(world, make([]int, 5), 0, 0, 0)
		_, wild := mpi.PrecvInit(world, make([]int, 4), 2, mpi.AnySource, 0)
		send, _ := mpi.PsendInit(world, make([]int, 4), 2, 0, 0)
		early := send.Ready(0)
		request, _ := send.Start()
		_, again := send.Start()
		outside, first, twice, busy := send.Ready(2), send.Ready(0), send.Ready(0), send.Free()
		recv, _ := mpi.PrecvInit(world, make([]int, 3), 1, 0, 0)
		short, _ := recv.Start()
		_, sendEnd := request.Wait()
		_, recvEnd := short.Wait()
		for i, c := range [][2]error{
			{uneven, mpi.ErrCount}, {none, mpi.ErrArg}, {wild, mpi.ErrRank}, {early, mpi.ErrRequest}, {again, mpi.ErrRequest},
			{outside, mpi.ErrArg}, {first, nil}, {twice, mpi.ErrRequest}, {busy, mpi.ErrRequest},
			{sendEnd, mpi.ErrTruncate}, {recvEnd, mpi.ErrTruncate},
		} {
			if !errors.Is(c[0], c[1]) {
				t.Errorf("case %d gives %v, not %v", i, c[0], c[1])
			}
		}
		return nil
	})
}

// pairingModel pairs partitioned ends by reading the two lists from their starts.
type pairingModel struct {
	side
	ends  [2][]*modelEnd // the sends and the receives that are not paired
	pairs [][2]*modelEnd
	made  int
	// The receiving side hears of sends in reports. Each start of a send ends one, and only a started receive reads them.
	unreported []*modelEnd
	reports    [][]*modelEnd
}

type modelEnd struct {
	transfer interface {
		Start() (mpi.Request, error)
		Free() error
	}
	data    []int
	request mpi.Request
	started bool
	known   bool // the receiving side knows that it has been started or freed
}

func (m *pairingModel) makeEnd(kind int) *modelEnd {
	m.made++
	e := &modelEnd{data: []int{m.made}}
	m.ends[kind] = append(m.ends[kind], e)
	var err error
	if kind == 0 {
		e.transfer, err = mpi.PsendInit(m.Comm, e.data, 1, 0, 0)
	} else {
		e.transfer, err = mpi.PrecvInit(m.Comm, e.data, 1, 0, 0)
	}
	m.ok(err)
	return e
}

func (m *pairingModel) startOrFree(e *modelEnd, start bool) {
	send, sending := e.transfer.(*mpi.PartitionedSend)
	e.started, e.known = start, !sending
	if start {
		e.request = m.started(e.transfer.Start())
	} else {
		m.ok(e.transfer.Free())
	}
	if sending {
		m.unreported = append(m.unreported, e)
	}
	if sending && start {
		m.ok(send.Ready(0)) // it polls, which delivers the report
		m.reports, m.unreported = append(m.reports, m.unreported), nil
	}
	m.pair()
	for ; len(m.reports) > 0 && m.waiting(1); m.reports = m.reports[1:] {
		for _, e := range m.reports[0] {
			e.known = true
		}
		m.pair()
	}
}

func (m *pairingModel) pair() {
	for i := 0; i < min(len(m.ends[0]), len(m.ends[1])); {
		pair := [2]*modelEnd{m.ends[0][i], m.ends[1][i]}
		if !pair[0].known || !pair[1].known {
			i++
			continue
		}
		final := pair[0].started && pair[1].started
		if final {
			m.pairs = append(m.pairs, pair)
		}
		for kind, e := range pair {
			if final || !e.started {
				m.ends[kind] = slices.Delete(m.ends[kind], i, i+1)
			}
		}
	}
}

func (m *pairingModel) waiting(kind int) bool {
	return slices.ContainsFunc(m.ends[kind], func(e *modelEnd) bool { return e.started })
}

func TestPartitionedEndsPairAsTwoListsWould(t *testing.T) {
	for seed := range uint64(100) {
		mpitest.Run(t, 1, func(world *mpi.Comm) error {
			m, random := &pairingModel{side: side{Comm: world}}, rand.New(rand.NewPCG(seed, 1))
			var idle []*modelEnd
			for step := 0; step < 100 || len(idle) > 0; step++ {
				if step < 100 && (len(idle) == 0 || random.IntN(3) > 0) {
					idle = append(idle, m.makeEnd(random.IntN(2)))
					continue
				}
				i := random.IntN(len(idle))
				m.startOrFree(idle[i], random.IntN(3) > 0)
				idle = slices.Delete(idle, i, i+1)
			}
			for m.waiting(0) {
				m.startOrFree(m.makeEnd(1), true)
			}
			for m.waiting(1) {
				m.startOrFree(m.makeEnd(0), true)
			}
			for _, pair := range m.pairs {
				m.ok(mpi.WaitAll(pair[0].request, pair[1].request))
				m.equal(pair[1].data[0], pair[0].data[0])
			}
			return nil
		})
	}
}
