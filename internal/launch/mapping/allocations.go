package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// maxHosts bounds what a few characters of a list of nodes can expand to.
const maxHosts = 1 << 17

var (
	nodeGroup = lazy.Regexp(`(?:[^,\[]|\[[^\]]*\]?)+`) // up to a comma outside brackets
	taskGroup = lazy.Regexp(`^(\d+)(?:\(x([1-9]\d*)\))?$`)

	errTooManyHosts = fmt.Errorf("it names more than %d hosts", maxHosts)
)

// ParseSlurm reads an allocation: nodes such as a[01-03,7],b and their tasks such as 2(x4),1.
func ParseSlurm(nodes, tasks string) ([]Entry, error) {
	names, err := expandList(nodes)
	if err != nil {
		return nil, fmt.Errorf("SLURM_JOB_NODELIST=%.60s: %w", nodes, err)
	}
	mismatch := fmt.Errorf("SLURM_TASKS_PER_NODE=%.60s does not give a count for each of %d nodes", tasks, len(names))
	var entries []Entry
	for group := range strings.SplitSeq(tasks, ",") {
		parts := taskGroup().FindStringSubmatch(group)
		if parts == nil {
			return nil, mismatch
		}
		slots, err := Count(parts[1], "tasks", MaxLocal)
		times, _ := strconv.Atoi(parts[2]) // once, if it does not say
		times = max(times, 1)
		if err != nil || times > len(names)-len(entries) {
			return nil, mismatch
		}
		for range times {
			entries = append(entries, Entry{Name: names[len(entries)], Slots: slots})
		}
	}
	if len(entries) != len(names) {
		return nil, mismatch
	}
	return entries, nil
}

// ParseNodeFile reads the file of PBS or LSF, which names a host once for each slot.
func ParseNodeFile(path string, lines []string) ([]Entry, error) {
	var t tally
	err := eachLine(path, lines, func(words []string) error {
		if len(words) > 1 {
			return fmt.Errorf("expected a host's name, found %.60q", strings.Join(words, " "))
		}
		return t.add(words[0], "1")
	})
	return t.result(path, err)
}

// ParseGridEngine reads lines that begin with a host and its slots. A host has a line for each of its queues.
func ParseGridEngine(path string, lines []string) ([]Entry, error) {
	var t tally
	err := eachLine(path, lines, func(words []string) error {
		if len(words) < 2 {
			return fmt.Errorf("expected a host's name and its slots, found %.60q", words[0])
		}
		return t.add(words[0], words[1])
	})
	return t.result(path, err)
}

// ParseLSF reads the value of LSB_MCPU_HOSTS, such as "a 4 b 2".
func ParseLSF(text string) ([]Entry, error) {
	var t tally
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		if err := t.add(pair[0], strings.Join(pair[1:], "")); err != nil {
			return nil, fmt.Errorf("LSB_MCPU_HOSTS=%.60s: %w", text, err)
		}
	}
	return t.result("LSB_MCPU_HOSTS", nil)
}

// ParseFlux reads a resource set, as Flux's RFC 20 defines it. A core is a slot. It also returns the
// rank of a broker on each host.
func ParseFlux(text []byte) (entries []Entry, brokers map[string]int, err error) {
	var set struct {
		Execution struct {
			Nodelist []string
			Groups   []struct {
				Rank     string
				Children struct{ Core string }
			} `json:"R_lite"`
		}
	}
	if err := json.Unmarshal(text, &set); err != nil {
		return nil, nil, err
	}
	cores := map[int]int{} // by broker
	for _, group := range set.Execution.Groups {
		ranks, err1 := hwtopo.ParseList(strings.Trim(group.Rank, "[]"))
		ids, err2 := hwtopo.ParseList(strings.Trim(group.Children.Core, "[]"))
		if errors.Join(err1, err2) != nil {
			return nil, nil, fmt.Errorf("its R_lite has rank %.40q with core %.40q, and both must be lists of numbers", group.Rank, group.Children.Core)
		}
		for _, rank := range ranks {
			cores[rank] += len(ids)
		}
	}
	names, err := expandList(strings.Join(set.Execution.Nodelist, ","))
	if err == nil && len(names) != len(cores) {
		err = fmt.Errorf("nodelist has %d hosts, and R_lite %d ranks", len(names), len(cores))
	}
	var t tally
	brokers = map[string]int{}
	for i, rank := range slices.Sorted(maps.Keys(cores)) {
		if err == nil {
			brokers[names[i]], err = rank, t.add(names[i], strconv.Itoa(cores[rank]))
		}
	}
	entries, err = t.result("it", err)
	return entries, brokers, err
}

// tally adds up the slots of each host, and keeps the hosts in the order of their first mentions.
type tally struct {
	entries []Entry
	index   map[string]int
}

func (t *tally) add(name, slots string) error {
	n, err := Count(slots, "slots", MaxLocal)
	if !validName().MatchString(name) && !isAddress(name) {
		err = fmt.Errorf("%.60q is not a host's name or address", name)
	}
	if err != nil {
		return err
	}
	if t.index == nil {
		t.index = map[string]int{}
	}
	if _, known := t.index[name]; !known {
		t.index[name], t.entries = len(t.entries), append(t.entries, Entry{Name: name})
	}
	t.entries[t.index[name]].Slots += n
	return nil
}

func (t *tally) result(source string, err error) ([]Entry, error) {
	if err == nil && t.entries == nil {
		err = fmt.Errorf("%s %w", source, ErrNoHost)
	}
	return t.entries, err
}

// expandList returns the names in a list such as a[01-03,7],b.
func expandList(list string) (names []string, err error) {
	for _, group := range nodeGroup().FindAllString(list, -1) {
		names, err = expand(names, "", group)
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// expand appends each name that begins with done and goes on as pattern says.
func expand(names []string, done, pattern string) ([]string, error) {
	text, rest, bracket := strings.Cut(pattern, "[")
	done += text
	if !bracket {
		if !validName().MatchString(done) {
			return nil, fmt.Errorf("%.60q is not a host's name", done)
		}
		if len(names) == maxHosts {
			return nil, errTooManyHosts
		}
		return append(names, done), nil
	}
	ranges, rest, closed := strings.Cut(rest, "]")
	if !closed {
		return nil, errors.New("a bracket is not closed")
	}
	for item := range strings.SplitSeq(ranges, ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.ParseUint(from, 10, 32)
		last, err2 := strconv.ParseUint(to, 10, 32)
		if err1 != nil || err2 != nil || first > last {
			return nil, fmt.Errorf("%.40q is not a range of numbers", item)
		}
		for n := first; n <= last; n++ {
			var err error
			names, err = expand(names, fmt.Sprintf("%s%0*d", done, len(from), n), rest)
			if err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}
