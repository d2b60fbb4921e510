// Survive lets a hot rod cool while its ranks are killed. Each rank owns a stretch of the rod, and keeps a
// checkpoint of its neighbour's. The answer is the same to the bit as that of an undisturbed run.
//
//	covey run -n 6 --with-ft ulfm ./examples/survive [-kill 3] [-replace] [-points 100000] [-steps 2000]
package main

import (
	"flag"
	"fmt"
	"os"
	"syscall"

	"github.com/covey-mpi/covey/mpi"
)

func main() {
	s := solver{}
	flag.IntVar(&s.points, "points", 100000, "points along the rod")
	flag.IntVar(&s.steps, "steps", 2000, "time steps")
	flag.BoolVar(&s.replace, "replace", false, "spawn a replacement for each lost rank")
	kills := flag.Int("kill", 0, "how many ranks kill themselves along the way")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		doomed := world.Parent() == nil && world.Rank() < *kills
		s.beforeStep = func(step int) {
			if doomed && step == (world.Rank()+1)*s.steps/(*kills+1) {
				self, _ := os.FindProcess(os.Getpid())
				_ = self.Signal(syscall.SIGKILL)
			}
		}
		final, c, err := s.solve(world)
		if err == nil && c.Rank() == 0 {
			fmt.Printf("%d steps on %d points, finished by %d ranks: checksum %016x\n", s.steps, s.points, c.Size(), final.checksum)
		}
		return err
	})
}
