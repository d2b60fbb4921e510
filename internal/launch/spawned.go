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
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// inheritedSettings is what the launcher of a spawned job takes over from the one that starts it.
type inheritedSettings struct {
	Universe universe
	Hosts    [][]mapping.Entry  // by app; none for one that names its own
	Images   map[int]daemon.App // by app, the program of the parent's that it runs, if that has an image
	Remote   []string           // the variables of ranks on other hosts
	Prefix   string
	Edits    []daemon.Edit

	Wrapper, DaemonWrapper []string

	Style              style
	MergeStderr, Quiet bool
}

// settingsForSpawned returns the settings of the job that is being spawned. Such jobs are numbered
// from 2, and those that they spawn 2.2, 2.3 and so on.
func (h *head) settingsForSpawned(apps []ports.App, hosts [][]mapping.Entry) inheritedSettings {
	images := map[int]daemon.App{}
	for i, app := range apps {
		if app.Own > 0 && app.Own <= len(h.programs) {
			images[i] = h.programs[app.Own-1]
		}
	}
	s := h.style
	s.Job = strings.TrimPrefix(s.Job+"."+strconv.Itoa(h.spawner.count+1), ".")
	return inheritedSettings{
		Universe: h.spawner.universe, Hosts: hosts, Images: images, Remote: h.env.remote, Prefix: h.prefix,
		Edits: h.edits, Wrapper: h.wrapper, DaemonWrapper: h.daemonWrapper,
		Style: s, MergeStderr: h.mergeStderr, Quiet: h.quiet,
	}
}

// Spawned is the launcher of a spawned job, as ports.LauncherFlag describes it.
func Spawned(config Config) error {
	// Ranks inherit this thread's signal mask, and the C library's own threads block most signals.
	runtime.LockOSThread()
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil) // it fails only for bad arguments
	control := bufio.NewReader(os.Stdin)
	gob.Register(inheritedSettings{})
	var request ports.SpawnRequest
	if err := gob.NewDecoder(control).Decode(&request); err != nil {
		return fmt.Errorf("%s is for Covey's own use: %w", ports.LauncherFlag, err)
	}
	h, err := prepareSpawned(request, config)
	result := ports.Result{Status: 1}
	if err != nil {
		result.Reason = err.Error()
	} else {
		result = h.runSpawned(control)
	}
	_, _ = os.Stdin.Write(ports.Encode(result)) // the parent may have ended
	return nil
}

func prepareSpawned(request ports.SpawnRequest, config Config) (*head, error) {
	inherited, fromMpirun := request.Inherited.(inheritedSettings)
	if !fromMpirun {
		name, _ := os.Hostname() // prepare reports an error
		inherited.Style.Job, inherited.Universe = "2", universe{runtime.NumCPU(), []universeHost{{Host: daemon.Host{Name: name}, Free: runtime.NumCPU() - 1}}}
		if err := inherited.Universe.checkSize(request.Apps); err != nil {
			return nil, err
		}
		inherited.Hosts, _ = inherited.Universe.allocate(request.Apps)
	}
	if os.Chdir(request.Dir) == nil { // the spawning rank's folder may be on its own host only
		_ = os.Setenv("PWD", request.Dir) // the name is valid
	}
	o := newOptions()
	o.apps, o.spawned, o.prefix, o.reader, o.policy.Oversubscribe = nil, true, inherited.Prefix, daemon.NoRank, true
	o.style, o.mergeStderr, o.quiet = inherited.Style, inherited.MergeStderr, inherited.Quiet
	o.edits, o.wrapper, o.daemonWrapper = inherited.Edits, inherited.Wrapper, inherited.DaemonWrapper
	_ = o.policy.BindTo("none") // other jobs have cores that this launcher does not know of
	for i, given := range request.Apps {
		if given.Ranks == 0 {
			continue
		}
		a, err := appOf(given, inherited.Hosts[i])
		if err != nil {
			return nil, err
		}
		a.imageName, a.image = inherited.Images[i].ImageName, inherited.Images[i].Image
		a.exports = append(a.exports, "COVEY_APPNUM="+strconv.Itoa(i))
		o.apps = append(o.apps, a)
	}
	h := &head{options: o, parentPort: request.Port}
	h.spawner.universe = inherited.Universe
	h.oversubscribed = slices.ContainsFunc(inherited.Universe.Hosts, func(host universeHost) bool { return host.Free < 0 })
	err := h.prepare(config)
	if fromMpirun {
		h.env.remote = inherited.Remote
	}
	return h, err
}

func appOf(given ports.App, hosts []mapping.Entry) (a *app, err error) {
	if given.Hosts != "" {
		hosts, err = mapping.ParseHostList(given.Hosts)
		if err != nil {
			return nil, fmt.Errorf("host: %w", err)
		}
	}
	return &app{
		ranks: given.Ranks, argv: given.Argv, exports: given.Env, hosts: hosts, hostfile: given.Hostfile,
		dir: given.Dir, path: filepath.SplitList(given.Path),
	}, nil
}

// runSpawned runs the job. It prints a failure only if the ranks had started MPI, since the call
// that spawned them returns any earlier one.
func (h *head) runSpawned(control *bufio.Reader) ports.Result {
	signal.Notify(h.signals, killSignal)
	h.orphaned = make(chan struct{})
	var orphaned atomic.Bool
	h.losses.tellParent = func(loss ports.Loss) { _, _ = os.Stdin.Write(ports.Encode(ports.Result{Loss: &loss})) } // it may have ended
	h.followParent = func() {
		if !ports.Follow(control, func(loss ports.Loss) { h.root.Do(func() { h.spreadLoss(loss, parentLauncher) }) }) {
			orphaned.Store(true)
			h.orphaned <- struct{}{}
		}
	}
	status, err := h.findings.Amend(h.run())
	result := ports.Result{Status: status, Started: h.joined != nil, Reason: "the new job failed"}
	result.Survived = len(h.losses.ranks) < len(h.hostOf) || h.spawner.survived
	if err != nil {
		result.Reason = err.Error()
	}
	if err != nil && result.Started && !orphaned.Load() {
		fmt.Fprintf(stderr, "mpirun: in spawned job %s: %v\n", h.style.Job, err)
	}
	return result
}
