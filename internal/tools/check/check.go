// Package check finds mistakes in a program's use of MPI, for mpirun --check. It is the rank's
// core.Checker, so every send, receive and collective call of the program's passes through it.
//
//   - A message travels as a copy behind a header, which lets its receiver compare types (send.go,
//     receive.go, signature.go).
//   - Each rank of a collective call sends a summary of its arguments to one rank, the coordinator,
//     which compares them (collective.go, coordinator.go, compare.go).
//   - A request owns its buffers until the program learns that it has completed (operation.go).
//     A call that would write them meanwhile writes to copies (shadow.go).
//   - A one-sided call owns its buffers too, and its target looks for conflicts (window.go, conflict.go).
//   - A receive from any source is compared with the messages that follow it (wildcard.go).
//   - What the program has left behind is reported after its last call (leftovers.go).
//
// Package finding carries the results to mpirun. This package imports core and below.
package check

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// Component checks a rank if the parameter mpi_check is set.
var Component = &core.ToolComponent{Params: []*param.Param{finding.Enabled, ignoredChecks, wildcardSeed, wildcardWait}, Open: open}

// checks names the kinds of mistake.
var checks = []string{"collective", "type", "buffering", "buffer", "window", "request", "message", "handle", "race"}

var ignoredChecks = &param.Param{
	Name: "mpi_check_ignore", Type: param.String, Level: param.UserDetail, Scope: param.AllEqual,
	Help: "Mistakes that mpi_check passes over: a list of " + strings.Join(checks, ", ") + ".",
	Check: func(text string) error {
		for _, word := range param.List(strings.ToLower(text)) {
			if !slices.Contains(checks, word) {
				return fmt.Errorf("%q is not one of %s", word, strings.Join(checks, ", "))
			}
		}
		return nil
	},
}

// problem is the headline of a finding, and the one of the checks that looks for it.
type problem struct{ check, text string }

var (
	otherCall      = problem{"collective", "Ranks are in different collective calls on one communicator"}
	otherRoot      = problem{"collective", "Ranks give different roots to a collective call"}
	otherOp        = problem{"collective", "Ranks give different operations to a reduction"}
	otherSize      = problem{"collective", "Ranks give different sizes to a collective call"}
	collectiveType = problem{"type", "Types do not match in a collective call"}
	messageType    = problem{"type", "Types do not match between a send and its receive"}
	bufferChanged  = problem{"buffer", "A buffer was changed while a request owned it"}
	bufferReused   = problem{"buffer", "A buffer was given to another call while a request owned it"}
	requestLeft    = problem{"request", "A request was never completed or freed"}
	messageLeft    = problem{"message", "A message was never received"}
	originChanged  = problem{"buffer", "A buffer was changed before its one-sided call had been completed"}
	originReused   = problem{"buffer", "A buffer was given to another call before its one-sided call had been completed"}
	accessConflict = problem{"window", "One-sided calls access the same memory at once, and one of them changes it"}
	wildcardRace   = problem{"race", "A receive from any source could have matched another sender; mpi_check_seed varies such matches"}
	handleLeft     = problem{"handle", "A handle was never freed"}
)

// severities lists the problems that are no mistakes.
var severities = map[problem]finding.Severity{handleLeft: finding.Warning, wildcardRace: finding.Note}

// Checker checks one rank.
type Checker struct {
	instance *core.Instance
	engine   *progress.Engine
	ignored  []string // of checks

	// The engine's lock guards the rest.
	joins    request.Joins
	findings finding.Set
	mpirun   pmi.Mpirun // nil unless mpirun started the rank and has been sent every finding
	aborting bool
	pool     bytepool.Pool // of the copies of messages

	comms  map[*core.Comm]bool // those that are not freed, and whether each has a sink
	sinks  []*sink             // on the communicators that were freed last, oldest first
	probed map[*core.Message]probedMessage

	gatherings map[*core.Comm]*gathering // the latest of each communicator, until it has gone up

	operations    map[*operation]bool // those that own their buffers
	spare         []*operation        // for reuse, since the C API keeps a handle for each request that it has seen
	tracked       trackedRequests
	reads, writes intervals // the memory that operations own

	wildcards wildcards

	undelivered  int              // the sends that have not completed, and the messages on their way into sinks
	allDelivered *request.Request // completes when that count reaches 0; nil unless a caller waits for it
	concluded    bool             // the program has made its last call
}

// settingsKey is where a rank that is checked publishes its settings.
const settingsKey = "check"

func open(in *core.Instance, _ *core.Config) (*core.Tool, error) {
	if !in.Params().Bool(finding.Enabled) {
		return nil, nil
	}
	k := &Checker{
		instance: in, engine: in.Engine(), joins: request.Joins{Engine: in.Engine()},
		ignored: param.List(strings.ToLower(in.Params().Text(ignoredChecks))),
		comms:   map[*core.Comm]bool{}, probed: map[*core.Message]probedMessage{}, operations: map[*operation]bool{},
		gatherings: map[*core.Comm]*gathering{},
		tracked:    trackedRequests{sites: map[request.Ref]callsite.Site{}},
	}
	k.mpirun, _ = in.Launcher().(pmi.Mpirun)
	tool := &core.Tool{
		Checker: k, CommCreatedLocked: func(c *core.Comm) { k.comms[c] = false },
		WrapWindowLocked: k.wrapWindowLocked,
		WrapPMLLocked:    func(inner pml.Module) pml.Module { return sendCounter{inner, &k.wildcards} },
	}
	return tool, in.Launcher().Put(settingsKey, k.settings())
}

func (k *Checker) settings() string { return "on " + k.instance.Params().Text(ignoredChecks) }

// VerifyPeer implements core.Checker.
func (k *Checker) VerifyPeer(peer pmi.Proc) error {
	settings, err := k.instance.Launcher().Get(peer, settingsKey)
	if err == nil && settings != k.settings() {
		err = fmt.Errorf("%v has other values of %s and %s, which all ranks must share", peer, finding.Enabled.Name, ignoredChecks.Name)
	}
	return err
}

func (k *Checker) ignores(check string) bool { return slices.Contains(k.ignored, check) }

// party describes this rank's part in a finding.
func (k *Checker) party(s callsite.Site, did string) finding.Party {
	return finding.Party{Ranks: []int{int(k.instance.Proc().Rank)}, Site: s.String(), Did: did}
}

func (k *Checker) reportLocked(p problem, parties ...finding.Party) {
	if k.ignores(p.check) {
		return
	}
	f := finding.Finding{Problem: p.text, Parties: parties, Severity: severities[p]}
	isNew := k.findings.Add(f)
	if !isNew || k.mpirun == nil {
		return
	}
	text, err := json.Marshal(f)
	if err != nil || k.mpirun.Report(finding.Topic, string(text)) != nil {
		k.mpirun = nil // so that Unreported returns it
	}
}

// Unreported implements core.Checker.
func (k *Checker) Unreported() error {
	k.engine.Lock()
	defer k.engine.Unlock()
	if k.mpirun != nil || k.findings.Empty() {
		return nil
	}
	if !k.findings.HasMistakes() {
		fmt.Fprintln(os.Stderr, "covey:", k.findings.String())
		return nil
	}
	return errors.New(k.findings.String())
}

// coversLocked reports whether calls on c are checked. All its ranks must give the same answer, so
// one that spans jobs is not: the other job may run without the check.
func (k *Checker) coversLocked(c *core.Comm) bool {
	_, live := k.comms[c]
	return live && c.OwnerLocked() == pml.OwnedByProgram && c.RemoteSize() > 0 && !c.PML().Spans
}

// checkedCall is one call of the program's on a communicator.
type checkedCall struct {
	checker *Checker
	comm    *core.Comm
	types   core.Types
	site    callsite.Site
}

// Call implements core.Checker.
func (k *Checker) Call(c *core.Comm, types core.Types) core.CheckedCall {
	return &checkedCall{k, c, types, k.instance.CallerInFull()}
}

// exempt reports whether the call goes straight to the communicator, unchecked.
func (c *checkedCall) exempt() bool {
	c.checker.engine.Lock()
	defer c.checker.engine.Unlock()
	return !c.checker.coversLocked(c.comm)
}
