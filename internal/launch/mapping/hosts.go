package mapping

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/param"
)

// Entry is one mention of a host: a line of a hostfile, or an item of a list.
type Entry struct {
	User, Name string
	Slots      int // 0 if it gives none
	MaxSlots   int // likewise
	Port       int // of its ssh server, or 0

	AllCores bool // it has a slot for each core, as host:* says
	Excluded bool // the job is not to use it, as ^host says
	Relative int  // it has no Name, and is this one of the allocation's hosts, from 1, as +n0 says
}

// A name goes into an agent's arguments, so it must not pass for a flag.
var validName = lazy.Regexp(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// parseEntry reads [^][user@]host[:slots] or +nN[:slots]. An IPv6 address needs brackets to have slots.
func parseEntry(word string) (e Entry, err error) {
	word, e.Excluded = strings.CutPrefix(word, "^")
	if rest, cut := strings.CutSuffix(strings.Replace(word, ":auto", ":*", 1), ":*"); cut {
		word, e.AllCores = rest, true
	}
	e.Name = word
	if user, rest, ok := strings.Cut(word, "@"); ok {
		e.User, e.Name = user, rest
		if !validName().MatchString(user) {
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
	switch place, relative := strings.CutPrefix(strings.ToLower(e.Name), "+n"); {
	case relative:
		n, err := strconv.ParseUint(place, 10, 24)
		if err != nil {
			return e, fmt.Errorf("%.60q is not a place in the list of hosts, such as +n0", e.Name)
		}
		e.Name, e.Relative = "", int(n)+1
	case strings.HasPrefix(strings.ToLower(word), "+e"):
		return e, fmt.Errorf("%.60q asks for empty hosts; name them by their places in the list, as in +n2,+n3", word)
	case isAddress(e.Name):
		e.Name = strings.Trim(e.Name, "[]")
	case !validName().MatchString(e.Name):
		return e, fmt.Errorf("%.60q is not a host's name or address", e.Name)
	}
	return e, nil
}

func isAddress(name string) bool {
	address, err := netip.ParseAddr(strings.Trim(name, "[]"))
	return err == nil && (address.Zone() == "" || validName().MatchString(address.Zone()))
}

// Count reads a number of things, from 1 to limit.
func Count(text, things string, limit int) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("%.40q is not a number of %s from 1 to %d", text, things, limit)
	}
	return n, nil
}

// ParseHostList reads the value of --host. A leading ! or ^ leaves out all that it names.
func ParseHostList(text string) ([]Entry, error) {
	var entries []Entry
	list := strings.TrimLeft(text, "!^")
	for _, word := range param.List(list) {
		e, err := parseEntry(word)
		if err != nil {
			return nil, err
		}
		e.Excluded = e.Excluded || list != text
		entries = append(entries, e)
	}
	if len(entries) == 0 {
		return nil, errors.New("the list names no host")
	}
	return entries, nil
}

var (
	aroundEquals = lazy.Regexp(`\s*=\s*`)
	comment      = lazy.Regexp(`#.*|//.*|(?s:/\*.*?\*/)`)
)

// eachLine calls parse with the words of each line that has any, and says where an error is.
func eachLine(path string, lines []string, parse func(words []string) error) error {
	text := comment().ReplaceAllStringFunc(strings.Join(lines, "\n"), func(c string) string {
		return " " + strings.Repeat("\n", strings.Count(c, "\n"))
	})
	for i, line := range strings.Split(text, "\n") {
		if words := strings.Fields(aroundEquals().ReplaceAllString(line, "=")); len(words) > 0 {
			if err := parse(words); err != nil {
				return fmt.Errorf("%s:%d: %w", path, i+1, err)
			}
		}
	}
	return nil
}

// ErrNoHost is the error of a file that has nothing but comments and blank lines.
var ErrNoHost = errors.New("names no host")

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
		err = fmt.Errorf("%s %w", path, ErrNoHost)
	}
	// A scheduler's file names a host once for each slot.
	mentions := map[Entry]int{}
	host := func(e Entry) Entry { return Entry{Name: strings.ToLower(e.Name), Relative: e.Relative} }
	for _, e := range entries {
		mentions[host(e)]++
	}
	for i, e := range entries {
		if e.Slots == 0 && mentions[host(e)] > 1 {
			entries[i].Slots = 1
		}
	}
	return entries, err
}

// HostfileKeys lists what may follow a host's name, as KEY=VALUE. A - in a key is a _.
var HostfileKeys = []struct {
	Names, Help string
	set         func(e *Entry, value string) error
}{
	{"slots cpu count", "how many ranks the host takes; 0 leaves it out", func(e *Entry, value string) (err error) {
		if value == "0" {
			e.Excluded = true
			return nil
		}
		e.Slots, err = Count(value, "slots", MaxLocal)
		return err
	}},
	{"max_slots slots_max max_cpu cpu_max max_count count_max", "how many it takes even with --oversubscribe", func(e *Entry, value string) (err error) {
		e.MaxSlots, err = Count(value, "slots", MaxLocal)
		return err
	}},
	{"port", "the port of its ssh server", func(e *Entry, value string) error {
		port, err := strconv.ParseUint(value, 10, 16)
		if err != nil || port == 0 {
			return fmt.Errorf("%.40q is not a port from 1 to 65535", value)
		}
		e.Port = int(port)
		return nil
	}},
	{"username user_name user", "the user to log in as", func(e *Entry, value string) error {
		if !validName().MatchString(value) {
			return fmt.Errorf("%.60q is not a user's name", value)
		}
		e.User = value
		return nil
	}},
	{"boards sockets sockets_per_board cores cores_per_socket", "accepted: each host describes its own hardware", func(*Entry, string) error { return nil }},
	{"ifhn", "accepted: a rank tries each of a peer's addresses, and -iface narrows them", func(*Entry, string) error { return nil }},
	{"binding", "refused: use --bind-to or a rankfile", func(*Entry, string) error {
		return errors.New("a hostfile cannot bind ranks; use --bind-to or a rankfile")
	}},
}

func (e *Entry) set(word string) error {
	name, value, _ := strings.Cut(word, "=")
	for _, key := range HostfileKeys {
		if slices.Contains(strings.Fields(key.Names), strings.ReplaceAll(strings.ToLower(name), "-", "_")) {
			return key.set(e, value)
		}
	}
	return fmt.Errorf("expected slots=N, max_slots=N, port=N or username=NAME, found %.60q", word)
}
