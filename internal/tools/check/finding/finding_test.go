package finding

import (
	"fmt"
	"strings"
	"testing"
)

func between(sender, receiver int, at string) Finding {
	return Finding{"Wrong", []Party{{[]int{sender}, at, "sends"}, {[]int{receiver}, "", "receives"}}, Mistake}
}

func TestRepeatsFoldIntoOne(t *testing.T) {
	var l Set
	if !l.Add(between(2, 3, "b")) || !l.Add(between(0, 1, "a")) || !l.Add(between(1, 3, "b")) || l.Add(between(2, 3, "b")) {
		t.Error("only a repeat leaves the set unchanged")
	}
	const want = `the check found 2 mistakes

Wrong:
  rank 0: a sends
  rank 1: a call receives

Wrong:
  ranks 1-2: b sends
  rank 3: a call receives`
	if got := l.String(); got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestSetIsBounded(t *testing.T) {
	var l Set
	changes := 0
	for i := range 3 * limit {
		if l.Add(between(0, 1, fmt.Sprint(i))) {
			changes++
		}
	}
	// One past the limit tells mpirun that there are more.
	if got := l.String(); changes != limit+1 || strings.Count(got, "Wrong") != limit || !strings.Contains(got, "more than 100") {
		t.Errorf("%d changed the set:\n%s", changes, got)
	}
}

func TestOnlyMistakesFailAJob(t *testing.T) {
	var l Set
	for i := range 2 * limit {
		l.Add(Finding{Problem: fmt.Sprint(i), Severity: Warning})
	}
	l.Add(Finding{Problem: "Odd", Severity: Note})
	if status, err := l.Amend(0, nil); status != 0 || !strings.Contains(fmt.Sprint(err), "\n\nNote. Odd:") {
		t.Errorf("status %d, with %v", status, err)
	}
	l.Add(between(0, 1, "a"))
	if status, err := l.Amend(0, nil); status != 1 || !strings.Contains(fmt.Sprint(err), "warnings and 1 note\n\nWrong:") {
		t.Errorf("status %d, with %v", status, err)
	}
}
