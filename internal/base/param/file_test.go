package param_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/covey-mpi/covey/internal/base/param"
)

func loadFile(t *testing.T, content string) (*param.Registry, error) {
	return load(param.EnvPrefix + param.TuneFiles.Name + "=" + write(t, t.TempDir(), "p.conf", content))
}

func TestFileReadsAlikeHoweverItWasSaved(t *testing.T) {
	const clean = "fruit_number = 3\nfruit_label = 'a # b'\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean":            clean,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":              "\ufeff" + clean,
		"UTF-16":           utf16,
		"no last newline":  strings.TrimSpace(clean),
		"tabs":             "\tfruit_number\t=\t3\t\nfruit_label=\"a # b\"",
		"no-break spaces":  "fruit_number\u00a0=\u00a03\nfruit_label = 'a # b'",
		"capitals":         "FRUIT_NUMBER = 3\nFruit_Label = 'a # b'",
		"comments":         "# caf\xe9\n\n  # x = y\nfruit_number = 3 # three\nfruit_label = 'a # b' # why\n\n",
		"the last of two":  "fruit_number = 1\n" + clean,
		"as mpirun's args": "--mca fruit_number 3 -mca fruit_label 'a # b' # why\n",
	} {
		r, err := loadFile(t, content)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if r.Int(number) != 3 || r.Text(label) != "a # b" || len(r.Warnings) > 0 {
			t.Errorf("%s: %d and %q, with the warnings %q", name, r.Int(number), r.Text(label), r.Warnings)
		}
	}
}

func TestTuneFileExportsVariables(t *testing.T) {
	r, err := loadFile(t, "-x A=1 -x B\n-x 'C=d e'")
	if err != nil || !slices.Equal(r.Exports, []string{"A=1", "B", "C=d e"}) {
		t.Errorf("%+v, %v", r, err)
	}
}

func TestBadLineIsNamed(t *testing.T) {
	for _, line := range []string{"fruit_number 3", "= 3", "fruit number = 3", "--mca fruit_number", "-x 'open", "--np 4", "\x00\x01"} {
		_, err := loadFile(t, "# first\r\n"+line)
		wantError(t, err, "p.conf:2:")
	}
}

func TestWhatIsNoParameterFileIsRefused(t *testing.T) {
	_, err := loadFile(t, strings.Repeat("#\n", 1<<19+1))
	wantError(t, err, "1 MiB")
	_, err = load(param.EnvPrefix + "mca_base_param_files=" + t.TempDir())
	wantError(t, err, "is a directory")
}

func TestHomeThatCannotBeEnteredHasNoFile(t *testing.T) {
	closed := filepath.Join(t.TempDir(), "closed")
	if err := os.Mkdir(closed, 0); err != nil {
		t.Fatal(err)
	}
	for _, home := range []string{closed, os.DevNull} {
		if _, err := load("HOME=" + home); err != nil {
			t.Error(err)
		}
	}
}
