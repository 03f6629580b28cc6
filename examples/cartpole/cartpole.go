package main

import (
	"math"
	"math/rand/v2"
)

// cart is the cart and pole of Barto, Sutton and Anderson (1983), in SI units.
type cart struct{ x, speed, angle, spin float64 }

func newCart(random *rand.Rand) cart {
	small := func() float64 { return 0.1*random.Float64() - 0.05 }
	return cart{small(), small(), small(), small()}
}

// push moves on by one time step, and reports whether the pole is still up and the cart on its track.
func (c *cart) push(force float64) bool {
	const gravity, poleMass, mass, halfLength, dt = 9.8, 0.1, 1.1, 0.5, 0.02
	sin, cos := math.Sincos(c.angle)
	thrust := (force + poleMass*halfLength*c.spin*c.spin*sin) / mass
	turn := (gravity*sin - cos*thrust) / (halfLength * (4.0/3 - poleMass*cos*cos/mass))
	c.x, c.speed = c.x+dt*c.speed, c.speed+dt*(thrust-poleMass*halfLength*turn*cos/mass)
	c.angle, c.spin = c.angle+dt*c.spin, c.spin+dt*turn
	return math.Abs(c.x) < 2.4 && math.Abs(c.angle) < 12*math.Pi/180
}
