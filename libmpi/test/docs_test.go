package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

var (
	fenced     = regexp.MustCompile("(?ms)^```([^\\n]*)\\n(.*?)^```$")
	fileName   = regexp.MustCompile(`title="([^"]+)"`)
	link       = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	inlineCode = regexp.MustCompile("(?m)`[^`\\n]+`|^    .*")
	heading    = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\d _-]`)
)

// pages returns the text of each page of the manual, by its path.
func pages(t *testing.T) map[string]string {
	texts := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(testenv.Root(t), pattern)) // the pattern is sound
		for _, path := range paths {
			texts[path] = string(read(t, path))
		}
	}
	return texts
}

func TestLinksOfTheManualLeadSomewhere(t *testing.T) {
	texts, linked := pages(t), map[string]bool{}
	for page, text := range texts {
		for _, m := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(fenced.ReplaceAllString(text, ""), ""), -1) {
			target := page
			if m[1] != "" {
				target = filepath.Join(filepath.Dir(page), m[1])
			}
			linked[target] = linked[target] || target != page
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == m[2]
			}
			if _, err := os.Stat(target); err != nil || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(texts[target], -1), isAnchor) {
				t.Errorf("%s has the broken link %s", page, m[0][1:])
			}
		}
	}
	for page := range texts {
		if !linked[page] && filepath.Base(page) != "README.md" {
			t.Errorf("no page links to %s", page)
		}
	}
}

// A fenced block with a title is a file of that name. In a block marked console, each line that starts with "$ "
// is a command, and the lines after it are all that it prints, in any order. There "..." stands for any text
// within a line, or for any other lines if it stands alone. A command may fail only if its output is shown.
// The commands of a page run in turn, in one folder.
func TestCommandsOfTheManualPrintWhatItShows(t *testing.T) {
	t.Parallel()
	for page, text := range pages(t) {
		if !strings.Contains(text, "```console") {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			for _, block := range fenced.FindAllStringSubmatch(text, -1) {
				if name := fileName.FindStringSubmatch(block[1]); name != nil {
					write(t, filepath.Join(dir, name[1]), block[2])
				}
				if block[1] == "console" {
					for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
						command, want, _ := strings.Cut(step, "\n")
						runShown(t, dir, command, want)
					}
				}
			}
		})
	}
}

func runShown(t *testing.T, dir, command, want string) {
	if strings.HasPrefix(command, "mpifort") {
		testenv.Program(t, "gfortran", "gfortran")
	}
	cmd := testenv.Command(t, "sh", "-c", command)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), "PATH="+filepath.Join(testenv.Prefix(t), "bin")+":"+os.Getenv("PATH"))
	out, err := cmd.CombinedOutput()
	if err != nil && want == "" || !printsLines(string(out), want) {
		t.Fatalf("%s gave %v, and printed:\n%s\nThe page shows:\n%s", command, err, out, want)
	}
}

func printsLines(out, want string) bool {
	lines := func(text string) []string { return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' }) }
	left := lines(out)
	for _, line := range lines(want) {
		if line == "..." {
			continue
		}
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(line), `\.\.\.`, ".*") + "$")
		i := slices.IndexFunc(left, pattern.MatchString)
		if i < 0 {
			return false
		}
		left = slices.Delete(left, i, i+1)
	}
	return len(left) == 0 || slices.Contains(lines(want), "...")
}
