package flat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/spelling"
)

// parseDocument returns the root of the one YAML document in a file, and the file's text in UTF-8.
func parseDocument(file []byte) (root *yaml.Node, text []byte, err error) {
	if len(file) > maxFileBytes {
		return nil, nil, fmt.Errorf("too large for a model file; the limit is %d bytes", maxFileBytes)
	}
	if text, err = toUTF8(file); err == nil {
		root, err = parseText(text)
	}
	return root, text, err
}

// parseText returns a tree that is finite and of bounded size even when its aliases are followed.
func parseText(data []byte) (*yaml.Node, error) {
	loader, err := yaml.NewLoader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	var root *yaml.Node
	for {
		var document yaml.Node
		err := loader.Load(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, syntaxError(err, data)
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			return nil, errorAt(&document, "a second YAML document starts here; expected one model in a file")
		}
		root = document.Content[0]
	}
	if root == nil {
		return nil, &lineError{1, errors.New("the file is empty; expected a model with input and layers")}
	}
	budget := maxExpandedBytes
	return root, checkExpansion(root, 0, &budget)
}

// checkExpansion walks the tree as if each alias were a copy of its target,
// until it runs out of depth or budget.
func checkExpansion(n *yaml.Node, depth int, budget *int) error {
	if depth > maxNesting {
		return errorAt(n, "nested more than %d deep, or an alias stands for a value that contains it", maxNesting)
	}
	if *budget -= 1 + len(target(n).Value); *budget < 0 {
		return errorAt(n, "aliases expand the file past the limit of %d bytes", maxExpandedBytes)
	}
	for _, child := range target(n).Content {
		if err := checkExpansion(child, depth+1, budget); err != nil {
			return err
		}
	}
	return nil
}

// syntaxError restates an error from the YAML library as a line and a cause.
func syntaxError(err error, data []byte) error {
	e, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return fmt.Errorf("not valid YAML: %w", err)
	}
	line, cause := max(e.Mark.Line, 1), spelling.Clip(e.Message, 100)
	if e.ContextMsg != "" && e.ContextMark.Line > 0 && e.ContextMark.Line != line {
		cause += fmt.Sprintf(" %s that starts on line %d", e.ContextMsg, e.ContextMark.Line)
	}
	if text := lineText(data, line); strings.HasPrefix(strings.TrimLeft(text, " "), "\t") {
		cause += "; indent with spaces, not tabs"
	} else if text = strings.TrimSpace(text); text != "" {
		cause += "; the line is " + spelling.Quote(text)
	}
	return &lineError{line, errors.New("not valid YAML: " + cause)}
}

func lineText(data []byte, line int) string {
	for text := range bytes.Lines(data) {
		if line--; line == 0 {
			return string(text)
		}
	}
	return ""
}
