package onnx

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
	"github.com/nograd-go/nograd/internal/files/array"
)

// A state is an input to which the caller hands an output of the step before.
type state struct{ now, next *pb.ValueInfoProto }

// takeStates takes those that are given as IN=OUT, or else finds them among some inputs. The model keeps at least one output.
func (p *ports) takeStates(g *pb.GraphProto, inputs []*pb.ValueInfoProto, given []string) error {
	if p.guessed = len(given) == 0; p.guessed {
		p.states = findStates(g, inputs)
	}
	for _, pair := range given {
		in, out, _ := strings.Cut(pair, "=")
		now, next := slices.Index(pb.Names(inputs), in), slices.Index(pb.Names(p.outputs), out)
		if now >= 0 && next >= 0 && !slices.ContainsFunc(p.states, func(s state) bool { return s.now == inputs[now] }) {
			p.states = append(p.states, state{inputs[now], p.outputs[next]})
		} else if pair != "none" || len(given) > 1 {
			return fmt.Errorf("has no state %.130q; expected none, or IN=OUT once for any of the inputs %s, with one of the outputs %s", pair, array.List(pb.Names(inputs)), array.List(pb.Names(p.outputs)))
		}
	}
	slices.SortFunc(p.states, func(a, b state) int { return slices.Index(inputs, a.now) - slices.Index(inputs, b.now) })
	first := p.outputs[0]
	for _, s := range p.states {
		p.inputs = slices.DeleteFunc(p.inputs, func(port *pb.ValueInfoProto) bool { return port == s.now })
		p.outputs = slices.DeleteFunc(p.outputs, func(port *pb.ValueInfoProto) bool { return port == s.next })
	}
	if len(p.outputs) == 0 {
		p.outputs = append(p.outputs, first)
	}
	return nil
}

var (
	// stateName matches names such as h0, c_in, hidden and lstm_state.
	stateName = regexp.MustCompile(`(?i)state|hidden|memory|recurrent|cell|carry|hxs|(^|[^a-z])[hc][nx]?(in|out)?([^a-z]|$)`)

	// direction matches what tells a state's two names apart, as in h0 and hn, or state_in and next_state.
	direction = regexp.MustCompile(`input|output|initial|final|next|new|prev|present|past|in|out|[0nx]$|[^a-z1-9]`)

	// unnamed matches the names that exporters make up for inputs: onnx::Gemm_1, input.3, input_2, 17.
	unnamed = regexp.MustCompile(`^(onnx::.*|.*\.\d+|(input|args?)_?\d+(:0)?|\d+)$`)
)

func stemOf(port *pb.ValueInfoProto) string {
	return direction.ReplaceAllString(strings.NewReplacer("hidden", "h", "cell", "c").Replace(strings.ToLower(port.GetName())), "")
}

// findStates pairs an input with an output of its shape if one rule picks that output alone. It leaves one input as data.
func findStates(g *pb.GraphProto, inputs []*pb.ValueInfoProto) (states []state) {
	if len(inputs) < 2 {
		return nil
	}
	slots, read, needs := newSlots(g), map[string]bool{}, map[*pb.ValueInfoProto]map[string]bool{}
	for _, n := range g.Node {
		for _, name := range n.Input {
			read[name] = true
		}
	}
	for _, output := range g.Output {
		needs[output] = pb.Ancestry(g, output.GetName())
	}
	// A first input that is called state is an observation, as in a model of the world.
	isNamed := func(port *pb.ValueInfoProto) bool {
		return stateName.MatchString(port.GetName()) && (port != inputs[0] || !strings.EqualFold(port.GetName(), "state"))
	}
	rules := []func(now, next *pb.ValueInfoProto) bool{
		slots.agree,
		func(now, next *pb.ValueInfoProto) bool { return isNamed(now) && stemOf(now) == stemOf(next) },
		func(now, next *pb.ValueInfoProto) bool {
			return isNamed(now) && isNamed(next) && needs[next][now.GetName()]
		},
		func(now, next *pb.ValueInfoProto) bool { // as in a cell whose new state gives the action
			return now != inputs[0] && (isNamed(now) || unnamed.MatchString(now.GetName())) && needs[next][now.GetName()] && read[next.GetName()]
		},
	}
	for _, rule := range rules {
		for _, now := range inputs {
			picked := slices.DeleteFunc(slices.Clone(g.Output), func(next *pb.ValueInfoProto) bool {
				isTaken := slices.ContainsFunc(states, func(s state) bool { return s.now == now || s.next == next })
				return isTaken || !mayAgree(dimsOf(now), dimsOf(next)) || !rule(now, next)
			})
			if len(picked) == 1 && len(states) < len(inputs)-1 {
				states = append(states, state{now, picked[0]})
			}
		}
	}
	return states
}

// mayAgree takes an output's dims second, which may be unknown.
func mayAgree(a, b []int) bool {
	return b == nil || slices.EqualFunc(a, b, func(m, n int) bool { return m == n || m == 0 || n == 0 })
}

// A slot is one of the states of a recurrent operator or a loop.
type slot struct {
	node  *pb.NodeProto
	index int
}

// slots holds, for each of a graph's ports, those that it is the first or the last value of.
type slots map[string]map[slot]bool

var moving = []string{"Cast", "Concat", "Expand", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze"}

func newSlots(g *pb.GraphProto) slots {
	moves, found := new(pb.GraphProto), slots{}
	for _, n := range g.Node {
		if slices.Contains(moving, n.GetOpType()) {
			moves.Node = append(moves.Node, n)
		}
	}
	sources := map[string]map[string]bool{}
	for _, name := range pb.Names(g.Output) {
		sources[name], found[name] = pb.Ancestry(moves, name), map[slot]bool{}
	}
	for _, name := range pb.Names(g.Input) {
		found[name] = map[slot]bool{}
	}
	for count, i := 0, 0; i < len(g.Node) && count < maxPorts; i++ {
		n := g.Node[i]
		for index, names := range stateNames(n) {
			count++
			for name := range pb.Ancestry(moves, names[0]) {
				if found[name] != nil && sources[name] == nil {
					found[name][slot{n, index}] = true
				}
			}
			for output, from := range sources {
				if from[names[1]] && names[1] != "" {
					found[output][slot{n, index}] = true
				}
			}
		}
	}
	return found
}

// stateNames returns those of the first and the last value of each of a node's states.
func stateNames(n *pb.NodeProto) (all [][2]string) {
	offsets, isRecurrent := map[string][2]int{"RNN": {5, 1}, "GRU": {5, 1}, "LSTM": {5, 1}, "Loop": {2, 0}}[n.GetOpType()]
	for in, out := offsets[0], offsets[1]; isRecurrent && in < len(n.Input) && out < len(n.Output); in, out = in+1, out+1 {
		all = append(all, [2]string{n.Input[in], n.Output[out]})
	}
	return all
}

func (s slots) agree(now, next *pb.ValueInfoProto) bool {
	return len(s[now.GetName()]) > 0 && maps.Equal(s[now.GetName()], s[next.GetName()])
}
