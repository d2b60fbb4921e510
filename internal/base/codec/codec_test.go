package codec

import (
	"math"
	"math/big"
	"math/rand"
	"net/netip"
	"reflect"
	"testing"
	"testing/quick"
	"time"

	"github.com/covey-mpi/covey/internal/base/exactgob"
)

type (
	point struct {
		X    int8
		Y, Z float64
	}
	record struct {
		Name   string
		Points []point
		Grid   [2][]uint16
		Index  map[string]*point
		Set    map[[2]int]struct{}
		Limit  **int
		On     bool
	}
	// wider is a record that gob's rules accept in place of the other.
	wider struct {
		On     bool
		Points []struct {
			Z float64
			X int64
		}
		Name  *string
		Extra any
	}
	partial struct {
		Shown  int8
		hidden int64
		Also   int64
		Done   chan int
	}
	tree struct{ Kids []tree }
)

func carried[To, From any](t *testing.T, value From) To {
	t.Helper()
	data, err := Append(nil, value)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Decode[To](data)
	if err != nil {
		t.Fatalf("%#v: %v", value, err)
	}
	return got
}

func survives[T any](t *testing.T, value T) {
	t.Helper()
	if got := carried[T](t, value); !reflect.DeepEqual(got, value) {
		t.Errorf("%#v came back as %#v", value, got)
	}
}

func randomRecord(random *rand.Rand) record {
	v, _ := quick.Value(reflect.TypeFor[record](), random)
	return v.Interface().(record)
}

func TestValuesSurvive(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 50 {
		survives(t, randomRecord(random))
	}
	survives(t, record{Points: []point{}, Index: map[string]*point{"nil": nil, "zero": {}}, Limit: new(*int)})
	survives(t, []map[int]int{nil, {}})
	survives(t, make([]struct{}, 1000))
	survives(t, tree{[]tree{{}, {}}})
	survives(t, []any{1, "two"})
	survives(t, map[netip.Addr]*big.Int{netip.MustParseAddr("::1"): big.NewInt(-7)})
	survives(t, time.Unix(1e9, 5).UTC())
	if !math.Signbit(carried[float64](t, math.Copysign(0, -1))) {
		t.Error("a zero lost its sign")
	}
}

func TestOnlyFieldsThatGobSendsTravel(t *testing.T) {
	if got := carried[partial](t, partial{1, 2, 3, make(chan int)}); got != (partial{Shown: 1, Also: 3}) {
		t.Errorf("got %+v", got)
	}
	if _, err := Append(nil, struct{ x int }{}); err == nil {
		t.Error("a struct with no exported field was sent")
	}
	if !Flat[[2]point]() || Flat[partial]() || Flat[time.Time]() || Flat[string]() {
		t.Error("Flat is wrong")
	}
}

func TestAnotherTypeGetsWhatGobWouldGiveIt(t *testing.T) {
	random := rand.New(rand.NewSource(2))
	for range 10 {
		sent := randomRecord(random)
		sent.Index = nil // gob refuses nil elements
		data, _ := exactgob.Encode(sent)
		want, err := exactgob.Decode[wider](data)
		if got := carried[wider](t, sent); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, want %+v: %v", got, want, err)
		}
	}
	type pair struct {
		Shown int8
		Also  int64
	}
	when := time.Unix(1e9, 0).UTC()
	if carried[pair](t, partial{Shown: 1, Also: 3}) != (pair{1, 3}) || carried[partial](t, pair{1, 3}).Also != 3 ||
		carried[int64](t, int16(-5)) != -5 || *carried[*time.Time](t, when) != when {
		t.Error("a value changed with its type")
	}
	data, _ := Append(nil, "text")
	if _, err := Decode[int](data); err == nil {
		t.Error("a string became a number")
	}
}

func FuzzOtherMessagesAreErrorsAndNoPanics(f *testing.F) {
	whole, _ := Append(nil, record{Name: "a", Points: []point{{}}, Index: map[string]*point{"b": {}}})
	for i := range whole {
		f.Add(whole[:i])
		changed := append([]byte(nil), whole...)
		changed[i] ^= 0x93
		f.Add(changed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := Decode[record](data); err == nil && len(data) < len(whole) && string(data) == string(whole[:len(data)]) {
			t.Errorf("%d of a message's %d bytes passed for a value", len(data), len(whole))
		}
	})
}
