// Package external adapts the components that are kept outside this tree to the frameworks inside it.
// They are written against the published packages under mpi/mca, which stay the same while the
// frameworks change. A Go component has registered itself, and package dlopen makes a C one look the same.
package external

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/mpi/mca"
)

const spelling = "a name is a lower-case letter, then such letters, digits and underscores"

func validName(name string) bool {
	return name != "" && name[0] >= 'a' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") == ""
}

var types = []param.Type{mca.Int: param.Int, mca.Size: param.Size, mca.Bool: param.Bool, mca.String: param.String}

// description is a component as the parameter registry knows it.
type description struct {
	param.Component
	framework string
	priority  *param.Param
}

func describe(framework string, info mca.Info, hasOpen bool) (description, error) {
	d := description{Component: param.Component{Name: info.Name, External: true}, framework: framework}
	if !validName(info.Name) || info.Name == "base" || info.Name == "all" {
		return d, fmt.Errorf("%q cannot name a component: %s, but not base or all", info.Name, spelling)
	}
	if !hasOpen {
		return d, errors.New("it has no Open")
	}
	priority := mca.Param{
		Name: "priority", Default: strconv.Itoa(info.Priority), Min: -1 << 20, Max: 1 << 20,
		Help: "The priority of " + info.Name + " among the " + framework + " components.",
	}
	for _, p := range append([]mca.Param{priority}, info.Params...) {
		if err := d.add(p); err != nil {
			return d, fmt.Errorf("its parameter %q is wrong: %w", p.Name, err)
		}
	}
	d.priority = d.Params[0]
	return d, nil
}

func (d *description) add(p mca.Param) error {
	name := d.prefix() + p.Name
	switch {
	case !validName(p.Name):
		return errors.New(spelling)
	case p.Type < 0 || int(p.Type) >= len(types):
		return fmt.Errorf("there is no type %d", p.Type)
	case slices.ContainsFunc(d.Params, func(other *param.Param) bool { return other.Name == name }):
		return errors.New("the component has one of that name already")
	}
	described := &param.Param{Name: name, Help: p.Help, Type: types[p.Type], Default: p.Default, Min: p.Min, Max: p.Max, Level: param.UserBasic}
	d.Params = append(d.Params, described)
	return described.CheckDefault()
}

func (d *description) prefix() string { return d.framework + "_" + d.Name + "_" }

func (d *description) values(r *param.Registry) map[string]mca.Value {
	values := map[string]mca.Value{}
	for _, p := range d.Params {
		value := r.Value(p)
		values[strings.TrimPrefix(p.Name, d.prefix())] = mca.Value{Number: value.Number, Text: value.Text}
	}
	return values
}

func (d *description) env(r *param.Registry, job pmi.Job, rank int) mca.Env {
	return mca.Env{
		Rank: rank, Size: job.Size, Params: d.values(r), Named: r.Names(d.framework, d.Name),
		Key: [32]byte(job.Sign("the key of %s %s", d.framework, d.Name)),
	}
}

func checkAddress(address []byte) error {
	if len(address) > mca.MaxAddress {
		return fmt.Errorf("its address has %d bytes, and may have %d", len(address), mca.MaxAddress)
	}
	return nil
}
