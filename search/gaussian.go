package search

import (
	"cmp"
	"context"
	"slices"

	"github.com/nograd-go/nograd/eval"
	"github.com/nograd-go/nograd/internal/engine/crew"
)

// gaussian is the base of the algorithms whose population is an [eval.Gaussian].
// They keep no members: the noise is made again when its weights are known.
type gaussian struct {
	*space
	population eval.Gaussian
	ranking    ranking
	weights    []float64 // by member
	spreads    []float64 // likewise, for second; the same slice unless an algorithm sets spreadUtilities

	spreadUtilities []float64
	margin          float64 // the least deviation of an integer, in its own units

	// repair takes members as they were evaluated, moved into the bounds, and not as they were drawn.
	repair bool

	asked         eval.Population // the population, or one that wraps it
	odd, even     []float64       // by stream of noise: the weights of first and of second
	sums          crew.Job        // with its items, if another than the gaussian itself sets those
	items         int
	noise         []float32
	first, second []float32 // Σ weight·noise and, unless nil, Σ weight·noise²
}

func newGaussian(s *space, mirrored, adaptsSigma bool) gaussian {
	c, n := &s.config, len(s.start)
	g := gaussian{
		space: s, margin: s.integerMargin(c.Population), weights: make([]float64, c.Population),
		odd: make([]float64, 0, c.Population), even: make([]float64, 0, c.Population), noise: make([]float32, n), first: make([]float32, n),
		population: eval.Gaussian{
			Mean: slices.Clone(s.start), Sigma: make([]float32, n), Size: c.Population, Mirrored: mirrored, Lower: s.lower, Upper: s.upper,
		},
	}
	if g.spreads = g.weights; adaptsSigma {
		g.second = make([]float32, n)
	}
	s.set.AddScaled(g.population.Sigma, s.scale, float32(c.Sigma))
	return g
}

func (g *gaussian) ask() eval.Population {
	for i, whole := range g.config.Integer {
		if whole && g.scale[i] > 0 {
			g.population.Sigma[i] = max(g.population.Sigma[i], float32(g.margin*g.grain(int32(i))))
		}
	}
	g.population.Seed, g.asked = g.seed(), &g.population
	return g.asked
}

func (g *gaussian) members() int         { return g.population.Size }
func (g *gaussian) best() []float32      { return g.population.Mean }
func (g *gaussian) spread(k int) float64 { return float64(g.population.Sigma[g.free[k]]) }
func (g *gaussian) fields() []any        { return []any{g.population.Mean, g.population.Sigma} }

// moments sets first and second from the utilities of the members' ranks.
// It returns false if all members tie, so that there is nothing to learn, or if it is cut short.
func (g *gaussian) moments(losses, utilities []float64) bool {
	if !g.ranking.sort(losses) {
		return false
	}
	g.ranking.weigh(g.weights, utilities)
	if g.spreadUtilities != nil {
		g.ranking.weigh(g.spreads, g.spreadUtilities)
	}
	g.weighStreams()
	if g.summer != nil && len(g.free)*len(losses) >= worthACard && (!g.repair || g.lower == nil) {
		g.failure = g.summer.SumNoise(g.ctx, g.asked, g.odd, g.even, g.first, g.second)
		g.cut = g.failure != nil
		return !g.cut
	}
	return g.share(cmp.Or[crew.Job](g.sums, g), cmp.Or(g.items, len(g.runs)), len(g.free)*len(losses))
}

// A noiseSummer is an evaluator that can set first and second by itself, with the same bits, as a GPU does.
type noiseSummer interface {
	SumNoise(ctx context.Context, population eval.Population, odd, even []float64, first, second []float32) error
}

// worthACard is the values of noise that take longer to draw than a call to a card does.
const worthACard = 1 << 15

// weighStreams joins the weights of mirrored members, whose noise differs only in its sign.
func (g *gaussian) weighStreams() {
	g.odd, g.even = g.odd[:0], g.even[:0]
	for i := 0; i < g.population.Size; i++ {
		odd, even := g.weights[i], g.spreads[i]
		if g.population.Mirrored {
			i++
			odd, even = odd-g.weights[i], even+g.spreads[i]
		}
		g.odd, g.even = append(g.odd, odd), append(g.even, even)
	}
}

// Do sums over all members for one run of parameters, so the workers change no bit.
func (g *gaussian) Do(_, item int) error {
	g.sum(g.runs[item].from, g.runs[item].to)
	return nil
}

func (g *gaussian) sum(from, to int) {
	p, noise := &g.population, g.noise[from:to]
	clear(g.first[from:to])
	if g.second != nil {
		clear(g.second[from:to])
	}
	for stream, odd := range g.odd {
		even := g.even[stream]
		if odd == 0 && even == 0 {
			continue
		}
		g.set.Normal(noise, p.Seed, uint32(stream), from)
		if g.repair && g.lower != nil {
			g.repairNoise(noise, from)
		}
		g.set.AddScaled(g.first[from:to], noise, float32(odd))
		if g.second != nil {
			g.set.AddProduct(g.second[from:to], noise, noise, float32(even))
		}
	}
}

func (g *gaussian) repairNoise(noise []float32, from int) {
	for k, z := range noise {
		i := from + k
		mean, sigma := g.population.Mean[i], g.population.Sigma[i]
		if x := mean + sigma*z; x < g.lower[i] || x > g.upper[i] {
			noise[k] = (min(g.upper[i], max(g.lower[i], x)) - mean) / sigma
		}
	}
}
