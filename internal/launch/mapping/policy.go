package mapping

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Policy is how ranks are mapped, numbered and bound. Its zero value is the default.
type Policy struct {
	Oversubscribe bool
	Threads       bool   // a hardware thread counts as a core
	CPUList       []int  // the cores to use on each host; nil for all
	File          string // the rankfile, or the hostfile of seq, that --map-by names
	Rankfile      bool

	order     order
	spread    bool // ranks are distributed over the objects of a level, within each host
	level     hwtopo.Level
	perObject int
	cores     int // for each rank
	noLocal   bool
	rankBy    string
	bind      bool // to an object of bindLevel
	bindLevel hwtopo.Level
	unbound   bool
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
}

const levelNames = "hwthread, core, l3cache, numa, package"

// MapBy applies the value of --map-by.
func (p *Policy) MapBy(text string) (err error) {
	words := strings.Split(text, ":")
	what, modifiers := strings.ToLower(words[0]), words[1:]
	level, isLevel := levels[what]
	switch {
	case what == "" || what == "slot":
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
	default:
		return fmt.Errorf("%.40q is not slot, %s, node, seq or ppr:N:OBJECT", words[0], levelNames)
	}
	for _, modifier := range modifiers {
		if err == nil {
			err = p.modify(modifier)
		}
	}
	return err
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
	name = strings.ToLower(name)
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
		p.Oversubscribe = name == "oversubscribe"
	case "hwtcpus", "corecpus":
		p.Threads = name == "hwtcpus"
	case "nolocal":
		p.noLocal = true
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
func (p *Policy) BindTo(text string) error {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return r == ':' || r == ',' })
	for i, word := range words {
		level, isLevel := levels[word]
		switch {
		case i == 0 && (isLevel || word == "none"):
			p.bind, p.bindLevel, p.unbound = isLevel, level, !isLevel
		case i == 0 || word != "overload-allowed" && word != "if-supported":
			return fmt.Errorf("%.40q is not %s or none", text, levelNames)
		}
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
