package mpi

import (
	"reflect"
	"runtime"
	"strings"
	"sync"
)

// The predefined Ops commute, which allows faster algorithms. All ranks must agree on that, also where one
// passes Sum[int] and another, in generic code, Sum[T]. The compiler wraps the latter in a nameless
// function. So a generic Op is called once with no elements, and a predefined one answers that with a panic.

// commuting maps the code of each Op seen so far to whether it is predefined.
var commuting sync.Map

func commutes[T any](f Op[T]) bool {
	code := reflect.ValueOf(f).Pointer()
	answer, known := commuting.Load(code)
	if !known {
		answer = strings.Contains(runtime.FuncForPC(code).Name(), "[...]") && isPredefined(f)
		commuting.Store(code, answer)
	}
	return answer.(bool)
}

type predefinedAnswer struct{}

func isPredefined[T any](f Op[T]) (is bool) {
	defer func() { _, is = recover().(predefinedAnswer) }()
	f(nil, nil, nil)
	return false
}

// predefined is the first statement of each predefined Op. It takes the number of elements.
func predefined(elements int) {
	if elements == 0 {
		answerIfAsked()
	}
}

// answerIfAsked stays silent if a function of the program's stands between isPredefined and the Op.
func answerIfAsked() {
	_, here, _, _ := runtime.Caller(0)
	if _, caller, _, _ := runtime.Caller(3); caller == here {
		panic(predefinedAnswer{})
	}
}
