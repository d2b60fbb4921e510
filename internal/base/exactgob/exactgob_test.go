package exactgob

import (
	"encoding/gob"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"
)

type (
	options struct {
		Limit  *int
		Name   **string
		Flags  *[]bool
		Counts *map[string]int
		When   *time.Time
		List   []int
		Extra  any
		Next   *options
	}
	byValue   struct{ N *int }
	byPointer struct{ N *int }
)

func survives[T any](t *testing.T, value T) T {
	t.Helper()
	data, err := Encode(value)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode[T](data)
	if err != nil || !reflect.DeepEqual(got, value) {
		t.Errorf("%#v came back as %#v: %v", value, got, err)
	}
	return got
}

func TestZerosAndEmptiesSurvive(t *testing.T) {
	gob.Register(byValue{})
	gob.Register(&byPointer{})
	zeros := options{new(0), new(new("")), new([]bool{}), new(map[string]int(nil)), &time.Time{}, []int{}, new(0), &options{Name: new(*string)}}
	survives(t, new(0))
	survives(t, new(false))
	survives(t, []int{})
	survives(t, options{})
	survives(t, zeros)
	survives(t, [2][]options{{{}, zeros}, {}})
	survives(t, map[[2]int]*options{{0, 0}: &zeros, {0, 1}: {}})
	survives(t, []map[int]int{nil, {}, {1: 0}})
	survives(t, []any{nil, 0, new(1), []byte{}, byValue{new(0)}, &byValue{new(0)}, byPointer{new(0)}, &byPointer{}})
	minus := math.Copysign(0, -1)
	if !math.Signbit(survives(t, minus)) || !math.Signbit(imag(*survives(t, new(complex(0, minus))))) {
		t.Error("a zero lost its sign")
	}
}

func TestTypesNeedMatchOnlyAsInGob(t *testing.T) {
	data, _ := Encode(options{Limit: new(0), Name: new(new("")), List: []int{}})
	got, err := Decode[struct {
		Limit *int64
		Name  string
	}](data)
	if err != nil || got.Limit == nil {
		t.Errorf("got %+v: %v", got, err)
	}
}

func TestOnlyCyclesAreRefused(t *testing.T) {
	last := &options{}
	first := last
	for range 3 * cycleDepth {
		first = &options{Next: first}
	}
	survives(t, []*options{first, first})
	last.Next = first
	list, table := []any{nil}, map[int]any{}
	list[0], table[0] = list, table
	for _, value := range []any{first, list, table} {
		if _, err := Encode(value); !errors.Is(err, errCycle) {
			t.Errorf("a %T that refers to itself gives %v", value, err)
		}
	}
}
