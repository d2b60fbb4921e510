// Package param holds the run-time side of the Modular Component Architecture (MCA): typed
// parameters, the sources that set them, and the selection of components. It is part of the base
// and imports no other part of Covey.
//
// Parameters, components and frameworks are immutable descriptions. Their values for one rank
// live in a Registry.
package param

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Type is the kind of value that a parameter holds.
type Type int

// The types of parameter.
const (
	Int    Type = iota // a signed integer
	Size               // a count of bytes or things, never negative
	Bool               // true or false
	String             // any text
	Enum               // one of Param.Choices, by name or number
)

func (t Type) String() string { return [...]string{"int", "size_t", "bool", "string", "int"}[t] }

// Level says who a parameter is for, from 1 (user/basic) to 9 (dev/all).
type Level int

// The levels.
const (
	UserBasic Level = iota + 1
	UserDetail
	UserAll
	TunerBasic
	TunerDetail
	TunerAll
	DevBasic
	DevDetail
	DevAll
)

func (l Level) String() string {
	return [...]string{"user", "tuner", "dev"}[(l-1)/3] + "/" + [...]string{"basic", "detail", "all"}[(l-1)%3]
}

// Scope is MPI_T's statement of who may change a parameter and who must agree on it.
type Scope int

// The scopes. The zero value fits a parameter that is read once, at start-up.
const (
	ReadOnly Scope = iota
	Constant
	Local
	Group
	GroupEqual
	All
	AllEqual
)

func (s Scope) String() string {
	return [...]string{"readonly", "constant", "local", "group", "group_eq", "all", "all_eq"}[s]
}

// Synonym is another name for a parameter.
type Synonym struct {
	Name       string
	Deprecated bool // setting it works, with a warning
}

// Param describes a parameter.
type Param struct {
	Name        string // the full name, <framework>_<component>_<name>
	Help        string
	Type        Type
	Default     string // written as a user would write it
	Level       Level
	Scope       Scope
	Min, Max    int64    // limits of an Int or a Size; they apply when Max is not zero
	Choices     []string // names of an Enum's values, numbered from zero
	Synonyms    []Synonym
	DefaultOnly bool // it reports a fact, and no source can change it

	// Check, if set, validates the canonical spelling of a value.
	Check func(text string) error
}

// Words returns the names of the values of a Bool or an Enum, in the order of their numbers.
func (p *Param) Words() []string {
	if p.Type == Bool {
		return []string{"false", "true"}
	}
	return p.Choices
}

// Value is what a parameter is set to.
type Value struct {
	Text   string // the canonical spelling
	Number int64  // of any type but String
	Source Source
}

// CheckDefault returns what is wrong with the default value.
func (p *Param) CheckDefault() error {
	if _, err := p.parse(p.Default); err != nil {
		return fmt.Errorf("the default %q is bad: %w", p.Default, err)
	}
	return nil
}

func (p *Param) parse(text string) (Value, error) {
	value, err := p.convert(text)
	if err == nil && p.Check != nil {
		err = p.Check(value.Text)
	}
	return value, err
}

func (p *Param) convert(text string) (Value, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch p.Type {
	case String:
		return Value{Text: text}, nil
	case Bool:
		return parseBool(word)
	case Enum:
		return p.parseChoice(word)
	default:
		return p.parseNumber(word)
	}
}

func (p *Param) parseNumber(word string) (Value, error) {
	n, err := parseInteger(word)
	switch {
	case err != nil:
		return Value{}, err
	case p.Max != 0 && (n < p.Min || n > p.Max):
		return Value{}, fmt.Errorf("it must be from %d to %d", p.Min, p.Max)
	case p.Type == Size && n < 0:
		return Value{}, errors.New("it must not be negative")
	}
	return Value{Text: strconv.FormatInt(n, 10), Number: n}, nil
}

func (p *Param) parseChoice(word string) (Value, error) {
	n := int64(slices.Index(p.Choices, word))
	if number, err := parseInteger(word); err == nil {
		n = number
	}
	if n < 0 || n >= int64(len(p.Choices)) {
		return Value{}, fmt.Errorf("it must be one of %s, or a number from 0 to %d",
			strings.Join(p.Choices, ", "), len(p.Choices)-1)
	}
	return Value{Text: p.Choices[n], Number: n}, nil
}

func parseBool(word string) (Value, error) {
	n, err := parseInteger(word)
	switch {
	case err == nil && n != 0, slices.Contains([]string{"true", "t", "enabled", "yes", "y"}, word):
		return Value{Text: "true", Number: 1}, nil
	case err == nil, slices.Contains([]string{"false", "f", "disabled", "no", "n"}, word):
		return Value{Text: "false"}, nil
	}
	return Value{}, errors.New("it must be true or false")
}

// parseInteger reads a lower-case decimal or 0x number with an optional k, m or g.
func parseInteger(word string) (int64, error) {
	shift := 0
	for i, suffix := range []string{"k", "m", "g"} {
		if digits, ok := strings.CutSuffix(word, suffix); ok {
			word, shift = digits, 10*(i+1)
			break
		}
	}
	base := 10
	if digits, ok := strings.CutPrefix(word, "0x"); ok {
		word, base = digits, 16
	}
	n, err := strconv.ParseInt(word, base, 64)
	if errors.Is(err, strconv.ErrRange) || n > math.MaxInt64>>shift || n < math.MinInt64>>shift {
		return 0, errors.New("it does not fit in 64 bits")
	}
	if err != nil {
		return 0, errors.New("it must be a whole number, such as 4096, 0x1000 or 4k")
	}
	return n << shift, nil
}

// List splits a comma-separated value, dropping blanks.
func List(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item := strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
