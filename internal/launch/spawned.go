package launch

import (
	"bufio"
	"encoding/gob"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// legacy is what the launcher of a spawned job takes over from its parent's.
type legacy struct {
	Universe universe
	Hosts    [][]mapping.Entry // by app; none for one that names its own
	Remote   []string          // the variables of ranks on other hosts
	Prefix   string

	Job, Folder                                          string
	Tag, Label, Timestamp, FilesOnly, MergeStderr, Quiet bool
}

// bequeath numbers spawned jobs from 2, and theirs 2.2, 2.3 and so on.
func (h *head) bequeath(hosts [][]mapping.Entry) legacy {
	h.spawned++
	s, job := h.style, strconv.Itoa(h.spawned+1)
	if s.job != "" {
		job = s.job + "." + job
	}
	if s.folder != "" {
		s.folder = absolute(s.folder)[0]
	}
	return legacy{h.universe, hosts, h.env.remote, h.prefix, job, s.folder, s.tag, s.label, s.timestamp, s.filesOnly, h.mergeStderr, h.quiet}
}

// Spawned is the launcher of a spawned job, as ports.LauncherFlag describes it.
func Spawned(config Config) error {
	// Ranks inherit this thread's signal mask, and the C library's own threads block most signals.
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // it fails only for bad arguments
	control := bufio.NewReader(os.Stdin)
	var order ports.SpawnRequest
	if err := gob.NewDecoder(control).Decode(&order); err != nil {
		return fmt.Errorf("%s is for Covey's own use: %w", ports.LauncherFlag, err)
	}
	h, err := prepareSpawned(order, config)
	verdict := ports.Result{Status: 1}
	if err != nil {
		verdict.Reason = err.Error()
	} else {
		verdict = h.runSpawned(control)
	}
	_, _ = os.Stdin.Write(ports.Encode(verdict)) // the parent may have ended
	return nil
}

func prepareSpawned(order ports.SpawnRequest, config Config) (*head, error) {
	var l legacy
	if order.Legacy == nil {
		name, _ := os.Hostname() // prepare reports an error
		l.Job, l.Universe = "2", universe{runtime.NumCPU(), []room{{Name: name, Free: runtime.NumCPU() - 1}}}
		if err := l.Universe.checkSize(order.Apps); err != nil {
			return nil, err
		}
		l.Hosts, _ = l.Universe.deal(order.Apps)
	} else if err := ports.Decode(order.Legacy, &l); err != nil {
		return nil, err
	}
	_ = os.Chdir(order.Dir) // the spawning rank's folder may be on its own host only
	o := &options{
		params: map[string]string{}, prefix: l.Prefix, reader: -1, mapped: true, mergeStderr: l.MergeStderr, quiet: l.Quiet,
		policy: mapping.Policy{Oversubscribe: true},
		style:  style{job: l.Job, tag: l.Tag, label: l.Label, timestamp: l.Timestamp, folder: l.Folder, filesOnly: l.FilesOnly},
	}
	_ = o.bindTo("none") // other jobs have cores that this launcher does not know of
	for i, given := range order.Apps {
		if given.Ranks == 0 {
			continue
		}
		a, err := appOf(given, l.Hosts[i])
		if err != nil {
			return nil, err
		}
		a.exports = append(a.exports, "COVEY_APPNUM="+strconv.Itoa(i))
		o.apps = append(o.apps, a)
	}
	h := &head{options: o, family: family{parent: order.Port, universe: l.Universe}}
	h.oversubscribed = slices.ContainsFunc(l.Universe.Rooms, func(r room) bool { return r.Free < 0 })
	err := h.prepare(config)
	if order.Legacy != nil {
		h.env.remote = l.Remote
	}
	return h, err
}

func appOf(given ports.App, hosts []mapping.Entry) (a *app, err error) {
	if given.Hosts != "" {
		if hosts, err = mapping.ParseHostList(given.Hosts); err != nil {
			return nil, fmt.Errorf("host: %w", err)
		}
	}
	return &app{
		ranks: given.Ranks, argv: given.Argv, exports: given.Env, hosts: hosts, hostfile: given.Hostfile,
		dir: given.Dir, path: filepath.SplitList(given.Path),
	}, nil
}

// runSpawned reports a failure itself only if it comes too late for the spawn to.
func (h *head) runSpawned(control *bufio.Reader) ports.Result {
	signal.Notify(h.signals, killSignal)
	h.orphaned = make(chan struct{})
	var orphaned atomic.Bool
	go func() {
		if _, err := control.ReadByte(); err != nil {
			orphaned.Store(true)
			h.orphaned <- struct{}{}
		}
	}()
	status, err := h.withFindings(h.run())
	v := ports.Result{Status: status, Started: h.joined != nil, Reason: "the new job failed"}
	if err != nil {
		v.Reason = err.Error()
	}
	if err != nil && v.Started && !orphaned.Load() {
		fmt.Fprintf(stderr, "mpirun: in spawned job %s: %v\n", h.style.job, err)
	}
	return v
}
