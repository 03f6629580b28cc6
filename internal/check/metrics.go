package check

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// MetricNames refuses the names of a function's metrics unless options and the headers of tables can hold them as they are.
func MetricNames(names []string) error {
	unfit := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./ ", r)
	}
	for i, name := range names {
		switch {
		case name == "" || strings.ContainsFunc(name, unfit) || strings.HasPrefix(name, "-") || name != strings.TrimSpace(name):
			return fmt.Errorf("a metric is named %.40q; expected letters and digits, with any of _ - . / or a space between them", name)
		case name == "loss" || slices.Contains(names[:i], name):
			return fmt.Errorf("two of a function's numbers are named %.40q; expected a name for each", name)
		}
	}
	return nil
}
