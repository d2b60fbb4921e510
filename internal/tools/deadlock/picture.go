package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// These keep a picture to a screen.
const (
	maxGroups = 16
	maxListed = 3
)

// Picture describes a thorough survey of a whole job, in lines that are indented and not ended.
func Picture(states []State, doubts []string) string {
	lines := describe(states)
	if ranks := cycle(states); ranks != nil {
		lines = append(lines, "The cycle, in which each waits for the next: "+chain(ranks))
	}
	lines = append(lines, section("Messages that nearly fit:", nearMisses(states))...)
	lines = append(lines, throttling(states)...)
	lines = append(lines, section("The job goes on, because:", doubts)...)
	return "  " + strings.Join(lines, "\n  ")
}

func throttling(states []State) []string {
	var ranks []int
	for rank := range states {
		if states[rank].Throttling {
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

// describe has a line for each set of ranks in one state. A rank joins those with the same peers
// or those with peers as far from themselves, whichever are more.
func describe(states []State) []string {
	var exact, relative, chosen folding
	texts := make([][2]string, len(states))
	for rank := range states {
		texts[rank] = [2]string{states[rank].text(named), states[rank].text(seenFrom(rank, len(states)))}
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
		return outline(states)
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

// outline folds ranks by their calls alone, and gives the first of each as an example.
func outline(states []State) []string {
	var calls folding
	for rank, s := range states {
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
		lines = append(lines, subject+": "+states[g.ranks[0]].text(named))
	}
	return cut(lines, maxGroups)
}

// naming words a peer that is a rank of the job.
type naming func(t Transfer) string

func named(t Transfer) string {
	if t.Local != t.Peer {
		return fmt.Sprintf("rank %d (%d in the communicator)", t.Peer, t.Local)
	}
	return fmt.Sprintf("rank %d", t.Peer)
}

// seenFrom counts round the job, so that both ends of a ring fold with the rest.
func seenFrom(rank, size int) naming {
	return func(t Transfer) string {
		distance := (t.Peer-rank+size+size/2)%size - size/2
		if distance == 0 {
			return "itself"
		}
		return fmt.Sprintf("rank%+d", distance)
	}
}

var phases = [...]string{
	Silent: "does not answer; it may be stopped", Starting: "has not finished MPI_Init", Running: "running", Moving: "running",
	Blocked: "waiting", Finalized: "has finalized", Exited: "has exited",
}

func (s *State) text(name naming) string {
	var waits []string
	for _, w := range s.Waits {
		text := w.Call
		if w.Where.Text != "" {
			text += " at " + w.Where.Text
		}
		if transfers := s.transfers(w.Transfers, name); transfers != "" {
			text += ", " + transfers
		}
		waits = append(waits, text)
	}
	if waits == nil {
		waits = []string{phases[s.Phase]}
	}
	slices.Sort(waits)
	text := strings.Join(cut(slices.Compact(waits), maxListed), "\n    another thread: ")
	if s.Phase == Moving && s.Waits != nil {
		text += "; it is still at work"
	}
	if pending := s.transfers(s.Pending, name); pending != "" {
		text += "\n    also pending: " + pending
	}
	return text
}

func (s *State) transfers(transfers []Transfer, name naming) string {
	var texts []string
	for _, t := range transfers {
		if text := s.transfer(t, name); text != "" && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return strings.Join(cut(texts, maxListed), "; ")
}

func (s *State) transfer(t Transfer, name naming) string {
	switch t.Kind {
	case Collective:
		return "a collective on " + s.Comms[t.Comm].Name
	case Send:
		return "a send to " + s.envelope(t, name)
	case Receive:
		return "a receive from " + s.envelope(t, name)
	default:
		return ""
	}
}

func (s *State) envelope(t Transfer, name naming) string {
	peer, tag := "any rank", "any tag"
	if t.Peer == Stranger {
		peer = fmt.Sprintf("its rank %d", t.Local)
	} else if t.Peer != Anyone {
		peer = name(t)
	}
	if t.Tag != AnyTag {
		tag = fmt.Sprintf("tag %d", t.Tag)
	}
	return fmt.Sprintf("%s with %s on %s", peer, tag, s.Comms[t.Comm].Name)
}
