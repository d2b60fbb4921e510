package core

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/accelerator"
	"github.com/covey-mpi/covey/internal/mca"
	"github.com/covey-mpi/covey/internal/pmi"
	"github.com/covey-mpi/covey/internal/progress"
	"github.com/covey-mpi/covey/internal/survey"
)

var (
	yieldWhenIdle = &mca.Param{
		Name: "mpi_yield_when_idle", Type: mca.Bool, Default: "false", Level: mca.TunerDetail,
		Help: "Whether a waiting rank gives up its core between polls. Unless this is set, it does when ranks outnumber cores.",
	}
	addProcsCutoff = &mca.Param{
		Name: "mpi_add_procs_cutoff", Type: mca.Size, Default: "0", Max: 1<<31 - 1, Level: mca.UserAll,
		Help: "A job with fewer ranks than this sets up every peer at start. Any other sets up a peer on first use.",
	}
	spinTime = &mca.Param{
		Name: "mpi_spin_time_us", Type: mca.Size, Default: "100", Max: 1 << 30, Level: mca.TunerDetail,
		Help: "Microseconds that a waiting rank polls in vain before it sleeps in the kernel.",
	}
	showParams = &mca.Param{
		Name: "mpi_show_mca_params", Type: mca.String, Level: mca.UserAll,
		Help: "Rank 0 prints parameters at start-up: all, or those from the sources in a list of default, file and enviro.",
		Check: func(text string) error {
			_, err := sourcesToShow(text)
			return err
		},
	}
	// InitialErrhandler has the name of the standard's info key.
	InitialErrhandler = &mca.Param{
		Name: "mpi_initial_errhandler", Type: mca.Enum, Default: "mpi_errors_are_fatal", Level: mca.UserDetail,
		Choices: []string{"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"},
		Help:    "The error handler that a C or Fortran program's predefined communicators start with. It also hears of errors outside MPI_Init and MPI_Finalize.",
	}
	builtWithCUDA = &mca.Param{
		Name: "mpi_built_with_cuda_support", Type: mca.Bool, Default: strconv.FormatBool(accelerator.BuiltWithCUDA), Level: mca.TunerBasic,
		Scope: mca.Constant, DefaultOnly: true, Synonyms: []mca.Synonym{{Name: "opal_built_with_cuda_support"}},
		Help: "Whether this build accepts buffers in GPU memory.",
	}

	params = &mca.Framework{Name: "mpi", Params: []*mca.Param{
		addProcsCutoff, auditing, builtWithCUDA, connectTimeout, dynamicsEnabled, ignoredChecks, InitialErrhandler, showParams, spinTime, survey.Action, yieldWhenIdle,
	}}
)

func waitingConfig(r *mca.Registry, job pmi.Job) progress.Config {
	config := progress.Config{Spin: time.Duration(r.Int(spinTime)) * time.Microsecond, Crowded: job.Crowded}
	if r.Value(yieldWhenIdle).Source.Origin != mca.FromDefault {
		config.Crowded = r.Bool(yieldWhenIdle)
	}
	return config
}

func sourcesToShow(text string) ([]mca.Origin, error) {
	files := []mca.Origin{mca.FromSystemFile, mca.FromUserFile, mca.FromTuneFile, mca.FromOverrideFile}
	direct := []mca.Origin{mca.FromEnvironment, mca.FromCommandLine}
	var origins []mca.Origin
	for _, word := range mca.List(strings.ToLower(text)) {
		switch word {
		case "all", "1", "true":
			origins = slices.Concat(files, direct, []mca.Origin{mca.FromDefault})
		case "default":
			origins = append(origins, mca.FromDefault)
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

// announce prints what a job should hear once.
func announce(r *mca.Registry) {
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
