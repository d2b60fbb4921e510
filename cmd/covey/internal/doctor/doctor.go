// Package doctor is "covey doctor", which checks a cluster. It runs a job of this same program. One
// rank of each host says what it finds there (host.go), and then rank 0 times messages to each host
// (pingpong.go).
package doctor

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
	"github.com/covey-mpi/covey/internal/launch"
	"github.com/covey-mpi/covey/mpi"
)

// RankFlag is the one argument of this program when it is to be a rank of the job.
const RankFlag = "--doctor-rank"

const usage = `Usage: covey doctor [FLAG...]

Checks a cluster: lists each host's network devices and the components that cannot run there, and
times a ping-pong with each host over the transport that a job would use.

It takes the flags of "covey run", and runs two ranks on each host unless they say otherwise.
In an allocation it needs none.

  covey doctor --hostfile hosts
  covey doctor -H node1,node2 --mca btl_tcp_if_include ib0
`

// Main runs the job, whose ranks run a program that calls Rank, and returns the exit status.
func Main(args []string, config launch.Config, program string) int {
	if slices.Contains(args, "--help") || slices.Contains(args, "-h") {
		fmt.Print(usage)
		return 0
	}
	os.Setenv(param.EnvPrefix+"rmaps_base_mapping_policy", "ppr:2:node:oversubscribe") // a flag overrides it
	fmt.Printf("Covey %s: %s\n", version.Number, strings.Join(append([]string{"covey doctor"}, args...), " "))
	status := launch.Main(append(args, program, RankFlag), config)
	if status != 0 {
		fmt.Println("The check failed. To report that, run it again with --mca btl_base_verbose 1 --mca pml_base_verbose 1, and send all that it prints.")
		return status
	}
	fmt.Println("Every message arrived intact. To report a wrong transport or a slow one, send all of the above.")
	return 0
}

// Rank is one rank of the job. A host is described before MPI starts, and through the launcher, so
// that its lines appear even if the network does not work.
func Rank(frameworks []*param.Framework) error {
	if os.Getenv("OMPI_COMM_WORLD_LOCAL_RANK") == "0" {
		params, err := param.Load(frameworks, os.Environ())
		if err != nil {
			return err
		}
		system := fmt.Sprintf("Covey %s, %s, %s, %s", version.Number, runtime.Version(), kernel(), lockedMemory())
		var text strings.Builder
		for _, line := range slices.Concat([]string{system}, devices(os.DirFS("/")), declines(params), settings(params)) {
			fmt.Fprintf(&text, "%s: %s\n", hostname(), line)
		}
		fmt.Print(text.String())
	}
	mpi.Main(pingPongs)
	return nil
}
