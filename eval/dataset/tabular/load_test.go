package tabular

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const clean = "length,mass,species\n1.5,-1200,rosé\n2.25,3,iris\n0.5,4,rosé\n"

// outcome returns the inputs, labels and classes as text, or the error.
func outcome(content string, options Options) string {
	_, text := readBack(content, options)
	return text
}

func readBack(content string, options Options) (*Table, string) {
	table, err := decode(transform.NewReader(iotest.HalfReader(strings.NewReader(content)), unicode.BOMOverride(transform.Nop)), "", options)
	if err != nil {
		return nil, err.Error()
	}
	set, err := table.Set(nil)
	if err != nil {
		return nil, err.Error()
	}
	return table, fmt.Sprint(set.Inputs().Floats, set.Labels().Floats, table.Schema.Classes)
}

func edit(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

func target(names ...string) Options { return Options{Targets: names} }

func TestEveryFormReadsAlike(t *testing.T) {
	const want = "[1.5 -1200 2.25 3 0.5 4] [1 0 1] [iris rosé]"
	utf16, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(edit(",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{
		clean, utf16, strings.TrimSpace(clean), "\ufeff" + edit("\n", "\r\n"), edit("\n", "\r"), edit("\n", ",\n"),
		edit(",", ";", ".", ","), edit(",", "|"), edit(",", "  "), edit(",", " ,\t"), edit("\n", "\n\n , ,\n"),
		edit("4,rosé", "4,rose\u0301\u00a0"), edit("-1200", "−1.2E+3"), edit("1.5", `"1,5"`, "2.25", ` "2,25" `, "0.5", `"0,5"`),
		"# " + clean, "sep=,\n" + clean, "\"Flowers\" of 2024,,\n\n" + clean, "Rows,3\nSize,,Kind\n" + clean,
		",length,mass,species\n0,1.5,-1200,rosé\n1,2.25,3,iris\n2,0.5,4,rosé\n",
		",Unnamed: 0,length,mass,species\n0,7,1.5,-1200,rosé\n1,8,2.25,3,iris\n2,9,0.5,4,rosé\n",
	} {
		for _, name := range []string{"SPECIES", "-1"} {
			if got := outcome(content, target(name)); got != want {
				t.Errorf("%q, target %s: got %s", content, name, got)
			}
		}
	}
	for _, header := range []string{"", "Flowers,,\n"} {
		if got := outcome(edit("length,mass,species\n", header), target("3")); got != want {
			t.Errorf("below %q: got %s", header, got)
		}
	}
}

func TestOptions(t *testing.T) {
	named := &Schema{Columns: []Column{{"id", Dropped, 0}, {"a", Input, 0}, {"b", Input, 1}, {"y", Target, 0}}, Classes: []string{"u", "v"}}
	for _, test := range []struct {
		content string
		options Options
		want    string
	}{
		{"a,b,c,d\n1,x,3,4\n", Options{Targets: []string{"d", "1"}, Drop: []string{"B"}}, "[3] [4 1] []"},
		{"x,X\n1,5\n", target("X"), "[1] [5] []"},
		{"Petal_Width,b\n1,5\n", target("petal width"), "[5] [1] []"},
		{"a,y\n1,NA\n2,7\n", Options{Targets: []string{"y"}, Classes: []string{"7", "x", "NA"}}, "[1 2] [2 0] [7 x NA]"},
		{"a;b\n1.234;5.678,5\n", Options{Decimal: Comma}, "[1234 5678.5] [] []"},
		{"a;b\n1.234;5,678.5\n", Options{Decimal: Point}, "[1.234 5678.5] [] []"},
		{"a;b\n1,234;0,567\n", Options{}, "[1.234 0.567] [] []"},
		{"0,1,2\n5,3,1\n", Options{Header: WithHeader}, "[5 3 1] [] []"},
		{"0,1,2\n5,3,1\n", Options{Header: NoHeader}, "[0 1 2 5 3 1] [] []"},
		{",0,1\n0,3.5,1\n", Options{}, "[3.5 1] [] []"},
		{"x\n1,5\n", Options{Header: NoHeader}, "[1 5] [] []"},
		{"Y,b,more,a\nV,2,x,7\n", Options{Like: named}, "[7 2] [1] [u v]"},
		{"b,a\n2,7\n", Options{Like: named, Unlabelled: true}, "[7 2] [] [u v]"},
		{"9,7,2,v\n", Options{Like: named}, "[7 2] [1] [u v]"},
		{"7,2,v\n", Options{Like: named}, "[7 2] [1] [u v]"},
		{"7,2\n", Options{Like: named, Unlabelled: true}, "[7 2] [] [u v]"},

		{"a,b,y\n7,2,w\n", Options{Like: named}, `line 2, column 3 ("y") has "w"; expected one of the classes "u", "v"`},
		{"a,y\n7,v\n", Options{Like: named}, `"b", which training had as input, is no column`},
		{"a,b,y\n7,2,v\n", Options{Like: named, Drop: []string{"a"}}, `column 1 ("a") is needed as the input`},
		{"a,b,y,z\n7,2,v,u\n", Options{Like: named, Targets: []string{"z"}}, "Targets differs"},
		{"9,7,2\n", Options{Like: named, Unlabelled: true}, "has 3 columns, and no names to match"},
		{edit("3,", ","), target("3"), `line 3, column 2 ("mass") is empty`},
		{edit("3,", "n/a,"), target("3"), `line 3, column 2 ("mass") has "n/a"`},
		{edit("3,", "1e39,"), target("3"), "the range of float32"},
		{edit("3,", ""), target("3"), `line 3 has "2.25,iris"; expected 3 cells`},
		{"a,b,note\n1,2,\n1,5,2,\n3,4,\n7,4,\n", Options{Drop: []string{"note"}}, "line 3 has"},
		{"a,b\n\"x\ny\",1\nz,?\n", Options{Drop: []string{"a"}}, "line 4, column 2"},
		{edit("iris", `"iris`), target("3"), "line 3 opens a quote"},
		{edit("iris", "Rosé"), target("3"), `expected one spelling of a class, but line 2 has "rosé"`},
		{edit("iris", "7"), target("3"), "all text or all numbers"},
		{edit("iris", "NaN"), target("3"), "expected a label"},
		{edit("iris", "iris\x00"), target("3"), "control character"},
		{clean, target("kind"), `the header has "length", "mass", "species"`},
		{clean, target("0"), "expected a position from 1 to 3"},
		{clean, target("mass", "-2"), "again"},
		{clean + clean, target("3"), `line 5, column 1 ("length") has "length"`},
		{"5,3,iris\n" + clean, target("species"), "line 1 looks like data"},
		{"n/a,n/a,u\n1.5,2,v\n", target("3"), "line 1, column 1"},
		{"a,a,y\n1,5,3\n", target("y"), "both named"},
		{"a,,y\n1,5,3\n", target("y"), "column 2 has no name"},
		{"0,1,2\n5,3,1\n", Options{}, "Header=no or Header=yes"},
		{"0,1,2\n5,3,1\n", Options{Header: WithHeader, Targets: []string{"2"}}, "with -1 for the first or -2 for the second"},
		{"a;b\n1.234;7\n", Options{}, `line 2, column 1 has "1.234", and no number shows`},
		{"a,b\n\"1,234\",7\n", Options{}, "no number shows"},
		{"a;b\n1.234;7,5\n", Options{}, "expected one decimal mark"},
		{"a;b\n1.23;7,5\n", Options{Decimal: Comma}, "as Decimal says"},
		{"a;b\n1 234,5;7\n", Options{}, "no marks between thousands"},
		{"id,a\nu,1\nv,2\nTotal,3\n", Options{Drop: []string{"id"}}, "line 4 starts with"},
		{"a\n1\n\n2\n", Options{}, "line 3 is blank"},
		{"y\n1.695\n1.132\n", Options{}, "[1.695 1.132]"},
		{"a,b\n", Options{}, "no rows of data"},
		{"\n \n", Options{}, "only blank lines"},
		{"a,b\n1," + strings.Repeat("2", maxRowBytes) + "\n", Options{}, "line 2 starts a row of more than 16 MiB"},
	} {
		if got := outcome(test.content, test.options); !strings.Contains(got, test.want) {
			t.Errorf("%.80q: got %s\nwant %s", test.content, got, test.want)
		}
	}
}

// generate returns a table of 20 inputs with so many digits, and a class.
func generate(rows, digits int) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var content []byte
	for i := range 20 {
		content = fmt.Appendf(content, "x%d,", i)
	}
	content = append(content, "class\r\n"...)
	for range rows {
		for range 20 {
			content = append(strconv.AppendFloat(content, random.NormFloat64(), 'g', digits, 64), ',')
		}
		content = fmt.Appendf(content, "\"kind \"\"%d\"\"\"\r\n", random.IntN(10))
	}
	return content
}

func TestRowsAllocateNothing(t *testing.T) {
	allocs := func(rows int) float64 {
		content := generate(rows, 7)
		return testing.AllocsPerRun(1, func() {
			if table, err := decode(bytes.NewReader(content), "", target("class")); err != nil || table.Len() != rows {
				t.Fatal(err)
			}
		})
	}
	// The margin is for blocks of values.
	if few, many := allocs(1000), allocs(10_000); many > few+20 {
		t.Errorf("%v allocations for 1,000 rows, and %v for 10,000", few, many)
	}
}

// FuzzDecode also checks that a table which was read can be read again by its own schema, as a resumed run does.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{clean, edit(",", ";", ".", ","), "Title\n\n,0,1\n0,\"2\",3\r", "1 5\n2 7\n", "\xff\xfe1\x00,\x005\x00"} {
		f.Add(seed, "-1")
	}
	f.Add(clean, "Mass")
	f.Add(messy, "y")
	f.Add("day,y\n2020-01-02,1\n,\n2020-01-01T12:00Z,2\n", "y")
	f.Fuzz(func(t *testing.T, content, name string) {
		for _, missing := range []Missing{"", DropRows, FillMean} {
			table, want := readBack(content, Options{Targets: []string{name}, Missing: missing})
			if table == nil {
				if strings.ContainsAny(want, "\r\n") {
					t.Fatalf("not one line: %q", want)
				}
			} else if got := outcome(content, Options{Like: table.Schema, Missing: missing}); got != want {
				t.Fatalf("read as %s, and then as %s", want, got)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, rows := range []int{50_000, 500_000} {
		for _, digits := range []int{7, 17} {
			b.Run(fmt.Sprintf("rows=%d/digits=%d", rows, digits), func(b *testing.B) {
				path, content := filepath.Join(b.TempDir(), "table.csv"), generate(rows, digits)
				if err := os.WriteFile(path, content, 0o666); err != nil {
					b.Fatal(err)
				}
				b.SetBytes(int64(len(content)))
				b.ReportAllocs()
				for b.Loop() {
					if set, _, err := Load(path, target("class")); err != nil || !slices.Equal(set.Inputs().Shape, []int{rows, 20}) {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func TestNoRowIsTakenForAnotherKind(t *testing.T) {
	load := func(text string, options Options) (int, error) {
		path := filepath.Join(t.TempDir(), "table.csv")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		set, _, err := Load(path, options)
		if err != nil {
			return 0, err
		}
		return set.Len(), nil
	}
	if n, err := load(",a,spam\n0,1.5,spam\n1,3.5,ham\n2,0.1,spam\n", Options{Targets: []string{"spam"}}); n != 3 {
		t.Errorf("with a class that has its column's name: %d samples, error %v", n, err)
	}
	for text, want := range map[string]string{
		"id,a,y\nr1,1.5,3\nr2,3.5,1\nTotal,5,4\nAverage,2.5,2\n": `line 4 starts with "total"`,
		"id,400.5,y\ns1,1.5,3\ns2,3.5,1\n":                       "Header=yes",
	} {
		if _, err := load(text, Options{Drop: []string{"1", "3"}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
