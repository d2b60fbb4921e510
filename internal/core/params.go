package core

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var (
	yieldWhenIdle = &param.Param{
		Name: "mpi_yield_when_idle", Type: param.Bool, Default: "false", Level: param.TunerDetail,
		Help: "Whether a waiting rank gives up its core between polls. Unless this is set, it does when ranks outnumber cores.",
	}
	addProcsCutoff = &param.Param{
		Name: "mpi_add_procs_cutoff", Type: param.Size, Default: "0", Max: 1<<31 - 1, Level: param.UserAll,
		Help: "A job with fewer ranks than this sets up every peer at start. Any other sets up a peer on first use.",
	}
	// GatherLimit must also be equal in jobs that connect.
	GatherLimit = &param.Param{
		Name: "mpi_comm_gather_limit", Type: param.Size, Default: "256", Max: 1<<31 - 1, Level: param.TunerAll, Scope: param.AllEqual,
		Help: "Up to this many ranks, a constructor of communicators gives each rank a few bytes from every other. " +
			"Above it, the constructor may take more steps, and moves data that grows with the logarithm of the ranks.",
	}
	spinTime = &param.Param{
		Name: "mpi_spin_time_us", Type: param.Size, Default: "100", Max: 1 << 30, Level: param.TunerDetail,
		Help: "Microseconds that a waiting rank polls in vain before it sleeps in the kernel.",
	}
	showParams = &param.Param{
		Name: "mpi_show_mca_params", Type: param.String, Level: param.UserAll,
		Help: "Rank 0 prints parameters at start-up: all, or those from the sources in a list of default, file and enviro.",
		Check: func(text string) error {
			_, err := sourcesToShow(text)
			return err
		},
	}
	// InitialErrhandler has the name of the standard's info key.
	InitialErrhandler = &param.Param{
		Name: "mpi_initial_errhandler", Type: param.Enum, Default: "mpi_errors_are_fatal", Level: param.UserDetail,
		Choices: []string{"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"},
		Help:    "The error handler that a C or Fortran program's predefined communicators start with. It also hears of errors outside MPI_Init and MPI_Finalize.",
	}
	builtWithCUDA = &param.Param{
		Name: "mpi_built_with_cuda_support", Type: param.Bool, Default: strconv.FormatBool(accelerator.BuiltWithCUDA), Level: param.TunerBasic,
		Scope: param.Constant, DefaultOnly: true, Synonyms: []param.Synonym{{Name: "opal_built_with_cuda_support"}},
		Help: "Whether this build accepts buffers in GPU memory.",
	}

	params = []*param.Param{
		addProcsCutoff, builtWithCUDA, GatherLimit, pmi.FaultTolerance, InitialErrhandler, showParams, spinTime, yieldWhenIdle,
	}
)

func waitingConfig(r *param.Registry, job pmi.Job) progress.Config {
	config := progress.Config{Spin: time.Duration(r.Int(spinTime)) * time.Microsecond, Oversubscribed: job.Oversubscribed}
	config.Round = time.Duration(job.RanksPerCPU) * time.Millisecond
	if r.Value(yieldWhenIdle).Source.Origin != param.FromDefault {
		config.Oversubscribed = r.Bool(yieldWhenIdle)
	}
	return config
}

func sourcesToShow(text string) ([]param.Origin, error) {
	files := []param.Origin{param.FromSystemFile, param.FromUserFile, param.FromTuneFile, param.FromOverrideFile}
	direct := []param.Origin{param.FromEnvironment, param.FromCommandLine}
	var origins []param.Origin
	for _, word := range param.List(strings.ToLower(text)) {
		switch word {
		case "all", "1", "true":
			origins = slices.Concat(files, direct, []param.Origin{param.FromDefault})
		case "default":
			origins = append(origins, param.FromDefault)
		case "file":
			origins = append(origins, files...)
		case "enviro", "env", "environment":
			origins = append(origins, direct...)
		case "0", "false", "api":
		default:
			return nil, errors.New("it must be all, or a list of default, file and enviro")
		}
	}
	return origins, nil
}

// announce prints the warnings about parameters, and the values that were asked for. Only rank 0 calls it.
func announce(r *param.Registry) {
	for _, warning := range r.Warnings {
		fmt.Fprintf(r.Log, "covey: warning: %s\n", warning)
	}
	origins, _ := sourcesToShow(r.Text(showParams)) // Load has checked it
	for _, entry := range r.Entries() {
		if value := r.Value(entry.Param); slices.Contains(origins, value.Source.Origin) {
			fmt.Fprintf(r.Log, "%s=%s (%s)\n", entry.Name, value.Text, value.Source)
		}
	}
}
