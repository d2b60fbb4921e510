package daemon

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// stop sends the ranks and their children SIGTERM, and SIGKILL to what is left after the grace period.
func (j *job) stop(s Stop) {
	if s.Orphaned {
		j.output.discard()
	}
	j.output.stop()
	for _, h := range j.holders {
		h.send(cutDrain{})
	}
	if s.Kill {
		j.kill()
		return
	}
	if j.terminated {
		return
	}
	j.terminated = true
	for _, id := range j.otherGroups() {
		group := &process{pid: id, exited: true}
		_ = group.armKillPipe() // without descriptors, it is killed only if its parent has gone
		j.groups = append(j.groups, group)
		terminate(id)
	}
	for _, p := range j.processes {
		if p.running() {
			terminate(p.pid)
		}
	}
	j.after(j.setup.Grace, j.kill)
}

// terminate also resumes the process group, since a stopped process would not run its handler.
func terminate(group int) {
	_ = syscall.Kill(-group, syscall.SIGTERM) // it may have ended just now
	_ = syscall.Kill(-group, syscall.SIGCONT)
}

func (j *job) kill() {
	j.killed = true
	for _, group := range j.groups {
		group.kill()
	}
}

// inGrace reports whether the job is ending, and a process of it still has time to finish.
func (j *job) inGrace() bool {
	return (j.failed || j.terminated) && !j.killed && slices.ContainsFunc(j.groups, (*process).running)
}

// otherGroups returns the process groups that the ranks' descendants have made in the daemon's
// session, as timeout(1) and a shell with job control do.
func (j *job) otherGroups() (groups []int) {
	type descendant struct{ pid, group int }
	children := map[int][]descendant{}
	ownSession, _ := unix.Getsid(0)                // a process may always ask for its own
	paths, _ := filepath.Glob("/proc/[0-9]*/stat") // the pattern is valid
	for _, path := range paths {
		stat, _ := os.ReadFile(path) // it is empty if the process has ended
		var d descendant
		var state string
		var parent, session int
		_, _ = fmt.Sscan(string(stat), &d.pid)
		_, err := fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent, &d.group, &session)
		if err == nil && session == ownSession {
			children[parent] = append(children[parent], d)
		}
	}
	known := map[int]bool{unix.Getpgrp(): true}
	var found []descendant
	for _, p := range j.processes {
		known[p.pid] = true
		if !p.exited {
			found = append(found, children[p.pid]...)
		}
	}
	for i := 0; i < len(found); i++ {
		d := found[i]
		found = append(found, children[d.pid]...)
		if !known[d.group] && d.group == d.pid {
			known[d.group] = true
			groups = append(groups, d.group)
		}
	}
	return groups
}

// close ends the job's business on this host. What the ranks left running is killed if the job was stopped.
func (j *job) close(stopped bool) {
	j.server.Close()
	for _, folder := range j.unpacked {
		os.RemoveAll(folder)
	}
	for _, group := range j.groups {
		if stopped || j.failed {
			group.kill()
		} else {
			group.detach()
		}
	}
	for _, h := range j.holders {
		h.close(!stopped && !j.failed)
	}
}
