package flat

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/nograd-go/nograd/internal/engine/formula"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A SlipError refuses a model that would run, but that is almost certainly not what its author meant: a simulator's
// step assigns a misspelt name, YAML has folded statements into one line, or a product of constants
// is too small or too large for float32. [AsWritten] gives the model all the same, for results that were made with it.
type SlipError struct {
	model *Model
	cause error
}

func (e *SlipError) Error() string { return e.cause.Error() }

// AsWritten takes the results of a function that makes a model, and lets a [SlipError] pass: it returns that as the slip, with its model.
func AsWritten(model *Model, err error) (_ *Model, slip, _ error) {
	if e, ok := errors.AsType[*SlipError](err); ok {
		return e.model, e, nil
	}
	return model, nil, err
}

// otherOutcomes are what other libraries call the outcomes of a step.
var otherOutcomes = map[string]string{
	"terminated": "done", "terminate": "done", "terminal": "done", "termination": "done", "truncated": "done",
	"finished": "done", "ended": "done", "isdone": "done", "dones": "done", "gameover": "done", "isterminal": "done",
	"rewards": "reward", "rew": "reward", "losses": "loss",
}

// unreadName returns an error if the step assigns a name that nothing reads, and that looks like one which counts.
func (s *simulation) unreadName() error {
	start, step := s.outlines["start"], s.outlines["step"]
	for _, name := range step.Assigns {
		if slices.Contains(outcomes, name) || step.Reads[name] || start.Reads[name] || s.outlines["observe"].Reads[name] {
			continue
		}
		candidates := outcomes
		if start.Line[name] == 0 {
			candidates = slices.Concat(start.Assigns, outcomes)
		}
		for _, meant := range candidates {
			if looksLike(name, meant, step.Line[meant] > 0, start.Line[name] > 0) {
				cause := fmt.Sprintf("nothing reads %s; did you mean %q? If not, call it _", spelling.Quote(name), meant)
				return partError("step", &formula.Error{Line: step.Line[name], Cause: cause})
			}
		}
	}
	return nil
}

// looksLike reports whether a name may be meant as another. It takes less to seem so if the step never assigns that other,
// and more if the name is a state that start has declared.
func looksLike(name, meant string, assigned, declared bool) bool {
	const longName = 4 // Shorter ones, such as x1, x2 and X, are often alike on purpose.
	word, target := spelling.Fold(name), spelling.Fold(meant)
	if assigned {
		return len(target) > 1 && word == target || len(target) >= longName && spelling.Mistyped(word, target)
	}
	renewed := slices.ContainsFunc([]string{"new", "next"}, func(affix string) bool { return word == affix+target || word == target+affix })
	near := !declared && len(target) >= longName && strings.HasPrefix(word, target[:1]) &&
		spelling.OneApart(word, target) && !strings.ContainsAny(word+target, "0123456789")
	return word == target || renewed || near || spelling.Mistyped(word, target) || otherOutcomes[word] == meant
}

// joinedLines returns an error if YAML has folded lines of code that were statements of their own. The file has those lines.
func joinedLines(n *yaml.Node, file []string) error {
	for i, child := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && child.Kind == yaml.ScalarNode {
			if line := joinedLine(spelling.Fold(n.Content[i-1].Value), child, file); line > 0 {
				return &lineError{line, errors.New("YAML joins this line of code to the one before, which changes what both mean; write | after the key, as in code: |")}
			}
		}
		if err := joinedLines(child, file); err != nil {
			return err
		}
	}
	return nil
}

// joinedLine returns the number of such a line in the value of a key, or zero.
func joinedLine(key string, code *yaml.Node, file []string) int {
	if !slices.Contains([]string{"code", "start", "observe", "step", metricsKey, "logprior"}, key) || code.Style&yaml.LiteralStyle != 0 {
		return 0
	}
	// The value's first line ends the line of the file on which it starts, or else comes after that.
	rest, next := code.Value, code.Line
	var lines []string
	if code.Style&yaml.FoldedStyle == 0 && code.Line <= len(file) {
		first := []rune(file[code.Line-1])
		lines = []string{strings.TrimSpace(strings.TrimLeft(string(first[min(len(first), code.Column-1):]), `"'`))}
		rest = strings.TrimPrefix(rest, lines[0])
	}
	for ; ; next++ {
		line, folded := "", false
		if next < len(file) && rest != "" {
			line, folded = strings.TrimRight(strings.TrimSpace(file[next]), `"'`), rest[0] == ' '
		}
		rest = strings.TrimLeft(rest, " \t\n")
		ends := next >= len(file) || rest == "" || !strings.HasPrefix(rest, line)
		if ends || !folded {
			if i := formula.Joined(lines, key != "start" && key != "step" && key != metricsKey); i >= 0 {
				return 1 + next - len(lines) + i
			}
			lines = nil
		}
		if ends {
			return 0
		}
		lines, rest = append(lines, line), rest[len(line):]
	}
}
