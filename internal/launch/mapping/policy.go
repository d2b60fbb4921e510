package mapping

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Policy is how ranks are mapped, numbered and bound. Its zero value is the default.
type Policy struct {
	Oversubscribe bool
	Strict        bool   // slots are a limit even where the pool does not make them one
	Threads       bool   // a hardware thread counts as a core
	CPUList       []int  // the cores to use on each host; nil for all
	File          string // the rankfile, or the hostfile of seq, that --map-by names
	Rankfile      bool
	NoLocal       bool // mpirun's host gets no ranks
	PerHost       int  // ranks, or 0
	// InTurns is Hydra's way to place a given number of ranks: each entry of the list in turn takes
	// PerHost of them, or its slots, or one, and the list starts again until none is left.
	InTurns bool

	mapped    bool // --map-by has named an order or an object
	order     order
	spread    bool // ranks are distributed over the objects of a level, within each host
	level     hwtopo.Level
	perObject int
	cores     int // for each rank
	stride    int // cores from one bound rank to the next, or 0 for one
	rankBy    string
	bind      bool // to an object of bindLevel
	bindLevel hwtopo.Level
	unbound   bool
	byID      bool    // each rank of a host is bound to the processors of the next of userCPUs, or else to the next one
	userCPUs  [][]int // by the kernel's numbers
}

// order is the way in which ranks are distributed to hosts.
type order int

const (
	bySlot order = iota
	byNode
	bySpan
	bySequence
	byPattern // so many for each object
)

var levels = map[string]hwtopo.Level{
	"hwthread": hwtopo.Thread, "core": hwtopo.Core, "l1cache": hwtopo.Core, "l2cache": hwtopo.Core, "l3cache": hwtopo.Cache,
	"numa": hwtopo.NUMA, "package": hwtopo.Package, "socket": hwtopo.Package, "node": hwtopo.Host,
	"l1dcache": hwtopo.Core, "l1icache": hwtopo.Core, "l1ucache": hwtopo.Core, "l2dcache": hwtopo.Core, "l2icache": hwtopo.Core,
	"l2ucache": hwtopo.Core, "l3dcache": hwtopo.Cache, "l3icache": hwtopo.Cache, "l3ucache": hwtopo.Cache,
	"board": hwtopo.Host, "machine": hwtopo.Host,
}

const levelNames = "hwthread, core, l3cache, numa, package"

// MapBy applies the value of --map-by.
func (p *Policy) MapBy(text string) (err error) {
	words := strings.Split(text, ":")
	what, modifiers := strings.ToLower(words[0]), words[1:]
	level, isLevel := levels[what]
	p.mapped = p.mapped || what != ""
	switch {
	case what == "" || what == "slot" || what == "none":
	case what == "node":
		p.order = byNode
	case what == "seq":
		p.order = bySequence
	case what == "rankfile":
		p.Rankfile = true
	case strings.HasPrefix(what, "pe-list="):
		modifiers = words
	case what == "ppr":
		if len(words) < 3 {
			return fmt.Errorf("%q is not ppr:N:OBJECT, such as ppr:2:node", text)
		}
		err, modifiers = p.perObjectOf(words[1], strings.ToLower(words[2])), words[3:]
	case isLevel:
		// Ranks on successive cores are ranks on successive slots.
		p.spread, p.level = level > hwtopo.Core, level
		p.Threads = p.Threads || level == hwtopo.Thread
		if len(modifiers) == 1 && isNumber(modifiers[0]) {
			p.stride, err = objectCount(level, modifiers[0])
			return err
		}
	default:
		return fmt.Errorf("%.40q is not slot, %s, node, seq or ppr:N:OBJECT%s", words[0], levelNames, deviceHint(what))
	}
	for _, modifier := range modifiers {
		if err == nil {
			err = p.modify(modifier)
		}
	}
	return err
}

func isNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }

// objectCount reads the N of Hydra's OBJECT:N.
func objectCount(level hwtopo.Level, text string) (int, error) {
	n, err := Count(text, "objects", MaxLocal)
	if n > 1 && level > hwtopo.Core {
		return 0, fmt.Errorf("a rank cannot have %d of %v; give it cores, with --map-by slot:pe=N", n, level)
	}
	return n, err
}

var device = lazy.Regexp(`^(dist|device|pci|gpu|ib|en|eth|hfi|hsn)\d*\b`)

func deviceHint(word string) string {
	if device().MatchString(word) {
		return "; to put ranks near a device, name its cores in --cpu-list or a rankfile"
	}
	return ""
}

// Keyword returns the first of some keywords, which spaces separate, that begins with word in any
// letter case. Open MPI lets its keywords be cut short. If there is none it returns "".
func Keyword(word, keywords string) string {
	for keyword := range strings.FieldsSeq(keywords) {
		if word != "" && strings.HasPrefix(keyword, strings.ToLower(word)) {
			return keyword
		}
	}
	return ""
}

func (p *Policy) perObjectOf(count, object string) (err error) {
	level, ok := levels[object]
	if !ok {
		return fmt.Errorf("%.40q is not %s or node", object, levelNames)
	}
	p.order, p.spread, p.level = byPattern, true, level
	p.Threads = p.Threads || level == hwtopo.Thread
	p.perObject, err = Count(count, "ranks", MaxLocal)
	return err
}

func (p *Policy) modify(text string) (err error) {
	name, value, _ := strings.Cut(text, "=")
	name = Keyword(name, "pe pe-list file span oversubscribe nooversubscribe hwtcpus corecpus nolocal ordered inherit noinherit")
	if first, rest, ok := strings.Cut(text, ","); ok && name != "pe-list" && name != "file" { // as Open MPI 4 joins them
		return cmp.Or(p.modify(first), p.modify(rest))
	}
	switch name {
	case "pe":
		p.cores, err = Count(value, "cores", MaxLocal)
	case "pe-list":
		p.CPUList, err = hwtopo.ParseList(value)
	case "file":
		p.File = value
	case "span":
		if p.order == bySlot {
			p.order = bySpan
		}
	case "oversubscribe", "nooversubscribe":
		p.Oversubscribe, p.Strict = name == "oversubscribe", name != "oversubscribe"
	case "ordered":
		p.bind, p.bindLevel = true, p.unit()
	case "inherit", "noinherit": // a spawned job is never bound
	case "hwtcpus", "corecpus":
		p.Threads = name == "hwtcpus"
	case "nolocal":
		p.NoLocal = true
	default:
		err = fmt.Errorf("%.40q is not pe=N, span, oversubscribe, nolocal or hwtcpus", text)
	}
	return err
}

// RankBy applies the value of --rank-by.
func (p *Policy) RankBy(text string) error {
	what, modifier, _ := strings.Cut(strings.ToLower(text), ":")
	level, isLevel := levels[what]
	switch {
	case modifier == "" && (what == "slot" || what == "node" || what == "fill" || what == "span"):
		p.rankBy = what
	case isLevel && (modifier == "fill" || modifier == "span"): // these and the next are Open MPI 4's
		p.rankBy = modifier
	case isLevel && modifier == "" && level <= hwtopo.Core:
		p.rankBy = "fill"
	case isLevel && modifier == "":
		p.rankBy = "slot"
	default:
		return fmt.Errorf("%.40q is not slot, node, fill or span", text)
	}
	return nil
}

// BindTo applies the value of --bind-to.
func (p *Policy) BindTo(text string) (err error) {
	what, rest, _ := strings.Cut(strings.ToLower(text), ":")
	level, isLevel := levels[what]
	switch {
	case what == "":
	case what == "user":
		return p.bindToList(rest)
	case what == "rr":
		p.byID = true
	case what == "none" || what == "cpu-list" || what == "cpulist": // the last two give each rank all of --cpu-list
		p.bind, p.unbound = false, true
	case !isLevel:
		return fmt.Errorf("%.40q is not %s or none%s", text, levelNames, deviceHint(what))
	default:
		p.bind, p.bindLevel, p.unbound = true, level, false
	}
	for _, word := range strings.FieldsFunc(rest, func(r rune) bool { return r == ':' || r == ',' }) {
		switch {
		case isLevel && isNumber(word):
			n, err := objectCount(level, word)
			if err != nil {
				return err
			}
			if n > 1 {
				p.cores, p.Threads = n, p.Threads || level == hwtopo.Thread
			}
		case word == "ordered":
			p.bind, p.bindLevel, p.unbound = true, p.unit(), false
		case Keyword(word, "overload-allowed no-overload if-supported") == "":
			return fmt.Errorf("%.40q is not overload-allowed, no-overload or if-supported", word)
		}
	}
	return nil
}

// bindToList reads the list of Hydra's user:0+2,1+3.
func (p *Policy) bindToList(text string) error {
	p.byID, p.userCPUs = true, nil
	for item := range strings.SplitSeq(text, ",") {
		ids, err := hwtopo.ParseList(strings.ReplaceAll(item, "+", ","))
		if err != nil {
			return fmt.Errorf("%.40q is not a list of each rank's processors, such as 0+2,1+3", text)
		}
		p.userCPUs = append(p.userCPUs, ids)
	}
	return nil
}

// unit is the level of what counts as a core.
func (p *Policy) unit() hwtopo.Level {
	if p.Threads {
		return hwtopo.Thread
	}
	return hwtopo.Core
}

// ranking is the way to number ranks, which by default follows the way that they were mapped.
func (p *Policy) ranking() string {
	switch {
	case p.rankBy != "":
		return p.rankBy
	case p.order == byNode:
		return "node"
	case p.order == bySpan:
		return "span"
	}
	return "fill"
}
