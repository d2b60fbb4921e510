package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxHosts bounds what a few characters of a Slurm list can expand to.
const maxHosts = 1 << 17

var (
	nodeGroup = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\]?)+`) // up to a comma outside brackets
	taskGroup = regexp.MustCompile(`^(\d+)(?:\(x([1-9]\d*)\))?$`)

	errTooManyHosts = fmt.Errorf("it names more than %d hosts", maxHosts)
)

// ParseSlurm reads an allocation: nodes such as a[01-03,7],b and their tasks such as 2(x4),1.
func ParseSlurm(nodes, tasks string) ([]Entry, error) {
	var names []string
	for _, group := range nodeGroup.FindAllString(nodes, -1) {
		var err error
		names, err = expand(names, "", group)
		if err != nil {
			return nil, fmt.Errorf("SLURM_JOB_NODELIST=%.60s: %w", nodes, err)
		}
	}
	mismatch := fmt.Errorf("SLURM_TASKS_PER_NODE=%.60s does not give a count for each of %d nodes", tasks, len(names))
	var entries []Entry
	for group := range strings.SplitSeq(tasks, ",") {
		parts := taskGroup.FindStringSubmatch(group)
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

// expand appends each name that begins with done and goes on as pattern says.
func expand(names []string, done, pattern string) ([]string, error) {
	text, rest, bracket := strings.Cut(pattern, "[")
	done += text
	if !bracket {
		if !validName.MatchString(done) {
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
