package param

import (
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	encoding "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileSize is far beyond any parameter file, and stops a wrong path such as /dev/zero.
const maxFileSize = 1 << 20

// fileContent is what one parameter file or tune file says.
type fileContent struct {
	settings []setting
	exports  []string // arguments of -x
}

func readFile(source Source) (fileContent, error) {
	lines, err := ReadLines(source.Path)
	if err != nil {
		return fileContent{}, fmt.Errorf("parameter file: %w", err)
	}
	var content fileContent
	for _, line := range lines {
		source.Line++
		if err := content.parseLine(strings.TrimSpace(line), source); err != nil {
			return fileContent{}, fmt.Errorf("%s:%d: %w", source.Path, source.Line, err)
		}
	}
	return content, nil
}

// ReadLines reads a short text file that a user wrote, whatever its line ends and byte order mark.
func ReadLines(path string) ([]string, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, encoding.BOMOverride(transform.Nop)), maxFileSize+1))
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n"), err
}

func (c *fileContent) parseLine(line string, source Source) error {
	if line == "" || line[0] == '#' {
		return nil
	}
	if line[0] == '-' {
		return c.parseFlags(line, source)
	}
	name, text, ok := strings.Cut(line, "=")
	name = strings.TrimSpace(name)
	if !ok || name == "" || strings.ContainsFunc(name, notInName) {
		return fmt.Errorf("expected \"name = value\", found %.60q", line)
	}
	c.settings = append(c.settings, setting{strings.ToLower(name), unquote(withoutComment(text)), source})
	return nil
}

func notInName(r rune) bool {
	return r > unicode.MaxASCII || r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// parseFlags reads a line written like mpirun's arguments, as tune files are.
func (c *fileContent) parseFlags(line string, source Source) error {
	words, err := SplitWords(line)
	if err != nil {
		return err
	}
	for len(words) > 0 {
		switch flag := strings.TrimLeft(words[0], "-"); {
		case flag == "mca" && len(words) >= 3:
			c.settings = append(c.settings, setting{strings.ToLower(words[1]), words[2], source})
			words = words[3:]
		case flag == "x" && len(words) >= 2:
			c.exports = append(c.exports, words[1])
			words = words[2:]
		default:
			return fmt.Errorf("expected \"--mca NAME VALUE\" or \"-x VARIABLE\", found %.60q", strings.Join(words, " "))
		}
	}
	return nil
}

// withoutComment cuts text at the first # outside a quoted value.
func withoutComment(text string) string {
	text = strings.TrimSpace(text)
	quoted := 0
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		quoted = strings.IndexByte(text[1:], text[0]) + 1
	}
	rest, _, _ := strings.Cut(text[quoted:], "#")
	return text[:quoted] + rest
}

func unquote(text string) string {
	text = strings.TrimSpace(text)
	if len(text) >= 2 && text[0] == text[len(text)-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : len(text)-1]
	}
	return text
}
