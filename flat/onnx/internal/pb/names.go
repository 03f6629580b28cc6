package pb

import "slices"

// Names returns those of a graph's inputs or outputs.
func Names(ports []*ValueInfoProto) (names []string) {
	for _, port := range ports {
		names = append(names, port.GetName())
	}
	return names
}

// Ancestry returns the names of the tensors that some others need, those included. Whatever a node's own graphs mention counts.
func Ancestry(g *GraphProto, names ...string) map[string]bool {
	producers, found := map[string]*NodeProto{}, map[string]bool{}
	for _, n := range g.GetNode() {
		for _, name := range n.Output {
			producers[name] = n
		}
	}
	for waiting := slices.Clone(names); len(waiting) > 0; waiting = waiting[1:] {
		name := waiting[0]
		if n := producers[name]; n != nil && name != "" && !found[name] {
			waiting = appendReads(waiting, n)
			for _, sibling := range n.Output {
				delete(producers, sibling)
			}
		}
		found[name] = true
	}
	return found
}

func appendReads(names []string, n *NodeProto) []string {
	names = append(names, n.Input...)
	for _, a := range n.Attribute {
		names = append(names, Names(a.GetG().GetOutput())...)
		for _, inner := range a.GetG().GetNode() {
			names = appendReads(names, inner)
		}
	}
	return names
}
