package daemon

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// program is an app, made ready to run on this host.
type program struct {
	path, dir string
	argv, env []string
}

// startAll starts the host's ranks. An error comes with the status that a shell would give.
func (j *job) startAll() (status int, err error) {
	programs := map[int]*program{}
	for _, r := range j.ranks {
		if programs[r.App] != nil {
			continue
		}
		a := j.Apps[r.App]
		p := &program{argv: a.Argv, env: j.environment(r.App)}
		p.dir, err = j.folder(a)
		if err != nil {
			return 1, err
		}
		if p.dir != "" { // a daemon that ssh has started has the home folder's
			p.env = append(p.env, "PWD="+p.dir)
		}
		if err := j.preload(p.dir); err != nil {
			return 1, fmt.Errorf("--preload-files: on %s: %w", j.name(), err)
		}
		if a.Image == nil {
			p.path, err = j.find(a, p)
		} else {
			p.path, err = unpack(a)
		}
		if a.Image != nil && p.path != "" {
			j.unpacked = append(j.unpacked, filepath.Dir(p.path))
			if j.Wrapper == nil && !bytes.HasPrefix(a.Image, []byte("#!")) {
				defer os.RemoveAll(filepath.Dir(p.path)) // a running executable does not need its file
			}
		}
		if err != nil {
			return j.cannotRun(a, err)
		}
		if err := p.useCovey(); err != nil {
			return 1, err
		}
		p.useJavaPackage()
		if j.Wrapper != nil {
			wrapper := App{Argv: slices.Concat(j.Wrapper, []string{p.path}, p.argv[1:])}
			p.argv = wrapper.Argv
			p.path, err = j.find(wrapper, p)
			if err != nil {
				return j.cannotRun(wrapper, err)
			}
		}
		programs[r.App] = p
	}
	// Going back to all processors can fail only if some were taken away meanwhile.
	defer func() { _ = hwtopo.Bind(j.machine.CPUs.IDs()) }()
	started := Started{JobSize: j.Job.Size}
	for local, r := range j.ranks {
		if status, err := j.start(local, r, programs[r.App]); err != nil {
			return status, err
		}
		started.Processes = append(started.Processes, Process{r.Rank, j.processes[r.Rank].pid, programs[r.App].path})
	}
	if started.Processes != nil {
		j.route(Message{From: j.self, To: Head, Body: started})
	}
	return 0, nil
}

func (j *job) cannotRun(a App, err error) (int, error) {
	status := 126
	if errors.Is(err, fs.ErrNotExist) {
		status, err = 127, errors.New("no such program")
	}
	return status, fmt.Errorf("cannot run %s on %s: %w", a.Argv[0], j.name(), err)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// folder returns where an app starts. A host that lacks mpirun's folder uses the daemon's.
func (j *job) folder(a App) (string, error) {
	switch {
	case a.Dir != "" && !isFolder(a.Dir):
		return "", fmt.Errorf("--wdir: %s is not a folder on %s", a.Dir, j.name())
	case a.Dir != "":
		return a.Dir, nil
	case j.self != 0 && isFolder(j.Dir):
		return j.Dir, nil
	}
	return "", nil
}

// find returns the absolute path of an app's executable. A bare name is looked for on the
// paths, and then like any other: in the ranks' folder, and last in mpirun's.
func (j *job) find(a App, p *program) (string, error) {
	name, folders := a.Argv[0], slices.Concat(a.Path, []string{p.dir, j.Dir})
	if filepath.IsAbs(name) {
		folders = []string{"/"}
	} else if !strings.Contains(name, "/") {
		folders = slices.Insert(folders, len(a.Path), filepath.SplitList(param.Getenv(p.env, "PATH"))...)
	}
	failure := fs.ErrNotExist
	for _, folder := range folders {
		path, err := filepath.Abs(filepath.Join(folder, name))
		if err == nil {
			_, err = exec.LookPath(path)
		}
		if err == nil {
			return path, nil
		}
		if _, missing := os.Stat(path); missing == nil {
			failure = errors.Unwrap(err)
		}
	}
	return "", failure
}

// preload writes the job's files to a folder. Each appears whole, since hosts may share the folder.
func (j *job) preload(folder string) error {
	for name, content := range j.Files {
		path := filepath.Join(folder, name)
		if present, err := os.ReadFile(path); err == nil && bytes.Equal(present, content) {
			continue
		}
		temporary := fmt.Sprintf("%s.covey-%d-%d", path, j.Job.ID, j.self)
		if err := errors.Join(os.WriteFile(temporary, content, 0o700), os.Rename(temporary, path)); err != nil {
			os.Remove(temporary)
			return err
		}
	}
	return nil
}

// unpack writes a program that mpirun has sent to a folder of its own.
func unpack(a App) (string, error) {
	folder, err := os.MkdirTemp("", "covey-")
	if err != nil {
		return "", fmt.Errorf("no folder to put it in: %v", err) //nolint:errorlint // it is not the program that is missing
	}
	path := filepath.Join(folder, a.ImageName)
	return path, os.WriteFile(path, a.Image, 0o700)
}

func (j *job) start(local int, r Rank, prog *program) (status int, err error) {
	cannotStart := func(err error) (int, error) {
		return 1, fmt.Errorf("cannot start rank %d on %s: %w", r.Rank, j.name(), err)
	}
	files, err := j.streams(r.Rank, j.holderOf(local))
	for _, fd := range slices.Compact(slices.Clone(files)) {
		defer unix.Close(int(fd))
	}
	if err != nil {
		return cannotStart(err)
	}
	if r.CPUs == nil {
		_ = hwtopo.Bind(j.machine.CPUs.IDs()) // this undoes the last rank's, if binding works at all
	} else if err := hwtopo.Bind(r.CPUs); err != nil {
		return cannotStart(fmt.Errorf("%w; try --bind-to none", err))
	}
	own, err := j.rankVariables(prog.env, r.Rank, local)
	if err != nil {
		return cannotStart(err)
	}
	env := lastOfEach(withLineOutput(slices.Concat(prog.env, own), int(files[1])))
	p := &process{}
	p.pid, err = syscall.ForkExec(prog.path, prog.argv, &syscall.ProcAttr{
		Dir: prog.dir, Env: env, Files: files,
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL},
	})
	if err != nil {
		return j.cannotRun(j.Apps[r.App], explainExec(prog.path, err))
	}
	j.processes[r.Rank] = p
	j.groups = append(j.groups, p)
	j.running++
	j.onExit[p.pid] = func(status syscall.WaitStatus) { j.exited(r.Rank, status) }
	if h := j.holderOf(local); h != nil {
		h.send(adoptGroup{p.pid})
	} else if err := p.armKillPipe(); err != nil {
		return cannotStart(err)
	}
	return 0, nil
}

// explainExec says why the kernel has refused a file that exists.
func explainExec(path string, err error) error {
	if !errors.Is(err, syscall.ENOENT) && !errors.Is(err, syscall.ENOEXEC) {
		return err
	}
	var first []byte
	if file, err := os.Open(path); err == nil {
		first, _ = bufio.NewReader(file).ReadSlice('\n') // what it has read is enough
		file.Close()
	}
	switch {
	case bytes.HasPrefix(first, []byte("\ufeff#!")):
		return errors.New("a byte order mark comes before its #!; save it as UTF-8 without one")
	case bytes.HasPrefix(first, []byte("#!")) && bytes.HasSuffix(first, []byte("\r\n")):
		return errors.New("its lines end in CRLF, which the kernel takes for part of the interpreter's name; save it with LF")
	case errors.Is(err, syscall.ENOENT):
		return errors.New("its interpreter or loader is missing")
	}
	return err
}
