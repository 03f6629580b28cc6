package tabular

import (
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
	if filled.Filled != 2 || filled.LeftOut != 1 || dropped.Filled != 0 || dropped.LeftOut != 3 {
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
		{"a,\xe2\xe8\xe4\n1,2\n", target("вид"), "so name its Encoding"},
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
	path := filepath.Join(t.TempDir(), "table.csv")
	if err := os.WriteFile(path, []byte("id,a,y\n\xff7,1,\xe4\xe0\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for encoding, want := range map[string][]string{"": {"äà", "ÿ7"}, "cp1251": {"да", "я7"}} {
		table, err := Read(path, Options{Targets: []string{"y"}, Drop: []string{"id"}, Keep: []string{"ID"}, Encoding: encoding})
		if err != nil {
			t.Fatal(err)
		}
		if table.Schema.Classes[0] != want[0] || !reflect.DeepEqual(table.Kept, []Kept{{"id", want[1:]}}) || table.GuessedEncoding != (encoding == "") {
			t.Errorf("%q: got %+v, %+v", encoding, table, table.Schema)
		}
	}
	for _, wrong := range []string{"klingon", "utf-8"} {
		if _, err := Read(path, Options{Encoding: wrong}); err == nil || !strings.Contains(err.Error(), "Encoding") {
			t.Errorf("%s: got %v", wrong, err)
		}
	}
}
