// Package guest gives tests an RDMA device or NFS mounts, in an emulated machine that has no network
// to the outside and sees this one's files read-only. Only tests import it.
package guest

import (
	"bytes"
	"debug/elf"
	_ "embed"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

//go:embed init.sh
var initScript []byte

var (
	//go:embed rdma.sh
	rdmaScript string
	//go:embed nfs.sh
	nfsScript string
)

// limit ends a hang. Emulation is many times slower than the machine that testenv.Limit is for.
const limit = testenv.Limit * 3 / 2

// Guest is a running machine.
type Guest struct {
	shared  string // the folder through which scripts and their results pass
	console io.Writer
	stopped chan struct{}
	scripts atomic.Int32
}

// Boot starts a guest with the Soft-RoCE devices of rdma.sh, which lasts as long as the test.
func Boot(t *testing.T) *Guest {
	testenv.Program(t, "rdma", "iproute2")
	if _, err := os.Stat("/etc/libibverbs.d/rxe.driver"); err != nil {
		testenv.Missing(t, "libibverbs has no driver for Soft-RoCE: install the package ibverbs-providers")
	}
	g := boot(t, "dummy", "crc32_generic", "rdma_rxe", "rdma_ucm") // rdma_rxe needs crc32_generic without saying so
	g.setUp(t, rdmaScript)
	return g
}

// BootNFS starts a guest that mounts its own NFS server, and lasts as long as the test. The file
// nfs.sh lists the mounts.
func BootNFS(t *testing.T) *Guest {
	tools := unpacked("nfs")
	if _, err := os.Stat(filepath.Join(tools, "usr", "sbin", "rpc.mountd")); err != nil {
		testenv.Missing(t, "the guest has no NFS server: .ci/run setup unpacks the packages nfs-kernel-server and rpcbind into %s", tools)
	}
	testenv.Program(t, "/sbin/mkfs.ext4", "e2fsprogs")
	g := boot(t, "nfsd", "nfsv3", "nfsv4", "loop", "crc32c_generic", "ext4")
	g.setUp(t, nfsScript, tools)
	return g
}

func (g *Guest) setUp(t *testing.T, script string, args ...string) {
	out, status := g.Run(t, append([]string{"sh", "-ec", script, "sh"}, args...)...)
	if status != 0 {
		t.Fatalf("setting up the guest ended with the status %d:\n%s\nIts console:\n%s", status, out, g.read("console"))
	}
}

// boot starts a guest that has loaded some modules of the kernel.
func boot(t *testing.T, modules ...string) *Guest {
	if runtime.GOARCH != "amd64" {
		t.Skip("the guest runs this machine's programs, and is amd64")
	}
	qemu := testenv.Program(t, "qemu-system-x86_64", "qemu-system-x86")
	root, version := findKernel(t)
	g := &Guest{shared: t.TempDir(), stopped: make(chan struct{})}
	cmd := exec.CommandContext(t.Context(), qemu, "-accel", "tcg", "-cpu", "Nehalem", "-smp", "2", "-m", "1536",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", filepath.Join(root, "boot", "vmlinuz-"+version), "-initrd", initramfs(t, root, version, modules),
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check cryptomgr.notests",
		"-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
		"-virtfs", "local,path="+strings.ReplaceAll(g.shared, ",", ",,")+",mount_tag=scripts,security_model=none")
	log, err := os.Create(filepath.Join(g.shared, "console"))
	must(t, err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	g.console, err = cmd.StdinPipe()
	must(t, err)
	must(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is QEMU's, and says nothing of the guest
		close(g.stopped)
	}()
	t.Cleanup(func() { <-g.stopped })
	g.await(t, "boot")
	return g
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// unpacked returns the folder into which a step of .ci/run unpacks its packages.
func unpacked(step string) string {
	cache, _ := os.UserCacheDir() // without one, nothing is found
	return filepath.Join(cache, "covey-ci", step)
}

// findKernel returns the tree into which .ci/run has unpacked Debian's kernel, and its version.
func findKernel(t *testing.T) (root, version string) {
	root = unpacked("kernel")
	indexes, _ := filepath.Glob(filepath.Join(root, "lib", "modules", "*", "modules.dep"))
	if len(indexes) == 0 {
		testenv.Missing(t, "the guest has no kernel: .ci/run kernel unpacks the package linux-image-amd64 into %s", root)
	}
	return root, filepath.Base(filepath.Dir(indexes[0]))
}

func staticBusybox(t *testing.T) string {
	path := testenv.Program(t, "busybox", "busybox-static")
	program, err := elf.Open(path)
	must(t, err)
	defer program.Close()
	if program.Section(".interp") != nil {
		testenv.Missing(t, "%s needs shared libraries: install the package busybox-static", path)
	}
	return path
}

// initramfs packs busybox, the init script, and the modules named in their order of loading.
func initramfs(t *testing.T, root, version string, modules []string) string {
	busybox := staticBusybox(t)
	args := append([]string{"--show-depends", "--config", os.DevNull, "-d", root, "-S", version, "-a", "virtio_pci", "9pnet_virtio", "9p"}, modules...)
	dir := t.TempDir()
	put := func(name string, content []byte, err error) {
		must(t, err)
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o755))
	}
	var loaded []string
	for _, word := range strings.Fields(testenv.Run(t, testenv.Program(t, "/sbin/modprobe", "kmod"), args...)) {
		if strings.HasSuffix(word, ".ko") && !slices.Contains(loaded, word) {
			loaded = append(loaded, word)
			content, err := os.ReadFile(word)
			put(fmt.Sprintf("modules/%02d-%s", len(loaded), filepath.Base(word)), content, err)
		}
	}
	content, err := os.ReadFile(busybox)
	put("bin/busybox", content, err)
	put("init", initScript, nil)
	archive := filepath.Join(t.TempDir(), "initramfs")
	testenv.Run(t, "sh", "-c", `cd "$1" && find . | "$2" cpio -o -H newc >"$3"`, "sh", dir, busybox, archive)
	return archive
}

// Run runs a command as root, and returns its output and error streams together, and its status.
// Several may run at once. The guest may not see changes to a file that it has read.
func (g *Guest) Run(t *testing.T, command ...string) (output string, status int) {
	t.Helper()
	script := "export OMPI_MCA_mca_base_param_files=none\nexec"
	for _, word := range command {
		script += " '" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	name := strconv.Itoa(int(g.scripts.Add(1)))
	must(t, os.WriteFile(filepath.Join(g.shared, name), []byte(script), 0o644))
	_, err := io.WriteString(g.console, name+"\n")
	must(t, err)
	status = g.await(t, name)
	return g.read(name + ".output"), status
}

// read returns "" for a file that the guest has not written.
func (g *Guest) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(g.shared, name))
	return string(bytes.TrimSpace(content))
}

func (g *Guest) await(t *testing.T, name string) int {
	t.Helper()
	for deadline := time.After(limit); ; {
		if status, err := strconv.Atoi(g.read(name + ".status")); err == nil {
			return status
		}
		select {
		case <-time.After(20 * time.Millisecond):
			continue
		case <-g.stopped:
		case <-deadline:
		}
		t.Fatalf("the guest has stopped or hangs:\n%s\nIts console:\n%s", g.read(name+".output"), g.read("console"))
	}
}
