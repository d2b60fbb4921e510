//go:build dlopen && cgo && linux

package components_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mca/mcatest"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

const (
	pipe     = "../../examples/components/c/pipe.c"
	portals4 = "../../libmpi/components/portals4/"
)

// compile builds a library into a folder, and returns the folder.
func compile(t testing.TB, folder, name string, args ...string) string {
	t.Helper()
	flags := []string{"-std=gnu11", "-g", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-Idlopen", "-o", filepath.Join(folder, name)}
	testenv.Run(t, testenv.Program(t, "cc", "gcc"), append(flags, args...)...)
	return folder
}

func TestExampleInC(t *testing.T) {
	folder := compile(t, t.TempDir(), "mca_btl_pipe.so", pipe)
	t.Run("Conforms", func(t *testing.T) { mcatest.BTL(t, "pipe", path+folder) })
	t.Run("IsChosenByPriority", func(t *testing.T) {
		for settings, want := range map[string]string{
			"":                                  "sm",
			"btl_pipe_priority=65536":           "pipe",
			"btl=^sm":                           "tcp",
			"btl=^sm btl_pipe_priority=100":     "pipe", // a tie goes by name
			"btl=^pipe btl_pipe_priority=70000": "sm",
		} {
			params := append(strings.Fields(settings), path+folder)
			err := localjob.Run(2, components.Load(localjob.Environ(params)), params, func(rank *core.Instance) error {
				if err := goapi.Wrap[mpi.Comm](rank.World()).Barrier(); err != nil {
					return err
				}
				if got := transportOf(rank); got != want {
					return fmt.Errorf("the transport is %s, not %s", got, want)
				}
				return nil
			})
			if err != nil {
				t.Errorf("with %q: %v", settings, err)
			}
		}
	})
}

var portals = flag.String("portals", "", "test the Portals components in this folder, and not those built on the double")
var portalsParams = flag.String("portals-params", "", "parameters for that test, as NAME=VALUE separated by spaces")

func TestPortals(t *testing.T) {
	folder := *portals
	if folder == "" {
		folder = compile(t, t.TempDir(), "libportals.so", "-I"+portals4+"testdata", portals4+"testdata/double.c")
		for _, framework := range []string{"btl", "mtl"} {
			compile(t, folder, "mca_"+framework+"_portals4.so", "-I"+portals4+"testdata", portals4+framework+".c", folder+"/libportals.so")
		}
	}
	params := append(strings.Fields(*portalsParams), path+folder)
	t.Run("btl", func(t *testing.T) { mcatest.BTL(t, "portals4", params...) })
	t.Run("mtl", func(t *testing.T) { mcatest.MTL(t, "portals4", params...) })
	if *portals != "" {
		return
	}
	t.Run("btl with few buffers", func(t *testing.T) {
		mcatest.BTL(t, "portals4", path+folder, "btl_portals4_receive_buffers=8", "btl_portals4_max_send_size=2k")
	})
	t.Run("mtl with small slabs", func(t *testing.T) {
		mcatest.MTL(t, "portals4", path+folder, "mtl_portals4_eager_limit=1k", "mtl_portals4_max_put_size=5000")
	})
	barrier := (*mpi.Comm).Barrier
	for _, c := range []struct{ mode, settings, want string }{
		{"absent", "btl=self,portals4", "btl portals4 cannot run: PtlInit has failed"},
		{"absent", "pml=cm mtl=portals4", "portals4 declined: PtlInit has failed"},
		{"cut", "btl=self,portals4", "Portals cannot deliver to it"},
		{"cut", "pml=cm mtl=portals4", "Portals cannot deliver to it"},
		{"", "btl=^sm,tcp,openib", "it runs only when it is named"},
	} {
		t.Setenv("PORTALS_DOUBLE", c.mode)
		expectError(t, mpitest.Job(2, barrier, append(strings.Fields(c.settings), path+folder)...), c.want)
	}
}

func TestBadLibrariesAreNamedAndSkipped(t *testing.T) {
	folder, want := t.TempDir(), map[string]string{}
	for name, c := range map[string][2]string{
		"newer":      {"-DTABLE=covey_btl_v2", "it is for another version of the interface: it exports covey_btl_v2, and this Covey reads covey_btl_v1"},
		"foreign":    {"-DTABLE=mca_btl_foreign_component", "it does not export covey_btl_v1"},
		"unlinked":   {"-DCLOSE=nowhere", "undefined symbol: nowhere"},
		"partial":    {"-DCLOSE=0", "its table has no close"},
		"holding":    {"-DDRAINED=never", "its table has no drop"},
		"mistuned":   {`-DDEFAULT="lots"`, `its parameter "size" is wrong: the default "lots" is bad`},
		"tcp":        {"-O0", "there is a component named tcp already"},
		"Upper-Case": {"-O0", "cannot name a component"},
	} {
		compile(t, folder, "mca_btl_"+name+".so", c[0], "testdata/loop.c")
		want["mca_btl_"+name+".so"] = c[1]
	}
	whole, err := os.ReadFile(filepath.Join(folder, "mca_btl_tcp.so"))
	for name, content := range map[string][]byte{
		"mca_btl_good.so": whole, "mca_btl_short.so": whole[:len(whole)/3], "mca_mtl_text.so": []byte("text"), "mca_pml_other.so": whole, "README": nil,
	} {
		err = cmp.Or(err, os.WriteFile(filepath.Join(folder, name), content, 0o644))
	}
	later := t.TempDir()
	if err := cmp.Or(err, os.WriteFile(filepath.Join(later, "mca_btl_newer.so"), whole, 0o644)); err != nil {
		t.Fatal(err)
	}
	want["mca_btl_short.so"], want["mca_mtl_text.so"] = "cannot be read as a shared library", "cannot be read as a shared library"
	want["mca_pml_other.so"], want["missing"] = "only a btl or an mtl", "cannot look for components"

	environ := localjob.Environ([]string{path + folder + "::" + folder + "/missing:" + later, "btl_good_size=2k"})
	r, err := param.Load(components.Load(environ).Frameworks(), environ)
	if err != nil {
		t.Fatal(err)
	}
	for file, reason := range want {
		if !slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, file) && strings.Contains(w, reason) }) {
			t.Errorf("no warning names %s with %q", file, reason)
		}
	}
	if len(r.Warnings) != len(want) || t.Failed() {
		t.Errorf("the warnings are:\n%s", strings.Join(r.Warnings, "\n"))
	}
	transports := r.Frameworks[slices.IndexFunc(r.Frameworks, func(f *param.Framework) bool { return f.Name == "btl" })]
	expectError(t, transports.Component("good").Check(r), "the size is 2048")
	expectError(t, transports.Component("partial").Check(r), "its table has no close")
	if err := transports.Component("newer").Check(r); err != nil {
		t.Errorf("the library in the later folder is not used: %v", err)
	}
}

func transportOf(rank *core.Instance) string {
	rank.Engine().Lock()
	defer rank.Engine().Unlock()
	other := rank.Proc()
	other.Rank ^= 1
	return rank.Peers().Peer(other).Transport
}

// sink counts the packets that a transport delivers.
type sink struct {
	btl.NoDirect
	packets int
}

func (s *sink) Deliver(pmi.Proc, btl.Header, []byte)   { s.packets++ }
func (*sink) Landing(pmi.Proc, btl.Header, int) []byte { return nil }

// BenchmarkLoadedBTL sends 8 bytes and polls for them, over a transport that only copies them. So its time
// bounds what loading adds to a message.
func BenchmarkLoadedBTL(b *testing.B) {
	environ := localjob.Environ([]string{path + compile(b, b.TempDir(), "mca_btl_loop.so", "-O2", "testdata/loop.c")})
	all := components.Load(environ)
	params, err := param.Load(all.Frameworks(), environ)
	if err != nil {
		b.Fatal(err)
	}
	engine, err := progress.New(progress.Config{})
	if err != nil {
		b.Fatal(err)
	}
	defer engine.Close()
	engine.Lock()
	defer engine.Unlock()
	received := &sink{}
	module, err := all.BTL[len(all.BTL)-1].Open(btl.Env{Params: params, Engine: engine, Job: pmi.NewJob(2, false), Receiver: received})
	if err != nil {
		b.Fatal(err)
	}
	defer module.Close()
	endpoint, err := module.Reach(pmi.Proc{Rank: 1}, module.Address())
	if err != nil {
		b.Fatal(err)
	}
	payload := make([]byte, 8)
	for b.Loop() {
		endpoint.Send(btl.Header{}, payload)
		engine.Poll()
	}
	if received.packets != b.N {
		b.Errorf("%d of %d packets arrived", received.packets, b.N)
	}
}
