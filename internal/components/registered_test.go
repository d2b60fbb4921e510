//go:build linux && !portable

package components_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/dlopen"
	"github.com/covey-mpi/covey/internal/components/external"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	framework "github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/coll"
	"github.com/covey-mpi/covey/mpi/mca/mcatest"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

const path = "mca_base_component_path="

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, and not one with %q", err, want)
	}
}

// mistakes are wrong algorithms for a bcast, by what their panics say.
var mistakes = map[string]coll.Algorithm{
	"names rank 2 as its peer": func(c coll.Call, s coll.Schedule) { s.Send(2, c.In) },
	"writes to the input":      func(c coll.Call, s coll.Schedule) { s.Copy(c.In, s.Temporary(c.Bytes)) },
	"bytes to a span of 1":     func(c coll.Call, s coll.Schedule) { s.Copy(s.Temporary(1), c.In) },
	"has no reduction":         func(c coll.Call, s coll.Schedule) { s.Combine(c.Out, c.Out, c.Out) },
	"not within a span":        func(c coll.Call, _ coll.Schedule) { c.Out.Slice(1, c.Bytes) },
}

func init() {
	coll.Register(coll.Component{
		Info: mca.Info{Name: "direct", Priority: 1},
		Open: func(map[string]mca.Value) (coll.Chooser, error) {
			return func(coll.Class) coll.Algorithm { return direct }, nil
		},
	})
}

// direct serves every operation by sending each block straight to each rank that needs it. It spoils
// the output first, which shows if that overlaps the input.
func direct(c coll.Call, s coll.Schedule) {
	block := func(all coll.Span, rank int) coll.Span { return all.Slice(int64(rank)*c.Bytes, c.Bytes) }
	sends := func(from, to int) bool {
		return (c.Operation != coll.Bcast || from == c.Root) && (c.Operation != coll.Reduce || to == c.Root)
	}
	if c.Operation != coll.Bcast {
		s.Copy(c.Out, s.Temporary(c.Out.Size))
	}
	inbox := s.Temporary(int64(c.Ranks) * c.Bytes)
	for peer := range c.Ranks {
		mine := c.In
		if c.Operation == coll.Alltoall {
			mine = block(c.In, peer)
		}
		if peer == c.Rank {
			s.Copy(block(inbox, peer), mine)
			continue
		}
		if sends(c.Rank, peer) {
			s.Send(peer, mine)
		}
		if sends(peer, c.Rank) {
			s.Receive(peer, block(inbox, peer))
		}
	}
	s.Wait()
	switch {
	case c.Operation == coll.Allgather, c.Operation == coll.Alltoall:
		s.Copy(c.Out, inbox)
	case c.Operation == coll.Bcast && c.Rank != c.Root:
		s.Copy(c.Out, block(inbox, c.Root))
	case c.Operation != coll.Bcast && c.Out.Size > 0:
		s.Copy(c.Out, block(inbox, 0))
		for peer := 1; peer < c.Ranks; peer++ {
			s.Combine(c.Out, c.Out, block(inbox, peer))
		}
	}
}

func TestRegisteredAlgorithmsConform(t *testing.T) { mcatest.Coll(t, "direct") }

func TestRegisteredAlgorithmsServeAsPartsOfOthers(t *testing.T) {
	job := pmi.NewJob(5, true)
	job.Placement = pmi.Placement{{Each: 2, End: 5}}
	err := localjob.RunJob(job, components.All(), []string{"coll=basic,han,direct", "coll_direct_priority=11"}, func(rank *core.Instance) error {
		world := goapi.Wrap[mpi.Comm](rank.World())
		sum, all := []int{world.Rank()}, make([]int, 5)
		if err := errors.Join(mpi.Allreduce(world, sum, sum, mpi.Sum), mpi.Allgather(world, []int{world.Rank()}, all)); err != nil {
			return err
		}
		if sum[0] != 10 || !slices.Equal(all, []int{0, 1, 2, 3, 4}) {
			return fmt.Errorf("the sum is %d, and the ranks are %v", sum[0], all)
		}
		return nil
	})
	if err != nil {
		t.Error(err)
	}
}

func TestMistakenStepsAreRefused(t *testing.T) {
	for name, mistake := range mistakes {
		adapted, err := external.Coll(coll.Component{Info: mca.Info{Name: "wrong"}, Open: func(map[string]mca.Value) (coll.Chooser, error) {
			return func(coll.Class) coll.Algorithm { return mistake }, nil
		}})
		if err != nil {
			t.Fatal(err)
		}
		r, err := param.Load([]*param.Framework{param.Base, param.NewFramework(framework.Name, []*framework.Component{adapted})}, localjob.Environ(nil))
		if err != nil {
			t.Fatal(err)
		}
		modules, err := framework.Open(r, []*framework.Component{adapted})
		if err != nil {
			t.Fatal(err)
		}
		func() {
			defer func() { expectError(t, fmt.Errorf("%v", recover()), name) }()
			_, _ = modules.Schedule(framework.Participants{Size: 2}, 0, framework.Shape{Operation: framework.Bcast, Bytes: 8}, nil)
		}()
	}
}

func TestLauncherPassesOnWhatItDoesNotKnow(t *testing.T) {
	file := filepath.Join(t.TempDir(), "params.conf")
	if err := os.WriteFile(file, []byte("btl = self,mine\nbtl_mine_size = 4k\nbtl_mine_depth = 1\nother_size = 1\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	environ := localjob.Environ([]string{"mca_base_param_files=" + file, "btl_mine_depth=2"})
	r, err := param.Load(components.ForLauncher(), environ)
	if err != nil || !slices.Equal(r.Unknown, []string{"btl_mine_size=4k"}) {
		t.Errorf("the launcher got %v, and would pass on %+v", err, r)
	}
	_, err = param.Load(components.All().Frameworks(), environ)
	expectError(t, err, `there is no btl component "mine"`)
}

func TestBuildWithoutDlopenSaysWhyItLoadsNothing(t *testing.T) {
	if _, err := dlopen.BTL(dlopen.File{}); !errors.Is(err, dlopen.ErrAbsent) {
		t.Skip("this build has dlopen")
	}
	prefix := t.TempDir()
	folder := filepath.Join(prefix, "lib", "covey")
	if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(folder+"/mca_btl_mine.so", nil, 0o644)); err != nil {
		t.Fatal(err)
	}
	if skipped := components.Load(append(localjob.Environ(nil), param.EnvInstallPrefix+"="+prefix)).Skipped; skipped != nil {
		t.Errorf("a job that asks for no library is warned: %q", skipped)
	}
	const reason = "mca_btl_mine.so is skipped: this program was built without dlopen"
	expectError(t, errors.New(strings.Join(components.Load(localjob.Environ([]string{path + folder})).Skipped, "")), reason)
	expectError(t, mpitest.Job(2, (*mpi.Comm).Barrier, path+folder, "btl=self,mine"), reason)
}
