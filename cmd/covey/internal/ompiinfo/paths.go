package ompiinfo

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
)

// folders gives Open MPI's names for the folders of an installation, and where ours are.
var folders = [][2]string{
	{"prefix", ""}, {"exec_prefix", ""}, {"bindir", "bin"}, {"libdir", "lib"}, {"incdir", "include"}, {"mandir", "share/man"},
	{"pkglibdir", "lib/covey"}, {"datarootdir", "share"}, {"datadir", "share"}, {"sysconfdir", "etc"},
}

func showPaths(p printer, prefix, wanted string) error {
	var names []string
	found := false
	for _, folder := range folders {
		name := folder[0]
		names = append(names, name)
		if wanted == name || wanted == "all" {
			found = true
			p.field(strings.ToUpper(name[:1])+name[1:], "path:"+name, filepath.Join(prefix, folder[1]))
		}
	}
	if !found {
		return fmt.Errorf("--path: %q is not all or one of %s", wanted, strings.Join(names, ", "))
	}
	return nil
}

// showArchitecture names it as configure does.
func showArchitecture(p printer) {
	name, known := map[string]string{"amd64": "x86_64-pc", "386": "i686-pc", "arm64": "aarch64-unknown"}[runtime.GOARCH]
	if !known {
		name = runtime.GOARCH + "-unknown"
	}
	p.field("Configured architecture", "config:arch", name+"-linux-gnu")
}
