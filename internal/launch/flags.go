package launch

import (
	"path/filepath"
	"slices"
	"strings"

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

	// A flag that has no set stands for the flags that expand returns, or is refused for the reason in help.
	expand   func(operands []string) ([]string, error)
	keywords []string // of a list that expand reads
	refused  bool

	assigns      bool // its two operands may come as one, NAME=VALUE
	hydra, turns bool // see ofHydra and inTurns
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

// assignment makes a flag of Hydra's that sets a variable.
func assignment(form, help string, toAll bool) flag {
	f := newFlag(form, help, func(o *options, v []string) error { return o.export(v[0]+"="+v[1], toAll) })
	f.assigns = true
	return f.ofHydra()
}

type section struct {
	title, heading string // the second is for the reference page
	flags          []flag
}

// sections are those that the help, the manual page and completion show.
var sections = []section{
	{"For each program", "Effect", programFlags}, {"Placement", "Effect", placementFlags},
	{"Input and output", "Effect", streamFlags}, {"The job", "Effect", jobFlags},
}

var allSections = slices.Concat(sections, []section{
	{"More of Open MPI's flags", "Effect", openMPIFlags}, {"More of Hydra's flags", "Effect", hydraFlags},
	{"Accepted, with no effect", "Why it cannot matter", acceptedFlags}, {"Refused", "What to do instead", refusedFlags},
})

var (
	mainFlags = slices.Concat(programFlags, placementFlags, streamFlags, jobFlags)
	flags     = slices.Concat(mainFlags, openMPIFlags, hydraFlags, acceptedFlags, refusedFlags)
)

var programFlags = []flag{
	checked("-n -np -c N", "start N ranks (default: one for each slot)", func(o *options, v string) (err error) {
		o.app().ranks, err = mapping.Count(v, "ranks", mapping.MaxRanks)
		return err
	}),
	checked("-H --host A,B:N", "use these hosts, with one slot or N each", func(o *options, v string) error {
		entries, err := mapping.ParseHostList(v)
		o.app().hosts = append(o.app().hosts, entries...)
		return err
	}),
	text("--hostfile --machinefile FILE", "use the hosts in a file", func(o *options, v string) { o.app().hostfile = v }),
	checked("-x NAME[=VALUE]", "pass or set a variable; the first program's are for all",
		func(o *options, v string) error { return o.export(v, len(o.apps) == 1) }),
	assignment("-env NAME VALUE", "set a variable for this program", false),
	text("--wdir -wd DIR", "start in DIR", func(o *options, v string) { o.app().dir = v }),
	text("--path DIR[:DIR]", "look for the program here first", func(o *options, v string) { o.app().path = filepath.SplitList(v) }),
	text("--app FILE", "read programs and their flags from a file, one to a line", func(o *options, v string) { o.appFile = v }),
	buildFlag("-race", "build a Go package with the race detector"),
	buildFlag("-cover", "build it to record its coverage in $GOCOVERDIR"),
	buildFlag("-tags LIST", "build it with these tags"),
	buildFlag("-gcflags FLAGS", "build it with these flags for Go's compiler"),
	buildFlag("-ldflags FLAGS", "build it with these flags for Go's linker; $GOFLAGS can give go build any other flag"),
}

var placementFlags = []flag{
	checked("--map-by WHAT[:MODIFIER]", "slot, hwthread, core, l3cache, numa, package, node, seq or ppr:N:OBJECT; with pe=N, span, oversubscribe, nolocal",
		(*options).mapBy).suggest("slot hwthread core l3cache numa package node seq"),
	checked("--rank-by WHAT", "slot, node, fill or span",
		func(o *options, v string) error { return o.policy.RankBy(v) }).suggest("slot node fill span"),
	checked("--bind-to WHAT", "hwthread, core, l3cache, numa, package or none (default: share the cores out evenly, unless ranks outnumber them)",
		(*options).bindTo).suggest("hwthread core l3cache numa package none"),
	checked("-N --npernode N", "start N ranks on each host", (*options).setPerHost),
	newFlag("--pernode", "start one rank on each host", func(o *options, _ []string) error { return o.setPerHost("1") }),
	text("--rankfile -rf FILE", "place each rank as a file says", func(o *options, v string) { o.policy.Rankfile, o.policy.File = true, v }),
	checked("--cpu-list --cpu-set LIST", "use only these cores of each host", func(o *options, v string) (err error) {
		o.policy.CPUList, err = hwtopo.ParseList(v)
		return err
	}),
	toggle("--use-hwthread-cpus", "count hardware threads as cores", func(o *options) { o.policy.Threads = true }),
	toggle("--oversubscribe", "allow more ranks than slots", func(o *options) { o.policy.Oversubscribe = true }),
	toggle("--report-bindings", "print each rank's processors", func(o *options) { o.reportBindings = true }),
	toggle("--display-map", "print where the ranks go", func(o *options) { o.displayMap = true }),
	keywordList("--display LIST", "print any of map, bindings, allocation and topo",
		"map=--display-map map-devel=--display-map bindings=--report-bindings allocation=--display-allocation topo=--display-topo "+
			"cpus=--display-topo").suggest("map bindings allocation topo"),
	toggle("--do-not-launch", "start nothing", func(o *options) { o.dryRun = true }),
}

var streamFlags = []flag{
	checked("--stdin RANK|all|none", "who reads standard input (default: rank 0)", (*options).setReader).suggest("all none"),
	toggle("--tag-output", "begin each line with its rank and its stream", func(o *options) { o.style.Tag = "[%j,%r]" }),
	toggle("-l -prepend-rank", "begin each line with its rank", func(o *options) { o.style.Label = "[%r] " }).ofHydra(),
	toggle("--timestamp-output", "begin each line with the time", func(o *options) { o.style.Timestamp = true }),
	toggle("--merge-stderr-to-stdout", "send both streams to standard output", func(o *options) { o.mergeStderr = true }),
	text("--output-filename DIR", "also write to DIR/1/rank.N/stdout and stderr; DIR:nocopy for only there",
		(*options).setOutputFolder),
	checked("--output LIST", "any of tag, tag-detailed, rank, timestamp, merge, dir=DIR and file=NAME; with :nocopy, or :raw to show unfinished lines",
		(*options).setOutput).suggest("tag rank timestamp merge :raw"),
	toggle("-q --quiet", "print no warning, and nothing about a rank's plain exit status", func(o *options) { o.quiet = true }),
}

var jobFlags = []flag{
	newFlag("--mca --gmca --omca --gomca --prtemca --pmixmca --gpmixmca NAME VALUE", `set a parameter; "covey info --all" lists them`,
		func(o *options, v []string) error { return o.setParam(v[0], v[1]) }),
	text("--tune FILE[,FILE]", "read parameters and -x flags from files", (*options).addTuneFiles),
	assignment("-genv NAME VALUE", "set a variable for all programs", true),
	checked("--timeout SECONDS", "end the job after this long, with status 110", (*options).setTimeout),
	toggle("--keep-going", "let the others go on when a rank that does not use MPI fails", func(o *options) { o.keepGoing = true }),
	checked("--with-ft ulfm|no", "with ulfm, let the job go on when it loses ranks or hosts", (*options).setFaultTolerance),
	checked("--initial-errhandler NAME", "start with mpi_errors_are_fatal, mpi_errors_abort or mpi_errors_return",
		func(o *options, v string) error { return o.setParam("mpi_initial_errhandler", v) }),
	newFlag("--check", "look for mistakes in the program's use of MPI, and fail if there are any",
		func(o *options, _ []string) error { return o.setParam(finding.Enabled.Name, "1") }),
	outputFile("--trace FILE", "write a timeline of all ranks' calls and messages, which Perfetto opens", func(o *options) *string { return &o.trace }),
	outputFile("--report FILE", "write a web page of where the time went and who sent to whom", func(o *options) *string { return &o.report }),
	text("--prefix DIR", "where Covey is installed on the other hosts", func(o *options, v string) { o.prefix = v }),
	abiFlag,
	toggle("-V --version", "print the version", func(o *options) { o.version = true }),
	toggle("-h --help", "print the help", func(o *options) { o.help = true }),
}
