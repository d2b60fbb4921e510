package pmi

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
)

// The tests of cmd/covey run against Hydra and Slurm. These cover what those never provoke.

// converse returns a client whose launcher answers each line as it likes, or hangs up.
func converse(t *testing.T, answer func(request string) (reply string, ok bool)) *pmi1 {
	near, far := net.Pipe()
	t.Cleanup(func() { near.Close() })
	go func() {
		defer far.Close()
		for lines := bufio.NewScanner(far); lines.Scan(); {
			reply, ok := answer(lines.Text())
			if !ok {
				return
			}
			_, _ = io.WriteString(far, reply+"\n") // the client may have hung up
		}
	}()
	return newPMI1(near, 3, 4)
}

func FuzzValuesOfAnyLengthFitALauncherLine(f *testing.F) {
	for _, seed := range []string{"", "a b;c=d\n", strings.Repeat("x", pieceSize), strings.Repeat("\xff", 5000)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		values := map[string]string{}
		p := converse(t, func(request string) (string, bool) {
			words := strings.Fields(request)
			if len(request) >= 1024 || strings.Contains(request, ";") || words[0] == "cmd=put" && len(words) != 4 {
				return "", false
			}
			if words[0] == "cmd=put" {
				values[words[2]] = words[3]
				return "cmd=put_result rc=0", true
			}
			if values[words[2]] == "" {
				return "cmd=get_result rc=-1 msg=key_not_found", true
			}
			return "cmd=get_result rc=0 " + values[words[2]], true
		})
		succeed(t, p.Put("key", value))
		if got := must(p.Get(3, "key")) + must(p.Get(2, "key")); got != value {
			t.Errorf("put %q and got %q", value, got)
		}
	})
}

func FuzzAnyReplyEndsARequest(f *testing.F) {
	for _, seed := range []string{"", "cmd=get_result", "cmd=get_result value=m!", "cmd=get_result value=mAA", "cmd=barrier_out", "==="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, reply string) {
		replies := 0
		p := converse(t, func(string) (string, bool) {
			replies++
			return fmt.Sprint(strings.ReplaceAll(reply, "\n", " "), "\ncmd=other"), replies < 2
		})
		if value, err := p.Get(0, "key"); err == nil && value != "" && !strings.Contains(reply, "value=") {
			t.Errorf("%q gave the value %q", reply, value)
		}
	})
}
