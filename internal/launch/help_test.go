package launch

import (
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func showsEveryFlag(t *testing.T, text string) {
	t.Helper()
	text = strings.Join(strings.Fields(text), " ")
	for _, f := range mainFlags {
		row := slices.Concat([]string{strings.Join(f.names, ", ")}, f.operands, strings.Fields(f.help))
		if want := strings.Join(row, " "); !strings.Contains(text, want) {
			t.Errorf("it lacks %q", want)
		}
	}
}

func TestHelpShowsEveryFlag(t *testing.T) { showsEveryFlag(t, usage()) }

func TestManualPageShowsEveryFlagAsItIsTyped(t *testing.T) {
	groff := testenv.Command(t, testenv.Program(t, "groff", "groff-base"), "-man", "-Tutf8", "-P-cbu", "-ww")
	groff.Stdin = strings.NewReader(Manual())
	page := testenv.Output(t, groff)
	if strings.Contains(page, "troff:") {
		t.Errorf("groff complains:\n%s", page)
	}
	showsEveryFlag(t, page)
}

func TestEveryFlagAndSuggestionIsOfferedAndAccepted(t *testing.T) {
	for _, f := range mainFlags {
		for _, name := range f.names {
			if got := Complete([]string{name}, nil).Words; !slices.Contains(got, name+"\t"+f.help) {
				t.Errorf("for %s it offers %q", name, got)
			}
		}
		for _, choice := range f.choices {
			if got := Complete([]string{f.names[0], ""}, nil).Words; !slices.Contains(got, choice) {
				t.Errorf("after %s it offers %q", f.names[0], got)
			}
			if _, err := parse([]string{f.names[0], choice, "program"}); err != nil {
				t.Error(err)
			}
		}
	}
}

func FuzzCompletionOnlyExtendsTheWord(f *testing.F) {
	for _, seed := range []string{"", "-", "--", "-- -", "--=", ": : -", "-q=1 -", "--mca=", "--mca plm ^s", "--mca=plm ssh,", "-genv a", "-z --stdin="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		for _, word := range Complete(args, Frameworks).Words {
			if !strings.HasPrefix(word, args[len(args)-1]) {
				t.Errorf("for %q it offers %q", line, word)
			}
		}
	})
}
