package pmi

import (
	"fmt"
	"sync"
)

// Stage is how far a rank has come.
type Stage int

// The stages of a rank.
const (
	Outside Stage = iota // it has not called MPI_Init
	Joined
	Idle // its sessions have ended, so it may exit
	Finalized
)

// Relay joins the board of one host to those of the others. Where an answer never comes, the
// launcher is ending the job.
type Relay interface {
	// Fence is called once all of the host's ranks have arrived, and returns when every host's have.
	Fence()
	// Excuse says whether all of the host's ranks are Finalized, so that no fence is to wait for it.
	Excuse(excused bool)
	// Get returns what a rank on another host published.
	Get(peer Proc, key string) string
}

// Board is the state that a job's ranks share: published values, the fence, and each rank's
// stage. A launcher serves it to processes; ranks in one process use it directly.
type Board struct {
	// OnReport, if it is set before any rank joins, hears what ranks Report.
	OnReport func(rank int, topic, text string)

	job     Job
	onAbort func(rank, status int, reason string)
	relay   Relay // nil if the board serves every rank
	host    int
	members int

	mu           sync.Mutex
	changed      sync.Cond
	values       map[entry]string
	fetched      map[entry]string // through the relay, since the last fence
	stages       map[int]Stage
	arrived      map[int]bool // the ranks at the current fence
	finalized    int
	begun, ended int // fences
	broken       error
}

type entry struct {
	rank uint32
	key  string
}

// NewBoard returns the board of a job. It calls onAbort for each rank that aborts.
func NewBoard(job Job, onAbort func(rank, status int, reason string)) *Board {
	b := &Board{
		job: job, onAbort: onAbort, members: job.Size,
		values: map[entry]string{}, fetched: map[entry]string{}, stages: map[int]Stage{}, arrived: map[int]bool{},
	}
	b.changed.L = &b.mu
	return b
}

// Confine makes a new board serve only the ranks of one host, of which there are members.
func (b *Board) Confine(host, members int, relay Relay) {
	b.host, b.members, b.relay = host, members, relay
}

func (b *Board) serves(rank int) bool { return b.relay == nil || b.job.HostOf(rank) == b.host }

// Join returns the client of a rank. Each rank joins once.
func (b *Board) Join(rank int) (Client, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if rank < 0 || rank >= b.job.Size {
		return nil, fmt.Errorf("there is no rank %d in a job of %d", rank, b.job.Size)
	}
	if !b.serves(rank) {
		return nil, fmt.Errorf("rank %d belongs on another host", rank)
	}
	if b.stages[rank] != Outside {
		return nil, fmt.Errorf("another process has already started MPI as rank %d of this job", rank)
	}
	b.stages[rank] = Joined
	return &member{b, uint32(rank)}, nil
}

// Stage returns the stage of a rank.
func (b *Board) Stage(rank int) Stage {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stages[rank]
}

// Value returns what one of the board's own ranks published.
func (b *Board) Value(peer Proc, key string) string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.values[entry{peer.Rank, key}]
}

// NoteExit records the end of a rank that was allowed to exit, so that no fence waits for it.
func (b *Board) NoteExit(rank int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.values[entry{uint32(rank), StartKey}] = Exited
	delete(b.arrived, rank)
	b.setStage(rank, Finalized)
	b.releaseIfComplete()
}

// Break makes every fence, present and future, fail with err.
func (b *Board) Break(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.broken = err
	b.changed.Broadcast()
}

// member is a rank's direct view of the board.
type member struct {
	*Board
	rank uint32
}

func (m *member) Job() Job   { return m.job }
func (m *member) Self() Proc { return Proc{m.job.ID, m.rank} }

func (m *member) Size() int { return m.job.Size }

func (m *member) Put(key, value string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[entry{m.rank, key}] = value
	return nil
}

func (m *member) Get(peer Proc, key string) (string, error) {
	if peer.Job != m.job.ID || peer.Rank >= uint32(m.job.Size) {
		return "", fmt.Errorf("there is no %v in this job", peer)
	}
	if m.serves(int(peer.Rank)) {
		return m.Value(peer, key), nil
	}
	m.mu.Lock()
	fetched := m.fetched // an answer that a fence overtakes goes to the old map
	value, ok := fetched[entry{peer.Rank, key}]
	m.mu.Unlock()
	if ok {
		return value, nil
	}
	value = m.relay.Get(peer, key)
	m.mu.Lock()
	defer m.mu.Unlock()
	if value != "" { // otherwise the peer may not have started yet
		fetched[entry{peer.Rank, key}] = value
	}
	return value, nil
}

func (m *member) Fence() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	// A session's first fence runs in the background, so the rank may be Idle or gone by now.
	rank, start := int(m.rank), entry{m.rank, StartKey}
	if m.values[start] == Exited {
		return nil
	}
	m.values[start] = Started
	if m.stages[rank] == Finalized {
		m.setStage(rank, Joined)
	}
	fence := m.begun
	m.arrived[rank] = true
	m.releaseIfComplete()
	for m.ended <= fence {
		if m.broken != nil {
			return m.broken
		}
		m.changed.Wait()
	}
	return nil
}

// releaseIfComplete ends a fence that lacks no member, once the other hosts have come to it too.
func (b *Board) releaseIfComplete() {
	if len(b.arrived) == 0 || len(b.arrived)+b.finalized < b.members {
		return
	}
	clear(b.arrived)
	b.begun++
	if b.relay != nil {
		b.mu.Unlock()
		b.relay.Fence()
		b.mu.Lock()
		b.fetched = map[entry]string{}
	}
	b.ended++
	b.changed.Broadcast()
}

func (b *Board) setStage(rank int, stage Stage) {
	before := b.finalized == b.members
	if b.stages[rank] == Finalized {
		b.finalized--
	}
	b.stages[rank] = stage
	if stage == Finalized {
		b.finalized++
	}
	if now := b.finalized == b.members; now != before && b.relay != nil {
		b.relay.Excuse(now)
	}
}

func (m *member) Finalize() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setStage(int(m.rank), Finalized)
	if len(m.arrived) > 0 {
		go func() { // this rank need not wait for other hosts
			m.mu.Lock()
			defer m.mu.Unlock()
			m.releaseIfComplete()
		}()
	}
	return nil
}

func (m *member) Resume() error { return m.enter(Joined) }

func (m *member) enter(stage Stage) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.setStage(int(m.rank), stage)
	return nil
}

func (m *member) Abort(status int, reason string) { m.onAbort(int(m.rank), status, reason) }
