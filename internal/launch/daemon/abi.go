package daemon

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

// EnvABI carries mpirun's --abi, which is one of ABIs, to the daemons.
const EnvABI = "COVEY_ABI"

// ABIs lists the ways to give a program Covey's library. The first is the default.
var ABIs = []string{"auto", "openmpi", "mpich", "standard", "none"}

// preloads gives each ABI's library, below the installation's lib.
var preloads = map[string]string{
	"openmpi": "covey/openmpi/libmpi.so.40", "mpich": "covey/mpich/libmpi.so.12", "standard": "libmpi_abi.so.1",
}

// useCovey has the dynamic loader give the program Covey's MPI library in place of another's.
// Which ABI it needs is known only to the loader, and only as each library or module is opened.
func (p *program) useCovey() error {
	abi, lib := param.Getenv(p.env, EnvABI), filepath.Join(param.Getenv(p.env, param.EnvInstallPrefix), "lib")
	auditor := filepath.Join(lib, "libcovey-redirect.so")
	if abi == "" || abi == "auto" {
		if exists(auditor) && !linksCovey(p.path) {
			p.prepend("LD_AUDIT", auditor)
		}
		return nil
	}
	// Covey's module or environment script may have named the auditor.
	if list := filepath.SplitList(param.Getenv(p.env, "LD_AUDIT")); len(list) > 0 {
		list = slices.DeleteFunc(list, func(path string) bool { return filepath.Base(path) == filepath.Base(auditor) })
		p.env = append(p.env, "LD_AUDIT="+strings.Join(list, ":"))
	}
	if file, chosen := preloads[abi]; chosen {
		return p.preload(abi, filepath.Join(lib, file))
	}
	return nil
}

func (p *program) preload(abi, library string) error {
	switch {
	case !exists(library):
		return fmt.Errorf("--abi %s needs %s, which is not installed", abi, library)
	case strings.ContainsAny(library, " :"):
		return fmt.Errorf("--abi %s needs %q, and LD_PRELOAD cannot hold a space or a colon", abi, library)
	}
	p.prepend("LD_PRELOAD", library)
	p.prepend("LD_LIBRARY_PATH", filepath.Dir(library)) // for the library's other names
	return nil
}

func (p *program) prepend(name, item string) {
	if list := filepath.SplitList(param.Getenv(p.env, name)); !slices.Contains(list, item) {
		p.env = append(p.env, name+"="+strings.Join(slices.Insert(list, 0, item), ":"))
	}
}

// linksCovey reports whether an executable needs the library of an installation of Covey, as mpicc has it do.
// The linker drops that library from a program that calls MPI only through other libraries.
func linksCovey(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	needed, _ := file.ImportedLibraries()
	if !slices.ContainsFunc(needed, func(name string) bool { return strings.HasPrefix(name, "libmpi_abi") }) {
		return false
	}
	runpath, _ := file.DynString(elf.DT_RUNPATH)
	rpath, _ := file.DynString(elf.DT_RPATH)
	return slices.ContainsFunc(filepath.SplitList(strings.Join(append(runpath, rpath...), ":")), func(folder string) bool {
		return exists(filepath.Join(folder, "libcovey.so"))
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
