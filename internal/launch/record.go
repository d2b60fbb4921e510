package launch

import (
	"errors"
	"fmt"
	"os/signal"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/tools/trace/profile"
)

func outputFile(form, help string, path func(*options) *string) flag {
	return checked(form, help, func(o *options, v string) error {
		*path(o) = v
		if v == "" || v[0] == '-' {
			return fmt.Errorf("%q is not a file's name", v)
		}
		return nil
	})
}

// prepareProfile opens the files of --trace and --report.
func (h *head) prepareProfile(params *param.Registry) (err error) {
	if h.trace == "" && h.report == "" || h.dryRun {
		return nil
	}
	config := profile.Config{Trace: h.trace, Report: h.report, MaxEvents: int64(params.Int(profile.EventLimit)), Command: h.command()}
	for _, host := range h.setup.Hosts {
		config.Hosts = append(config.Hosts, host.Name)
	}
	h.profile, err = profile.New(config)
	return err
}

// command returns the job's programs and their arguments.
func (o *options) command() string {
	var words []string
	for i, a := range o.apps {
		if i > 0 {
			words = append(words, ":")
		}
		for _, word := range a.argv {
			if word == "" || strings.ContainsAny(word, " \t\n") {
				word = strconv.Quote(word)
			}
			words = append(words, word)
		}
	}
	return strings.Join(words, " ")
}

// record sees each message first. It starts a host's collector, and gives the profile what that sends.
func (h *head) record(m daemon.Message) {
	if h.profile == nil {
		return
	}
	if _, ready := m.Body.(daemon.Ready); ready {
		h.tell(m.From, h.profile.Mode())
	} else if answer := h.profile.Receive(m.From, m.Body); answer != nil {
		h.tell(m.From, answer)
	}
}

// writeProfile follows the job, however that ended, and passes its outcome on.
func (h *head) writeProfile(status int, failure error) (int, error) {
	if h.profile == nil {
		return status, failure
	}
	signal.Stop(h.signals) // a long timeline takes seconds to write, and Ctrl-C may end that
	warnings, err := h.profile.Write(h.outcome().Reason)
	for _, warning := range warnings {
		h.warning("%s", warning)
	}
	if err != nil {
		status = max(status, 1)
	}
	return status, errors.Join(failure, err)
}
