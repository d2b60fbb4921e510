package param_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
)

var (
	number = &param.Param{Name: "fruit_number", Type: param.Int, Default: "7"}
	size   = &param.Param{
		Name: "fruit_size", Type: param.Size, Default: "1k",
		Synonyms: []param.Synonym{{Name: "fruit_volume"}, {Name: "fruit_bulk", Deprecated: true}},
	}
	bounded = &param.Param{Name: "fruit_bounded", Type: param.Int, Default: "2", Min: 2, Max: 5}
	ripe    = &param.Param{Name: "fruit_ripe", Type: param.Bool, Default: "false"}
	colour  = &param.Param{Name: "fruit_colour", Type: param.Enum, Default: "red", Choices: []string{"red", "green"}}
	label   = &param.Param{Name: "fruit_label", Type: param.String}
	edible  = &param.Param{Name: "fruit_edible", Type: param.Bool, Default: "true", DefaultOnly: true}

	fruit = &param.Framework{Name: "fruit", Params: []*param.Param{number, size, bounded, ripe, colour, label, edible}}
)

func load(environ ...string) (*param.Registry, error) {
	return param.Load([]*param.Framework{param.Base, fruit}, environ)
}

func mustLoad(t *testing.T, environ ...string) *param.Registry {
	t.Helper()
	r, err := load(environ...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func write(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("error %v, want one with %q", err, part)
		}
	}
}

func TestValuesAreReadByType(t *testing.T) {
	for p, spellings := range map[*param.Param]map[string]string{
		number: {
			"12": "12", "-3": "-3", "010": "10", "0x1F": "31", "4k": "4096", "2M": "2097152", "8g": "8589934592",
			"0x10k": "16384", "\t5\t": "5", `"6"`: "6", "'6'": "6", "9223372036854775807": "9223372036854775807",
		},
		bounded: {"2": "2", "5": "5"},
		ripe: {
			"1": "true", "-2": "true", "TRUE": "true", "t": "true", "Enabled": "true", "yes": "true", "y": "true",
			"0": "false", "False": "false", "f": "false", "disabled": "false", "NO": "false", "n": "false",
		},
		colour: {"Green": "green", "1": "green", "0": "red"},
		label:  {"a = B # c": "a = B # c", `" padded "`: " padded ", "": ""},
	} {
		for text, want := range spellings {
			if got := mustLoad(t, param.EnvPrefix+p.Name+"="+text).Text(p); got != want {
				t.Errorf("%s=%s reads as %q, not %q", p.Name, text, got, want)
			}
		}
	}
}

func TestBadValueNamesTheParameterAndItsSource(t *testing.T) {
	for _, c := range []struct {
		param     *param.Param
		text, why string
	}{
		{number, "many", "whole number"}, {number, "", "whole number"}, {number, "1.5", "whole number"},
		{number, "4kk", "whole number"}, {number, "9223372036854775808", "64 bits"}, {number, "9999999999g", "64 bits"},
		{size, "-1", "negative"}, {bounded, "1", "from 2 to 5"}, {bounded, "6", "from 2 to 5"},
		{ripe, "maybe", "true or false"}, {colour, "blue", "red, green"}, {colour, "2", "from 0 to 1"},
	} {
		_, err := load(param.EnvPrefix + c.param.Name + "=" + c.text)
		wantError(t, err, c.param.Name, fmt.Sprintf("%q", c.text), "environment", c.why)
	}
	path := write(t, t.TempDir(), "p.conf", "\nfruit_volume = lots\n")
	_, err := load(param.EnvPrefix + "mca_base_param_files=" + path)
	wantError(t, err, "fruit_volume", path+":2")
}

func TestStrongestSourceWinsInEveryCombination(t *testing.T) {
	for present := range 1 << param.FromOverrideFile {
		dir := t.TempDir()
		environ := []string{"HOME=" + dir, param.EnvInstallPrefix + "=" + dir}
		want := param.FromDefault
		for origin := param.FromSystemFile; origin <= param.FromOverrideFile; origin++ {
			if present>>(origin-1)&1 == 1 {
				want, environ = origin, append(environ, set(t, dir, origin)...)
			}
		}
		got := mustLoad(t, environ...).Value(size)
		if got.Source.Origin != want || want != param.FromDefault && got.Number != int64(want) {
			t.Errorf("with the sources %06b the value is %+v", present, got)
		}
	}
}

// set has a source give fruit_size the number of its origin, and returns what that adds to the environment.
func set(t *testing.T, dir string, origin param.Origin) []string {
	line := fmt.Sprintf("fruit_size=%d", origin)
	switch origin {
	case param.FromSystemFile:
		write(t, dir, "etc/openmpi-mca-params.conf", line)
	case param.FromUserFile:
		write(t, dir, ".openmpi/mca-params.conf", line)
	case param.FromTuneFile:
		return []string{param.EnvPrefix + param.TuneFiles.Name + "=" + write(t, dir, "tune", line)}
	case param.FromEnvironment:
		return []string{param.EnvPrefix + line}
	case param.FromCommandLine: // under a synonym, or it would just replace the variable above
		return []string{fmt.Sprintf("%sfruit_volume=%d", param.EnvPrefix, origin), param.EnvCommandLine + "=fruit_volume"}
	default:
		write(t, dir, "etc/openmpi-mca-params-override.conf", line)
	}
	return nil
}

func TestListOfFilesReplacesTheUsualOnes(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, ".openmpi/mca-params.conf", "fruit_label = home")
	write(t, dir, "etc/openmpi-mca-params.conf", "fruit_label = system")
	first := write(t, dir, "first", "fruit_number = 1")
	second := write(t, dir, "second", "fruit_number = bad, but beaten\nfruit_size = 2")
	files := func(list string) []string {
		return []string{"HOME=" + dir, param.EnvInstallPrefix + "=" + dir, param.EnvPrefix + "mca_base_param_files=" + list}
	}
	for list, want := range map[string]string{
		first + "," + second: "1 2 ", first + ":" + second: "1 2 ", "none": "7 1024 ", "": "7 1024 home",
	} {
		r := mustLoad(t, files(list)...)
		if got := fmt.Sprintf("%d %d %s", r.Int(number), r.Int(size), r.Text(label)); got != want {
			t.Errorf("the files %q give %q, not %q", list, got, want)
		}
	}
	_, err := load(files(dir + "/absent")...)
	wantError(t, err, dir+"/absent")
}

func TestNoSourceChangesADefaultOnlyParameter(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, "etc/openmpi-mca-params-override.conf", "fruit_edible = 0")
	r := mustLoad(t, param.EnvInstallPrefix+"="+dir, param.EnvPrefix+"fruit_edible=no", param.EnvCommandLine+"=fruit_edible")
	if !r.Bool(edible) || r.Value(edible).Source.Origin != param.FromDefault {
		t.Errorf("it is %+v", r.Value(edible))
	}
	if len(r.Warnings) != 1 || !strings.Contains(r.Warnings[0], "cannot be changed") {
		t.Errorf("warnings %q", r.Warnings)
	}
}

func TestDoubtfulNamesGetOneWarning(t *testing.T) {
	for name, want := range map[string]struct {
		size    int
		warning string
	}{
		"fruit_volume":      {3, ""},
		"FRUIT_SIZE":        {3, ""},
		"fruit_bulk":        {3, "is deprecated; use fruit_size"},
		"fruit_sise":        {1024, "does not exist; did you mean fruit_size?"},
		"furit_size":        {1024, "does not exist; did you mean fruit_size?"},
		"btl_openib_warn_x": {1024, ""},
	} {
		r := mustLoad(t, param.EnvPrefix+name+"=3")
		var warnings []string
		if want.warning != "" {
			warnings = []string{"parameter " + name + ", from environment, " + want.warning}
		}
		if r.Int(size) != want.size || !slices.Equal(r.Warnings, warnings) {
			t.Errorf("%s gives %d and the warnings %q", name, r.Int(size), r.Warnings)
		}
	}
}

func TestNearestAllowsFewerSlipsInAShortWord(t *testing.T) {
	for word, want := range map[string]string{
		"tpc": "tcp", "tc": "tcp", "ucx": "", "slef": "self", "eagr_limt": "eager_limit", "egr_limt": "", "": "",
	} {
		if got := param.Nearest(word, []string{"self", "tcp", "eager_limit"}); got != want {
			t.Errorf("the nearest to %q is %q, not %q", word, got, want)
		}
	}
}

func TestLevelsHaveOpenMPIsNames(t *testing.T) {
	const want = "user/basic user/all tuner/basic tuner/detail dev/all"
	if got := fmt.Sprint(param.Level(1), param.Level(3), param.Level(4), param.Level(5), param.Level(9)); got != want {
		t.Error(got)
	}
}
