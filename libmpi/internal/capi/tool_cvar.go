package capi

import (
	"math"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
)

// cvarHandle is a parameter, with the room that a tool was told to leave for its value.
type cvarHandle struct {
	*param.Param
	count int
}

// textRoom is the least room for a string, so that a tool can write a longer one than it read.
const textRoom = 2048

var verbosities = [...]int32{
	abiTVerbosityUserBasic, abiTVerbosityUserDetail, abiTVerbosityUserAll,
	abiTVerbosityTunerBasic, abiTVerbosityTunerDetail, abiTVerbosityTunerAll,
	abiTVerbosityMpidevBasic, abiTVerbosityMpidevDetail, abiTVerbosityMpidevAll,
}

func cvarType(p *param.Param) handle {
	switch {
	case p.Type == param.String:
		return abiChar
	case choicesOf(p) != nil || p.Max != 0 && p.Min >= math.MinInt32 && p.Max <= math.MaxInt32:
		return abiInt
	}
	return abiCount
}

func choicesOf(p *param.Param) []string {
	if p.Type == param.Bool {
		return []string{"false", "true"}
	}
	return p.Choices
}

func (*call) mpiTCvarGetNum(n *int32) int { return give(n, int32(len(tools.cvars))) }

func (*call) mpiTCvarGetIndex(name *byte, index *int32) int {
	return giveIndex(index, name, tools.cvars, func(e param.Entry) string { return e.Name })
}

func (*call) mpiTCvarGetInfo(index int, name *byte, nameRoom, verbosity *int32, datatype, enum *handle, desc *byte, descRoom, bind, scope *int32) int {
	if outside(tools.cvars, index) {
		return abiTErrInvalidIndex
	}
	p := tools.cvars[index].Param
	offerString(name, nameRoom, p.Name)
	offerString(desc, descRoom, p.Help)
	offer(verbosity, verbosities[max(p.Level, param.UserBasic)-param.UserBasic])
	offer(datatype, cvarType(p))
	offer(bind, abiTBindNoObject)
	// Any other scope would promise that a running rank can change it.
	if offer(scope, abiTScopeReadonly); p.Scope == param.Constant {
		offer(scope, abiTScopeConstant)
	}
	// An enumeration's handle is one more than the index of its variable.
	if offer(enum, abiTEnumNull); choicesOf(p) != nil {
		offer(enum, handle(index+1))
	}
	return 0
}

func enumOf(h handle) *param.Param {
	if index := int(h) - 1; !outside(tools.cvars, index) && choicesOf(tools.cvars[index].Param) != nil {
		return tools.cvars[index].Param
	}
	return nil
}

func (*call) mpiTEnumGetInfo(h handle, n *int32, name *byte, room *int32) int {
	p := enumOf(h)
	if p == nil {
		return abiTErrInvalidHandle
	}
	offer(n, int32(len(choicesOf(p))))
	offerString(name, room, p.Name)
	return 0
}

func (*call) mpiTEnumGetItem(h handle, index int, value *int32, name *byte, room *int32) int {
	p := enumOf(h)
	if p == nil {
		return abiTErrInvalidHandle
	}
	if outside(choicesOf(p), index) {
		return abiTErrInvalidIndex
	}
	offer(value, int32(index))
	offerString(name, room, choicesOf(p)[index])
	return 0
}

func (*call) mpiTCvarHandleAlloc(index int, _ uintptr, out *handle, count *int32) int {
	if outside(tools.cvars, index) {
		return abiTErrInvalidIndex
	}
	v := &cvarHandle{tools.cvars[index].Param, 1}
	if v.Type == param.String {
		v.count = max(textRoom, len(tools.params.Text(v.Param))+1)
	}
	offer(count, int32(v.count))
	return giveHandle(out, v)
}

func (*call) mpiTCvarHandleFree(h *handle) int {
	if !freeHandle[cvarHandle](h) {
		return abiTErrInvalidHandle
	}
	return 0
}

func (*call) mpiTCvarRead(h handle, buf uintptr) int {
	v := toolObject[cvarHandle](h)
	switch {
	case v == nil:
		return abiTErrInvalidHandle
	case buf < firstPage:
		return abiTErrInvalid
	}
	value := tools.params.Value(v.Param)
	switch cvarType(v.Param) {
	case abiInt:
		return give(optional[int32](buf), int32(value.Number))
	case abiCount:
		return give(optional[int64](buf), value.Number)
	}
	text{optional[byte](buf)}.set(value.Text, min(v.count, len(value.Text)+1))
	return 0
}

// A rank reads its parameters once, as it starts, so that is the last moment to write one.
func (*call) mpiTCvarWrite(h handle, buf uintptr) int {
	v := toolObject[cvarHandle](h)
	switch {
	case v == nil:
		return abiTErrInvalidHandle
	case buf < firstPage:
		return abiTErrInvalid
	case tools.starting || v.DefaultOnly || tools.params.Value(v.Param).Source.Origin == param.FromOverrideFile:
		return abiTErrCvarSetNever
	}
	var value string
	switch cvarType(v.Param) {
	case abiInt:
		value = strconv.Itoa(int(*optional[int32](buf)))
	case abiCount:
		value = strconv.FormatInt(*optional[int64](buf), 10)
	default:
		value = unix.BytePtrToString(optional[byte](buf))
	}
	// The setting ranks with mpirun's own, and comes after them.
	given := param.Getenv(slices.Concat(rankEnviron(), tools.settings), param.EnvCommandLine)
	settings := slices.Concat(tools.settings, []string{param.EnvPrefix + v.Name + "=" + value, param.EnvCommandLine + "=" + given + "," + v.Name})
	params, err := loadParams(settings)
	if err != nil {
		return abiTErrInvalid
	}
	tools.settings, tools.params = settings, params
	return 0
}
