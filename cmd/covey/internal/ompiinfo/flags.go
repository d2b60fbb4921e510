package ompiinfo

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

type options struct {
	all, parsable, help, version bool
	config, arch                 bool
	level                        int
	selections                   [][2]string // framework and component
	params                       [][2]string
	paths, types                 []string
}

// Flag is a row of the table from which the parser, the help and the reference page work.
type Flag struct {
	Names, Operands string // each a list of words
	Help            string
	set             func(o *options, operands []string) error
}

func flag(names, operands, help string, set func(*options, []string)) Flag {
	return Flag{names, operands, help, func(o *options, v []string) error {
		set(o, v)
		return nil
	}}
}

// Flags lists those of Open MPI's ompi_info.
var Flags = []Flag{
	flag("-a --all", "", "every parameter, at every level", func(o *options, _ []string) { o.all = true }),
	flag("--param --params", "FRAMEWORK COMPONENT", "the parameters of one component; either name may be all", func(o *options, v []string) {
		o.selections = append(o.selections, [2]string{strings.ToLower(v[0]), strings.ToLower(v[1])})
	}),
	{"-l --level", "N", "only parameters up to level N, from 1 to 9 (default 1)", func(o *options, v []string) error {
		o.level, _ = strconv.Atoi(v[0])
		if o.level < 1 || o.level > int(param.DevAll) {
			return fmt.Errorf("%q is not a number from 1 to 9", v[0])
		}
		return nil
	}},
	flag("-t --type", "TYPE", "the parameters of one type: int, size_t, bool or string", func(o *options, v []string) { o.types = append(o.types, v[0]) }),
	flag("--mca --gmca", "NAME VALUE", "set a parameter, as mpirun would", func(o *options, v []string) { o.params = append(o.params, [2]string(v)) }),
	flag("--path", "NAME", "a folder of the installation, such as prefix, bindir, libdir or incdir, or all",
		func(o *options, v []string) { o.paths = append(o.paths, strings.ToLower(v[0])) }),
	flag("-c --config", "", "how Covey was built, and for which languages", func(o *options, _ []string) { o.config = true }),
	flag("--arch", "", "the architecture that it was built for", func(o *options, _ []string) { o.arch = true }),
	flag("--parsable --parseable", "", "fields separated by colons", func(o *options, _ []string) { o.parsable = true }),
	flag("--pretty-print", "", "labels in a column, which is the default", func(o *options, _ []string) { o.parsable = false }),
	flag("--internal -s --selected-only --show-failed", "", "accepted: nothing is hidden, and a component that declines says why", func(*options, []string) {}),
	flag("--color", "WHEN", "accepted: there is no colour", func(*options, []string) {}),
	{"--hostname", "", "refused: a build does not record its host; use --config", func(*options, []string) error {
		return errors.New("a build does not record its host; use --config")
	}},
	flag("-V --version", "", "print the version", func(o *options, _ []string) { o.version = true }),
	flag("-h --help", "", "print the help", func(o *options, _ []string) { o.help = true }),
}

func usage() string {
	text := "Usage: ompi_info [flags]\n\nLists Covey's components, and their parameters with the values that a job would get.\n\n"
	for _, f := range Flags {
		text += fmt.Sprintf("  %s\n        %s\n", strings.TrimSpace(strings.ReplaceAll(f.Names, " ", ", ")+" "+f.Operands), f.Help)
	}
	return text
}

func parse(args []string) (*options, error) {
	o := &options{}
	for len(args) > 0 && !o.version { // older releases of Open MPI take operands after --version
		word := strings.SplitN(args[0], "=", 2)
		name := strings.TrimLeft(word[0], "-")
		if name == word[0] {
			return nil, fmt.Errorf("unexpected argument %q; see ompi_info --help", args[0])
		}
		args = append(word[1:], args[1:]...)
		i := slices.IndexFunc(Flags, func(f Flag) bool {
			return slices.ContainsFunc(strings.Fields(f.Names), func(n string) bool { return strings.TrimLeft(n, "-") == name })
		})
		if i < 0 || len(args) < len(strings.Fields(Flags[i].Operands)) {
			return nil, fmt.Errorf("%s is unknown, or lacks its values; see ompi_info --help", word[0])
		}
		count := len(strings.Fields(Flags[i].Operands))
		if err := Flags[i].set(o, args[:count]); err != nil {
			return nil, fmt.Errorf("%s: %w", word[0], err)
		}
		args = args[count:]
	}
	return o, nil
}
