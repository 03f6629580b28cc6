package flat

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// A lineError is a fault at a line of a model file.
type lineError struct {
	line  int
	cause error
}

func (e *lineError) Error() string { return fmt.Sprintf("line %d: %v", e.line, e.cause) }

func errorAt(n *yaml.Node, format string, args ...any) error {
	return &lineError{n.Line, fmt.Errorf(format, args...)}
}

// mismatch returns the error for a value that is not what its key takes.
func mismatch(key string, n *yaml.Node, expected string) error {
	return errorAt(n, "%s is %s; expected %s", key, describe(n), expected)
}

func describe(n *yaml.Node) string {
	switch n = target(n); {
	case isNull(n):
		return "empty"
	case isMapping(n):
		return "a mapping"
	case isList(n) && len(n.Content) == 0:
		return "an empty list"
	case isList(n):
		return "a list"
	case decimal.MatchString(n.Value):
		return spelling.Clip(n.Value, 40)
	default:
		return spelling.Quote(n.Value)
	}
}

// target returns what n stands for if it is an alias, and else n.
func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isList(n *yaml.Node) bool { return target(n).Kind == yaml.SequenceNode }

func isMapping(n *yaml.Node) bool { return target(n).Kind == yaml.MappingNode }

func isNull(n *yaml.Node) bool {
	n = target(n)
	return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}

// textOf returns the text of n, if it is a single value.
func textOf(n *yaml.Node) (text string, ok bool) {
	if n = target(n); n.Kind != yaml.ScalarNode || isNull(n) {
		return "", false
	}
	return strings.TrimSpace(n.Value), true
}

// decodeName returns the index of the name that n spells.
func decodeName(key string, n *yaml.Node, noun string, names []string) (int, error) {
	word, ok := textOf(n)
	if !ok {
		return 0, mismatch(key, n, "one of "+strings.Join(names, ", "))
	}
	i, err := spelling.Lookup(noun, word, names)
	if err != nil {
		return 0, &lineError{n.Line, err}
	}
	return i, nil
}

// Numbers are read from their text, since YAML 1.1 and 1.2 disagree on 1e-3 and 010.
var (
	decimal     = regexp.MustCompile(`^[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	leadingZero = regexp.MustCompile(`^[-+]?0[\d_]`)
)

func decodeNumber(key string, n *yaml.Node) (float64, error) {
	text, _ := textOf(n)
	if !decimal.MatchString(text) {
		return 0, mismatch(key, n, "a number such as 3 or 0.5")
	}
	// 010 may be octal, and 024 may be what a list has left of 1,024.
	if leadingZero.MatchString(text) {
		return 0, mismatch(key, n, "a number with no leading zero and no comma inside")
	}
	x, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	if err != nil {
		return 0, mismatch(key, n, "a finite number")
	}
	return x, nil
}

func decodeInt(key string, n *yaml.Node, least int) (int, error) {
	x, err := decodeNumber(key, n)
	switch {
	case err != nil && leadingZero.MatchString(target(n).Value):
		return 0, err
	case err != nil || x != math.Trunc(x):
		return 0, mismatch(key, n, "a whole number")
	case x < float64(least) || x > maxValues:
		return 0, mismatch(key, n, fmt.Sprintf("%d to %d", least, maxValues))
	}
	return int(x), nil
}

func decodeInts(key string, n *yaml.Node, least int) ([]int, error) {
	return decodeList(key, n, func(key string, n *yaml.Node) (int, error) { return decodeInt(key, n, least) })
}

// decodeList reads a list that is not empty, or a single value as a list of one.
func decodeList[T any](key string, n *yaml.Node, decode func(string, *yaml.Node) (T, error)) ([]T, error) {
	items := []*yaml.Node{n}
	if isList(n) {
		if items = target(n).Content; len(items) == 0 {
			return nil, mismatch(key, n, "at least one number")
		}
		key = "an entry of " + key
	}
	values := make([]T, len(items))
	for i, item := range items {
		var err error
		if values[i], err = decode(key, item); err != nil {
			return nil, err
		}
	}
	return values, nil
}
