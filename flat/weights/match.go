package weights

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nograd-go/nograd/flat"
)

// An AmbiguousError says that a file's names do not show which layer is which.
type AmbiguousError struct {
	cause string

	// Draft is a guess at the map, for a person to check.
	Draft Names
}

func (e *AmbiguousError) Error() string {
	return e.cause + "; a name map must say which layer is which"
}

// A module is the tensors of a layer, or those of a file whose names differ only after the last dot.
type module struct {
	name   string
	shapes map[string]flat.Shape // by what follows that dot
	stored map[string]string     // likewise, the whole names in a file

	needsStatistics bool // for a batch norm that has none of its own
}

func isStatistic(leaf string) bool { return leaf == runningMean || leaf == runningVar }

// signature describes the parameters alone.
func (m module) signature() string {
	var parts []string
	for _, leaf := range slices.Sorted(maps.Keys(m.shapes)) {
		if !isStatistic(leaf) {
			parts = append(parts, fmt.Sprintf("%.40q %.80s", leaf, m.shapes[leaf]))
		}
	}
	return strings.Join(parts, ", ")
}

func shapesOf(node flat.Node) map[string]flat.Shape {
	shapes := map[string]flat.Shape{}
	for _, t := range node.Tensors {
		shapes[leafOf(node, t)] = t.Shape
	}
	if _, ok := node.Layer.(flat.BatchNorm); ok {
		shapes[runningMean], shapes[runningVar] = node.Tensors[0].Shape, node.Tensors[0].Shape
	}
	return shapes
}

func split(name string) (prefix, leaf string) {
	i := strings.LastIndexByte(name, '.')
	return name[:max(0, i)], name[i+1:]
}

// match completes the names, and checks that they use each entry once, at its shape.
// It tries without the tied entries first, since a model that ties them too has one tensor for all.
func match(model *flat.Model, entries map[string]entry, given Names) (Names, error) {
	stored := maps.Clone(entries)
	maps.DeleteFunc(stored, func(_ string, e entry) bool { return e.tied })
	names, err := matchAll(model, stored, given)
	if err != nil && len(stored) < len(entries) {
		return matchAll(model, entries, given)
	}
	return names, err
}

func matchAll(model *flat.Model, entries map[string]entry, given Names) (Names, error) {
	if err := given.check(model); err != nil {
		return nil, err
	}
	names, left := Names{}, map[string]entry{}
	if maps.Copy(names, given); len(given) == 0 && holdsSources(model, entries) {
		names = sourceNames(model)
	}
	for name, e := range entries {
		if _, leaf := split(name); leaf != batchCount {
			left[name] = e
		}
	}
	var layers []module
	for _, node := range model.AllNodes() {
		norm, ok := node.Layer.(flat.BatchNorm)
		layers = append(layers, module{node.Name, shapesOf(node), nil, ok && slices.Min(norm.Mean) == 0 && slices.Max(norm.Mean) == 0 && slices.Min(norm.Var) == 1 && slices.Max(norm.Var) == 1})
	}
	layers, err := claim(layers, names, left)
	if err == nil {
		err = pair(layers, modulesOf(left), names)
	}
	if err == nil {
		_, err = claim(layers, names, left)
	}
	if err == nil && len(left) > 0 {
		name := slices.MinFunc(slices.Collect(maps.Keys(left)), compareNatural)
		err = fmt.Errorf("tensor %.80q %.80s has no place in the model (%d such in all)", name, left[name].Shape, len(left))
	}
	return names, err
}

// sourceNames returns the model's sources as a map. A batch norm's statistics lie beside its weight.
func sourceNames(model *flat.Model) Names {
	names := Names{}
	maps.Copy(names, model.Sources())
	for _, node := range model.AllNodes() {
		if _, ok := node.Layer.(flat.BatchNorm); ok && names[node.Tensors[0].Name] != "" {
			names[node.Name], _ = split(names[node.Tensors[0].Name])
		}
	}
	return names
}

func holdsSources(model *flat.Model, entries map[string]entry) bool {
	for _, name := range model.Sources() {
		if _, ok := entries[name]; !ok {
			return false
		}
	}
	return true
}

// claim takes the entries that are named, and returns what remains of the layers.
func claim(layers []module, names Names, left map[string]entry) (open []module, err error) {
	for _, layer := range layers {
		for _, leaf := range slices.Sorted(maps.Keys(layer.shapes)) {
			name, named := names.of(layer.name, leaf)
			e, present := left[name]
			switch {
			case !named:
				continue
			case !present && layer.needsStatistics && isStatistic(leaf):
				return nil, fmt.Errorf("has no tensor %.80q; expected a whole state_dict(), or the statistics of %s in the model file", name, layer.name)
			case !present && !isStatistic(leaf):
				return nil, fmt.Errorf("has no tensor %.80q for %s, or has given it to another", name, join(layer.name, leaf))
			case present && !slices.Equal(e.Shape, layer.shapes[leaf]):
				return nil, fmt.Errorf("tensor %.80q has the shape %.80s; expected %v, for %s", name, e.Shape, layer.shapes[leaf], join(layer.name, leaf))
			}
			delete(left, name)
			delete(layer.shapes, leaf)
		}
		if layer.signature() != "" {
			open = append(open, layer)
		}
	}
	return open, nil
}

var recurrentLeaf = regexp.MustCompile(`^((?:weight|bias)_(?:ih|hh))(?:_(l\d+))?$`)

// layerOf is split, but for PyTorch's modules that are not one layer each: an attention has another
// module within it, a recurrent one may have several layers, and a cell's tensors have no number.
func layerOf(name string, entries map[string]entry) (prefix, leaf string) {
	has := func(prefix, leaf string) bool {
		_, ok := entries[join(prefix, leaf)]
		return ok
	}
	prefix, leaf = split(name)
	if outer, inner := split(prefix); inner == "out_proj" && has(outer, "in_proj_weight") {
		return outer, join(inner, leaf)
	}
	parts := recurrentLeaf.FindStringSubmatch(leaf)
	if parts == nil {
		return prefix, leaf
	}
	if has(prefix, "weight_ih_l1") {
		prefix = join(prefix, parts[2])
	}
	return prefix, parts[1] + "_l0"
}

// modulesOf returns a file's modules in natural order.
func modulesOf(entries map[string]entry) []module {
	byName := map[string]module{}
	for name, e := range entries {
		prefix, leaf := layerOf(name, entries)
		if _, ok := byName[prefix]; !ok {
			byName[prefix] = module{name: prefix, shapes: map[string]flat.Shape{}, stored: map[string]string{}}
		}
		byName[prefix].shapes[leaf], byName[prefix].stored[leaf] = e.Shape, name
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b module) int { return cmp.Or(compareNatural(a.name, b.name), cmp.Compare(a.name, b.name)) })
}

// pair names the module of each layer: that of its own name if all have one, or else the next of its signature.
func pair(layers, modules []module, names Names) error {
	bySignature, present := map[string][]module{}, map[string]bool{}
	for _, m := range modules {
		bySignature[m.signature()], present[m.name] = append(bySignature[m.signature()], m), true
	}
	ownNames := !slices.ContainsFunc(layers, func(l module) bool { return !present[l.name] })
	var doubt string
	last := map[string]string{} // by pattern
	for i, layer := range layers {
		if ownNames {
			names[layer.name] = layer.name
			continue
		}
		alike := bySignature[layer.signature()]
		if len(alike) == 0 {
			next := ""
			if i < len(modules) {
				next = fmt.Sprintf("; in its place it has %.80q, with %.300s", modules[i].name, modules[i].signature())
			}
			return fmt.Errorf("has nothing of the shapes of %s, which are %s%s", layer.name, layer.signature(), next)
		}
		name := alike[0].name
		if len(alike) > 1 && pattern(name) != pattern(alike[1].name) {
			doubt = cmp.Or(doubt, fmt.Sprintf("%.80q and %.80q have the same shapes, and their names do not say which comes first", name, alike[1].name))
		} else if before, ok := last[pattern(name)]; ok && compareNatural(before, name) > 0 {
			doubt = cmp.Or(doubt, fmt.Sprintf("the shapes fit the model only if %.80q comes before %.80q", before, name))
		}
		names[layer.name], last[pattern(name)], bySignature[layer.signature()] = name, name, alike[1:]
		for leaf, stored := range alike[0].stored {
			if stored != join(name, leaf) {
				names[join(layer.name, leaf)] = stored
			}
		}
	}
	if doubt != "" {
		return &AmbiguousError{doubt, names}
	}
	return nil
}

var digits, pieces = regexp.MustCompile(`\d+`), regexp.MustCompile(`\d+|\D+`)

// pattern returns a name without its numbers.
func pattern(name string) string { return digits.ReplaceAllString(name, "0") }

// compareNatural puts layer2 before layer10.
func compareNatural(a, b string) int {
	return slices.CompareFunc(pieces.FindAllString(a, -1), pieces.FindAllString(b, -1), func(a, b string) int {
		if pattern(a[:1]) != "0" || pattern(b[:1]) != "0" {
			return cmp.Compare(a, b)
		}
		a, b = strings.TrimLeft(a, "0"), strings.TrimLeft(b, "0")
		return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
	})
}
