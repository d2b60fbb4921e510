package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// app is one program of a job.
type app struct {
	ranks    int
	hosts    []mapping.Entry
	hostfile string
	exports  []string
	edits    []daemon.Edit
	preload  bool
	dir      string
	path     []string
	argv     []string

	buildFlags []string // for go build

	// These are set if the launcher above has passed on the program itself.
	imageName string
	image     []byte
}

// passing says which of mpirun's variables go to other hosts over ssh.
type passing int

const (
	passDefault passing = iota // all under a scheduler or for a script of Hydra's, and otherwise as passNamed
	passAll
	passNamed // OMPI_*, and those that flags name
)

// options is what the command line says.
type options struct {
	given   map[string]bool // the flags that it has, by their first names
	hydra   bool            // one of them is Hydra's alone
	spawned bool            // there is no command line: a rank has asked for the job

	apps    []*app
	appFile string
	exports []string // for every app
	edits   []daemon.Edit
	passing passing
	params  map[string]string
	prefix  string
	timeout int // in seconds

	wrapper, daemonWrapper    []string // commands to run programs and daemons under
	preloadFiles              []string
	universeSize, gpusPerRank int // or 0

	trace, report, pidFile string // files to write

	policy                             mapping.Policy
	mapped, bound                      bool // by flags, which then outrank the parameters
	reportBindings, displayMap, dryRun bool
	displayAllocation, displayTopology bool

	reader             int // the rank that gets standard input, daemon.NoRank or daemon.AllRanks
	style              style
	mergeStderr, quiet bool
	help, version      bool

	keepGoing, ownStatusOnly, exitCodes bool
	lossFails                           bool // a loss that the job survives still sets the exit status
}

func newOptions() *options {
	return &options{given: map[string]bool{}, params: map[string]string{}, apps: []*app{{}}}
}

func (o *options) warning(format string, args ...any) {
	if !o.quiet {
		fmt.Fprintf(stderr, "mpirun: warning: %s\n", fmt.Sprintf(format, args...))
	}
}

func (o *options) app() *app { return o.apps[len(o.apps)-1] }

var errNoProgram = errors.New("no program to run; see mpirun --help")

func parse(args []string) (*options, error) {
	o := newOptions()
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
	if err == nil {
		err = o.applyHydraVariables()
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
	for i := 0; i < len(lines); i++ {
		line, number := lines[i], i+1
		words, err := param.SplitWords(strings.TrimSpace(line))
		for ; err != nil && strings.HasSuffix(strings.TrimSpace(line), `\`) && i+1 < len(lines); i++ { // in a comment it is no error
			line = strings.TrimSuffix(strings.TrimSpace(line), `\`) + " " + lines[i+1]
			words, err = param.SplitWords(strings.TrimSpace(line))
		}
		if len(words) > 0 && words[0] == ":" {
			words = words[1:]
		}
		if len(words) > 0 {
			err = o.parseApps(words)
		}
		if errors.Is(err, errNoProgram) { // its flags are for the next line's program
			err = nil
		}
		if err == nil && o.appFile != path {
			err = errors.New("one --app file cannot name another")
		}
		if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	switch last := o.app(); {
	case last.argv != nil:
	case len(o.apps) == 1:
		return fmt.Errorf("%s names no program", path)
	case last.ranks != 0 || last.hosts != nil:
		return fmt.Errorf("%s ends in flags for a program, and does not name it", path)
	default:
		o.apps = o.apps[:len(o.apps)-1]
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
		if parts := attachedCount().FindStringSubmatch(word); parts != nil {
			name, value, joined = parts[1], parts[2], true
		}
		f, ok := lookup(name)
		if !ok {
			return nil, unknownFlag(word, name)
		}
		if f.refused {
			return nil, fmt.Errorf("%s is not supported: %s", word, f.help)
		}
		operands := len(f.operands)
		if joined {
			args = append([]string{value}, args...)
		}
		if f.assigns && len(args) > 0 && strings.Contains(args[0], "=") {
			args = append(strings.SplitN(args[0], "=", 2), args[1:]...)
		}
		if len(args) < operands || joined && operands == 0 {
			return nil, fmt.Errorf("%s takes %s", word, [...]string{"no value", "a value", "a name and a value"}[operands])
		}
		if err := o.apply(f, args[:operands]); err != nil {
			return nil, fmt.Errorf("%s: %w", word, err)
		}
		args = args[operands:]
	}
	return args, nil
}

var attachedCount = lazy.Regexp(`^-(n|np|c|N)(\d+)$`)

func (o *options) apply(f flag, operands []string) error {
	o.given[f.names[0]] = true
	o.hydra, o.policy.InTurns = o.hydra || f.hydra, o.policy.InTurns || f.turns
	if f.expand == nil {
		return f.set(o, operands)
	}
	words, err := f.expand(operands)
	if err == nil {
		_, err = o.parseFlags(words)
	}
	return err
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
