package search

import (
	"fmt"
	"math"
	"slices"

	"github.com/nograd-go/nograd/internal/memory"
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/search/internal/registry"
)

var cmaMAEEntry = entry{
	Method:       registry.Method{Name: "cma-mae", Options: []string{"Descriptors", "Cells", "Constraints"}, NeedsMetrics: true},
	new:          measureAndTell(newCMAMAE),
	defaults:     Config{Population: 128, Sigma: 0.3},
	leastMembers: 8,
	batch:        AllSamples,
	vectors:      30,
	perMember:    8,
	check:        checkCMAMAE,
}

func checkCMAMAE(c Config, dim, _ int) error {
	if c.Descriptors == nil {
		return option.Errorf("an archive needs {Descriptors}, which span its grid")
	}
	if i := slices.IndexFunc(c.Descriptors, func(d Descriptor) bool { return !d.isSound() }); i >= 0 {
		return option.Errorf("{Descriptors} has %v; expected a metric with a finite range from low to high", c.Descriptors[i])
	}
	// At the end each vector is there three times, in float64 at most: in the archive, as a candidate, and in the result.
	cells := math.Pow(float64(c.Cells), float64(len(c.Descriptors)))
	err := memory.Check(fmt.Sprintf("a grid of %.4g cells", cells), cells*(20*float64(dim)+200))
	if err == nil && cells > math.MaxInt32 {
		err = fmt.Errorf("a grid of %.4g cells is past the limit of %d", cells, math.MaxInt32)
	}
	if err != nil {
		return option.Errorf("%w; expected fewer {Cells} or {Descriptors}", err)
	}
	return nil
}

// cmaMAE fills an archive: Fontaine and Nikolaidis, "Covariance matrix adaptation MAP-annealing" (2023). Its emitters are
// distributions of CMA-ES, which rank their members by what those add to the archive. The other half of a generation is
// bred from the archive's own, as in Vassiliades and Mouret, "Discovering the elite hypervolume by leveraging interspecies correlation" (2018).
type cmaMAE struct {
	keeping
	archive   archive
	emitters  []distribution
	idle      []int64 // by emitter: the generations since it last added something
	breeder   breeder
	asked     vectors
	ranks     []float64
	probation probation // its members take the places of the last bred ones
	doubted   []float64
	retried   []bool // by member: it was on probation

	reach   float64 // the most by which the first deviations are multiplied, where cells are wider than those
	origins []int   // by member: the archive's place of a scout's parent, or −1
}

func newCMAMAE(s *space) *cmaMAE {
	const usualEmitter = 32
	c := &s.config
	cells := int(math.Round(math.Pow(float64(c.Cells), float64(len(c.Descriptors)))))
	a := &cmaMAE{keeping: newKeeping(s, cells), breeder: newBreeder(s), asked: s.newVectors(c.Population), ranks: make([]float64, c.Population), retried: make([]bool, c.Population)}
	a.reach, a.origins = 1, slices.Repeat([]int{-1}, c.Population)
	a.archive = newArchive(&a.keeping)
	emitted := c.Population / 2
	a.probation = s.newProbation(3 * c.Population / 8)
	a.idle = make([]int64, max(1, emitted/usualEmitter))
	for range a.idle {
		a.emitters = append(a.emitters, newDistribution(s, newShape(len(s.free)), emitted/len(a.idle)))
	}
	return a
}

func (s *cmaMAE) variant() int     { return s.archive.filled }
func (s *cmaMAE) setVariant(n int) { s.archive.filled = min(n, s.kept.room) }
func (s *cmaMAE) restore() bool    { return s.archive.restore() }

func (s *cmaMAE) fields() []any {
	s.widenProbation()
	fields := slices.Concat([]any{&s.reach, s.idle, s.probation.trials}, s.probation.fields(s.probation.room), s.keeping.fields(s.archive.filled), s.archive.fields())
	for i := range s.emitters {
		fields = append(fields, s.emitters[i].fields()...)
	}
	return fields
}

// widenProbation gives it room for the metrics, once those are known.
func (s *cmaMAE) widenProbation() {
	if p := &s.probation; p.columns != s.kept.columns {
		p.readings, s.doubted = newReadings(p.room, s.kept.columns), make([]float64, s.kept.columns)
	}
}

// onProbation returns a member's place there, or −1.
func (s *cmaMAE) onProbation(member int) int {
	place := member - (s.members() - s.probation.room)
	if place < 0 || s.probation.trials[place] < 0 {
		return -1
	}
	return place
}

func (s *cmaMAE) members() int         { return s.config.Population }
func (s *cmaMAE) spread(k int) float64 { return s.emitters[0].spread(k) }
func (s *cmaMAE) emitted() int         { return len(s.emitters) * s.emitters[0].size() }

func (s *cmaMAE) ask() (*vectors, int) {
	s.share(s, s.emitted(), s.emitted()*len(s.free)*min(fewParameters, len(s.free))/8)
	b := &s.breeder
	for i := s.emitted(); i < s.members(); i++ {
		s.origins[i] = -1
		if place := s.onProbation(i); place >= 0 {
			s.asked.point(i).set(s.probation.point(place))
			continue
		}
		b.begin(i)
		child := s.asked.point(i)
		if isScout := i-s.emitted() < max(1, s.members()/32); isScout && s.archive.filled > 0 {
			s.origins[i] = b.IntN(s.archive.filled)
			child.set(s.kept.point(s.origins[i]))
			b.addNoise(child, s.widening())
			continue
		}
		parent := s.elite()
		child.set(parent)
		b.addDifference(child, parent, s.elite(), 0.3*b.NormFloat64())
		b.addNoise(child, 0.5*math.Pow(30, -b.Float64()))
	}
	return &s.asked, 0
}

// widening returns a random factor from 1 to the reach.
func (s *cmaMAE) widening() float64 { return math.Pow(s.reach, s.breeder.Float64()) }

// adaptReach looks at the scouts, which are members of the archive with noise. It
// widens that noise until a quarter of them lie a cell's width from their parent, in every descriptor.
func (s *cmaMAE) adaptReach(found readings) {
	const farthest = 1e9
	fewest := 1.0
	for j, column := range s.descriptors {
		d, scouts, left := s.config.Descriptors[j], 0.0, 0.0
		for i, origin := range s.origins {
			if origin < 0 {
				continue
			}
			scouts++
			if gap := math.Abs(found.reading(i)[column] - s.kept.reading(origin)[column]); !(gap*float64(s.config.Cells) < d.High-d.Low) {
				left++
			}
		}
		fewest = min(fewest, left/max(1, scouts))
	}
	if s.archive.filled > 0 {
		s.reach = min(farthest, max(1, s.reach*math.Exp(1-4*fewest)))
	}
}

// Do draws one member of an emitter.
func (s *cmaMAE) Do(_, member int) error {
	size := s.emitters[0].size()
	s.emitters[member/size].draw(s.asked.point(member), member%size, member)
	return nil
}

// elite returns a random member of the archive, or the leader if that is empty.
func (s *cmaMAE) elite() point {
	if s.archive.filled == 0 {
		return s.leader.point(0)
	}
	return s.kept.point(s.breeder.IntN(s.archive.filled))
}

func (s *cmaMAE) tell(found readings, spent float64) {
	patience := int64(20 + len(s.free)/4)
	s.archive.setCeiling(found)
	s.adaptReach(found)
	s.examine(found)
	worst := 0.0
	for i := range s.ranks {
		if s.ranks[i] = math.NaN(); s.violation(found.reading(i)) == 0 {
			s.ranks[i] = -s.archive.gain(found.reading(i))
			worst = max(worst, s.ranks[i])
		}
	}
	for i := range s.ranks {
		switch violation := s.violation(found.reading(i)); {
		case violation > 0: // It ranks after all feasible members.
			s.ranks[i] = (1 + worst) * (1 + violation)
		case s.retried[i]:
		case s.archive.visit(s.asked.point(i), found.reading(i), spent):
			s.promote(i, found.reading(i))
		}
	}
	for e := range s.emitters {
		d := &s.emitters[e]
		ranks := s.ranks[e*d.size():][:d.size()]
		sound := d.adapt(ranks)
		if s.idle[e]++; s.archive.filled == 0 {
			s.idle[e] = 0
		}
		if !sound || d.isPoint() || s.idle[e] > patience || allEqual(ranks) {
			s.restart(e)
		}
	}
}

// promote takes a member that seems to beat the one in its cell.
func (s *cmaMAE) promote(member int, reading []float64) {
	if s.noisy {
		s.probation.admit(s.asked.point(member))
	} else {
		s.archive.put(s.asked.point(member), reading)
	}
	if member < s.emitted() {
		s.idle[member/s.emitters[0].size()] = 0
	}
}

// examine takes the readings of the members on probation. One leaves as soon as its mean would not enter the archive.
func (s *cmaMAE) examine(found readings) {
	const enough = 8
	s.widenProbation()
	p, first := &s.probation, s.members()-s.probation.room
	s.uncertainty.learn(readings{found.values[first*found.columns:], found.columns}, p.readings, true)
	for i := range s.retried {
		place := s.onProbation(i)
		if s.retried[i] = place >= 0; place < 0 {
			continue
		}
		p.trials[place]++
		addToMean(p.reading(place), found.reading(i), int(p.trials[place]))
		copy(s.doubted, p.reading(place))
		s.uncertainty.doubt(s.doubted, s.constraints, enough/2)
		passes := s.violation(s.doubted) == 0 && s.archive.improves(s.doubted)
		if passes && p.trials[place] == enough {
			s.archive.put(p.point(place), p.reading(place))
		}
		if !passes || p.trials[place] >= enough {
			p.release(place)
		}
	}
}

// restart moves an emitter to a member of the archive.
func (s *cmaMAE) restart(emitter int) {
	d, b := &s.emitters[emitter], &s.breeder
	b.begin(s.members() + emitter)
	from, deviation := s.elite(), math.Pow(10, -b.Float64())*s.widening()
	for k, i := range s.free {
		x := d.coordinate(k, from.at(int(i)))
		d.mean[k], d.gain[k] = d.folds[k].invert(x), d.folds[k].deviation(x, deviation)
	}
	d.reset(d.size(), d.gain)
	s.idle[emitter] = 0
}

func (s *cmaMAE) choose(found readings, feasible []int) (chosen []int) {
	slices.SortStableFunc(feasible, func(a, b int) int { return compareLosses(found.reading(a)[0], found.reading(b)[0]) })
	taken := map[int]bool{}
	for _, i := range feasible {
		if cell := s.archive.cell(found.reading(i)); !taken[cell] {
			chosen, taken[cell] = append(chosen, i), true
		}
	}
	return chosen
}
