package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// app is one program of a job.
type app struct {
	ranks    int
	hosts    []mapping.Entry
	hostfile string
	exports  []string
	dir      string
	path     []string
	argv     []string
}

// options is what the command line says.
type options struct {
	apps    []*app
	appFile string
	exports []string // for every app
	params  map[string]string
	prefix  string
	timeout int // in seconds

	trace, report string // files to write

	policy                             mapping.Policy
	mapped, bound                      bool // by flags, which then outrank the parameters
	reportBindings, displayMap, dryRun bool

	reader             int // the rank that gets standard input, or -1
	style              style
	mergeStderr, quiet bool
	help, version      bool
}

func (o *options) app() *app { return o.apps[len(o.apps)-1] }

var errNoProgram = errors.New("no program to run; see mpirun --help")

func parse(args []string) (*options, error) {
	o := &options{params: map[string]string{}, apps: []*app{{}}}
	if seconds := os.Getenv("MPIEXEC_TIMEOUT"); seconds != "" {
		if err := o.setTimeout(seconds); err != nil {
			return nil, fmt.Errorf("MPIEXEC_TIMEOUT: %w", err)
		}
	}
	err := o.parseApps(args)
	switch {
	case o.help || o.version:
		return o, nil
	case o.appFile != "" && err == nil:
		err = errors.New("--app takes the place of programs on the command line")
	case o.appFile != "" && errors.Is(err, errNoProgram):
		err = o.parseAppFile(o.appFile)
	}
	if err == nil && len(o.apps) > 1 && slices.ContainsFunc(o.apps, func(a *app) bool { return a.ranks == 0 }) {
		err = errors.New("in a job of several programs, each needs its own -n")
	}
	return o, err
}

// parseApps reads programs that colons separate. The last app takes the first, if it has none.
func (o *options) parseApps(args []string) (err error) {
	for more := true; more; {
		if o.app().argv != nil {
			o.apps = append(o.apps, &app{})
		}
		args, err = o.parseFlags(args)
		if err != nil {
			return err
		}
		argv, end := args, slices.Index(args, ":")
		more = end >= 0
		if more {
			argv, args = args[:end], args[end+1:]
		}
		if len(argv) == 0 {
			return errNoProgram
		}
		o.app().argv = argv
	}
	return nil
}

func (o *options) parseAppFile(path string) error {
	lines, err := param.ReadLines(path)
	if err != nil {
		return fmt.Errorf("--app: %w", err)
	}
	for i, line := range lines {
		words, err := shlex.Split(line)
		if err != nil {
			err = errors.New("a quote is not closed")
		} else if len(words) > 0 {
			err = o.parseApps(words)
		}
		if err == nil && o.appFile != path {
			err = errors.New("one --app file cannot name another")
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if o.app().argv == nil {
		return fmt.Errorf("%s names no program", path)
	}
	return nil
}

// parseFlags returns the arguments from the program's name on.
func (o *options) parseFlags(args []string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		word := args[0]
		args = args[1:]
		if word == "--" {
			break
		}
		name, value, joined := strings.Cut(strings.TrimPrefix(word[1:], "-"), "=")
		f, ok := lookup(name)
		if !ok {
			return nil, unknownFlag(word, name)
		}
		operands := len(f.operands)
		if joined {
			args = append([]string{value}, args...)
		}
		if len(args) < operands || joined && operands == 0 {
			return nil, fmt.Errorf("%s takes %s", word, [...]string{"no value", "a value", "a name and a value"}[operands])
		}
		if err := f.set(o, args[:operands]); err != nil {
			return nil, fmt.Errorf("%s: %w", word, err)
		}
		args = args[operands:]
	}
	return args, nil
}

func unknownFlag(word, name string) error {
	var names []string
	for _, f := range flags {
		for _, n := range f.names {
			names = append(names, strings.TrimLeft(n, "-"))
		}
	}
	if near := param.Nearest(name, names); near != "" && len(name) > 2 {
		return fmt.Errorf("unknown flag %s; did you mean --%s?", word, near)
	}
	return fmt.Errorf("unknown flag %s; see mpirun --help", word)
}
