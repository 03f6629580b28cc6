package formula

import "strings"

// Joined takes the lines that YAML has folded into one. It returns the number, from 0, of the first that was a statement of its
// own, and that folding has turned into a comment or into a part of the statement before; or −1. It accepts a long
// expression that merely goes on, as in "y = a * x" and "+ b". Result says that the code's last line is its value.
func Joined(lines []string, result bool) int {
	statement, open, commented := "", 0, false
	for i, line := range lines {
		code, _, hasComment := strings.Cut(line, "#")
		own, err := Read(code)
		if err == nil && (commented || open == 0 && result && follows(own, statement)) {
			return i
		}
		statement += " " + code
		open += strings.Count(code, "(") + strings.Count(code, "[") - strings.Count(code, ")") - strings.Count(code, "]")
		commented = commented || hasComment
	}
	return -1
}

// follows reports whether a line reads the name that the text before it assigns, if that is a whole statement.
func follows(line Outline, before string) bool {
	target, _, _ := strings.Cut(before, "=")
	if !line.Reads[strings.Trim(target, " \t+-*/%@")] || strings.ContainsAny(before[len(strings.TrimRight(before, " \t"))-1:], "+-*/%@=<>,") {
		return false
	}
	whole, err := Read(before)
	return err == nil && len(whole.Assigns) > 0
}
