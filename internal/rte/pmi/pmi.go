// Package pmi is the process management interface: how a rank learns its place in a job,
// exchanges addresses with the others, and ends the job. It holds both sides: the [Client] of a
// rank, and the [Store] and [Server] with which mpirun serves a host's ranks.
//
// Every launcher provides a Client. The one optional interface is [Mpirun], which the Client
// also has if the launcher is Covey's own.
//
// The package is part of the base and imports only the base.
package pmi

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"strings"
	"time"
)

// Proc names a process, in this job or another.
type Proc struct {
	Job, Rank uint32
}

func (p Proc) String() string { return fmt.Sprintf("rank %d", p.Rank) }

// Job is what every rank knows about its job. Its JSON is part of the protocol.
type Job struct {
	ID   uint32 // from 1 to 2^31-1, so that it can serve as a tag
	Size int
	Placement
	// Domains places the ranks on the packages or NUMA nodes of their hosts. It is nil if that is unknown, or makes no difference.
	Domains Placement `json:",omitempty"`
	Secret  []byte    // known to the job's ranks alone
	// AnyOversubscribed says that some host of the job is oversubscribed. Like the fields above, it is the same on every rank.
	AnyOversubscribed bool `json:"AnyCrowded"`
	// Parent is the name of the port of the job that spawned this one, or "".
	Parent string `json:",omitempty"`
	// ManyHosts says that the launcher has more than one host to put spawned jobs on.
	ManyHosts bool `json:"Roomy,omitempty"`
	// FaultTolerant says that the job goes on when it loses ranks. Its clients then
	// hear of each loss within LossTimeout.
	FaultTolerant bool          `json:",omitempty"`
	LossTimeout   time.Duration `json:",omitempty"`

	// Oversubscribed says that this host has more ranks than it can run at once.
	Oversubscribed bool `json:"Crowded"`
	// RanksPerCPU is this host's ranks over its processors, rounded down, or 0 if the launcher does not say.
	RanksPerCPU int `json:",omitempty"`
	// Launcher is the process that every rank on this host descends from, or 0.
	Launcher int
}

// NewJob returns a job on one host, with a fresh identity and secret.
func NewJob(size int, oversubscribed bool) Job {
	random := make([]byte, 4+32)
	rand.Read(random)
	return Job{ID: binary.LittleEndian.Uint32(random)%math.MaxInt32 + 1, Size: size, Oversubscribed: oversubscribed, AnyOversubscribed: oversubscribed, Secret: random[4:]}
}

// Sign returns 32 bytes that only a holder of the job's secret can work out from the message.
func (j Job) Sign(format string, args ...any) []byte {
	mac := hmac.New(sha256.New, j.Secret)
	fmt.Fprintf(mac, format, args...)
	return mac.Sum(nil)
}

// Client is a rank's link to its job. Its methods may be called concurrently.
type Client interface {
	// Job may wait for the other ranks, in a rank that connected for a session. Self and Size never do.
	Job() Job
	Self() Proc
	Size() int
	// Put publishes a value, which others can get after the next Fence.
	Put(key, value string) error
	// Get returns what a peer published, or "" if it published nothing under key.
	Get(peer Proc, key string) (string, error)
	// Fence returns when every rank has called it or is Finalized. It resumes the caller.
	Fence() error
	// Finalize tells the job that this rank may now exit.
	Finalize() error
	// Resume undoes Finalize. Only Covey's own launcher allows it.
	Resume() error
	// Abort ends the job with an exit status and a reason. In a rank that is a process of its
	// own, it does not return.
	Abort(status int, reason string)

	// The last two serve a job that is FaultTolerant. Its launcher reports every rank that ends without
	// finalizing, and only those that will never act again.

	// OnLoss has f called with each process that has been lost or will be, in this job or one that
	// the same mpirun runs. Each call has a goroutine of its own.
	OnLoss(f func(Proc))
	// Quit ends this rank alone, as a loss. Reason completes a sentence that begins with the rank.
	// It returns only if the rank has finalized.
	Quit(status int, reason string)
}

// StartKey is the key under which mpirun publishes how far a rank is: "" until its first fence, then Started,
// and Exited once its process has ended.
const (
	StartKey = "pmi.start"
	Started  = "started"
	Exited   = "exited"
)

// format names the way that this process lays out data. Messages travel as bytes, so all ranks
// must share it.
func format() string {
	order := "big"
	if binary.NativeEndian.Uint16([]byte{1, 0}) == 1 {
		order = "little"
	}
	return fmt.Sprintf("%d-bit %s-endian", bits.UintSize, order)
}

// Dialect is the same for processes that can exchange messages.
func Dialect() string { return protocol + ", " + format() }

// CheckDialects returns why two ranks cannot be in one job, given the Dialect of each.
func CheckDialects(rankA int, dialectA string, rankB int, dialectB string) error {
	protocolA, formatA, _ := strings.Cut(dialectA, ", ")
	protocolB, formatB, _ := strings.Cut(dialectB, ", ")
	switch {
	case dialectA == dialectB:
		return nil
	case rankA > rankB:
		return CheckDialects(rankB, dialectB, rankA, dialectA)
	case protocolA != protocolB:
		return fmt.Errorf("rank %d speaks %q and rank %d speaks %q; build all programs of a job with one version of Covey",
			rankA, protocolA, rankB, protocolB)
	}
	return fmt.Errorf("rank %d is %s and rank %d is %s; all ranks of a job must have one word size and byte order",
		rankA, formatA, rankB, formatB)
}

// ExitStatus turns the code given to MPI_Abort into a process's status. A failure never
// becomes a success by losing its high bits.
func ExitStatus(code int) int {
	if code != 0 && code&0xff == 0 {
		return 1
	}
	return code & 0xff
}
