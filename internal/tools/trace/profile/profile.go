// Package profile is mpirun's end of --trace and --report. It stores what the hosts' collectors
// send, and writes the files when the job has ended. It imports only the base.
package profile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// EventLimit is the parameter of mpirun that gives Config.MaxEvents.
var EventLimit = &param.Param{
	Name: "trace_max_events", Type: param.Size, Default: "2m", Level: param.UserDetail,
	Help: "About how many calls and ends of messages the timeline of mpirun's --trace may hold, or 0 for no limit. " +
		"Past that it gets only each rank's last calls, and a warning.",
}

// Config is what to make of a job.
type Config struct {
	Trace, Report string // paths, of which one may be ""
	MaxEvents     int64  // of the timeline; 0 for no limit
	Command       string
	Hosts         []string
}

// Profile is the record of a job. One goroutine at a time uses it.
type Profile struct {
	Config
	traceFile, reportFile *os.File

	clock    trace.Clock
	clocks   []hostClock
	spool    *os.File // holds the chunks, and has no name
	spooled  int64
	spoolErr error
	troubles []string

	job       pmi.Job // mpirun's own; the others are spawned
	processes map[pmi.Proc]*process

	// Write fills these in.
	ordered []*process
	origin  int64 // when the first rank began, on mpirun's clock
	failure string
	notes   []string
}

type process struct {
	trace.Summary // empty if none came
	proc          pmi.Proc
	host          int
	chunks        []extent

	index int
	label string
}

type extent struct{ offset, size int64 }

// New opens the files, so that a bad path is refused before the job runs.
func New(config Config) (p *Profile, err error) {
	p = &Profile{Config: config, clock: trace.NewClock(), clocks: make([]hostClock, len(config.Hosts)), processes: map[pmi.Proc]*process{}}
	p.traceFile, err = create(config.Trace)
	if err != nil {
		return nil, fmt.Errorf("--trace: %w", err)
	}
	p.reportFile, err = create(config.Report)
	if err != nil {
		return nil, fmt.Errorf("--report: %w", err)
	}
	if p.traceFile == nil {
		return p, nil
	}
	a, _ := p.traceFile.Stat()
	b, _ := p.reportFile.Stat() // nil without a report
	if os.SameFile(a, b) && a.Mode().IsRegular() {
		return nil, fmt.Errorf("--trace and --report both name %s", config.Trace)
	}
	p.spool, err = os.CreateTemp("", "covey-trace-")
	if err != nil {
		return nil, fmt.Errorf("--trace: no temporary file; set TMPDIR: %w", err)
	}
	return p, os.Remove(p.spool.Name())
}

// create refuses to overwrite a program, which is what follows the flag if the file's name is left out.
func create(path string) (*os.File, error) {
	if path == "" {
		return nil, nil
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		head, _ := firstBytes(path)
		if strings.HasSuffix(path, ".go") || info.Mode()&0o111 != 0 && (head == "\x7fE" || head == "#!") {
			return nil, fmt.Errorf("%s is a program; name the file to write before it", path)
		}
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
}

func firstBytes(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := bufio.NewReader(file).Peek(2)
	return string(head), err
}

// Mode returns what the hosts are to collect.
func (p *Profile) Mode() trace.Mode {
	if p.traceFile == nil {
		return trace.Summaries
	}
	return trace.Timeline
}

// Launched names mpirun's own job, whose ranks come first. A warning counts those that send nothing.
func (p *Profile) Launched(job pmi.Job) {
	p.job = job
	for rank := range job.Size {
		p.process(pmi.Proc{Job: job.ID, Rank: uint32(rank)}, job.HostOf(rank))
	}
}

func (p *Profile) process(proc pmi.Proc, host int) *process {
	if p.processes[proc] == nil {
		p.processes[proc] = &process{proc: proc, host: host}
	}
	return p.processes[proc]
}

// Receive takes what a host's collector says, and returns the answer or nil. It ignores anything else.
func (p *Profile) Receive(host int, body any) (answer any) {
	switch body := body.(type) {
	case trace.Chunk:
		p.store(p.process(body.Proc, host), body.Records)
		return trace.Stored{Full: p.spoolErr != nil || p.MaxEvents > 0 && p.spooled/trace.RecordSize >= p.MaxEvents}
	case trace.Summary:
		p.process(body.Peers[0].Proc, host).Summary = body
	case trace.Ping:
		return trace.Pong{Time: p.clock.Now()}
	case trace.Skew:
		p.clocks[host].add(body)
	case trace.Trouble:
		p.troubles = append(p.troubles, fmt.Sprintf("recording failed on %s: %s", p.Hosts[host], body.Reason))
	}
	return nil
}

func (p *Profile) store(of *process, records []byte) {
	if p.spoolErr != nil {
		return
	}
	_, p.spoolErr = p.spool.Write(records)
	if p.spoolErr == nil {
		of.chunks = append(of.chunks, extent{p.spooled, int64(len(records))})
		p.spooled += int64(len(records))
	}
}

// Write makes the files. Failure is why the job ended early, or "". The warnings say what the
// files lack, as the files themselves do.
func (p *Profile) Write(failure string) (warnings []string, err error) {
	p.failure = failure
	if err := p.respectCausality(); err != nil {
		return nil, fmt.Errorf("--trace: %w", err)
	}
	p.order()
	p.notes = p.shortfalls()
	if p.reportFile != nil {
		err = finish("--report", p.reportFile, p.writeReport)
	}
	if p.traceFile != nil {
		defer p.spool.Close()
		p.notes = append(p.notes, p.omissions()...)
		err = errors.Join(err, finish("--trace", p.traceFile, p.writeTimeline))
	}
	return p.notes, err
}

func finish(flag string, file *os.File, write func(*bufio.Writer) error) error {
	out := bufio.NewWriterSize(file, 256<<10)
	if err := cmp.Or(write(out), out.Flush(), file.Close()); err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}

// order numbers the processes: by job, in the order in which those began, and then by rank.
func (p *Profile) order() {
	began := map[uint32]int64{p.job.ID: math.MinInt64}
	p.origin = math.MaxInt64
	for _, r := range p.processes {
		if r.Begin == 0 {
			continue
		}
		begin := p.clocks[r.host].convert(r.Begin)
		p.origin, began[r.proc.Job] = min(p.origin, begin), min(cmp.Or(began[r.proc.Job], begin), begin)
	}
	p.ordered = slices.SortedFunc(maps.Values(p.processes), func(a, b *process) int {
		return cmp.Or(cmp.Compare(began[a.proc.Job], began[b.proc.Job]), cmp.Compare(a.proc.Job, b.proc.Job), cmp.Compare(a.proc.Rank, b.proc.Rank))
	})
	job := 1
	for i, r := range p.ordered {
		if i > 0 && r.proc.Job != p.ordered[i-1].proc.Job {
			job++
		}
		r.index, r.label = i, r.proc.String()
		if job > 1 {
			r.label = fmt.Sprintf("job %d %v", job, r.proc)
		}
	}
}

// time turns a reading of a process's clock into nanoseconds since the job began.
func (p *Profile) time(r *process, reading int64) int64 {
	return p.clocks[r.host].convert(reading) - p.origin
}

func (p *Profile) shortfalls() []string {
	notes := slices.Clip(p.troubles)
	missing := slices.DeleteFunc(slices.Clone(p.ordered), func(r *process) bool { return r.Begin != 0 })
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("%d of %d ranks left no record, such as %s: they never started MPI, or their host was lost",
			len(missing), len(p.ordered), missing[0].label))
	}
	unrecorded := map[pmi.Proc]bool{}
	for _, r := range p.ordered {
		for _, peer := range r.Peers {
			if p.processes[peer.Proc] == nil {
				unrecorded[peer.Proc] = true
			}
		}
	}
	if len(unrecorded) > 0 {
		notes = append(notes, fmt.Sprintf("%d of the job's peers are not recorded: another mpirun runs them, or they were spawned on another host", len(unrecorded)))
	}
	return notes
}

func (p *Profile) omissions() []string {
	var calls int64
	arrowless := false
	for _, r := range p.ordered {
		calls, arrowless = calls+r.Omitted, arrowless || r.Arrowless
	}
	switch {
	case p.spoolErr != nil:
		return []string{fmt.Sprintf("the timeline ends early; set TMPDIR to a folder with more room: %v", p.spoolErr)}
	case calls > 0 || arrowless:
		return []string{fmt.Sprintf("the timeline reached its limit of %d events: it lacks %d later calls and all later arrows, "+
			"but has each rank's last calls; raise trace_max_events", p.MaxEvents, calls)}
	}
	return nil
}
