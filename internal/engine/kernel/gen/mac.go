package main

import (
	"fmt"
	"strings"
)

// macs emits every register block that fits: its sums, the smaller of its two
// sets of operands and one more in vectors, and a pointer for each channel and
// position in ten general registers.
func (m *machine) macs() string {
	var lines strings.Builder
	for _, positions := range []int{1, 2, 4} {
		for channels := 1; channels <= min(8, 10-positions); channels++ {
			if channels*positions+min(channels, positions)+1 > m.registers() {
				break
			}
			for _, suffix := range []string{"", "Pooled"}[:min(2, positions)] {
				b := block{machine: m, channels: channels, positions: positions, pooled: suffix != ""}
				name := m.kernel(fmt.Sprintf("mac%dx%d%s", channels, positions, suffix), "MACFunc", b.body)
				fmt.Fprintf(&lines, "{%d, %d, %t, %s},\n", channels, positions, b.pooled, name)
			}
		}
	}
	return "Blocks: []Block{\n" + lines.String() + "},\n"
}

// block is a MAC kernel under construction. Only the innermost loop's state lives in registers.
type block struct {
	*machine
	channels, positions int
	pooled              bool

	sums    []vec // by channel, then position
	inputs  []gpr // by position
	rows    []gpr // the end of each channel's weights
	taps    gpr   // the end of the taps
	outAt   slot  // the group's entries in m.Out
	out     slot  // of the block's first channel
	channel slot  // its number
}

func (b *block) body() {
	b.taps = b.address(addr{base: b.arg("m.Taps"), index: b.length("m.Taps")})
	weights, inAt := b.spill(b.firstRow()), b.spill(b.arg("m.In"))
	b.outAt = b.spill(b.arg("m.Out"))
	rowStep, outStep := b.spill(b.scale(b.arg("m.RowStride"), 4*b.channels)), b.spill(b.scale(b.arg("m.OutStride"), 4*b.channels))

	b.repeat(b.spill(b.arg("groups")), -1, func() {
		b.beginGroup(b.fetch(inAt), b.fetch(weights))
		b.repeat(b.spill(b.arg("m.Blocks")), -1, func() {
			b.start()
			b.accumulate()
			b.finish()
			step := b.fetch(rowStep)
			for _, row := range b.rows {
				b.addRegister(row, step)
			}
			b.addToSlot(b.out, b.fetch(outStep))
			b.advanceSlot(b.channel, b.channels)
		})
		b.advanceSlot(inAt, 4*b.positions)
		b.advanceSlot(b.outAt, 4*len(b.sums[0]))
	})
}

// firstRow returns the end of the first channel's weights.
func (b *block) firstRow() gpr {
	first := b.address(addr{base: b.arg("params"), index: b.arg("m.Weights")})
	return b.address(addr{base: first, index: b.length("m.Taps")})
}

// beginGroup takes the group's entries in m.In, and the result of firstRow.
func (b *block) beginGroup(table, row gpr) {
	in := b.arg("in")
	for p := range b.positions {
		b.inputs = append(b.inputs, b.lookup(in, table, p))
	}
	b.rows = []gpr{row}
	stride := b.arg("m.RowStride")
	for c := 1; c < b.channels; c++ {
		b.rows = append(b.rows, b.address(addr{base: b.rows[c-1], index: stride}))
	}
	b.out = b.spill(b.arg("out"))
	b.channel = b.spill(b.integer(0))
}

func (b *block) start() {
	for range b.channels {
		b.sums = append(b.sums, b.fresh(b.positions, func(int, vreg) {}))
	}
	fromBias := func() {
		b.ifFlag("m.Flags", "Biased", func() {
			biases := b.perChannel("m.Bias")
			for c, sums := range b.sums {
				b.splat(sums[0], at(biases).plus(4*c))
			}
		}, func() {
			for _, sums := range b.sums {
				b.zero(sums[0])
			}
		})
		for _, sums := range b.sums {
			b.update(sums[1:], opMove, sums[:1])
		}
	}
	if b.pooled {
		fromBias()
		return
	}
	b.ifFlag("m.Flags", "Resume", func() { b.eachOutput(func(a addr, v vreg) { b.load(v, a) }) }, fromBias)
}

// accumulate is the inner loop. One index, rising to zero, serves the taps and every row of weights.
func (b *block) accumulate() {
	k := b.scale(b.length("m.Taps"), -1)
	if b.positions == 1 {
		none := b.newLabel("none")
		b.jumpIfClear(k, 1<<31-1, none)
		defer b.label(none)
	}
	b.align()
	b.repeat(k, 1, func() {
		tap := b.loadInt32(addr{base: b.taps, index: k})
		weights, values := make([]vec, b.channels), make([]vec, b.positions)
		product := func(c, p int) {
			if values[p] == nil {
				values[p] = b.get(addr{base: b.inputs[p], index: tap})
			}
			if weights[c] == nil {
				weights[c] = b.broadcast(addr{base: b.rows[c], index: k})
			}
			b.update(b.sums[c][p:p+1], opAccumulate, weights[c], values[p])
		}
		for i := range b.channels * b.positions {
			if b.channels < b.positions {
				product(i%b.channels, i/b.channels)
			} else {
				product(i/b.positions, i%b.positions)
			}
		}
	})
}

// perChannel returns the address of the block's part of the parameters that the argument points to.
func (b *block) perChannel(arg string) gpr {
	index := b.arg(arg)
	b.addRegister(index, b.fetch(b.channel))
	return b.address(addr{base: b.arg("params"), index: index})
}

func (b *block) normalize() {
	pairs := b.address(addr{base: b.arg("m.Norm"), index: b.scale(b.fetch(b.channel), 2)})
	for c, sums := range b.sums {
		b.update(sums, opSub, sums, b.broadcast(at(pairs).plus(8*c)))
		b.update(sums, opMul, sums, b.broadcast(at(pairs).plus(8*c+4)))
	}
	gamma, beta := b.perChannel("m.Gamma"), b.perChannel("m.Beta")
	for c, sums := range b.sums {
		b.update(sums, opHorner, b.broadcast(at(gamma).plus(4*c)), b.broadcast(at(beta).plus(4*c)))
	}
}

func (b *block) finish() {
	b.ifFlag("m.Flags", "Normed", b.normalize, nil)
	if b.pooled {
		for c, sums := range b.sums {
			b.sums[c] = b.largest(sums)
		}
	}
	b.ifFlag("m.Flags", "ReLU", func() {
		zero := b.zeros(1)
		for _, sums := range b.sums {
			b.update(sums, opMax, zero, sums)
		}
	}, nil)
	b.eachOutput(b.store)
}

func (b *block) eachOutput(visit func(addr, vreg)) {
	stride := b.arg("m.OutStride")
	twice := b.scale(stride, 2)
	for p := range b.sums[0] {
		out := b.lookup(b.fetch(b.out), b.fetch(b.outAt), p)
		for c, sums := range b.sums {
			if c > 0 && c%2 == 0 {
				out = b.address(addr{base: out, index: twice})
			}
			visit([2]addr{at(out), {base: out, index: stride}}[c%2], sums[p])
		}
	}
}

// largest returns the maximum of two or four vectors, or NaN if one is NaN.
func (m *machine) largest(v vec) vec {
	half := len(v) / 2
	unordered := m.apply(opUnordered, v[:half], v[half:])
	most := m.apply(opMax, v[:half], v[half:])
	if half == 2 {
		unordered = m.apply(opEither, unordered[:1], unordered[1:])
		most = m.apply(opMax, most[:1], most[1:])
	}
	return m.apply(opPoison, most, unordered)
}
