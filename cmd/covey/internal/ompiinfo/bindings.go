package ompiinfo

import (
	"os"
	"path/filepath"
)

// showBindings tells which languages the installation serves.
func showBindings(p printer, prefix string) {
	for _, b := range []struct{ label, key, file string }{
		{"C bindings", "c", "include/mpi.h"},
		{"Fort mpif.h", "mpif.h", "include/mpif.h"},
		{"Fort use mpi", "use_mpi", "include/mpi.mod"},
		{"Fort use mpi_f08", "use_mpi_f08", "include/mpi_f08.mod"},
		{"Fort mpi_f08 subarrays", "use_mpi_f08:subarrays-supported", "include/mpi_f08.mod"},
		{"Java bindings", "java", "lib/mpi.jar"},
	} {
		answer := "yes"
		if _, err := os.Stat(filepath.Join(prefix, b.file)); err != nil {
			answer = "no"
		}
		p.field(b.label, "bindings:"+b.key, answer)
	}
}
