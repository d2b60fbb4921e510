package capi

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// The programs to spawn matter only to the root, so only it looks at those arguments.

func (c *call) mpiCommSpawn(_ uintptr, _ array[uintptr], ranks int, f *info, root int, m *comm, out *handle, codes array[int32]) error {
	var apps []ports.App
	if m.Rank() == root {
		apps = append(apps, c.appOf(3, c.string(0), c.arguments(1, c.address(1)), ranks, f))
	}
	return c.spawn(apps, root, m, out, codes)
}

func (c *call) mpiCommSpawnMultiple(count int, commands array[uintptr], argvs uintptr, ranks array[int32], infos array[handle],
	root int, m *comm, out *handle, codes array[int32],
) error {
	if m.Rank() != root {
		return c.spawn(nil, root, m, out, codes)
	}
	if count < 1 {
		c.fail(errs.Arg, 0, "is %d, which is not positive", count)
	}
	names, counts, hints, lists := commands.slice(c, count), ranks.slice(c, count), infos.slice(c, count), make([]uintptr, max(count, 0))
	if argvs != 0 {
		lists = array[uintptr](2).slice(c, count)
	}
	var apps []ports.App
	for i := 0; i < count && c.err == nil; i++ {
		apps = append(apps, c.appOf(4, c.stringAt(1, names[i]), c.arguments(2, lists[i]), int(counts[i]), c.infoAt(4, hints[i])))
	}
	return c.spawn(apps, root, m, out, codes)
}

// stringAt returns a string that argument i leads to.
func (c *call) stringAt(i int, address uintptr) string {
	if address < firstPage {
		c.fail(errs.Arg, i, "holds %#x, which is not a valid pointer", address)
		return ""
	}
	return unix.BytePtrToString((*byte)(shm.Pointer(address)))
}

// arguments returns a list that argument i leads to. It ends with a null, and may be null itself.
func (c *call) arguments(i int, list uintptr) (args []string) {
	if list != 0 && list < firstPage {
		c.fail(errs.Arg, i, "leads to %#x, which is not a valid pointer", list)
	}
	for ; list >= firstPage && *(*uintptr)(shm.Pointer(list)) != 0; list += uintptr(cAint) {
		args = append(args, c.stringAt(i, *(*uintptr)(shm.Pointer(list))))
	}
	return args
}

// appOf describes one program. Argument i gave its info.
func (c *call) appOf(i int, command string, args []string, ranks int, f *info) ports.App {
	app := ports.App{
		Argv: append([]string{command}, args...), Ranks: ranks, Dir: f.word("wdir"), Path: f.word("path"),
		Hosts: cmp.Or(f.word("host"), f.word("hosts"), f.word("add-host")), Hostfile: cmp.Or(f.word("hostfile"), f.word("add-hostfile")),
	}
	for line := range strings.Lines(f.word("env")) {
		line = strings.TrimSpace(line)
		if line != "" {
			app.Env = append(app.Env, line)
		}
	}
	if name := strings.ToLower(f.word(core.InitialErrhandler.Name)); name != "" {
		if initialHandlers[name] == nil {
			c.fail(errs.InfoValue, i, "has %q as %s, which is not one of %s", name, core.InitialErrhandler.Name,
				strings.Join(core.InitialErrhandler.Choices, ", "))
		}
		app.Env = append(app.Env, param.EnvPrefix+core.InitialErrhandler.Name+"="+name)
	}
	return app
}

func (c *call) spawn(apps []ports.App, root int, m *comm, out *handle, codes array[int32]) error {
	host.Flush() // so that the parent's output so far comes first
	fresh, count, err := dpm.Spawn(context.Background(), m.Comm, root, apps, c.err)
	if c.address(int(codes)) != 0 {
		list := codes.slice(c, count)
		for i := range list {
			list[i] = truth(err != nil) * int32(errs.Spawn)
		}
		host.NoteSpawnCodes(len(list))
	}
	return cmp.Or(m.child(nil, out).publish(fresh, err), c.err)
}

// parent is the one handle of the intercommunicator with the job that spawned this one.
var parent struct {
	sync.Mutex
	*comm
}

func (*call) mpiCommGetParent(out *handle) error {
	*out = abiCommNull
	if err := notRunning(); err != nil {
		return err
	}
	parent.Lock()
	defer parent.Unlock()
	if parent.comm != nil {
		if comms.get(parent.handle) == parent.comm {
			*out = parent.handle
		}
		return nil
	}
	if err := (newComm{handler: initialHandler(), out: out}).publish(dpm.Of(awaitRank()).Parent(), nil); err != nil || *out == abiCommNull {
		return err
	}
	parent.comm = comms.get(*out)
	parent.SetName("MPI_COMM_PARENT")
	return nil
}
