package mapping

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
)

// Entry is one mention of a host: a line of a hostfile, or an item of a list.
type Entry struct {
	User, Name string
	Slots      int // 0 if it gives none
	MaxSlots   int // likewise
}

// A name goes into an agent's arguments, so it must not pass for a flag.
var validName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// parseEntry reads [user@]host[:slots]. An IPv6 address needs brackets to have slots.
func parseEntry(word string) (e Entry, err error) {
	e.Name = word
	if user, rest, ok := strings.Cut(word, "@"); ok {
		e.User, e.Name = user, rest
		if !validName.MatchString(user) {
			return e, fmt.Errorf("%.60q is not a user's name", user)
		}
	}
	if colon := strings.LastIndexByte(e.Name, ':'); colon >= 0 && !isAddress(e.Name) {
		e.Slots, err = Count(e.Name[colon+1:], "slots", MaxLocal)
		if err != nil {
			return e, err
		}
		e.Name = e.Name[:colon]
	}
	if isAddress(e.Name) {
		e.Name = strings.Trim(e.Name, "[]")
	} else if !validName.MatchString(e.Name) {
		return e, fmt.Errorf("%.60q is not a host's name or address", e.Name)
	}
	return e, nil
}

func isAddress(name string) bool {
	address, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return err == nil && (address.Zone() == "" || validName.MatchString(address.Zone()))
}

// Count reads a number of things, from 1 to limit.
func Count(text, things string, limit int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("%.40q is not a number of %s from 1 to %d", text, things, limit)
	}
	return n, nil
}

// ParseHostList reads the value of --host.
func ParseHostList(text string) ([]Entry, error) {
	var entries []Entry
	for _, word := range param.List(text) {
		e, err := parseEntry(word)
		if err != nil {
			return nil, err
		}
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		return nil, errors.New("the list names no host")
	}
	return entries, nil
}

var aroundEquals = regexp.MustCompile(`\s*=\s*`)

// eachLine calls parse with the words of each line that has any, and says where an error is.
func eachLine(path string, lines []string, parse func(words []string) error) error {
	for i, line := range lines {
		line, _, _ = strings.Cut(line, "#")
		if words := strings.Fields(aroundEquals.ReplaceAllString(line, "=")); len(words) > 0 {
			if err := parse(words); err != nil {
				return fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
		}
	}
	return nil
}

// ParseHostfile reads the lines of a hostfile, in Open MPI's form or MPICH's.
func ParseHostfile(path string, lines []string) ([]Entry, error) {
	var entries []Entry
	err := eachLine(path, lines, func(words []string) error {
		e, err := parseEntry(words[0])
		for _, word := range words[1:] {
			if err == nil {
				err = e.set(word)
			}
		}
		if err == nil && e.MaxSlots != 0 && e.Slots > e.MaxSlots {
			err = fmt.Errorf("slots=%d is more than max_slots=%d", e.Slots, e.MaxSlots)
		}
		entries = append(entries, e)
		return err
	})
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("%s names no host", path)
	}
	// A scheduler's file names a host once for each slot.
	mentions := map[string]int{}
	for _, e := range entries {
		mentions[strings.ToLower(e.Name)]++
	}
	for i, e := range entries {
		if e.Slots == 0 && mentions[strings.ToLower(e.Name)] > 1 {
			entries[i].Slots = 1
		}
	}
	return entries, err
}

func (e *Entry) set(word string) (err error) {
	key, value, _ := strings.Cut(word, "=")
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "cpu", "count":
		e.Slots, err = Count(value, "slots", MaxLocal)
	case "max_slots", "slots_max":
		e.MaxSlots, err = Count(value, "slots", MaxLocal)
	default:
		err = fmt.Errorf("expected slots=N or max_slots=N, found %.60q", word)
	}
	return err
}
