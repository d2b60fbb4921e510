package daemon

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// simulation is a tree of real daemons in one process. Its links are queues, and its ranks goroutines.
type simulation struct {
	daemons []*Daemon
	uplinks []*queue[Message] // by host
	program func(pmi.Client)
	running atomic.Int32
	replies int // that mpirun has got

	// These count what crosses the links of the root.
	encoder  *gob.Encoder
	encoded  bytes.Buffer
	messages map[string]int // by type
}

func simulate(hosts, radix int, program func(pmi.Client)) *simulation {
	registerBodies()
	s := &simulation{daemons: make([]*Daemon, hosts), uplinks: make([]*queue[Message], hosts), program: program, messages: map[string]int{}}
	s.encoder = gob.NewEncoder(&s.encoded)
	setup := Setup{Radix: radix}
	for host := range hosts {
		setup.Hosts = append(setup.Hosts, Host{Name: fmt.Sprintf("node%04d", host)})
	}
	s.boot(setup, 0, func(m Message) {
		replies, _ := m.Body.(Replies)
		s.replies += len(replies)
	})
	return s
}

// boot does what Daemon.begin does, but starts no process.
func (s *simulation) boot(setup Setup, host int, up func(Message)) {
	d := New(setup, host, up)
	s.daemons[host] = d
	d.run = func(j *job) {
		d.job, j.server = j, &pmi.Server{}
		started := Started{JobSize: j.Job.Size}
		for _, r := range j.ranks {
			j.processes[r.Rank], started.Processes = &process{}, append(started.Processes, Process{Rank: r.Rank})
			client, _ := j.store.Join(r.Rank) // the rank is this host's
			s.running.Add(1)
			go func() {
				defer s.running.Add(-1)
				s.program(client)
			}()
		}
		d.report(started)
	}
	for number, end := d.childrenOf(host, host+1); number < end; number++ {
		d.addChild(&child{link: &link{outbox: newQueue[Message]()}, host: number})
	}
	d.report(Ready{})
}

// settle delivers messages until nothing moves. Each link stalls whenever stalls says so.
func (s *simulation) settle(t *testing.T, stalls func() bool) {
	for moved := true; moved; {
		synctest.Wait()
		moved = false
		take := func(link *queue[Message], atRoot bool) []Message {
			if len(link.items) > 0 && stalls() {
				moved = true
				return nil
			}
			messages := link.take()
			for _, m := range messages {
				moved = true
				if atRoot {
					s.count(t, m)
				}
			}
			return messages
		}
		for host, d := range s.daemons {
			if d == nil {
				continue
			}
			for _, event := range d.events.take() {
				event()
				moved = true
			}
			for _, c := range d.children {
				for _, m := range take(c.outbox, host == 0) {
					if setup, first := m.Body.(Setup); first {
						s.uplinks[c.host] = newQueue[Message]()
						s.boot(setup, c.host, s.uplinks[c.host].put)
					} else {
						s.daemons[c.host].Post(m)
					}
				}
			}
			if host > 0 {
				for _, m := range take(s.uplinks[host], d.parentOf(host) == 0) {
					s.daemons[d.parentOf(host)].Post(m)
				}
			}
		}
	}
}

func (s *simulation) count(t *testing.T, m Message) {
	s.messages[fmt.Sprintf("%T", m.Body)]++
	s.messages["all"]++
	if err := s.encoder.Encode(m); err != nil {
		t.Fatal(err)
	}
}

func never() bool { return false }

// launch starts a job whose rank r is on hostOf[r], and which has a large environment.
func (s *simulation) launch(t *testing.T, hostOf []int, stalls func() bool) {
	s.settle(t, stalls)
	l := Launch{Job: pmi.NewJob(len(hostOf), false), Env: []string{strings.Repeat("x", 10<<10)}, Shares: map[int]Share{}}
	l.Job.Placement = pmi.Place(hostOf)
	for host := range s.daemons {
		l.Shares[host] = Share{}
	}
	for rank, host := range hostOf {
		l.Shares[host] = Share{Ranks: append(l.Shares[host].Ranks, Rank{Rank: rank})}
	}
	s.daemons[0].Post(Message{From: Head, Body: l})
	s.settle(t, stalls)
	if n := s.running.Load(); n != 0 {
		t.Fatalf("%d ranks still wait", n)
	}
}

// exchange publishes a value, and after a fence reads those of some peers.
func exchange(t *testing.T, c pmi.Client, value string, peers ...int) {
	if c.Put("address", fmt.Sprint(value, c.Self().Rank)) != nil || c.Fence() != nil {
		t.Error("a fence failed")
	}
	for _, peer := range peers {
		proc := pmi.Proc{Job: c.Self().Job, Rank: uint32(peer % c.Size())}
		if got, err := c.Get(proc, "address"); got != fmt.Sprint(value, proc.Rank) {
			t.Errorf("%v got %q, %v for %v", c.Self(), got, err, proc)
		}
	}
}

func TestTheRootsTrafficGrowsNoFasterThanTheHosts(t *testing.T) {
	const radix, ranksPerHost = 64, 2
	var lastMessages, lastBytes int
	for _, hosts := range []int{256, 1024, 4096} {
		synctest.Test(t, func(t *testing.T) {
			s := simulate(hosts, radix, func(c pmi.Client) {
				rank := int(c.Self().Rank)
				exchange(t, c, "127.0.0.1:", 0, rank+1, rank+c.Size()/2)
				if c.Fence() != nil || c.Finalize() != nil {
					t.Error("it could not finalize")
				}
			})
			hostOf := make([]int, hosts*ranksPerHost)
			for rank := range hostOf {
				hostOf[rank] = rank / ranksPerHost
			}
			s.launch(t, hostOf, never)
			s.daemons[0].Post(Message{From: Head, To: Everyone, Body: deadlock.Request{Round: 1, Rank: deadlock.AllRanks}})
			s.settle(t, never)

			messages, size := s.messages["all"], s.encoded.Len()
			t.Logf("%d hosts: %d bytes in %v", hosts, size, s.messages)
			if s.replies != len(hostOf) || s.messages["daemon.Replies"] != radix || s.messages["daemon.Launch"] != radix ||
				s.messages["daemon.release"] != 2*radix || s.messages["daemon.fenceReport"] != 3*radix {
				t.Errorf("on %d hosts the root has %d replies, and its links carried %v", hosts, s.replies, s.messages)
			}
			if messages > 8*hosts+12*radix || size > 700*hosts+radix*11<<10 || lastBytes > 0 && (size > 4*lastBytes || messages > 4*lastMessages) {
				t.Errorf("on %d hosts the root's links carried %d messages of %d bytes, and on a quarter %d of %d", hosts, messages, size, lastMessages, lastBytes)
			}
			lastMessages, lastBytes = messages, size
		})
	}
}

func TestFencesHoldWhileLinksStallAndRanksFinalize(t *testing.T) {
	for seed := range uint64(40) {
		synctest.Test(t, func(t *testing.T) {
			const hosts, fences = 12, 5
			r := rand.New(rand.NewPCG(seed, 0))
			hostOf, last := make([]int, 10), make([]int, 10) // some hosts have no ranks
			for rank := range hostOf {
				hostOf[rank], last[rank] = r.IntN(hosts), 1+r.IntN(fences)
			}
			var entered [10]atomic.Int32
			s := simulate(hosts, 1+r.IntN(3), func(c pmi.Client) {
				rank := int(c.Self().Rank)
				for fence := 1; fence <= last[rank]; fence++ {
					var peers []int
					for peer := range last {
						if last[peer] >= fence {
							peers = append(peers, peer)
						}
					}
					entered[rank].Store(int32(fence))
					exchange(t, c, fmt.Sprint(fence, " "), peers...)
					for _, peer := range peers {
						if int(entered[peer].Load()) < fence {
							t.Errorf("seed %d: rank %d left fence %d before rank %d entered it", seed, rank, fence, peer)
						}
					}
					_ = c.Fence() // so that nobody publishes while another reads; it fails only if broken
				}
				_ = c.Finalize() // it never fails
			})
			s.launch(t, hostOf, func() bool { return r.IntN(3) > 0 })
		})
	}
}
