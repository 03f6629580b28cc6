package search

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var lagrangianEntry = entry{
	Method:       registry.Method{Name: "al-cmaes", Options: []string{"Constraints"}, NeedsMetrics: true},
	new:          measureAndTell(newLagrangian),
	defaults:     Config{Sigma: 0.3},
	population:   separablePopulation,
	leastMembers: 4,
	batch:        AllSamples,
	vectors:      30 + 6*snapshots,
	perMember:    6,
	check: func(c Config, _, _ int) error {
		if c.Constraints == nil {
			return option.Errorf("al-cmaes needs {Constraints}; without any, use cmaes")
		}
		return nil
	},
}

// snapshots is how many of its means a search of a noisy problem keeps, for the final evaluations to choose from.
const snapshots = 16

// lagrangian is CMA-ES on an augmented Lagrangian: Atamna, Auger and Hansen, "Augmented Lagrangian constraint handling
// for CMA-ES" (2016). Its result is the best feasible vector that it has evaluated. The last member of a generation is the mean.
// Under noise the last two are, which shows how large the noise is.
//
// When a descent ends, it starts another from elsewhere with more members, until several have ended at the same loss.
type lagrangian struct {
	keeping
	normal    distribution
	penalties penalties
	asked     vectors
	merits    []float64
	average   []float64 // of the mean, under noise

	state struct {
		Population, Age int64
		Stalled, Flat   int64   // generations: since the descent's last progress, and with no differences
		Violation, Loss float64 // the descent's best when it last made progress
		Former          float64 // the leader's loss when the latest descent ended, if it was feasible
		Noise           float64 // a running mean of the variance of a merit
		Ended, Hits     int64   // descents: all, and those that ended at that loss
	}
}

func newLagrangian(s *space) *lagrangian {
	n := len(s.free)
	a := &lagrangian{
		keeping: newKeeping(s, snapshots), normal: newDistribution(s, newShape(n), s.config.Population),
		penalties: newPenalties(len(s.config.Constraints), n), asked: s.newVectors(0), average: make([]float64, n),
	}
	a.state.Former = math.NaN()
	a.begin(s.config.Population)
	return a
}

func (s *lagrangian) begin(population int) {
	t := &s.state
	t.Population, t.Age, t.Stalled, t.Flat, t.Violation, t.Loss = int64(population), 0, 0, 0, math.Inf(1), math.Inf(1)
	s.penalties.reset()
	s.restore()
}

func (s *lagrangian) restore() bool {
	population := int(s.state.Population)
	if population < s.config.Population || population > s.largest() {
		return false
	}
	s.normal.resize(population)
	s.asked.resize(population + 2)
	s.merits = resized(s.merits, population)
	return true
}

func (s *lagrangian) largest() int {
	return max(s.config.Population, min(16*s.config.Population, maxStored/64/len(s.start)))
}

func (s *lagrangian) fields() []any {
	return slices.Concat([]any{&s.state, s.average}, s.keeping.fields(snapshots), s.normal.fields(), s.penalties.fields())
}

func (s *lagrangian) members() int {
	if s.noisy {
		return s.normal.size() + 2
	}
	return s.normal.size() + 1
}

func (s *lagrangian) spread(k int) float64 { return s.normal.spread(k) }

func (s *lagrangian) standing() standing {
	const convincing = 3
	switch t, base := &s.state, s.keeping.standing(); {
	case base != settled:
		return base
	case s.noisy:
		return averaging
	case t.Hits >= convincing+(t.Ended-t.Hits)/2 && s.isSame(t.Former):
		return confirmed
	case !s.isSame(t.Former) && t.Stalled < s.patience()/4:
		return descending
	case t.Hits == 1 && t.Ended > 1:
		return foundOnce
	}
	return settled
}

// isSame reports whether a loss is the leader's, but for rounding.
func (s *lagrangian) isSame(loss float64) bool {
	leader, share := s.leader.reading(0)[0], max(1e-8, s.precision().same)
	return math.Abs(loss-leader) <= share*math.Abs(leader)+s.precision().exact*math.Abs(s.startLoss)
}

func (s *lagrangian) ask() (*vectors, int) {
	n := s.normal.size()
	s.share(s, n, n*len(s.free)*min(fewParameters, len(s.free))/8)
	for i := n; i < s.members(); i++ {
		s.normal.place(s.asked.point(i), s.normal.centre)
	}
	return &s.asked, 0
}

// Do draws one member.
func (s *lagrangian) Do(_, member int) error {
	s.normal.draw(s.asked.point(member), member, member)
	return nil
}

func (s *lagrangian) tell(found readings, spent float64) {
	t := &s.state
	s.penalties.adapt(found, &s.goals, s.noisy)
	for i := range s.merits {
		s.merits[i] = s.penalties.merit(found.reading(i), &s.goals)
	}
	if s.noisy {
		s.addDither(s.penalties.dither(found, &s.goals))
	}
	sound := s.normal.adapt(s.merits)
	least, most := s.merits[s.normal.ranking.order[0]], s.merits[s.normal.ranking.order[len(s.merits)-1]]
	if compareLosses(least, most) == 0 || most-least <= s.precision().flat*math.Abs(least) {
		t.Flat++
	}
	if t.Age++; t.Flat == t.Age { // Nothing has made a difference yet.
		s.normal.cma.step.Sigma *= 4
		s.normal.limitDeviations()
	}
	const flatGenerations = 10
	stuck := !sound || t.Flat >= flatGenerations || s.normal.isPoint()
	if s.noisy {
		s.proceedInNoise(found, stuck, spent)
	} else if s.noteProgress(found); stuck || t.Stalled > s.patience() {
		s.restart()
	}
}

// addDither adds noise to the merits, and widens the steps if that drowns their differences.
func (s *lagrangian) addDither(deviation float64) {
	if deviation == 0 {
		return
	}
	if stat.StdDev(s.merits, nil) < deviation {
		s.normal.cma.step.Sigma *= wideningInNoise
	}
	var normal [1]float32
	for i := range s.merits {
		s.set.Normal(normal[:], s.seed(), uint32(s.members()+i), 0)
		s.merits[i] += deviation * float64(normal[0])
	}
}

// patience is the generations for which a descent may make no progress.
func (s *lagrangian) patience() int64 {
	return 100 + s.state.Age/3 + 100*int64(min(fewParameters, len(s.free)))/s.state.Population
}

func (s *lagrangian) noteProgress(found readings) {
	t := &s.state
	t.Stalled++
	for i := range found.count() {
		violation, loss := s.violation(found.reading(i)), found.reading(i)[0]
		if violation < 0.999*t.Violation || violation == 0 && loss < t.Loss-s.precision().same/100*math.Abs(loss) {
			t.Violation, t.Loss, t.Stalled = violation, loss, 0
		}
	}
}

// restart counts the descent that has ended, and starts the next.
func (s *lagrangian) restart() {
	t, d := &s.state, &s.normal
	t.Ended++
	if s.keeping.standing() == settled {
		if !s.isSame(t.Former) {
			t.Hits = 0
		}
		if t.Violation == 0 && s.isSame(t.Loss) {
			t.Hits++
		}
		t.Former = s.leader.reading(0)[0]
	}
	random := rand.New(rand.NewPCG(s.seed(), 0))
	from := scatter{Rand: random, width: math.Pow(8, -random.Float64()), fillsBounds: true}
	for k, f := range d.folds {
		x, deviation := from.draw(f, d.coordinate(k, s.zero(s.free[k])))
		d.mean[k], d.gain[k] = f.invert(x), f.deviation(x, deviation)
	}
	population := min(s.largest(), int(t.Population)*3/2)
	d.reset(population, d.gain)
	s.begin(population)
}

// proceedInNoise recommends an average of the means, since the best member is only the luckiest. It keeps
// snapshots of that and of the mean itself, which lie on both sides of a constraint's edge.
func (s *lagrangian) proceedInNoise(found readings, stuck bool, spent float64) {
	d, rate := &s.normal, 1/(1+float64(s.generation)/20)
	for k := range s.average {
		s.average[k] += rate * (d.centre(k) - s.average[k])
	}
	d.place(s.shown, func(k int) float64 { return s.average[k] })
	place := min(snapshots-1, int(spent*spent*snapshots))
	if centre := d.size(); place%2 == 1 {
		s.kept.keep(place, s.shown, found.reading(centre))
	} else if s.kept.isEmpty(place) || s.violation(found.reading(centre)) == 0 {
		s.kept.keep(place, s.asked.point(centre), found.reading(centre))
	}
	s.outgrowNoise(found, spent)
	if stuck {
		for k := range d.gain {
			d.gain[k] = 0.1
		}
		d.reset(d.size(), d.gain)
		s.begin(d.size())
	}
}

// outgrowNoise widens the steps while the merits differ by little more than noise. It takes as many members as leave enough generations.
func (s *lagrangian) outgrowNoise(found readings, spent float64) {
	const leastVariance, leastGenerations = 3, 400
	d, t := &s.normal, &s.state
	gap := s.penalties.merit(found.reading(d.size()), &s.goals) - s.penalties.merit(found.reading(d.size()+1), &s.goals)
	if gap-gap == 0 {
		t.Noise += (gap*gap/2 - t.Noise) / 10
	}
	if stat.Variance(s.merits, nil) < leastVariance*t.Noise {
		d.cma.step.Sigma *= wideningInNoise
		d.limitDeviations()
	}
	generations := float64(s.generation) / spent
	if population := 2 * t.Population; generations > 2*leastGenerations && s.generation%16 == 0 && population <= int64(s.largest()) {
		t.Population = population
		s.restore()
	}
}

func (s *lagrangian) choose(_ readings, feasible []int) []int { return feasible }
