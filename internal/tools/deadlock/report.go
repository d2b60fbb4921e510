package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// These keep a report to a screen.
const (
	maxGroups = 16
	maxListed = 3
)

// Report describes a full snapshot, with a Verdict's reasons if there are any. Its lines are
// indented, and the last has no newline.
func (job Snapshot) Report(reasons []string) string {
	lines := describe(job)
	if ranks := cycle(job); ranks != nil {
		lines = append(lines, "The cycle, in which each waits for the next: "+chain(ranks))
		if !slices.ContainsFunc(ranks, func(rank int) bool { return !job[rank].inBlockingSend() }) {
			lines = append(lines, "Each of them is in a send, which may wait for its receive, as a long one does. Use MPI_Sendrecv or MPI_Isend.")
		}
	}
	lines = append(lines, section("Messages that nearly fit:", nearMisses(job))...)
	lines = append(lines, throttling(job)...)
	lines = append(lines, section("The job goes on, because:", reasons)...)
	return "  " + strings.Join(lines, "\n  ")
}

// mayRelyOnBuffering reports whether a rank waits for anything but the program's receives and the end of the job.
func (job Snapshot) mayRelyOnBuffering() bool {
	for _, s := range job {
		for _, w := range s.Waits {
			receives := len(w.Entries) > 0 && !slices.ContainsFunc(w.Entries, func(e Entry) bool { return e.Kind != Receive })
			if !receives && !w.Fence {
				return true
			}
		}
	}
	return false
}

// inBlockingSend reports whether the rank's one waiter is in MPI_Send or mpi.Send, and not for want of credit.
func (s *State) inBlockingSend() bool {
	return len(s.Waits) == 1 && (s.Waits[0].Call == "MPI_Send" || s.Waits[0].Call == "mpi.Send") && !s.Throttling
}

func throttling(job Snapshot) []string {
	var ranks []int
	for rank := range job {
		if job[rank].Throttling {
			ranks = append(ranks, rank)
		}
	}
	if ranks == nil {
		return nil
	}
	return []string{"Short sends wait because of the unreceived messages on " + Ranks(ranks) +
		": receive them sooner, or raise pml_base_unexpected_limit."}
}

func section(title string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return []string{title + "\n    " + strings.Join(cut(lines, maxListed), "\n    ")}
}

// describe has a line for each set of ranks in one state. A rank can share a line with those that wait
// for the same peer ("from rank 0"), or with those that wait for a peer at the same distance ("from
// rank-1"). It joins the larger set.
func describe(job Snapshot) []string {
	var exact, relative, chosen rankGroups
	texts := make([][2]string, len(job))
	for rank := range job {
		texts[rank] = [2]string{job[rank].text(named), job[rank].text(seenFrom(rank, len(job)))}
		exact.add(rank, texts[rank][0])
		relative.add(rank, texts[rank][1])
	}
	for rank, text := range texts {
		if len(relative.byText[text[1]].ranks) > max(len(exact.byText[text[0]].ranks), 4) {
			text[0] = text[1]
		}
		chosen.add(rank, text[0])
	}
	if len(chosen.groups) > maxGroups {
		return outline(job)
	}
	var lines []string
	for _, g := range chosen.groups {
		if len(g.ranks) == 1 {
			g.text = texts[g.ranks[0]][0]
		}
		lines = append(lines, Ranks(g.ranks)+": "+g.text)
	}
	return lines
}

// outline is for a job with too many states. It groups ranks by their calls alone, and gives
// the first of each group as an example.
func outline(job Snapshot) []string {
	var calls rankGroups
	for rank, s := range job {
		text := fmt.Sprint(s.Phase)
		for _, w := range s.Waits {
			text += w.Call + w.Where.Text
		}
		calls.add(rank, text)
	}
	var lines []string
	for _, g := range calls.groups {
		subject := Ranks(g.ranks)
		if len(g.ranks) > 1 {
			subject += ", for example " + Ranks(g.ranks[:1])
		}
		lines = append(lines, subject+": "+job[g.ranks[0]].text(named))
	}
	return cut(lines, maxGroups)
}

// naming writes an entry's peer, which is a rank of the job.
type naming func(e Entry) string

func named(e Entry) string {
	if e.Local != e.Peer {
		return fmt.Sprintf("rank %d (%d in the communicator)", e.Peer, e.Local)
	}
	return fmt.Sprintf("rank %d", e.Peer)
}

// seenFrom names a peer by its distance. That wraps round the job, so both ends of a ring read like the rest.
func seenFrom(rank, size int) naming {
	return func(e Entry) string {
		distance := (e.Peer-rank+size+size/2)%size - size/2
		if distance == 0 {
			return "itself"
		}
		return fmt.Sprintf("rank%+d", distance)
	}
}

var phases = [...]string{
	Silent: "does not answer; it may be stopped", Starting: "has not finished MPI_Init", Running: "running", Busy: "running",
	Blocked: "waiting", Finalized: "has finalized", Exited: "has exited",
}

func (s *State) text(name naming) string {
	var waits []string
	for _, w := range s.Waits {
		text := w.Call
		if w.Where.Text != "" {
			text += " at " + w.Where.Text
		}
		if w.Spins {
			text += ", over and over"
		}
		if entries := s.entries(w.Entries, name); entries != "" {
			text += ", " + entries
		}
		waits = append(waits, text)
	}
	if s.OutsideMPI {
		waits = []string{"waiting outside MPI"}
	} else if waits == nil {
		waits = []string{phases[s.Phase]}
	}
	slices.Sort(waits)
	text := strings.Join(cut(slices.Compact(waits), maxListed), "\n    another thread: ")
	if s.Phase == Busy && s.Waits != nil {
		text += "; it is still at work"
	}
	for _, g := range cut(s.Goroutines, maxListed+2) {
		text += "\n    a goroutine: " + g
	}
	if pending := s.entries(s.Pending, name); pending != "" {
		text += "\n    also pending: " + pending
	}
	return text
}

func (s *State) entries(entries []Entry, name naming) string {
	var texts []string
	for _, e := range entries {
		if text := s.entry(e, name); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return strings.Join(cut(texts, maxListed), "; ")
}

func (s *State) entry(e Entry, name naming) string {
	switch e.Kind {
	case Collective:
		return "a collective on " + s.Comms[e.Comm].Name
	case Send:
		return "a send to " + s.envelope(e, name)
	case Receive:
		return "a receive from " + s.envelope(e, name)
	default:
		return ""
	}
}

func (s *State) envelope(e Entry, name naming) string {
	peer, tag := "any rank", "any tag"
	if e.Peer == OtherJob {
		peer = fmt.Sprintf("its rank %d", e.Local)
	} else if e.Peer != AnySource {
		peer = name(e)
	}
	if e.Tag != AnyTag {
		tag = fmt.Sprintf("tag %d", e.Tag)
	}
	return fmt.Sprintf("%s with %s on %s", peer, tag, s.Comms[e.Comm].Name)
}
