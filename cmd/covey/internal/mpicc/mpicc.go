// Package mpicc is mpicc, mpicxx, mpifort and mpijavac: it runs a compiler with the flags that find Covey.
// It imports only the base.
package mpicc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/version"
)

// Language is what a wrapper compiles.
type Language struct {
	Name      string
	Variable  string // names another compiler
	Compiler  string
	header    string // a file that is installed only with the language's library
	remedy    string // what to do if that file is missing
	libraries []string
}

// The languages.
var (
	C       = Language{"C", "OMPI_CC", "cc", "mpi.h", "run make install", []string{"mpi_abi"}}
	CXX     = Language{"C++", "OMPI_CXX", "c++", C.header, C.remedy, C.libraries}
	Fortran = Language{"Fortran", "OMPI_FC", "gfortran", "mpif.h", "install gfortran and run make install", []string{"mpi_abi_fortran", "mpi_abi"}}
)

// mpiLibrary matches an argument that links an MPI library, such as -lmpi or /usr/lib/libmpich.so.
var mpiLibrary = lazy.Regexp(`^(-l|(.*/)?lib)mpi`)

// Main prints what args ask for, or replaces this process with the compiler.
func Main(args []string, language Language, prefix string) error {
	abi, args, err := chosenABI(args)
	if err != nil {
		return err
	}
	if abi != "standard" {
		prefix, language.libraries = filepath.Join(prefix, "lib", "covey", abi), []string{"mpi"}
	}
	include, lib := filepath.Join(prefix, "include"), filepath.Join(prefix, "lib")
	if _, err := os.Stat(filepath.Join(include, language.header)); err != nil {
		return fmt.Errorf("the %s library is not installed beside this program (%w); %s", language.Name, err, language.remedy)
	}
	compiler, err := compilerIn(language.Variable, language.Compiler)
	if err != nil {
		return err
	}
	compile := []string{"-I" + include}
	search := []string{"-L" + lib, "-Wl,-rpath", "-Wl," + lib}
	if abi != "standard" {
		// Unlike a RUNPATH, an RPATH also serves the libraries that the program links, which need MPI by other names.
		search = append(search, "-Wl,--disable-new-dtags")
	}
	var libraries []string
	for _, library := range language.libraries {
		libraries = append(libraries, "-l"+library)
	}
	answers := map[string][]string{
		"command": compiler, "compile": compile, "link": slices.Concat(search, libraries),
		"incdirs": {include}, "libdirs": {lib}, "libs": language.libraries,
	}

	show := false
	var rest []string
	for _, arg := range args {
		name, topic, _ := strings.Cut(arg, ":")
		switch {
		case !isShow(name):
			rest = append(rest, arg)
		case topic == "":
			show = true
		case topic == "version":
			_, err := fmt.Printf("%s: Covey %s (Language: %s)\n", filepath.Base(os.Args[0]), version.Number, language.Name)
			return err
		case answers[topic] == nil:
			return fmt.Errorf("%s: the topics are command, compile, link, incdirs, libdirs, libs and version", arg)
		default:
			return printWords(answers[topic])
		}
	}
	if !links(rest) && (len(rest) > 0 || !show) {
		search, libraries = nil, nil
	} else if abi == "standard" && slices.ContainsFunc(rest, mpiLibrary().MatchString) {
		// Another MPI would serve every call, and the linker would drop Covey's library, which is what reports the mixture.
		search = slices.Insert(search, 0, "-Wl,--no-as-needed")
	}
	// mpif.h has no interfaces, and gfortran would refuse a file that sends buffers of two types.
	gfortran := strings.Contains(strings.Join(compiler, " "), "gfortran")
	if gfortran {
		compiler = append(compiler, "-fallow-argument-mismatch")
	}
	command := slices.Concat(compiler, rest, compile, search, libraries)
	if abi != "standard" {
		// The flags of a library such as PETSc name the other MPI's folders, and Covey's must come before those.
		command = slices.Concat(compiler, compile, search, rest, libraries)
	}
	if show {
		return printWords(command)
	}
	path, err := exec.LookPath(command[0])
	if err != nil {
		return fmt.Errorf("%w; set %s to a %s compiler", err, language.Variable, language.Name)
	}
	if gfortran {
		if err := errors.Join(checkIntegers(command), checkBuffers(command)); err != nil {
			return err
		}
	}
	return syscall.Exec(path, command, os.Environ())
}

// compilerIn returns the command that an environment variable holds, or else the usual one.
func compilerIn(variable, usual string) ([]string, error) {
	compiler, err := param.SplitWords(cmp.Or(os.Getenv(variable), usual))
	if err != nil || len(compiler) == 0 {
		return nil, fmt.Errorf("%s=%q is not a command", variable, os.Getenv(variable))
	}
	return compiler, nil
}

func isShow(flag string) bool {
	return slices.Contains([]string{"-showme", "--showme", "-show", "--show"}, flag)
}

// chosenABI takes --abi NAME or --abi=NAME out of the arguments.
func chosenABI(args []string) (abi string, rest []string, err error) {
	abi = "standard"
	for i := 0; i < len(args); i++ {
		switch name, joined := strings.CutPrefix(args[i], "--abi="); {
		case joined:
			abi = name
		case args[i] != "--abi":
			rest = append(rest, args[i])
		case i+1 < len(args):
			i++
			abi = args[i]
		default:
			abi = ""
		}
	}
	abi = strings.ToLower(abi)
	if !slices.Contains([]string{"standard", "openmpi", "mpich"}, abi) {
		return "", nil, fmt.Errorf("--abi: %q is not one of standard, openmpi, mpich", abi)
	}
	return abi, rest, nil
}

// checkIntegers explains the error by which mpif.h refuses default INTEGERs of 8 bytes.
func checkIntegers(command []string) error {
	const flag = "-fdefault-integer-8"
	if !slices.Contains(command, flag) {
		return nil
	}
	args := slices.Concat(command[1:], []string{"-fsyntax-only", "-w"})
	out, err := exec.Command(command[0], args...).CombinedOutput()
	if err == nil || !strings.Contains(string(out), "mpif.h:") || !strings.Contains(string(out), "iand") {
		return nil
	}
	return fmt.Errorf("mpif.h cannot be used with %s, as the library takes INTEGERs of 4 bytes; "+
		"drop the flag, or give INTEGER(4) arguments to the module mpi or mpi_f08, which checks them", flag)
}

// links reports whether the compiler would link: it has an input, and no flag stops it earlier.
func links(args []string) bool {
	stops := []string{"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}
	return slices.ContainsFunc(args, func(arg string) bool {
		return arg == "-" || !strings.HasPrefix(arg, "-") || strings.HasPrefix(arg, "-l")
	}) &&
		!slices.ContainsFunc(args, func(arg string) bool { return slices.Contains(stops, arg) })
}

func printWords(words []string) error {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = quote(word)
	}
	_, err := fmt.Println(strings.Join(quoted, " "))
	return err
}

// quote protects a word from a shell. It uses double quotes, after the flag's own letters,
// because that is the only form that CMake reads.
func quote(word string) string {
	special := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-_./,=+:@%", r)
	}
	if word != "" && !strings.ContainsFunc(word, special) {
		return word
	}
	flag := ""
	for _, f := range []string{"-I", "-L", "-Wl,"} {
		if rest, ok := strings.CutPrefix(word, f); ok {
			flag, word = f, rest
			break
		}
	}
	return flag + `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace(word) + `"`
}
