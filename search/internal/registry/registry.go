// Package registry describes strategies and samplers in the same terms: their names, the options that
// only some of them take, and what they need of an evaluator.
package registry

import (
	"slices"
	"strings"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
)

// A Method describes a strategy or a sampler.
type Method struct {
	Name string

	// Options are the fields of its Config that it takes, of those that some other methods lack.
	Options []string

	// NeedsModel says that losses alone are not enough for it, so that it cannot serve a plain function.
	NeedsModel bool

	// NeedsMetrics says that it works on an evaluator's metrics, of which its options name some.
	NeedsMetrics bool
}

// A List is the methods of one kind. Where several would serve, the first is the best.
type List []Method

// Names returns the methods' names.
func (l List) Names() []string {
	names := make([]string, len(l))
	for i, m := range l {
		names[i] = m.Name
	}
	return names
}

// Select returns the index of the method that is to run with the given options. That is the named one,
// if there is a name. Otherwise it is the preferred one if that takes the options, or else the first that does.
func (l List) Select(name, preferred string, given []string) (int, error) {
	if name != "" {
		i, err := spelling.Lookup("algorithm", name, l.Names())
		if err != nil {
			return 0, err
		}
		return i, l.check(l[i], given)
	}
	i := max(0, slices.Index(l.Names(), preferred))
	err := l.check(l[i], given)
	if err == nil {
		return i, nil
	}
	if other := slices.IndexFunc(l, func(m Method) bool { return l.check(m, given) == nil }); other >= 0 {
		return other, nil
	}
	return 0, err
}

// check refuses an option that m lacks, and names the methods that take it.
func (l List) check(m Method, given []string) error {
	for _, name := range given {
		takers := slices.DeleteFunc(slices.Clone(l), func(other Method) bool { return !slices.Contains(other.Options, name) })
		if len(takers) > 0 && !slices.Contains(m.Options, name) {
			return option.Errorf("%s has no {"+name+"}; that is an option of %s", m.Name, strings.Join(takers.Names(), ", "))
		}
	}
	return nil
}
