package launch

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// This file has what flags do with values that need more than a line.

func (o *options) bindTo(v string) error {
	o.bound = true
	return o.policy.BindTo(v)
}

func (o *options) mapBy(v string) error {
	o.mapped = o.mapped || !strings.HasPrefix(v, ":")
	return o.policy.MapBy(v)
}

func (o *options) setPerHost(v string) (err error) {
	o.mapped = true
	o.policy.PerHost, err = mapping.Count(v, "ranks", mapping.MaxLocal)
	return err
}

func (o *options) export(v string, toAll bool) error {
	switch {
	case v == "" || v[0] == '=':
		return fmt.Errorf("%q is not NAME or NAME=VALUE", v)
	case toAll:
		o.exports = append(o.exports, v)
	default:
		o.app().exports = append(o.app().exports, v)
	}
	return nil
}

func (o *options) exportList(v string, toAll bool) (err error) {
	o.passing = passNamed
	for _, name := range param.List(v) {
		err = errors.Join(err, o.export(name, toAll))
	}
	return err
}

// edit takes the first program's edits for all, as -x does.
func (o *options) edit(e daemon.Edit) error {
	switch {
	case e.Name == "" || strings.ContainsAny(e.Name, "= "):
		return fmt.Errorf("%q is not a variable's name", e.Name)
	case len(o.apps) == 1:
		o.edits = append(o.edits, e)
	default:
		o.app().edits = append(o.app().edits, e)
	}
	return nil
}

func (o *options) unset(name string) error { return o.edit(daemon.Edit{Name: name}) }

var nameAndSeparator = lazy.Regexp(`^(.+)\[(.)\]$`)

func (o *options) extend(name, before, after string) error {
	parts := nameAndSeparator().FindStringSubmatch(name)
	if parts == nil {
		return fmt.Errorf("%q is not a name and a separator, such as PATH[:]", name)
	}
	return o.edit(daemon.Edit{Name: parts[1], Separator: parts[2], Before: before, After: after})
}

func (o *options) setParam(given, value string) error {
	name := strings.ToLower(given)
	if name == "" || strings.ContainsAny(name, "=,") {
		return fmt.Errorf("%q is not a parameter's name; write --mca NAME VALUE", given)
	}
	if earlier, ok := o.params[name]; ok && earlier != value {
		return fmt.Errorf("%s is given two values, %q and %q", name, earlier, value)
	}
	o.params[name] = value
	return nil
}

func (o *options) addTuneFiles(v string) {
	o.params[param.TuneFiles.Name] = strings.TrimPrefix(o.params[param.TuneFiles.Name]+","+v, ",")
}

func (o *options) setReader(v string) error {
	rank, err := strconv.Atoi(v)
	switch {
	case strings.EqualFold(v, "none"):
		o.reader = daemon.NoRank
	case strings.EqualFold(v, "all"):
		o.reader = daemon.AllRanks
	case err != nil || rank < 0:
		return fmt.Errorf("%q is not a rank, all or none", v)
	default:
		o.reader = rank
	}
	return nil
}

// setTimeout takes 0, or MPICH's -1, for none, and Open MPI's [[[DAYS:]HOURS:]MINUTES:]SECONDS.
func (o *options) setTimeout(v string) error {
	bad, total := fmt.Errorf("%q is not a number of seconds", v), int64(0)
	fields, units := strings.Split(v, ":"), []int64{1, 60, 3600, 86400}
	slices.Reverse(fields)
	for i, field := range fields {
		n, err := strconv.ParseInt(field, 10, 32)
		if err != nil || n < 0 && v != "-1" || i == len(units) {
			return bad
		}
		total += n * units[i]
	}
	o.timeout = int(min(total, 1<<31-1))
	return nil
}

func (o *options) setUniverseSize(v string) (err error) {
	if v != "SYSTEM" && v != "INFINITE" {
		o.universeSize, err = mapping.Count(v, "ranks", mapping.MaxRanks)
	}
	return err
}

func (o *options) setGPUs(v string) (err error) {
	switch v {
	case "AUTO":
	case "0":
		err = o.export("CUDA_VISIBLE_DEVICES=", true)
	default:
		o.gpusPerRank, err = mapping.Count(v, "GPUs", 1024)
	}
	return err
}

func (o *options) setBuffering(v string) error {
	switch v {
	case "0", "unbuffered":
		return o.wrap("stdbuf -o0")
	case "1", "2", "-1", "line_buffered", "fully_buffered", "default":
		return nil
	}
	return fmt.Errorf("%q is not 0, 1 or 2", v)
}

func (o *options) wrap(command string) error {
	words, err := param.SplitWords(command)
	o.wrapper = append(o.wrapper, words...)
	return err
}

func (o *options) setLaunchAgent(command string) (err error) {
	o.daemonWrapper, err = param.SplitWords(command)
	if last := len(o.daemonWrapper) - 1; last >= 0 && slices.Contains([]string{"orted", "prted"}, filepath.Base(o.daemonWrapper[last])) {
		o.daemonWrapper = o.daemonWrapper[:last]
	}
	return err
}

func (o *options) outputFrom(v string) (err error) {
	o.style.Only, err = hwtopo.ParseList(v)
	return err
}

const outputKeywords = "tag tag-detailed tag-fullname rank timestamp merge-stderr-to-stdout directory filename xml"

// setOutput reads Open MPI 5's --output: a list of KEYWORD[=PATH][:QUALIFIER]...
func (o *options) setOutput(v string) error {
	for _, item := range param.List(v) {
		parts := strings.Split(item, ":")
		name, path, _ := strings.Cut(parts[0], "=")
		switch keyword := mapping.Keyword(name, outputKeywords+" raw nocopy copy"); keyword {
		case "tag", "tag-fullname":
			o.style.Tag = "[%j,%r]"
		case "tag-detailed":
			o.style.Tag = "[%j,%r][%h]"
		case "rank":
			o.style.Tag = "[%r]"
		case "timestamp":
			o.style.Timestamp = true
		case "merge-stderr-to-stdout":
			o.mergeStderr = true
		case "directory", "filename":
			if path == "" {
				return fmt.Errorf("%s needs a path, as in %[1]s=logs", name)
			}
			o.style.copyTo(path, keyword == "directory")
		case "xml":
			return errors.New("there is no XML output; use tag or directory=DIR")
		default:
			if name != "" && o.style.qualify(name) != nil {
				return fmt.Errorf("%.40q is not one of %s", name, strings.ReplaceAll(outputKeywords, " ", ", "))
			}
		}
		for _, qualifier := range parts[1:] {
			if err := o.style.qualify(qualifier); err != nil {
				return err
			}
		}
	}
	return nil
}

var outputQualifiers = lazy.Regexp(`(?i):(nocopy|nojobid)([:,](nocopy|nojobid))*$`)

// setOutputFolder reads Open MPI 4's DIR[:nojobid][,nocopy].
func (o *options) setOutputFolder(v string) {
	folder := outputQualifiers().ReplaceAllString(v, "")
	qualifiers := strings.ToLower(v[len(folder):])
	o.style.copyTo(folder, true)
	o.style.FilesOnly = strings.Contains(qualifiers, "nocopy")
	for stream, pattern := range o.style.Files {
		if strings.Contains(qualifiers, "nojobid") {
			o.style.Files[stream] = strings.Replace(pattern, "/%j/rank.", "/rank.", 1)
		}
	}
}

func (s *style) qualify(word string) error {
	switch keyword := mapping.Keyword(word, "raw nocopy copy"); keyword {
	case "raw":
		s.Raw = true
	case "nocopy", "copy":
		s.FilesOnly = keyword == "nocopy"
	default:
		return fmt.Errorf("%.40q is not raw, nocopy or copy", word)
	}
	return nil
}

// copyTo names files for both streams, in a folder or after the start of a name.
func (s *style) copyTo(path string, folder bool) {
	path = literal(absolute(path)[0]) // the launcher of a spawned job may be in another folder
	s.Files = [3]string{1: path + ".%j.%r.out", 2: path + ".%j.%r.err"}
	if folder {
		s.Files = [3]string{1: path + "/%j/rank.%r/stdout", 2: path + "/%j/rank.%r/stderr"}
	}
}

func (s *style) redirect(stream int, pattern string) {
	if !filepath.IsAbs(pattern) {
		pattern = literal(absolute(".")[0]) + "/" + pattern
	}
	s.Files[stream], s.FilesOnly = pattern, true
}
