package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/pprof"

	"github.com/covey-mpi/covey/mpi"
)

// profiled runs f, and writes its CPU profile to cpu.RANK.pprof.
func profiled(world *mpi.Comm, f func() error) error {
	file, err := os.Create(fmt.Sprintf("cpu.%d.pprof", world.Rank()))
	if err != nil {
		return err
	}
	err = pprof.StartCPUProfile(file)
	if err == nil {
		err = f()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}
