package ompiinfo

import (
	"os"
	"path/filepath"
)

// showBindings tells which languages the installation serves.
func showBindings(p printer, prefix string) {
	for _, b := range []struct{ label, key, file string }{
		{"C bindings", "c", "mpi.h"},
		{"Fort mpif.h", "mpif.h", "mpif.h"},
		{"Fort use mpi", "use_mpi", "mpi.mod"},
		{"Fort use mpi_f08", "use_mpi_f08", "mpi_f08.mod"},
		{"Fort mpi_f08 subarrays", "use_mpi_f08:subarrays-supported", "mpi_f08.mod"},
	} {
		answer := "yes"
		if _, err := os.Stat(filepath.Join(prefix, "include", b.file)); err != nil {
			answer = "no"
		}
		p.field(b.label, "bindings:"+b.key, answer)
	}
}
