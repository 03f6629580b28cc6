package cli

import (
	"encoding/csv"
	"encoding/json"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nograd-go/nograd/flat"
	"github.com/nograd-go/nograd/internal/testkit/cases"
	"github.com/nograd-go/nograd/search/run"
)

// runPage runs a page's commands in a copy of an example's folder, whose model files the page must show.
// A message that the page shows must be among the command's, and be its only one if it fails.
func runPage(t *testing.T, name, example string, models ...string) {
	page, dir := string(cases.Must(os.ReadFile("../../../docs/"+name))(t)), t.TempDir()
	cases.Must(0, os.CopyFS(dir, os.DirFS("../../../examples/"+example)))(t)
	t.Chdir(dir)
	for _, file := range models {
		if !strings.Contains(page, string(cases.Must(os.ReadFile(file))(t))) {
			t.Errorf("the page shows another model than %s", file)
		}
	}
	for _, block := range strings.Split(page, "```yaml\n")[1:] {
		text, _, _ := strings.Cut(block, "```")
		cases.Must(flat.ParseFor([]byte(text), func() (flat.Shape, error) { return flat.Shape{6}, nil }))(t)
	}
	for _, step := range strings.Split(page, "$ nograd ")[1:] {
		step, _, _ = strings.Cut(step, "```")
		command, shown, _ := strings.Cut(step, "\n")
		messages := cases.Must(os.Create(filepath.Join(t.TempDir(), "messages")))(t)
		status := Main(strings.Fields(command), nil, io.Discard, messages)
		said := string(cases.Must(os.ReadFile(messages.Name()))(t))
		if err := messages.Close(); err != nil || !strings.Contains(said, shown) || status != 0 && said != shown {
			t.Fatalf("%s: status %d, and %q", command, status, said)
		}
	}
}

func summaryOf(t *testing.T, folder string) (s run.Summary) {
	cases.Must(0, json.Unmarshal(cases.Must(os.ReadFile(folder+"/summary.json"))(t), &s))(t)
	return s
}

func TestTheTutorialsFiveProblemsHaveTheirKnownAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("trains a policy")
	}
	runPage(t, "tutorial.md", "", "decay/decay.yaml", "doses/model.yaml", "simulators/pendulum.yaml", "houses/quantized.yaml", "designs/beam.yaml")
	cases.Close(t, "the least squares that SciPy finds", []float64{float64(summaryOf(t, "fit").Loss)}, []float64{564.39}, 1e-4)
	for i, want := range []run.Float{90, 5e-8, 1.3, 4} {
		if p := summaryOf(t, "chains").Parameters[i]; want < p.Mean-2*p.SD || want > p.Mean+2*p.SD || p.SD > want/4 {
			t.Errorf("%+v: want about %g", p, want)
		}
	}
	const noise = 12_000 // of the prices
	if policy, net, front := summaryOf(t, "policy"), summaryOf(t, "net"), summaryOf(t, "front"); policy.Loss > 170 || net.Loss > noise*noise || front.Members != 100 {
		t.Errorf("got the losses %g and %g, and %d members", policy.Loss, net.Loss, front.Members)
	}
}

func TestANetsIntervalsHoldTheTruePrices(t *testing.T) {
	if testing.Short() {
		t.Skip("samples for seconds")
	}
	runPage(t, "mcmc.md", "", "houses/model.yaml")
	rows := cases.Must(csv.NewReader(strings.NewReader(string(cases.Must(os.ReadFile("intervals.csv"))(t)))).ReadAll())(t)
	// The offers' mean prices, by the formula that made the table.
	for i, want := range []float64{485_200, 151_000, 351_400, 69_400, 127_000, 122_600} {
		low, high := cases.Must(strconv.ParseFloat(rows[i+1][0], 64))(t), cases.Must(strconv.ParseFloat(rows[i+1][2], 64))(t)
		if width := high - low; low > want || high < want || width < 35_000 || width > 45_000 {
			t.Errorf("%v: want about 39,500 around %g", rows[i+1], want)
		}
	}
}

func TestTheWorkedDesignsHaveTheirKnownAnswers(t *testing.T) {
	runPage(t, "metrics.md", "designs", "maze.yaml", "stock.yaml")
	summaries := map[string]run.Summary{}
	for _, name := range []string{"light", "front", "archive", "stock"} {
		summaries[name] = summaryOf(t, name)
	}
	// At both limits the beam is square, with a wall of a fortieth of its side.
	side := math.Cbrt(5000 * 12 / 200e6 / (1 - math.Pow(0.95, 4)))
	cases.Close(t, "the mass", []float64{float64(summaries["light"].Loss)}, []float64{7850 * 2 * side * side * (1 - 0.95*0.95)}, 1e-4)
	if s := summaries; s["front"].Members != 100 || s["archive"].Loss > 0.2 || s["stock"].Loss > 4 || s["stock"].Metrics["shortage"] > 0 {
		t.Errorf("got %+v", s)
	}
	var out strings.Builder
	Main(strings.Fields("eval beam.yaml --params front/members.npy"), nil, &out, cases.Must(os.Create("messages"))(t))
	rows := strings.Split(string(cases.Must(os.ReadFile("front/members.csv"))(t)), "\n")
	if got := "7," + strings.ReplaceAll(strings.Split(out.String(), "\n")[7], "\t", ","); got != rows[8] {
		t.Errorf("eval gives %s for the member %s", got, rows[8])
	}
	for _, file := range []string{"front/front.png", "archive/archive.png", "path/metric_x.npy"} {
		cases.Must(os.Stat(file))(t)
	}
}
