package onnx

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// needed returns the roots and the values that lead to them, each after its inputs, and how often each is read.
func needed(roots ...*value) (values []*value, reads map[*value]int) {
	reads = map[*value]int{}
	for waiting := slices.Clone(roots); len(waiting) > 0; waiting = waiting[1:] {
		v := waiting[0]
		if reads[v]++; reads[v] == 1 {
			waiting = append(waiting, v.inputs...)
		}
	}
	return slices.SortedFunc(maps.Keys(reads), func(a, b *value) int { return cmp.Compare(a.id, b.id) }), reads
}

// mergeFormulas makes one formula, of several lines, from each set of them that only its last one is read from.
func mergeFormulas(roots []*value) {
	const mostBytes = 32 << 10 // which leaves room within the limit of a formula
	values, _ := needed(roots...)
	divideExactly(values)
	last, members, size := map[*value]*value{}, map[*value][]*value{}, map[*value]int{}
	for _, root := range roots {
		last[root] = nil
	}
	for _, v := range slices.Backward(values) {
		if isReshape(v) && (v.inputs[0].code != "" || last[v] != nil && last[v].code != "") {
			v.layer, v.code = nil, "reshape($0, "+listOf(v.shape)+")"
		}
		if to := last[v]; v.code == "" || to == nil || to.code == "" || size[to]+len(v.code) > mostBytes {
			last[v] = v
		}
		members[last[v]], size[last[v]] = append(members[last[v]], v), size[last[v]]+len(v.code)
		for _, input := range v.inputs {
			if other, seen := last[input]; seen && other != last[v] {
				last[input] = nil
			} else {
				last[input] = last[v]
			}
		}
	}
	for v, group := range members {
		if slices.Reverse(group); v.code != "" {
			merge(group)
		}
	}
}

// merge rewrites the last of the formulas to compute all of them. A short one that is read once goes into its reader's line.
func merge(group []*value) {
	const short = 60
	var merged value
	var lines []string
	texts, reads := map[*value]string{}, map[*value]int{}
	for _, v := range group {
		expand(v.code, func(i int) string { reads[v.inputs[i]]++; return "" }, func(int) string { return "" })
	}
	for _, v := range group {
		first := len(merged.weights)
		merged.weights = append(merged.weights, v.weights...)
		code := expand(v.code, func(i int) string {
			if input := v.inputs[i]; texts[input] == "" {
				texts[input], merged.inputs = fmt.Sprint("$", len(merged.inputs)), append(merged.inputs, input)
			}
			return texts[v.inputs[i]]
		}, func(i int) string { return fmt.Sprint("#", first+i) })
		switch {
		case v == group[len(group)-1]:
			v.code, v.inputs, v.weights = strings.Join(append(lines, code), "\n"), merged.inputs, merged.weights
		case reads[v] == 1 && len(code) <= short:
			texts[v] = bracketed(code)
		default:
			texts[v] = fmt.Sprint("v", len(lines)+1)
			lines = append(lines, texts[v]+" = "+code)
		}
	}
}

// bracketed returns code that can be an operand. It has no operator outside brackets unless that has spaces around it, is a power, or comes first.
func bracketed(code string) string {
	depth := 0
	for _, r := range code {
		switch {
		case r == '(' || r == '[':
			depth++
		case r == ')' || r == ']':
			depth--
		case depth == 0 && strings.ContainsRune(" *-", r):
			return "(" + code + ")"
		}
	}
	return code
}
