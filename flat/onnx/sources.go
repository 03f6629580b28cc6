package onnx

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/flat/onnx/internal/pb"
)

// An origin says what a constant was before it was exported.
type origin struct {
	stored   bool   // it comes from an initializer, and so may have been learnt
	invented bool   // the name is known to be the exporter's own
	module   string // that uses it
	name     string // that one's, while it has the same elements
	shape    []int  // likewise
	turned   bool   // it is the transpose of the matrix with that name
}

// madeUp matches the names that exporters give to what they have computed.
var madeUp = regexp.MustCompile(`^(onnx::|val_|const|Const|/|_|\d+$)|_(cast|transpose|reshape)`)

func (o origin) named() bool { return o.name != "" && !o.invented && !madeUp.MatchString(o.name) }

// source returns the name under which the tensor, as it now is, goes back. A transposed one does not, but is still found by its module.
func (o origin) source() string {
	switch {
	case !o.named():
		return ""
	case o.turned:
		return strings.ToValidUTF8(o.name, "?") + ".T"
	}
	return strings.ToValidUTF8(o.name, "?")
}

// signature matches "PARAMETER target='a'", and what older versions wrote: "InputKind.PARAMETER: 2>, arg=TensorArgument(name='p_a'), target='a'".
var signature = regexp.MustCompile(`(PARAMETER|BUFFER)(?:: \d+>, arg=\w+\([^)]*\),)? target='([^']*)'`)

// rolesOf reads what PyTorch's default exporter says of its module's tensors, or returns nil. If that names
// no parameter it may be in a form that is unknown here, and then it proves nothing.
func rolesOf(g *pb.GraphProto) (roles map[string]string) {
	for _, entry := range g.MetadataProps {
		if entry.GetKey() == "pkg.torch.export.ExportedProgram.graph_signature" {
			roles = map[string]string{}
			for _, match := range signature.FindAllStringSubmatch(entry.GetValue(), -1) {
				roles[match[2]] = match[1]
			}
		}
	}
	if !slices.Contains(slices.Collect(maps.Values(roles)), "PARAMETER") {
		return nil
	}
	return roles
}

// lacksNorms reports whether the module had more batch norms than the graph has.
func lacksNorms(g *pb.GraphProto, roles map[string]string) bool {
	missing := 0
	for name := range roles {
		if strings.HasSuffix(name, "running_mean") {
			missing++
		}
	}
	for _, n := range g.Node {
		if n.GetOpType() == "BatchNormalization" {
			missing--
		}
	}
	return missing > 0
}

// laterCall matches what the older exporter adds to a module's name each time that it is called again.
var laterCall = regexp.MustCompile(`_\d+$`)

// sourcesOf gives each tensor a different name within its module, if that is known. It also lists the names that several tensors had.
func sourcesOf(tensors []flat.Tensor, weights []*item) (sources map[string]string, copied []string) {
	sources, uses := map[string]string{}, map[string]int{}
	for i, t := range tensors {
		name, module, dot := weights[i].source(), weights[i].module, strings.LastIndexByte(t.Name, '.')
		if sibling := sources[t.Name[:dot]+".weight"]; module == "" && strings.HasSuffix(sibling, ".weight") {
			module = strings.TrimSuffix(sibling, ".weight")
		}
		if uses[name] > 0 && !slices.Contains(copied, name) {
			copied = append(copied, name)
		}
		if module != "" && (name == "" || uses[name] > 0 && !strings.HasPrefix(name, laterCall.ReplaceAllString(module, "")+".")) {
			name = module + t.Name[dot:]
		}
		for first := name; name != "" && uses[name] > 0; name = fmt.Sprint(first, ".", uses[first]) {
			uses[first]++
		}
		if name != "" {
			sources[t.Name], uses[name] = name, 1
		}
	}
	return sources, copied
}

var quoted = regexp.MustCompile(`'([^']*)'`)

// module returns the name of the PyTorch module that a node comes from, or "" if the file does not say.
func (n *node) module() string {
	for _, entry := range n.MetadataProps {
		if scopes := quoted.FindAllStringSubmatch(entry.GetValue(), -1); entry.GetKey() == "pkg.torch.onnx.name_scopes" && len(scopes) > 1 {
			return scopes[len(scopes)-2][1]
		}
	}
	// The older exporter writes /features/features.0/Conv, and /block/fc/Gemm.
	scopes, path := strings.Split(n.GetName(), "/"), []string(nil)
	for i := 1; scopes[0] == "" && i < len(scopes)-1; i++ {
		parts := strings.Split(scopes[i], ".")
		for shared := min(len(path), len(parts)-1); shared > 0; shared-- {
			if slices.Equal(path[len(path)-shared:], parts[:shared]) {
				parts = parts[shared:]
				break
			}
		}
		path = append(path, parts...)
	}
	return strings.Join(path, ".")
}

// calling returns a constant under another name, unless it has one of its own or the prefix is empty.
func calling(x *item, prefix, leaf string) *item {
	if x == nil || x.value != nil || x.named() || prefix == "" {
		return x
	}
	renamed := *x
	renamed.origin = origin{stored: true, name: prefix + leaf}
	return &renamed
}

// nameAffine names a layer's weight and bias, where the exporter has folded their names away.
func nameAffine(module string, weight, bias *item) (_, _ *item) {
	if bias != nil && bias.named() && strings.HasSuffix(bias.name, "bias") {
		return calling(weight, strings.TrimSuffix(bias.name, "bias"), "weight"), bias
	}
	return calling(weight, module, ".weight"), calling(bias, module, ".bias")
}

// unguessed drops a name that came from a node's module, if a bias has a better one to go by.
func (x *item) unguessed(bias *item) *item {
	if x.shape != nil || !bias.named() || !strings.HasSuffix(bias.name, "bias") {
		return x
	}
	plain := *x
	plain.name = ""
	return &plain
}

// owned returns a norm's tensor under the name of the norm's own module. An exporter stores
// tensors with equal values once, as those of untrained norms are, and under the first one's name.
func (n *node) owned(i int, leaf string) *item {
	x := n.input(i)
	if x == nil || !x.named() || !strings.HasSuffix(x.name, leaf) || len(n.MetadataProps) == 0 || n.module() == "" {
		return x
	}
	x = new(*x)
	x.name = n.module() + leaf
	return x
}
