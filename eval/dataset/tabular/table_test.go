package tabular

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

const messy = "size,town,ripe,y\n1,Oslo,True,5\nNA,Bern,FALSE,6\n3,,false,7\n8,Oslo,,\n2,Bern,true,9\n"

func TestTextAndGaps(t *testing.T) {
	with := func(missing Missing) Options { return Options{Targets: []string{"y"}, Missing: missing} }
	filled, _ := readBack(messy, with(FillMean))
	dropped, _ := readBack(messy, with(DropRows))
	if filled.Gaps != 2 || filled.LeftOut != 1 || dropped.Gaps != 0 || dropped.LeftOut != 3 {
		t.Errorf("the counts are %+v and %+v", filled, dropped)
	}
	if got := fmt.Sprint(filled.Schema.Inputs()); got != "[size town=Bern town=Oslo town= ripe]" {
		t.Errorf("the inputs are %s", got)
	}
	weights := ""
	for i := range 30 {
		weights += fmt.Sprint(i, " kg,1\n")
	}
	like := func(table *Table, missing Missing) Options {
		return Options{Like: table.Schema, Unlabelled: true, Missing: missing}
	}
	for _, test := range []struct {
		content string
		options Options
		want    string
	}{
		{messy, with(FillMean), "[1 0 1 0 1 2 1 0 0 0 3 0 0 1 0 2 1 0 0 1] [5 6 7 9]"},
		{messy, with(DropRows), "[1 0 1 1 2 1 0 1] [5 9]"},
		{"ripe,town,size\n1,OSLO,\n", like(filled, FillMean), "[2 0 1 0 1]"},
		{"ripe,town,size\n?,?,4\n", like(dropped, FillMean), "[4 0.5 0.5 1]"},
		{"a,y\n1,\n2,u\n3,NA\n4,v\n", with(DropRows), "[2 4] [0 1] [u v]"},
		{"a,y\n1,\n2,u\n3,NA\n", Options{Targets: []string{"y"}, Classes: []string{"u", "NA"}, Missing: DropRows}, "[2 3] [0 1]"},
		{"a,b\n2,1\n3+,2\n2,7\n", Options{Categorical: []string{"a"}}, "[1 0 1 0 1 2 1 0 7]"},
		{"a,b\n" + strings.Repeat(",1.5\n", 300) + "x,7\n", Options{Missing: FillMean}, "0 1 1.5 1 0 7]"},
		{"a,b\nNA,1\n2.0,2\n2,7\n", Options{Categorical: []string{"a"}}, "[0 1 1 1 0 2 1 0 7]"},
		{"a,b\n-$3,1\n(4),1\n", Options{}, `has "-$3"; expected a number`},
		{"a,b\n" + strings.Repeat(weights, 4), Options{}, "that start with a digit"},
		{"a,y\n1,oops\n2,5\n3,7\n", target("y"), `line 2, column 2 ("y") has "oops"; expected a number`},
		{"a,y,z\n1,True,False\n", target("y", "z"), "[1] [1 0]"},

		{messy, with(""), `line 3, column 1 ("size") has "NA"; expected a value, so fill it in, add Missing=drop or Missing=mean`},
		{"size,town,ripe\n1,Rome,True\n", like(filled, ""), `line 2, column 2 ("town") has "Rome"; training never saw that category, only "Bern", "Oslo"`},
		{"size,town,ripe\nbig,Oslo,True\n", like(filled, ""), `has "big"; expected a number`},
		{"a,b\noops,1\n2.5,1\n3,4\n", Options{Header: WithHeader}, `line 2, column 1 ("a") has "oops"; expected a number, so correct it, or name the column in Drop`},
		{"a,b\n-,1\n-,1\n3,4\n", Options{}, `line 4, column 1 ("a") has "3"; expected text`},
		{"a,b\n$3,1\n$3,1\n", Options{}, `has "$3"; expected a number`},
		{"a,b\n1,1\ninf,1\n", Options{Missing: FillMean}, `has "inf"; expected a number`},
		{"a,b\nTrue,1\nTrue,1\nmaybe,1\n", Options{}, "expected True or False"},
		{"a,b\nmale,1\nMale,1\n", Options{}, `expected one spelling of a category, but line 2 has "male"`},
		{"id,b\nu,1\nv,1\nw,1\nx,1\ny,1\nz,1\nz,1\n", Options{}, `column 1 ("id") has 6 different values in 7 rows`},
		{"a,b\n,1.5\n,2\n", Options{Missing: FillMean}, `the input "a" has only gaps`},
		{"a,b\n,1.5\n,2\n", Options{Missing: DropRows}, "none is left"},
		{"u,x\nv,x\n", Options{}, "may be data or a header"},
		{"a,b\n1,2\n", Options{Categorical: []string{"b"}, Targets: []string{"b"}}, "expected an input"},
	} {
		if got := outcome(test.content, test.options); !strings.Contains(got, test.want) {
			t.Errorf("%.80q: got %s\nwant %s", test.content, got, test.want)
		}
	}
}

func TestOnlyTrainingRowsGiveTheMeans(t *testing.T) {
	table, _ := readBack("time,a\n1700000000,1\n1700000001,\n1700000002,3\n1700000003,100\n", Options{Missing: FillMean})
	scaling, err := table.Fit([]bool{true, true, true, false})
	if err != nil {
		t.Fatal(err)
	}
	set, err := table.Set(&scaling)
	if err != nil {
		t.Fatal(err)
	}
	for i, steps := range []float64{-1, -1, 0, 0, 1, 1, 2, 98} {
		if got, want := set.Inputs().Floats[i], float32(steps*math.Sqrt(1.5)); got != want {
			t.Errorf("value %d is %g, want %g", i, got, want)
		}
	}
}

func TestEncodings(t *testing.T) {
	read := func(content string, options Options) (*Table, error) {
		path := filepath.Join(t.TempDir(), "table.csv")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return Read(path, options)
	}
	const cyrillic = "id,a,y\n\xff7,1,\xe4\xe0\n"
	table, err := read(cyrillic, Options{Targets: []string{"y"}, Drop: []string{"id"}, Keep: []string{"ID"}, Encoding: "cp1251"})
	if err != nil || table.Schema.Classes[0] != "да" || !reflect.DeepEqual(table.Kept, []Kept{{"id", []string{"я7"}}}) {
		t.Errorf("got %+v and the error %v", table, err)
	}
	const unmarked = "a\x00\n\x007\x00"
	if table, err = read(unmarked, Options{Encoding: "utf-16le"}); err != nil || table.Len() != 1 {
		t.Errorf("UTF-16 with no mark: got %+v and the error %v", table, err)
	}
	long := "a,b\n" + strings.Repeat("1.5,\"x\ny\"\n", 20_000)
	for _, test := range []struct{ content, encoding, want string }{
		{cyrillic, "", "line 2 is not UTF-8"},
		{"\ufeff" + cyrillic, "", "line 2 is not UTF-8"},
		{long + "2,\"x\n\xe9\"\n", "", "line 40003 is not UTF-8"},
		{"a\n1\xc3", "", "line 2 is not UTF-8"},
		{unmarked, "", "is not text"},
		{cyrillic, "klingon", "expected a name"},
		{cyrillic, "utf-8", "is not utf-8"},
	} {
		if _, err := read(test.content, Options{Encoding: test.encoding}); err == nil || !strings.Contains(err.Error(), test.want) || !strings.Contains(err.Error(), "Encoding") {
			t.Errorf("%.30q: got %v, want %s", test.content, err, test.want)
		}
	}
}

func TestDatesBecomeDaysSinceTheFirst(t *testing.T) {
	const dated = "when,x\n2024-02-28,1\n2024-03-01 06:00,1\n2024-02-28T00:00:00-12:00,1\n2024-02,1\n2024-02-28T18:00:00.000Z,1\n"
	table, got := readBack(dated, Options{})
	if want := "[0 1 2.25 1 0.5 1 -27 1 0.75 1]"; !strings.HasPrefix(got, want) {
		t.Fatalf("got %s, want %s", got, want)
	}
	for _, test := range []struct {
		content string
		options Options
		want    string
	}{
		{"x,when\n5,2025-02-28\n", Options{Like: table.Schema}, "[366 5]"},
		{"x,when\n5,7\n", Options{Like: table.Schema}, "expected a date"},
		{dated + "2023-02-29,1\n", Options{}, `line 7, column 1 ("when") has "2023-02-29"; expected a date`},
		{"when,x\n2024-01-02,1\n2024-01-01,3\n", Options{Categorical: []string{"when"}}, "[0 1 1 1 0 3]"},
		{"2024-01-01,a\n2024-01-02,b\n", Options{}, "may be data or a header"},
	} {
		if got := outcome(test.content, test.options); !strings.Contains(got, test.want) {
			t.Errorf("%q: got %s, want %s", test.content, got, test.want)
		}
	}
}

func TestTheStepsOfASeriesKeepTheirPlaces(t *testing.T) {
	refusing, skipping := Options{Series: true}, Options{Series: true, Missing: SkipGaps}
	for _, test := range []struct {
		content string
		options Options
		want    string
	}{
		{"a,b\n1,5\n,\n3,7\n", refusing, `line 3, column 1 ("a") is empty; expected a value, so fill it in, or add Missing=skip`},
		{"a,b\n,\n3,7\n", refusing, "line 2, column 1"},
		{",\n1,5\n3,7\n", refusing, "line 1, column 1"},
		{"a,b\n1,5\n3,7\n,\n\n", refusing, "[1 5 3 7]"},
		{"a,b\n\n1,5\n\n3,7\n\n4,9\n\n", refusing, "[1 5 3 7 4 9]"},
		{"a,b\n1,5\n3,7\n\n4,9\n", skipping, "line 4 is blank"},
		{"a,b\n1,5\n\n3,7\n4,9\n", skipping, "line 3 is blank"},
		{"a,b\n\n1,5\n3,7\n4,9\n", skipping, "line 2 is blank"},
		{"a,b\n\n1,5\n\n3,7\n", skipping, "[1 5 3 7]"},
		{"\"\"\n2\n3\n", skipping, "[NaN 2 3]"},
		{"\n2\n3\n", skipping, "[NaN 2 3]"},
		{"x\n\"\"\n1\n4\n\"\"\n\n", Options{Missing: FillMean}, "[2.5 1 4 2.5]"},
		{"x\n\"\"\n1\n4\n", Options{}, "line 2 is blank"},
		{"x\n\n1\n4\n\n", Options{}, "[1 4]"},
		{"a,b\n,\n1,NA\n,\n3,7\n,\n", skipping, "[NaN NaN 1 NaN NaN NaN 3 7 NaN NaN]"},
		{"a\n\n1\n\n\"\"\n3\n", skipping, "[NaN 1 NaN NaN 3]"},
		{"a,b\n1,u\n2,\n4,v\n", skipping, "[1 1 0 2 NaN NaN 4 0 1]"},
		{"a,b\n1,5\n,\n3,7\n", Options{Series: true, Missing: FillMean}, "[1 5 2 6 3 7]"},
	} {
		if got := outcome(test.content, test.options); !strings.Contains(got, test.want) {
			t.Errorf("%q: got %s, want %s", test.content, got, test.want)
		}
	}
}

func TestRowsThatAreNoSamplesAreMarked(t *testing.T) {
	table, _ := readBack("id,a\nu,1\n,\n\nv,NA\nw,3\n,\n", Options{Drop: []string{"id"}, Keep: []string{"id"}, Missing: DropRows})
	if got := fmt.Sprint(table.Used, table.Kept, table.LeftOut); got != "[true false false true false] [{id [u  v w ]}] 1" {
		t.Errorf("got %s", got)
	}
}

func TestCostlyCategoriesAreRefusedUnlessListed(t *testing.T) {
	content := []byte("code,x\n")
	for i := range 20_000 {
		content = fmt.Appendf(content, "z%d,1\n", i%4000)
	}
	if got, want := outcome(string(content), Options{}), `column 1 ("code") has 4,000 categories, so one-hot inputs would take 320 MB`; !strings.Contains(got, want) {
		t.Errorf("got %.200s, want %s", got, want)
	}
	if table, err := decode(bytes.NewReader(content), "", Options{Categorical: []string{"code"}}); err != nil || table.Width() != 4001 {
		t.Errorf("with the column listed, got the error %v", err)
	}
}
