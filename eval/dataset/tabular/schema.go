package tabular

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/nograd-go/nograd/internal/files/array"
	"github.com/nograd-go/nograd/internal/option"
)

// A Schema says how a table became numbers. It can be stored as JSON.
type Schema struct {
	Columns []Column `json:"columns"`           // in the table's order, without an index column
	Classes []string `json:"classes,omitempty"` // by number; nil if the labels were numbers

	// Categories are those of each input column of text, by its Index. Each takes
	// a value of the sample, which is 1 or 0. An empty one is that of gaps.
	Categories map[int][]string `json:"categories,omitempty"`

	// Dates has the origin of each input column of dates, by its Index, in Unix time. The input is the days since then.
	Dates map[int]float64 `json:"dates,omitempty"`

	// Means are the training means of a sample's values, which fill gaps.
	Means []float64 `json:"means,omitempty"`
}

// A Column has no name if its table has no header.
type Column struct {
	Name string `json:"name,omitempty"`
	Role Role   `json:"role"`
	// Index is the column's place, from 0, among the inputs or among the targets.
	Index int `json:"index,omitzero"`
}

// A Role is what a column is used for.
type Role string

const (
	Input   Role = "input"
	Target  Role = "target"
	Dropped Role = "dropped"
)

// Inputs returns the names of a sample's values, in order. That of a category is like "town=Oslo".
func (s *Schema) Inputs() (names []string) {
	for i, name := range s.names(Input) {
		if s.Categories[i] == nil {
			names = append(names, name)
		}
		for _, category := range s.Categories[i] {
			names = append(names, name+"="+category)
		}
	}
	return names
}

// Targets returns the names of a label's values, in order.
func (s *Schema) Targets() []string { return s.names(Target) }

func (s *Schema) names(role Role) []string {
	var names []string
	for _, i := range s.places(role) {
		names = append(names, s.Columns[i].Name)
	}
	return names
}

// places returns the columns of a role in the order of their Index.
func (s *Schema) places(role Role) (places []int) {
	for i, column := range s.Columns {
		if column.Role == role {
			places = append(places, i)
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return s.Columns[a].Index - s.Columns[b].Index })
	return places
}

// A selection is the columns of a file, from 0, that make a sample and its label.
type selection struct{ inputs, targets []int }

// A chooser finds columns of one table.
type chooser struct {
	layout
	exact, folded map[string][]int
	indexes       int // leading columns that only number the rows
}

// indexName matches the name of pandas's index once it has been read and saved again.
var indexName = regexp.MustCompile(`^(Unnamed: 0(\.\d+)?)?$`)

func newChooser(l layout) chooser {
	c := chooser{layout: l, exact: make(map[string][]int), folded: make(map[string][]int)}
	for i, name := range l.names {
		if i == c.indexes && indexName.MatchString(name) {
			c.indexes++
		}
		c.exact[name] = append(c.exact[name], i)
		c.folded[foldName(name)] = append(c.folded[foldName(name)], i)
	}
	return c
}

func (c chooser) choose(options Options) (s selection, err error) {
	taken := make(map[int]bool)
	if s.targets, err = c.resolve("{Targets}", options.Targets, taken); err != nil {
		return s, err
	}
	if _, err = c.resolve("{Drop}", options.Drop, taken); err != nil {
		return s, err
	}
	if err := c.checkNames(s.targets); err != nil {
		return s, err
	}
	like := options.Like
	switch {
	case like != nil && c.names != nil && !slices.Contains(like.names(Input), ""):
		s, err = c.byName(like, s.targets, taken, options.Unlabelled)
	case like != nil && len(taken) == 0:
		s, err = c.byPosition(like, options.Unlabelled)
	default:
		s.inputs, err = c.remaining(taken)
	}
	if err != nil || like == nil {
		return s, err
	}
	if want := len(like.names(Input)); len(s.inputs) != want {
		return s, fmt.Errorf("has %d input columns; expected %d, as in training", len(s.inputs), want)
	}
	return s, nil
}

// resolve finds the columns that a field of the options lists, and adds them to taken.
func (c chooser) resolve(field string, list []string, taken map[int]bool) (columns []int, err error) {
	for _, name := range list {
		i, err := c.find(text([]byte(name)))
		if err != nil {
			return nil, option.Errorf(field+" %.40q %w", name, err)
		}
		if taken[i] {
			return nil, option.Errorf(field+" %.40q names %s again; expected each column once", name, c.describe(i))
		}
		taken[i] = true
		columns = append(columns, i)
	}
	return columns, nil
}

// find takes a name or a position. Its errors are the end of a sentence about that.
func (c chooser) find(name string) (int, error) {
	position, err := strconv.Atoi(name)
	if err != nil || c.frame != nil && c.exact[name] != nil {
		return c.named(name)
	}
	column := position - 1
	if position < 0 {
		column = c.width + position
	}
	inRange := column >= 0 && column < c.width
	switch named, err := c.named(name); {
	case err == nil && inRange && named != column:
		return 0, fmt.Errorf("is the name of column %d and the position of another; count from the end, with %d for the first or %d for the second",
			named+1, named-c.width, column-c.width)
	case err == nil:
		return named, nil
	case !inRange:
		return 0, fmt.Errorf("is no column; expected a position from 1 to %d, or from -1, the last, to -%[1]d", c.width)
	}
	return column, nil
}

func (c chooser) named(name string) (int, error) {
	matches := c.exact[name]
	if matches == nil {
		matches = c.folded[foldName(name)]
	}
	switch {
	case c.names == nil:
		return 0, fmt.Errorf("is no column, since line %d holds data and no header; expected a position, such as -1 for the last", c.first)
	case len(matches) == 0:
		return 0, fmt.Errorf("is no column; the header has %s", array.List(c.names))
	case len(matches) > 1:
		return 0, fmt.Errorf("names both column %d and column %d; rename one", matches[0]+1, matches[1]+1)
	}
	return matches[0], nil
}

// remaining returns the inputs of a table that follows no other.
func (c chooser) remaining(taken map[int]bool) (inputs []int, err error) {
	for i := c.indexes; i < c.width; i++ {
		if !taken[i] {
			inputs = append(inputs, i)
		}
	}
	if inputs == nil {
		return nil, option.Errorf("has no column left for the inputs; expected one besides those of {Targets} and {Drop}")
	}
	return inputs, c.checkNames(inputs)
}

// checkNames makes sure that columns can be found again by their names.
func (c chooser) checkNames(columns []int) error {
	if c.names == nil {
		return nil
	}
	for _, i := range columns {
		if c.names[i] == "" {
			return option.Errorf("column %d has no name in the header; name it, or add {Drop %[1]d}", i+1)
		}
		if twins := c.exact[c.names[i]]; len(twins) > 1 {
			return fmt.Errorf("columns %d and %d are both named %.40q; rename one", twins[0]+1, twins[1]+1, c.names[i])
		}
	}
	return nil
}

// byName finds the columns of like, and ignores all others. Targets that the options gave replace its own.
func (c chooser) byName(like *Schema, targets []int, taken map[int]bool, unlabelled bool) (s selection, err error) {
	find := func(role Role) (columns []int, err error) {
		for _, name := range like.names(role) {
			i, err := c.named(name)
			if err != nil {
				return nil, fmt.Errorf("%.40q, which training had as %s, %w", name, role, err)
			}
			if taken[i] {
				return nil, option.Errorf("%s is needed as the %s %.40q, as in training; expected no other use of it, and no {Targets} or {Drop} for it", c.describe(i), role, name)
			}
			taken[i] = true
			columns = append(columns, i)
		}
		return columns, nil
	}
	if s.inputs, err = find(Input); err != nil || unlabelled {
		return s, err
	}
	if s.targets = targets; targets == nil {
		s.targets, err = find(Target)
		return s, err
	}
	for place, name := range like.Targets() {
		if i, err := c.named(name); err == nil && (place >= len(targets) || targets[place] != i) {
			return s, option.Errorf("{Targets} differs from training, which had %s; leave it out", array.List(like.Targets()))
		}
	}
	return s, nil
}

// byPosition takes a table with all the columns of like, or only those that are needed.
func (c chooser) byPosition(like *Schema, unlabelled bool) (selection, error) {
	width := c.width - c.indexes
	if width != len(like.Columns) {
		needed := slices.DeleteFunc(slices.Clone(like.Columns), func(c Column) bool { return c.Role == Dropped || c.Role == Target && unlabelled })
		if width != len(needed) {
			return selection{}, fmt.Errorf("has %d columns, and no names to match; expected all %d that training had, or the %d in use",
				width, len(like.Columns), len(needed))
		}
		like = &Schema{Columns: needed}
	}
	s := selection{like.places(Input), like.places(Target)}
	for _, columns := range [][]int{s.inputs, s.targets} {
		for i := range columns {
			columns[i] += c.indexes
		}
	}
	return s, nil
}

func (c chooser) schema(s selection) *Schema {
	columns := slices.Repeat([]Column{{Role: Dropped}}, c.width)
	for i, name := range c.names {
		columns[i].Name = name
	}
	for role, list := range map[Role][]int{Input: s.inputs, Target: s.targets} {
		for index, i := range list {
			columns[i].Role, columns[i].Index = role, index
		}
	}
	if slices.ContainsFunc(columns[:c.indexes], func(c Column) bool { return c.Role != Dropped }) {
		return &Schema{Columns: columns}
	}
	return &Schema{Columns: columns[c.indexes:]}
}
