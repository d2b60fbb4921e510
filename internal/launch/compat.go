package launch

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/mapping"
)

// This file has the rest of the flags of Open MPI 4 and 5 and of Hydra, MPICH's launcher. The help leaves them out.

// sameAs makes a flag that stands for others. Its operand's name in meaning stands for its value.
func sameAs(form, meaning string) flag {
	f := newFlag(form, "the same as "+meaning, nil)
	f.expand = func(values []string) ([]string, error) {
		words := strings.Fields(meaning)
		for i := range words {
			if len(values) > 0 {
				words[i] = strings.Replace(words[i], f.operands[0], values[0], 1)
			}
		}
		return words, nil
	}
	return f
}

// keywordList makes a flag whose value is a list of KEYWORD[=VALUE][:QUALIFIER], each of which stands for the
// flag of that name, or for the one that follows it after a = in keywords.
func keywordList(form, help, keywords string) flag {
	f, meanings := newFlag(form, help, nil), map[string]string{}
	for _, keyword := range strings.Fields(keywords) {
		name, meaning, renamed := strings.Cut(keyword, "=")
		if !renamed {
			meaning = "--" + name
		}
		f.keywords, meanings[name] = append(f.keywords, name), meaning
	}
	f.expand = func(values []string) (words []string, err error) {
		for _, item := range param.List(values[0]) {
			name, value, _ := strings.Cut(item, "=")
			name, _, _ = strings.Cut(name, ":")
			meaning, known := meanings[mapping.Keyword(name, strings.Join(f.keywords, " "))]
			off := slices.Contains([]string{"0", "false", "f", "no", "n"}, strings.ToLower(value))
			switch {
			case !known:
				return nil, fmt.Errorf("%.40q is not one of %s", name, strings.Join(f.keywords, ", "))
			case strings.HasSuffix(meaning, "="):
				words = append(words, meaning+value)
			case off == strings.HasPrefix(meaning, "!"): // a ! marks the flag for turning something off
				words = append(words, strings.Fields(strings.TrimPrefix(meaning, "!"))...)
			}
		}
		return words, nil
	}
	return f
}

func accepted(form, why string) flag {
	return newFlag(form, why, func(*options, []string) error { return nil })
}

// refused makes a flag that is an error, whatever follows it.
func refused(names, instead string) flag {
	f := newFlag(names, instead, nil)
	f.refused = true
	return f
}

// ofHydra marks a flag that only a script for Hydra has. Such a script counts on its variables reaching all hosts.
func (f flag) ofHydra() flag {
	f.hydra = true
	return f
}

// inTurns marks one of Hydra's flags that also chooses its way of placing ranks.
func (f flag) inTurns() flag {
	f.hydra, f.turns = true, true
	f.help += ", and the hosts take turns"
	return f
}

var openMPIFlags = []flag{
	sameAs("--bynode", "--map-by node"),
	sameAs("--byslot", "--map-by slot"),
	sameAs("--bycore", "--map-by core"),
	sameAs("--bysocket", "--map-by package"),
	sameAs("--bind-to-core", "--bind-to core"),
	sameAs("--bind-to-socket", "--bind-to package"),
	sameAs("--bind-to-none", "--bind-to none"),
	sameAs("--npersocket N", "--map-by ppr:N:package"),
	sameAs("--ppr N:OBJECT", "--map-by ppr:N:OBJECT"),
	sameAs("--cpus-per-proc --cpus-per-rank N", "--map-by :pe=N"),
	sameAs("--nolocal", "--map-by :nolocal"),
	sameAs("--nooversubscribe", "--map-by :nooversubscribe"),
	sameAs("--mapby WHAT", "--map-by WHAT"),
	sameAs("--rankby WHAT", "--rank-by WHAT"),
	sameAs("--bindto WHAT", "--bind-to WHAT"),
	sameAs("--default-hostfile FILE", "--mca orte_default_hostfile FILE"),
	sameAs("--display-devel-map --display-diffable-map", "--display-map"),
	toggle("--display-allocation --display-devel-allocation", "print each host's slots", func(o *options) { o.displayAllocation = true }),
	toggle("--display-topo", "print each host's packages and processors", func(o *options) { o.displayTopology = true }),
	sameAs("--display-comm --display-comm-finalize", "--mca pml_base_verbose 1 --mca btl_base_verbose 1"),
	sameAs("--output-directory DIR", "--output-filename DIR"),
	sameAs("--am --amca FILE", "--tune FILE"),
	sameAs("--set-env NAME=VALUE", "-x NAME=VALUE"),
	checked("--unset-env NAME", "remove a variable, or with NAME* all that begin so", (*options).unset),
	newFlag("--prepend-env NAME[C] VALUE", "put VALUE and the character C before a variable's value",
		func(o *options, v []string) error { return o.extend(v[0], v[1], "") }),
	newFlag("--append-env NAME[C] VALUE", "put the character C and VALUE after a variable's value",
		func(o *options, v []string) error { return o.extend(v[0], "", v[1]) }),
	toggle("--fwd-environment", "pass all variables to the other hosts", func(o *options) { o.passing = passAll }),
	sameAs("--forward-signals LIST", "--mca ess_base_forward_signals LIST"),
	toggle("-s --preload-binary", "send the program to the other hosts", func(o *options) { o.app().preload = true }),
	text("--preload-files FILE[,FILE]", "copy files to the ranks' folder on the other hosts",
		func(o *options, v string) { o.preloadFiles = append(o.preloadFiles, param.List(v)...) }),
	checked("--stream-buffering 0|1|2", "with 0, run C programs unbuffered, by stdbuf; otherwise they write whole lines", (*options).setBuffering),
	checked("--exec-agent COMMAND", "run each program under this command", (*options).wrap),
	checked("--launch-agent COMMAND", "run each daemon under this command, from which a last word orted or prted is dropped", (*options).setLaunchAgent),
	text("--report-pid FILE", "write mpirun's process id to a file, or with - or + to standard output or error", func(o *options, v string) { o.pidFile = v }),
	toggle("--report-child-jobs-separately", "leave spawned jobs out of the exit status", func(o *options) { o.ownStatusOnly = true }),
	keywordList("--runtime-options --rtos LIST",
		"any of the flags timeout, do-not-launch, exec-agent and so on, without dashes; error-nonzero-status=false is --keep-going",
		"timeout=--timeout= donotlaunch=--do-not-launch do-not-launch donotspawn=--do-not-launch error-nonzero-status=!--keep-going "+
			"abort-nonzero-status=!--keep-going exec-agent=--exec-agent= default-exec-agent= show-progress spawn-timeout=--spawn-timeout= "+
			"report-state-on-timeout get-stack-traces report-child-jobs-separately aggregate-help-messages= fwd-environment "+
			"recoverable=--enable-recovery notifyerrors=--enable-recovery autorestart=--enable-recovery continuous max-restarts=--max-restarts= "+
			"stop-on-exec stop-in-init stop-in-app output-proctable"),
	checked("--gpu-support true|false", "with false, treat all memory as the host's", func(o *options, v string) error {
		if mapping.Keyword(v, "false no 0") == "" {
			return nil
		}
		return o.setParam("accelerator", "null")
	}),
	newFlag("-disable-auto-cleanup", "as --with-ft ulfm, but exit with the status of the first rank that was lost",
		func(o *options, _ []string) error {
			o.lossFails = true
			return o.setFaultTolerance("ulfm")
		}),
}

var hydraFlags = []flag{
	sameAs("-f FILE", "--hostfile FILE").inTurns(),
	sameAs("-hosts -hostlist -machine -machines -machinelist A,B:N", "--host A,B:N").inTurns(),
	sameAs("-ppn -perhost -grr COUNT", "-N COUNT").inTurns(),
	sameAs("-rr", "-N 1").inTurns(),
	sameAs("-configfile FILE", "--app FILE").ofHydra(),
	sameAs("-binding WHAT", "--bind-to WHAT").ofHydra(),
	sameAs("-skip-launch-node", "--map-by :nolocal").ofHydra(),
	sameAs("-print-rank-map", "--display-map").ofHydra(),
	sameAs("-iface NAME", "--mca btl_tcp_if_include NAME").ofHydra(),
	sameAs("-launcher -bootstrap NAME", "--mca plm NAME").ofHydra(),
	sameAs("-launcher-exec -bootstrap-exec FILE", "--mca plm_ssh_agent FILE").ofHydra(),
	sameAs("-rmk NAME", "--mca ras NAME").ofHydra(),
	sameAs("-enable-x", "--mca plm_ssh_args -X").ofHydra(),
	sameAs("-check_mpi", "--check").ofHydra(),
	sameAs("-info", "--version"),
	toggle("-genvall -envall", "pass all variables to the other hosts, as any flag of Hydra's does", func(o *options) { o.passing = passAll }),
	toggle("-genvnone -envnone", "pass only the variables that flags name, and OMPI_*", func(o *options) { o.passing = passNamed }),
	checked("-genvlist A,B", "as -genvnone, and pass these to all programs", func(o *options, v string) error { return o.exportList(v, true) }),
	checked("-envlist A,B", "as -envnone, and pass these to this program", func(o *options, v string) error { return o.exportList(v, false) }),
	text("-prepend-pattern PATTERN", "begin each line with this: %r is the rank, %h its host, %p the host's number, %g the job's and %t the time",
		func(o *options, v string) { o.style.Label = v }).ofHydra(),
	text("-outfile-pattern -outfile PATTERN", "send standard output to files named so", func(o *options, v string) { o.style.redirect(1, v) }).ofHydra(),
	text("-errfile-pattern -errfile PATTERN", "send standard error to files named so", func(o *options, v string) { o.style.redirect(2, v) }).ofHydra(),
	checked("-output-from RANKS", "show only the output of these ranks", (*options).outputFrom).ofHydra(),
	toggle("-print-all-exitcodes", "print each rank's wait status at the end", func(o *options) { o.exitCodes = true }).ofHydra(),
	checked("-usize N", "set MPI_UNIVERSE_SIZE; SYSTEM and INFINITE leave it at the slots", (*options).setUniverseSize).ofHydra(),
	checked("-gpus-per-proc -g N", "give each rank of a host N GPUs of its own, in CUDA_VISIBLE_DEVICES", (*options).setGPUs).ofHydra(),
	checked("-membind none|firsttouch", "only these, which are the kernel's default", func(_ *options, v string) error {
		if v != "none" && v != "firsttouch" {
			return errors.New("run the program under numactl for any policy but the kernel's default")
		}
		return nil
	}).ofHydra(),
}

var acceptedFlags = []flag{
	accepted("--allow-run-as-root", "root needs no flag"),
	accepted("--report-state-on-timeout --get-stack-traces", "--timeout always says where each rank was"),
	accepted("--spawn-timeout SECONDS", "a daemon that does not start in time ends the job in any case"),
	accepted("-v --verbose -d --debug-devel --debug-daemons --debug-daemons-file --leave-session-attached --show-progress -profile",
		"mpirun keeps no log of its own, and an error quotes what the daemon said"),
	accepted("--no-aggregate-help -p --parseable --parsable", "mpirun's messages have one form"),
	accepted("--tmpdir DIR", "a job has no session folder"),
	accepted("--noprefix --no-app-prefix", "paths change only with --prefix"),
	accepted("--pmix-prefix --app-pmix-prefix DIR", "mpirun does not use PMIx"),
	accepted("--hetero-nodes --hetero-apps --uniform-nodes", "each host describes its own hardware"),
	accepted("--do-not-resolve -disable-hostname-propagation -enable-hostname-propagation", "mpirun looks up no name"),
	accepted("-localhost NAME", "no daemon connects back to mpirun"),
	accepted("--novm --use-regexp --fwd-mpirun-port --enable-instant-on-support --no-ready-msg --set-sid -pmi-port -disable-x",
		"it tunes a part of another launcher"),
	accepted("--personality -demux -topolib NAME", "it picks a part of another launcher"),
	accepted("--disable-recovery -enable-auto-cleanup", "a failure ends the job unless --with-ft ulfm is given"),
	accepted("-ordered-output", "lines always come out whole"),
	accepted("--memory-alloc-kinds LIST", "every kind that Covey supports is always on"),
	accepted("--ompi-server -nameserver URI", "jobs connect with no server, and mpiruns on one host share their published names"),
}

var refusedFlags = []flag{
	refused("--enable-recovery --continuous --max-restarts", "mpirun restarts no rank; with --with-ft ulfm the others go on, and can spawn replacements"),
	refused("--dvm --hnp --terminate --system-server --keepalive --singleton --daemonize",
		"there is no lasting virtual machine; run each job with an mpirun of its own"),
	refused("--report-uri --report-events", "mpirun has no address; use covey status to see a job, and MPI_Open_port to connect two"),
	refused("--add-host --add-hostfile --max-vm-size -order-nodes", "list the hosts, in the order that you want, with --host or --hostfile"),
	refused("-rankmap --cartofile -cf --slot-list", "use --rankfile"),
	refused("--xml --xml-file", "use --tag-output or --output-filename"),
	refused("--xterm", "use mpirun -x DISPLAY xterm -e PROGRAM"),
	refused("--debug --debugger --tv --stop-on-exec --stop-in-init --stop-in-app", "start the debugger yourself, as docs/debugging.md shows"),
	refused("--output-proctable", "use --display-map, or covey status while the job runs"),
	refused("--set-cwd-to-session-dir", "a job has no session folder; use --wdir"),
	refused("--index-argv-by-rank", "read OMPI_COMM_WORLD_RANK, or use --tag-output"),
	refused("--pset", "the process sets are mpi://WORLD and mpi://SELF; split by MPI_APPNUM"),
	refused("--soft", "give the number of ranks with -n"),
	refused("--arch", "choose the hosts with --host"),
	refused("--file", "use --app"),
	refused("-hybrid-hosts", "use --prefix and --wdir"),
	refused("-gpu-subdevs-per-proc", "set ZE_AFFINITY_MASK from MPI_LOCALRANKID in a wrapper script"),
}
