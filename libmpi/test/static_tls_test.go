package test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// tlsLibrary builds a library with a thread-local array, which starts with 7.
func tlsLibrary(t *testing.T, size int, flags ...string) string {
	source := write(t, t.TempDir()+"/tls.c", fmt.Sprintf("__thread char data[%d] = {7};\nchar first(void) { return data[0]; }\n", size))
	return compileFor(t, testenv.Peer{}, source, append(flags, "-shared", "-fPIC")...)
}

func TestAProcessWithMuchStaticTLSRunsUnderMpirunAsItDoesAlone(t *testing.T) {
	t.Parallel()
	library := tlsLibrary(t, 1<<20, "-ftls-model=initial-exec")
	script := write(t, t.TempDir()+"/script", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$GLIBC_TUNABLES\"\n")
	testenv.Run(t, "chmod", "+x", script)
	const tunables = "glibc.rtld.optional_static_tls=0x400"
	for want, command := range map[string][]string{
		"[][a b][" + tunables + "]": {script, "", "a b"},
		"cat\n":                     {"cat", "/proc/self/comm"},
	} {
		args := append([]string{"-n", "1", "-x", "LD_PRELOAD=" + library, "-x", "GLIBC_TUNABLES=" + tunables}, command...)
		if out := testenv.Run(t, tool(t, "mpirun"), args...); out != want {
			t.Errorf("%q printed %q, not %q", command, out, want)
		}
	}

	// Here only the program's own code needs the library's array to be static.
	source := write(t, t.TempDir()+"/user.c", "extern __thread char data[];\nint main(void) { return data[0] - 7; }\n")
	quiet(t, "-n", "1", compileFor(t, testenv.Peer{}, source, tlsLibrary(t, 1<<20)))

	testenv.EachPeer(t, func(t *testing.T, peer testenv.Peer) {
		actual, _ := filepath.EvalSymlinks(peer.Library)
		pinned := compileFor(t, peer, helloSource, "-Wl,--no-as-needed,--disable-new-dtags,-rpath,"+filepath.Dir(actual), library, peer.Library)
		greets(t, "sh", "-c", "true && "+pinned)
	})
}

func TestASanitizedProgramWithManyTLSModulesRunsUnderMpirun(t *testing.T) {
	t.Parallel()
	const atStart, later = 20, 25
	library, folder := string(read(t, tlsLibrary(t, 8))), t.TempDir()
	flags := []string{"-fsanitize=address", "-Wl,--no-as-needed"}
	args := []string{"-n", "1", "-x", "ASAN_OPTIONS=detect_leaks=0", ""}
	for i := range atStart + later {
		if path := write(t, fmt.Sprintf("%s/%d.so", folder, i), library); i < atStart {
			flags = append(flags, path)
		} else {
			args = append(args, path)
		}
	}
	args[4] = compileFor(t, testenv.Peer{}, write(t, folder+"/open.c", `#include <dlfcn.h>
int main(int argc, char **argv) {
    while (*++argv)
        if (((char (*)(void))dlsym(dlopen(*argv, RTLD_NOW), "first"))() != 7) return 1;
}
`), flags...)
	quiet(t, args...)
}
