package param

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Variables that carry parameters to a rank.
const (
	// EnvPrefix goes before a parameter's name in the environment.
	EnvPrefix = "OMPI_MCA_"
	// EnvCommandLine lists the parameters in the environment that came from mpirun's arguments.
	EnvCommandLine = "COVEY_MCA_COMMAND_LINE"
	// EnvInstallPrefix names the installation whose etc folder holds the system's files.
	EnvInstallPrefix = "COVEY_PREFIX"
)

// Origin is a kind of source. A greater one takes precedence.
type Origin int

// The origins, weakest first.
const (
	FromDefault Origin = iota
	FromSystemFile
	FromUserFile
	FromTuneFile
	FromEnvironment
	FromCommandLine
	FromOverrideFile
)

// Source says where a value was set.
type Source struct {
	Origin Origin
	Path   string // of a file
	Line   int
}

func (s Source) String() string {
	switch s.Origin {
	case FromDefault:
		return "default"
	case FromEnvironment:
		return "environment"
	case FromCommandLine:
		return "command line"
	default:
		return fmt.Sprintf("file (%s:%d)", s.Path, s.Line)
	}
}

// setting is a name and a value as a source gave them.
type setting struct {
	name, text string
	source     Source
}

var (
	paramFiles = &Param{
		Name: "mca_base_param_files", Type: String, Level: UserDetail,
		Synonyms: []Synonym{{Name: "mca_param_files", Deprecated: true}},
		Help: "Parameter files to read in place of the user's and the system's, strongest first, " +
			"or none to read no file. Only the environment and the command line can set it.",
	}

	// TuneFiles is the parameter that carries mpirun's --tune flag.
	TuneFiles = &Param{
		Name: "mca_base_envar_file_prefix", Type: String, Level: UserAll, Synonyms: []Synonym{{Name: "mca_base_param_file_prefix"}},
		Help: "Tune files to read, strongest first; mpirun --tune sets it.",
	}

	envList = &Param{
		Name: "mca_base_env_list", Type: String, Level: UserAll,
		Help: "Variables for mpirun to give the ranks, as with -x: A=1;B sets A and passes B.",
	}
	envListDelimiter = &Param{
		Name: "mca_base_env_list_delimiter", Type: String, Default: ";", Level: UserAll,
		Help: "What separates the items of mca_base_env_list.",
	}

	// ComponentPath says where the components that are written in C are.
	ComponentPath = &Param{
		Name: "mca_base_component_path", Type: String, Level: UserDetail, Synonyms: []Synonym{{Name: "mca_component_path", Deprecated: true}},
		Help: "Folders, separated by colons, to search for mca_btl_NAME.so and mca_mtl_NAME.so before the installation's lib/covey.",
	}

	// Base holds the parameters of the parameter system itself.
	Base = &Framework{Name: "mca", Params: []*Param{paramFiles, TuneFiles, envList, envListDelimiter, ComponentPath}}
)

// Getenv returns the last value of name in a list of NAME=VALUE strings.
func Getenv(environ []string, name string) string {
	for _, entry := range slices.Backward(environ) {
		if key, value, _ := strings.Cut(entry, "="); key == name {
			return value
		}
	}
	return ""
}

// gather returns every setting that environ gives or points to, weakest first, and the
// variables that tune files export.
func gather(environ []string) (settings []setting, exports []string, err error) {
	direct := fromEnvironment(environ)
	for _, file := range filesFor(environ, direct) {
		content, err := readFile(file.Source)
		if errors.Is(err, fs.ErrNotExist) && !file.named {
			continue
		}
		if err != nil {
			return nil, nil, err
		}
		settings = append(settings, content.settings...)
		exports = append(exports, content.exports...)
	}
	settings = append(settings, direct...)
	slices.SortStableFunc(settings, func(a, b setting) int { return int(a.source.Origin - b.source.Origin) })
	return settings, exports, nil
}

func fromEnvironment(environ []string) []setting {
	given := List(Getenv(environ, EnvCommandLine))
	var settings []setting
	for _, entry := range environ {
		key, text, _ := strings.Cut(entry, "=")
		name, ok := strings.CutPrefix(key, EnvPrefix)
		if !ok {
			continue
		}
		origin := FromEnvironment
		if slices.Contains(given, name) {
			origin = FromCommandLine
		}
		settings = append(settings, setting{strings.ToLower(name), unquote(text), Source{Origin: origin}})
	}
	return settings
}

type paramFile struct {
	Source
	named bool // the user asked for it, so it must exist
}

// filesFor lists the files to read, weakest first within each origin.
func filesFor(environ []string, direct []setting) []paramFile {
	var files []paramFile
	add := func(origin Origin, list string) {
		for _, path := range slices.Backward(List(list)) {
			files = append(files, paramFile{Source{Origin: origin, Path: path}, true})
		}
	}
	addDefault := func(origin Origin, root, path string) {
		if root != "" {
			files = append(files, paramFile{Source: Source{Origin: origin, Path: filepath.Join(root, path)}})
		}
	}
	add(FromTuneFile, textOf(direct, TuneFiles))
	prefix := Getenv(environ, EnvInstallPrefix)
	switch list := textOf(direct, paramFiles); strings.ToLower(list) {
	case "none":
		return files
	case "":
		addDefault(FromSystemFile, prefix, "etc/openmpi-mca-params.conf")
		// In a container or after su, HOME may be closed to this user, or be no folder.
		if home := Getenv(environ, "HOME"); visible(filepath.Join(home, ".openmpi")) {
			addDefault(FromUserFile, home, ".openmpi/mca-params.conf")
		}
	default:
		add(FromUserFile, strings.ReplaceAll(list, ":", ","))
	}
	addDefault(FromOverrideFile, prefix, "etc/openmpi-mca-params-override.conf")
	return files
}

func visible(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Peek returns the strongest setting of a String that decides which frameworks Load is given. It
// returns "" if a file cannot be read, which Load then reports.
func Peek(environ []string, p *Param) string {
	settings, _, _ := gather(environ)
	return textOf(settings, p)
}

// textOf returns the strongest setting of p, before there is a registry to ask.
func textOf(settings []setting, p *Param) string {
	var best setting
	for _, s := range settings {
		matches := s.name == p.Name || slices.ContainsFunc(p.Synonyms, func(y Synonym) bool { return y.Name == s.name })
		if matches && s.source.Origin >= best.source.Origin {
			best = s
		}
	}
	return best.text
}
