package search

import (
	"math"
	"math/rand/v2"
)

// A breeder changes a copy of a parent into a child. What it does depends on the generation and the child's number alone.
type breeder struct {
	*space
	*rand.Rand
	source *rand.PCG
	child  int
	noise  []float32
}

func newBreeder(s *space) breeder {
	source := new(rand.PCG)
	return breeder{space: s, Rand: rand.New(source), source: source, noise: make([]float32, len(s.free))}
}

func (b *breeder) begin(child int) {
	b.child = child
	b.source.Seed(b.seed(), uint64(child)*0x9e3779b97f4a7c15)
}

// unit returns a parameter's first deviation.
func (b *breeder) unit(i int32) float64 { return b.config.Sigma * float64(b.scale[i]) }

// width returns the distance between a parameter's bounds.
func (b *breeder) width(i int32) float64 {
	if b.lower == nil {
		return math.Inf(1)
	}
	return float64(b.upper[i]) - float64(b.lower[i])
}

// put moves a value onto its bounds if it lies beyond them, since many fronts run along those.
func (b *breeder) put(child point, i int32, x float64) {
	const largest = 1e37
	lower, upper := -largest, largest
	if b.lower != nil {
		lower, upper = max(lower, float64(b.lower[i])), min(upper, float64(b.upper[i]))
	}
	child.put(int(i), min(upper, max(lower, x)))
}

// scatter makes a member of the first generation from the start. The first is the start itself. Every
// other one lies anywhere between the bounds, and the rest are near the start.
func (b *breeder) scatter(child point, member int) {
	if member == 0 {
		return
	}
	b.addNoise(child, 1)
	for _, i := range b.free {
		if member%2 == 1 && b.width(i) < math.MaxFloat32 {
			b.put(child, i, float64(b.lower[i])+b.Float64()*b.width(i))
		}
	}
}

// addNoise takes a multiple of the first deviations.
func (b *breeder) addNoise(child point, size float64) {
	b.set.Normal(b.noise, b.seed(), uint32(b.child), 0)
	for k, i := range b.free {
		b.put(child, i, child.at(int(i))+size*b.unit(i)*float64(b.noise[k]))
	}
}

// addDifference is the move of differential evolution.
func (b *breeder) addDifference(child, from, to point, weight float64) {
	for _, i := range b.free {
		b.put(child, i, child.at(int(i))+weight*(to.at(int(i))-from.at(int(i))))
	}
}

// cross is simulated binary crossover (Deb and Agrawal, 1995), with the index 15, in half of the parameters.
func (b *breeder) cross(child, mate point) {
	for _, i := range b.free {
		bits := b.Uint64()
		if bits&1 == 0 {
			continue
		}
		spread := sixteenthRoot((float64(bits>>11) + 0.5) * 0x1p-53)
		if bits&2 == 0 {
			spread = 1 / spread
		}
		if bits&4 == 0 {
			spread = -spread
		}
		own, theirs := child.at(int(i)), mate.at(int(i))
		b.put(child, i, (own+theirs)/2+spread*(own-theirs)/2)
	}
}

func sixteenthRoot(x float64) float64 { return math.Sqrt(math.Sqrt(math.Sqrt(math.Sqrt(x)))) }

// mutate is Deb's polynomial mutation, with the index 15, of about one parameter. It moves an integer by at least one.
func (b *breeder) mutate(child point) {
	for chance := 0.8; b.Float64() < chance; chance /= 2 {
		i := b.free[b.IntN(len(b.free))]
		step := (1 - sixteenthRoot(b.Float64())) * min(b.width(i), 16*b.unit(i))
		if b.isInteger(i) {
			step = max(step, b.grain(i))
		}
		b.put(child, i, child.at(int(i))+step*float64(1-2*b.IntN(2)))
	}
}

// distance returns the squared one between two vectors, from some of their parameters if they have many.
func (b *breeder) distance(p, q point) (squares float64) {
	const most = 64
	for k := 0; k < len(b.free); k += 1 + len(b.free)/most {
		i := b.free[k]
		gap := (p.at(int(i)) - q.at(int(i))) / float64(b.scale[i])
		squares += gap * gap
	}
	return squares
}
