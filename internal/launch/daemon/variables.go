package daemon

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Edit changes a variable, from the value that it has on the rank's host.
type Edit struct {
	Name          string // to unset, it may end in *
	Before, After string // what goes round the value
	Separator     string // between the two, or "" to unset the variable
}

func (e Edit) apply(env []string) []string {
	if e.Separator == "" {
		return Without(env, e.Name)
	}
	parts := slices.DeleteFunc([]string{e.Before, param.Getenv(env, e.Name), e.After}, func(part string) bool { return part == "" })
	return append(env, e.Name+"="+strings.Join(parts, e.Separator))
}

// Without removes variables from env. Spaces separate their names, and one that ends in * is a prefix.
func Without(env []string, names string) []string {
	prefixes := strings.Fields(names)
	for i, name := range prefixes {
		prefixes[i] = strings.TrimSuffix(name+"=", "*=")
	}
	return slices.DeleteFunc(env, func(entry string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(entry, prefix) })
	})
}

// outerJob names the variables that lead to the launcher that started mpirun or the daemon, if any. With
// them, a rank that keeps another MPI would join that launcher's job.
const outerJob = "PMI_FD PMI_PORT PMI_ID PMI_JOBID PMI_RANK PMI_SIZE PMIX_RANK PMIX_ID PMIX_NAMESPACE PMIX_SERVER_URI* " +
	"MPI_LOCALRANKID MPI_LOCALNRANKS COVEY_DAEMON_* " + envCorePlace

// envCorePlace gives the ranks of an oversubscribed host one address for the C library (libmpi/front/place.c).
const envCorePlace = "COVEY_CORE_PLACE"

var corePlace = rand.Uint32() //nolint:gosec // the generator is ChaCha8, seeded by the kernel

// environment returns an app's variables, of which the last with each name counts.
func (j *job) environment(app int) []string {
	env := Without(os.Environ(), outerJob)
	if j.Job.Oversubscribed {
		env = append(env, fmt.Sprint(envCorePlace, "=", corePlace))
	}
	env = slices.Concat(env, j.Env, []string{"COVEY_APPNUM=" + strconv.Itoa(app)}, j.Apps[app].Env)
	for _, edit := range j.Apps[app].Edits {
		env = edit.apply(env)
	}
	env = append(append(env, j.CollectorEnv()...), pmi.EnvServer+"="+j.server.Name)
	if j.Job.Oversubscribed && param.Getenv(env, "GOMAXPROCS") == "" {
		// A goroutine that yields would otherwise wake a second thread, which competes with the ranks.
		env = append(env, "GOMAXPROCS=1")
	}
	if j.Prefix != "" {
		env = Edit{Name: "PATH", Before: filepath.Join(j.Prefix, "bin"), Separator: ":"}.apply(env)
		env = Edit{Name: "LD_LIBRARY_PATH", Before: filepath.Join(j.Prefix, "lib"), Separator: ":"}.apply(env)
	}
	return env
}

// rankVariables returns those that tell a rank its place, given the variables of its app. Local is its
// place among the ranks of the host.
func (j *job) rankVariables(env []string, rank, local int) (added []string, err error) {
	set := func(value int, names ...string) {
		for _, name := range names {
			added = append(added, name+"="+strconv.Itoa(value))
		}
	}
	set(rank, pmi.EnvRank, "OMPI_COMM_WORLD_RANK")
	set(j.Job.Size, "OMPI_COMM_WORLD_SIZE", "OMPI_WORLD_SIZE")
	set(local, "OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK")
	set(len(j.ranks), "OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_WORLD_LOCAL_SIZE")
	set(len(j.Apps), "OMPI_NUM_APP_CTX")
	// These come with no way to a server. A rank that is to keep its own MPI is a job of one, and gets none.
	if param.Getenv(env, EnvABI) != "none" {
		set(rank, "PMIX_RANK", "PMI_RANK")
		set(j.Job.Size, "PMI_SIZE")
		set(local, "MPI_LOCALRANKID")
		set(len(j.ranks), "MPI_LOCALNRANKS")
	}
	// GODEBUG is the one variable that is always in the key of go test's cache. With a setting that no other
	// rank or job has, no rank replays another's result. Go ignores the setting.
	settings := fmt.Sprintf("%s,coveyrank=%s/%d", param.Getenv(env, "GODEBUG"), j.server.Name, rank)
	added = append(added, "GODEBUG="+strings.TrimPrefix(settings, ","))
	if j.GPUsPerRank == 0 {
		return added, nil
	}
	gpus, err := shareOfGPUs(param.List(param.Getenv(env, "CUDA_VISIBLE_DEVICES")), local, j.GPUsPerRank)
	return append(added, "CUDA_VISIBLE_DEVICES="+gpus), err
}

// shareOfGPUs returns a rank's part of the visible devices, or of all if none are listed.
func shareOfGPUs(visible []string, local, each int) (string, error) {
	var share []string
	for i := local * each; i < (local+1)*each; i++ {
		switch {
		case visible == nil:
			share = append(share, strconv.Itoa(i))
		case i >= len(visible):
			return "", fmt.Errorf("-gpus-per-proc %d needs more than the %d GPUs in CUDA_VISIBLE_DEVICES", each, len(visible))
		default:
			share = append(share, visible[i])
		}
	}
	return strings.Join(share, ","), nil
}

// lastOfEach keeps only the last variable of each name.
func lastOfEach(env []string) []string {
	seen := map[string]bool{}
	var kept []string
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name], kept = true, append(kept, entry)
		}
	}
	slices.Reverse(kept)
	return kept
}
