package capi

import (
	"math/bits"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/cpu"
	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// environmentInfo returns MPI_INFO_ENV.
var environmentInfo = sync.OnceValue(func() *info { return &info{hints: launchHints(os.Args)} })

// launchHints describes how the process was started. What the system will not tell is left out.
func launchHints(args []string) []hint {
	hints := []hint{{"arch", runtime.GOARCH}, memoryKinds(), {core.InitialErrhandler.Name, initialHandlerName()}}
	add := func(key, value string) {
		if value != "" {
			hints = append(hints, hint{key, value[:min(len(value), abiMaxInfoVal-1)]})
		}
	}
	if len(args) > 0 {
		add("command", args[0])
		add("argv", strings.Join(args[1:], " "))
	}
	hostname, _ := os.Hostname()
	folder, _ := unix.Getwd()
	add("host", hostname)
	add("wdir", folder)
	add("maxprocs", param.Getenv(host.Environ(), "OMPI_COMM_WORLD_SIZE"))
	add("ompi_num_apps", param.Getenv(host.Environ(), "OMPI_NUM_APP_CTX"))
	add("ompi_np", param.Getenv(host.Environ(), "OMPI_APP_CTX_NUM_PROCS"))
	add("ompi_first_rank", param.Getenv(host.Environ(), "OMPI_FIRST_RANKS"))
	return hints
}

// describeJob records what the rank learnt as it started.
func describeJob(job pmi.Job, environ []string) {
	environmentInfo().set("maxprocs", strconv.Itoa(job.Size))
	predefinedAttrs[abiWtimeIsGlobal] = attributeInt(truth(job.OneHost()))
	predefinedAttrs[abiFt] = attributeInt(truth(job.FaultTolerant))
	if job.Size == 1 { // unless a launcher says otherwise, it may spawn onto the rest of its host
		predefinedAttrs[abiUniverseSize] = attributeInt(int32(runtime.NumCPU()))
	}
	for key, variable := range map[int]string{abiAppnum: "COVEY_APPNUM", abiUniverseSize: "OMPI_UNIVERSE_SIZE"} {
		if n, err := strconv.ParseInt(param.Getenv(environ, variable), 10, 32); err == nil {
			predefinedAttrs[key] = attributeInt(int32(n))
		}
	}
}

func (c *call) mpiInfoCreateEnv(_ int, argv uintptr, out *handle) error {
	args := os.Args
	if argv != 0 && c.length(0) > 0 {
		args = nil
		for _, arg := range array[*byte](1).slice(c, c.length(0)) {
			args = append(args, unix.BytePtrToString(arg))
		}
	}
	if c.err != nil {
		return c.err
	}
	return publishInfo(out, launchHints(args)...)
}

func (*call) mpiGetProcessorName(name text, length *int32) error {
	hostname, err := os.Hostname()
	*length = name.set(hostname, abiMaxProcessorName)
	return err
}

// Each key says whether the process is confined to one instance of a type of hardware.
func (*call) mpiGetHwResourceInfo(out *handle) error {
	resources, err := hwtopo.Confinement()
	if err != nil {
		return err
	}
	hints := []hint{{resourceScheme + "Machine", "true"}}
	for _, r := range resources {
		hints = append(hints, hint{resourceScheme + r.Type, strconv.FormatBool(r.Index >= 0)})
	}
	return publishInfo(out, hints...)
}

// These two serve the cases that front/memory.c leaves to the core.

func (c *call) mpiAllocMem(size int64, f *info, out *uintptr) error {
	alignment := uint64(16) // as from malloc
	if size < 0 {
		c.fail(errs.Arg, 0, "is %d, which is negative", size)
	}
	if wish := f.word("mpi_minimum_memory_alignment"); wish != "" {
		n, err := strconv.ParseUint(wish, 10, bits.UintSize-1)
		alignment = max(alignment, n)
		if err != nil || bits.OnesCount64(n) != 1 {
			c.fail(errs.InfoValue, 1, "has %q as mpi_minimum_memory_alignment, which is no power of two", wish)
		}
	}
	if c.err != nil {
		return c.err
	}
	address := host.Allocate(uintptr(max(size, 1)), uintptr(alignment))
	if address == 0 {
		return errs.New(errs.NoMem, "size is %d, and so much memory cannot be had", size)
	}
	return store(out, address)
}

func (*call) mpiFreeMem(address uintptr) error {
	if address != 0 {
		return errs.New(errs.Base, "base is %#x, which did not come from MPI_Alloc_mem or has been freed", address)
	}
	return nil
}

func (*call) mpiAbiGetInfo(out *handle) error {
	return publishInfo(out, hint{"mpi_aint_size", strconv.Itoa(cAint)}, hint{"mpi_count_size", "8"}, hint{"mpi_offset_size", "8"})
}

// Fortran's types are fixed as gfortran has them, so nothing is left for a program to set.
var errFortranFixed = errs.New(errs.ABI, "the Fortran types are already set, to gfortran's defaults")

func (*call) mpiAbiSetFortranInfo(*info) error                     { return errFortranFixed }
func (*call) mpiAbiSetFortranBooleans(int, uintptr, uintptr) error { return errFortranFixed }

func (*call) mpiAbiGetFortranInfo(out *handle) error {
	hints := []hint{{"mpi_logical_size", "4"}, {"mpi_integer_size", "4"}, {"mpi_real_size", "4"}, {"mpi_double_precision_size", "8"}}
	for name := range strings.FieldsSeq(`logical1 logical2 logical4 logical8 logical16 integer1 integer2 integer4 integer8 integer16
		real2 real4 real8 real16 complex4 complex8 complex16 complex32 double_complex`) {
		hints = append(hints, hint{"mpi_" + name + "_supported", "true"})
	}
	return publishInfo(out, hints...)
}

func (c *call) mpiAbiGetFortranBooleans(size int, _, _ uintptr, isSet *int32) error {
	if size <= 0 || size > 16 || size&(size-1) != 0 {
		return errs.New(errs.Arg, "logical_size is %d, which is not 1, 2, 4, 8 or 16", size)
	}
	yes, no := array[byte](1).slice(c, size), array[byte](2).slice(c, size)
	if c.err != nil {
		return c.err
	}
	clear(yes)
	clear(no)
	if cpu.IsBigEndian {
		yes = yes[size-1:]
	}
	yes[0], *isSet = 1, 1
	return nil
}
