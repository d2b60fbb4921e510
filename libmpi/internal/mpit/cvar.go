package mpit

import (
	"math"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
)

// cvarHandle is a parameter, with the count that a tool was given for the buffer of its value.
type cvarHandle struct {
	*param.Param
	count int
}

// minStringSize is the least count of a string, so that a tool can write a longer one than it read.
const minStringSize = 2048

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

func (functions) CvarGetNum(n *int32) int { return store(n, int32(len(state.cvars))) }

func (functions) CvarGetIndex(name *byte, index *int32) int {
	return storeIndex(index, name, state.cvars, func(e param.Entry) string { return e.Name })
}

func (functions) CvarGetInfo(index int, name *byte, nameLen, verbosity *int32, datatype, enum *handle, desc *byte, descLen, bind, scope *int32) int {
	if outside(state.cvars, index) {
		return abiTErrInvalidIndex
	}
	p := state.cvars[index].Param
	storeString(name, nameLen, p.Name)
	storeString(desc, descLen, p.Help)
	storeOptional(verbosity, verbosities[max(p.Level, param.UserBasic)-param.UserBasic])
	storeOptional(datatype, cvarType(p))
	storeOptional(bind, abiTBindNoObject)
	// Any other scope would promise that a running rank can change it.
	storeOptional(scope, abiTScopeReadonly)
	if p.Scope == param.Constant {
		storeOptional(scope, abiTScopeConstant)
	}
	// An enumeration's handle is one more than the index of its variable.
	storeOptional(enum, abiTEnumNull)
	if choicesOf(p) != nil {
		storeOptional(enum, handle(index+1))
	}
	return 0
}

func enumOf(h handle) *param.Param {
	if index := int(h) - 1; !outside(state.cvars, index) && choicesOf(state.cvars[index].Param) != nil {
		return state.cvars[index].Param
	}
	return nil
}

func (functions) EnumGetInfo(h handle, n *int32, name *byte, size *int32) int {
	p := enumOf(h)
	if p == nil {
		return abiTErrInvalidHandle
	}
	storeOptional(n, int32(len(choicesOf(p))))
	storeString(name, size, p.Name)
	return 0
}

func (functions) EnumGetItem(h handle, index int, value *int32, name *byte, size *int32) int {
	p := enumOf(h)
	if p == nil {
		return abiTErrInvalidHandle
	}
	if outside(choicesOf(p), index) {
		return abiTErrInvalidIndex
	}
	storeOptional(value, int32(index))
	storeString(name, size, choicesOf(p)[index])
	return 0
}

func (functions) CvarHandleAlloc(index int, _ uintptr, out *handle, count *int32) int {
	if outside(state.cvars, index) {
		return abiTErrInvalidIndex
	}
	v := &cvarHandle{state.cvars[index].Param, 1}
	if v.Type == param.String {
		v.count = max(minStringSize, len(state.params.Text(v.Param))+1)
	}
	storeOptional(count, int32(v.count))
	return newHandle(out, v)
}

func (functions) CvarHandleFree(h *handle) int {
	return freeHandle[cvarHandle](h, abiTErrInvalidHandle)
}

func (functions) CvarRead(h handle, buf uintptr) int {
	v := lookup[cvarHandle](h)
	switch {
	case v == nil:
		return abiTErrInvalidHandle
	case buf < firstPage:
		return abiTErrInvalid
	}
	value := state.params.Value(v.Param)
	switch cvarType(v.Param) {
	case abiInt:
		return store(Pointer[int32](buf), int32(value.Number))
	case abiCount:
		return store(Pointer[int64](buf), value.Number)
	}
	storeString(Pointer[byte](buf), new(int32(v.count)), value.Text)
	return 0
}

// A rank reads its parameters once, as it starts, so that is the last moment to write one.
func (functions) CvarWrite(h handle, buf uintptr) int {
	v := lookup[cvarHandle](h)
	switch {
	case v == nil:
		return abiTErrInvalidHandle
	case buf < firstPage:
		return abiTErrInvalid
	case state.starting || v.DefaultOnly || state.params.Value(v.Param).Source.Origin == param.FromOverrideFile:
		return abiTErrCvarSetNever
	}
	var value string
	switch cvarType(v.Param) {
	case abiInt:
		value = strconv.Itoa(int(*Pointer[int32](buf)))
	case abiCount:
		value = strconv.FormatInt(*Pointer[int64](buf), 10)
	default:
		value = unix.BytePtrToString(Pointer[byte](buf))
	}
	// The setting ranks with mpirun's own, and comes after them.
	given := param.Getenv(slices.Concat(host.Environ(), state.settings), param.EnvCommandLine)
	settings := slices.Concat(state.settings, []string{param.EnvPrefix + v.Name + "=" + value, param.EnvCommandLine + "=" + given + "," + v.Name})
	params, err := loadParams(settings)
	if err != nil {
		return abiTErrInvalid
	}
	state.settings, state.params = settings, params
	return 0
}
