package launch

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/launch/daemon"
)

// program returns an app as daemons need it. A Go package is built here, and travels to them.
func (o *options) program(a *app) (p daemon.App, err error) {
	p = daemon.App{Argv: a.argv, Path: absolute(a.path...), Edits: slices.Concat(o.edits, a.edits)}
	if a.dir != "" {
		p.Dir = absolute(a.dir)[0]
	}
	p.Env = o.resolve(a.exports)
	target, built := goPackage(a)
	if !built && a.buildFlags != nil {
		return p, fmt.Errorf("%s is for building a Go package, and %s is not one", a.buildFlags[0], a.argv[0])
	}
	switch {
	case a.image != nil:
		p.ImageName, p.Image = a.imageName, a.image
	case built && !o.dryRun:
		p.ImageName, p.Image, err = build(target, a.buildFlags)
	case a.preload && !o.dryRun:
		p.ImageName, p.Image, err = readProgram(a)
	}
	return p, err
}

// readProgram reads an app's executable, for --preload-binary.
func readProgram(a *app) (name string, image []byte, err error) {
	path, err := exec.LookPath(a.argv[0])
	if err != nil {
		path = a.argv[0]
	}
	image, err = os.ReadFile(path)
	if err != nil {
		return "", nil, fmt.Errorf("--preload-binary: %w", err)
	}
	return filepath.Base(path), image, nil
}

// programsFor returns the programs of a host. mpirun's own runs a preloaded one from where it lies.
func (h *head) programsFor(host int) []daemon.App {
	programs := slices.Clone(h.programs)
	for i, a := range h.apps {
		if host != 0 || !a.preload {
			continue
		}
		if _, built := goPackage(a); !built {
			programs[i].Image = nil
		}
	}
	return programs
}

// readFiles reads the files of --preload-files.
func (o *options) readFiles() (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, path := range o.preloadFiles {
		files[filepath.Base(path)], err = os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("--preload-files: %w", err)
		}
	}
	return files, nil
}

// goPackage returns an app's name as go build takes it, if it is a folder, a Go file or an import
// path, and no executable has that name.
func goPackage(a *app) (target string, ok bool) {
	name := a.argv[0]
	if info, err := os.Stat(name); err == nil {
		target, ok = absolute(name)[0], info.IsDir() || strings.HasSuffix(name, ".go")
	} else {
		host, _, hasPath := strings.Cut(name, "/")
		target, ok = name, hasPath && strings.Index(host, ".") > 0 && host[0] != '-' && host != ".."
	}
	executable := func(path string) bool {
		_, err := exec.LookPath(path)
		return err == nil
	}
	inDir := name
	if a.dir != "" && !filepath.IsAbs(name) {
		inDir = absolute(filepath.Join(a.dir, name))[0] // with no slash in it, it would be looked for on the path
	}
	return target, ok && !executable(name) && !executable(inDir)
}

// buildFlag makes a flag that goes to go build as it is.
func buildFlag(form, help string) flag {
	name := strings.Fields(form)[0]
	return newFlag(form, help, func(o *options, operands []string) error {
		o.app().buildFlags = append(o.app().buildFlags, strings.Join(append([]string{name}, operands...), "="))
		return nil
	})
}

func build(target string, flags []string) (name string, image []byte, err error) {
	folder, err := os.MkdirTemp("", "covey-build-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(folder)
	// Given a folder to write to, go build names the executable and refuses a library.
	command := exec.Command("go", slices.Concat([]string{"build"}, flags, []string{"-o", folder + "/", target})...)
	if info, err := os.Stat(target); err == nil && info.IsDir() {
		command.Dir, command.Args[len(command.Args)-1] = target, "." // it may be in a module of its own
	}
	command.Stdout, command.Stderr = stderr, stderr
	if err := command.Run(); err != nil {
		return "", nil, fmt.Errorf("cannot build the Go package %s: %w", target, err)
	}
	built, err := os.ReadDir(folder)
	if err != nil || len(built) != 1 {
		return "", nil, fmt.Errorf("%s is not one Go program", target)
	}
	image, err = os.ReadFile(filepath.Join(folder, built[0].Name()))
	return built[0].Name(), image, err
}
