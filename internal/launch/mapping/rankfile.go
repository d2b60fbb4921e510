package mapping

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Pin is a line of a rankfile: where one rank goes.
type Pin struct {
	Entry
	Slot string
}

// ParseRankfile reads lines such as "rank 0=host slot=1:0-2", and returns them by rank.
func ParseRankfile(path string, lines []string) ([]Pin, error) {
	byRank := map[int]Pin{}
	err := eachLine(path, lines, func(words []string) error {
		rank, pin, err := parsePin(words)
		if _, again := byRank[rank]; again && err == nil {
			return fmt.Errorf("rank %d is placed twice", rank)
		}
		byRank[rank] = pin
		return err
	})
	if err != nil {
		return nil, err
	}
	var pins []Pin
	for rank := range max(len(byRank), 1) {
		pin, ok := byRank[rank]
		if !ok {
			return nil, fmt.Errorf("%s does not place rank %d", path, rank)
		}
		pins = append(pins, pin)
	}
	return pins, nil
}

func parsePin(words []string) (rank int, pin Pin, err error) {
	malformed := fmt.Errorf("expected \"rank N=HOST slot=CORES\", found %.60q", strings.Join(words, " "))
	if len(words) < 3 || !strings.EqualFold(words[0], "rank") {
		return 0, pin, malformed
	}
	number, host, _ := strings.Cut(words[1], "=")
	key, slot, _ := strings.Cut(strings.ToLower(strings.Join(words[2:], "")), "=")
	rank, err = strconv.Atoi(number)
	if err != nil || rank < 0 || key != "slot" && key != "slots" {
		return 0, pin, malformed
	}
	pin.Slot = slot
	pin.Entry, err = parseEntry(host)
	if err == nil {
		_, err = parseSlot(slot)
	}
	return rank, pin, err
}

// span is some cores of a host, or of some of its packages. A nil list means all.
type span struct {
	inPackages      bool
	packages, cores []int
}

// parseSlot reads CORES or PACKAGE:CORES, several of which semicolons join.
func parseSlot(text string) ([]span, error) {
	list := func(text string) ([]int, error) {
		if text == "*" {
			return nil, nil
		}
		return hwtopo.ParseList(text)
	}
	var spans []span
	for part := range strings.SplitSeq(text, ";") {
		packages, cores, inPackages := strings.Cut(part, ":")
		if !inPackages {
			packages, cores = "*", part
		}
		s := span{inPackages: inPackages}
		var err1, err2 error
		s.packages, err1 = list(packages)
		s.cores, err2 = list(cores)
		if errors.Join(err1, err2) != nil {
			return nil, fmt.Errorf("%.40q is not CORES or PACKAGE:CORES, such as 0-3 or 1:0,2", text)
		}
		spans = append(spans, s)
	}
	return spans, nil
}

// slotCPUs returns the processors that a slot names. Unit says what a core is.
func slotCPUs(cpus hwtopo.Set, slot string, unit hwtopo.Level) (hwtopo.Set, error) {
	spans, err := parseSlot(slot)
	if err != nil {
		return nil, err
	}
	var chosen hwtopo.Set
	for _, s := range spans {
		scopes := []hwtopo.Set{cpus}
		if s.inPackages {
			scopes, err = pick(cpus, hwtopo.Package, s.packages)
			if err != nil {
				return nil, err
			}
		}
		for _, scope := range scopes {
			cores, err := pick(scope, unit, s.cores)
			if err != nil {
				return nil, err
			}
			chosen = append(chosen, slices.Concat(cores...)...)
		}
	}
	return chosen, nil
}

// pick returns the objects of a level that have the given numbers, or all for none.
func pick(cpus hwtopo.Set, level hwtopo.Level, numbers []int) ([]hwtopo.Set, error) {
	objects := cpus.Split(level)
	if numbers == nil {
		return objects, nil
	}
	var picked []hwtopo.Set
	for _, n := range numbers {
		if n >= len(objects) {
			return nil, fmt.Errorf("there is no %v %d, only 0 to %d", level, n, len(objects)-1)
		}
		picked = append(picked, objects[n])
	}
	return picked, nil
}
