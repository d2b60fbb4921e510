package param

import (
	"errors"

	"github.com/kballard/go-shellquote"
)

// SplitWords splits a line as a shell would, up to any comment, and expands nothing.
func SplitWords(line string) ([]string, error) {
	for i := range len(line) {
		if line[i] == '#' && (i == 0 || line[i-1] == ' ' || line[i-1] == '\t') {
			if words, err := shellquote.Split(line[:max(i-1, 0)]); err == nil { // otherwise it is quoted
				return words, nil
			}
		}
	}
	words, err := shellquote.Split(line)
	if err != nil {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}
