package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// flag is a row of the table from which the parser, the help, the manual page and completion work.
type flag struct {
	names    []string // with the dashes that the help shows
	operands []string // one that starts with FILE or DIR is completed as that
	choices  []string // common values of the operand, for completion
	help     string
	set      func(o *options, operands []string) error
}

// newFlag takes a form such as "-H --host A,B:N".
func newFlag(form, help string, set func(*options, []string) error) flag {
	words := strings.Fields(form)
	names := strings.Count(" "+form, " -")
	return flag{names: words[:names], operands: words[names:], help: help, set: set}
}

// toggle, text and checked make the flags that take no value, any value, and a value that may be bad.
func toggle(form, help string, set func(*options)) flag {
	return newFlag(form, help, func(o *options, _ []string) error {
		set(o)
		return nil
	})
}

func text(form, help string, set func(*options, string)) flag {
	return checked(form, help, func(o *options, v string) error {
		set(o, v)
		return nil
	})
}

func checked(form, help string, set func(*options, string) error) flag {
	return newFlag(form, help, func(o *options, v []string) error { return set(o, v[0]) })
}

func (f flag) suggest(choices string) flag {
	f.choices = strings.Fields(choices)
	return f
}

// lookup finds a flag by any of its names, without dashes.
func lookup(name string) (flag, bool) {
	for _, f := range flags {
		if slices.ContainsFunc(f.names, func(n string) bool { return strings.TrimLeft(n, "-") == name }) {
			return f, true
		}
	}
	return flag{}, false
}

var sections = []struct {
	title string
	flags []flag
}{{"For each program", programFlags}, {"Placement", placementFlags}, {"Input and output", streamFlags}, {"The job", jobFlags}}

var flags = slices.Concat(programFlags, placementFlags, streamFlags, jobFlags)

var programFlags = []flag{
	checked("-n -np -c N", "start N ranks (default: one for each slot)", func(o *options, v string) (err error) {
		o.app().ranks, err = mapping.Count(v, "ranks", mapping.MaxRanks)
		return err
	}),
	checked("-H --host -hosts A,B:N", "use these hosts, with one slot or N each", func(o *options, v string) error {
		entries, err := mapping.ParseHostList(v)
		o.app().hosts = append(o.app().hosts, entries...)
		return err
	}),
	text("--hostfile --machinefile -f FILE", "use the hosts in a file", func(o *options, v string) { o.app().hostfile = v }),
	checked("-x NAME[=VALUE]", "pass or set a variable; the first program's are for all",
		func(o *options, v string) error { return o.export(v, len(o.apps) == 1) }),
	newFlag("-env NAME VALUE", "set a variable for this program",
		func(o *options, v []string) error { return o.export(v[0]+"="+v[1], false) }),
	text("--wdir -wd DIR", "start in DIR", func(o *options, v string) { o.app().dir = v }),
	text("--path DIR[:DIR]", "look for the program here first", func(o *options, v string) { o.app().path = filepath.SplitList(v) }),
	text("--app FILE", "read programs and their flags from a file, one to a line", func(o *options, v string) { o.appFile = v }),
}

var placementFlags = []flag{
	checked("--map-by WHAT[:MODIFIER]", "slot, hwthread, core, l3cache, numa, package, node, seq or ppr:N:OBJECT; with pe=N, span, oversubscribe, nolocal",
		(*options).mapBy).suggest("slot hwthread core l3cache numa package node seq"),
	checked("--rank-by WHAT", "slot, node, fill or span",
		func(o *options, v string) error { return o.policy.RankBy(v) }).suggest("slot node fill span"),
	checked("--bind-to WHAT", "hwthread, core, l3cache, numa, package or none (default: share the cores out evenly, unless ranks outnumber them)",
		(*options).bindTo).suggest("hwthread core l3cache numa package none"),
	checked("-N --npernode -ppn N", "start N ranks on each host", func(o *options, v string) error { return o.mapBy("ppr:" + v + ":node") }),
	newFlag("--pernode", "start one rank on each host", func(o *options, _ []string) error { return o.mapBy("ppr:1:node") }),
	text("--rankfile -rf FILE", "place each rank as a file says", func(o *options, v string) { o.policy.Rankfile, o.policy.File = true, v }),
	checked("--cpu-list --cpu-set LIST", "use only these cores of each host", func(o *options, v string) (err error) {
		o.policy.CPUList, err = hwtopo.ParseList(v)
		return err
	}),
	toggle("--use-hwthread-cpus", "count hardware threads as cores", func(o *options) { o.policy.Threads = true }),
	toggle("--oversubscribe", "allow more ranks than slots", func(o *options) { o.policy.Oversubscribe = true }),
	toggle("--report-bindings", "print each rank's processors", func(o *options) { o.reportBindings = true }),
	toggle("--display-map", "print where the ranks go", func(o *options) { o.displayMap = true }),
	toggle("--do-not-launch", "start nothing", func(o *options) { o.dryRun = true }),
}

var streamFlags = []flag{
	checked("--stdin RANK|none", "who reads standard input (default: rank 0)", (*options).setReader).suggest("none"),
	toggle("--tag-output", "begin each line with its rank and its stream", func(o *options) { o.style.tag = true }),
	toggle("-l", "begin each line with its rank", func(o *options) { o.style.label = true }),
	toggle("--timestamp-output", "begin each line with the time", func(o *options) { o.style.timestamp = true }),
	toggle("--merge-stderr-to-stdout", "send both streams to standard output", func(o *options) { o.mergeStderr = true }),
	text("--output-filename DIR", "also write to DIR/1/rank.N/stdout and stderr; DIR:nocopy for only there",
		func(o *options, v string) { o.style.folder, o.style.filesOnly = strings.CutSuffix(v, ":nocopy") }),
	toggle("-q --quiet", "print no warning, and nothing about a rank's plain exit status", func(o *options) { o.quiet = true }),
}

var jobFlags = []flag{
	newFlag("--mca --gmca --prtemca --pmixmca NAME VALUE", `set a parameter; "covey info --all" lists them`,
		func(o *options, v []string) error { return o.setParam(v[0], v[1]) }),
	checked("--tune FILE[,FILE]", "read parameters and -x flags from files",
		func(o *options, v string) error { return o.setParam(param.TuneFiles.Name, v) }),
	newFlag("-genv NAME VALUE", "set a variable for all programs",
		func(o *options, v []string) error { return o.export(v[0]+"="+v[1], true) }),
	checked("--timeout SECONDS", "end the job after this long, with status 110", (*options).setTimeout),
	checked("--initial-errhandler NAME", "start with mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
		func(o *options, v string) error { return o.setParam("mpi_initial_errhandler", v) }),
	newFlag("--check", "look for mistakes in the program's use of MPI, and fail if there are any",
		func(o *options, _ []string) error { return o.setParam(finding.Enabled.Name, "1") }),
	outputFile("--trace FILE", "write a timeline of all ranks' calls and messages, which Perfetto opens", func(o *options) *string { return &o.trace }),
	outputFile("--report FILE", "write a web page of where the time went and who sent to whom", func(o *options) *string { return &o.report }),
	text("--prefix DIR", "where Covey is installed on the other hosts", func(o *options, v string) { o.prefix = v }),
	abiFlag,
	toggle("--allow-run-as-root", "accepted, and never needed", func(*options) {}),
	toggle("-V --version", "print the version", func(o *options) { o.version = true }),
	toggle("-h --help", "print the help", func(o *options) { o.help = true }),
}

func (o *options) bindTo(v string) error {
	o.bound = true
	return o.policy.BindTo(v)
}

func (o *options) mapBy(v string) error {
	o.mapped = true
	return o.policy.MapBy(v)
}

func (o *options) export(v string, toAll bool) error {
	switch {
	case v == "" || v[0] == '=':
		return fmt.Errorf("%q is not NAME or NAME=VALUE", v)
	case toAll:
		o.exports = append(o.exports, v)
	default:
		o.app().exports = append(o.app().exports, v)
	}
	return nil
}

func (o *options) setParam(given, value string) error {
	name := strings.ToLower(given)
	if name == "" || strings.ContainsAny(name, "=,") {
		return fmt.Errorf("%q is not a parameter's name; write --mca NAME VALUE", given)
	}
	if earlier, ok := o.params[name]; ok && earlier != value {
		return fmt.Errorf("%s is given two values, %q and %q", name, earlier, value)
	}
	o.params[name] = value
	return nil
}

func (o *options) setReader(v string) error {
	if strings.EqualFold(v, "none") {
		o.reader = -1
		return nil
	}
	rank, err := strconv.Atoi(v)
	if err != nil || rank < 0 {
		return fmt.Errorf("%q is not a rank or none", v)
	}
	o.reader = rank
	return nil
}

// setTimeout takes 0, or MPICH's -1, for none.
func (o *options) setTimeout(v string) error {
	seconds, err := strconv.ParseInt(v, 10, 32)
	o.timeout = int(seconds)
	if err != nil || seconds < -1 {
		return fmt.Errorf("%q is not a number of seconds", v)
	}
	return nil
}
