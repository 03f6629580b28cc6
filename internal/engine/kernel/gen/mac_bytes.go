package main

import "fmt"

// byteMACs emits the blocks that leave registers for two values, a weight and three constants.
func (m *machine) byteMACs() string {
	lines := "ByteBlocks: []ByteMACFunc{\n"
	for channels := 1; channels <= min(8, m.registers()/2-3); channels++ {
		b := block{machine: m, channels: channels, positions: 2}
		lines += m.kernel(fmt.Sprintf("macBytes%d", channels), "ByteMACFunc", func() {
			b.outAt = b.spill(b.arg("m.Out"))
			b.beginGroup(b.arg("m.In"), b.firstRow())
			b.start()
			b.accumulateBytes()
			b.finish()
		}) + ",\n"
	}
	return lines + "},\n"
}

// accumulateBytes is an inner loop that takes one word of each sample, which is four taps.
func (b *block) accumulateBytes() {
	words := []gpr{b.arg("first"), b.arg("second")}
	low, mean, scale := b.bits(0xff), b.scalar("mean"), b.scalar("scale")
	k := b.scale(b.length("m.Taps"), -1)
	b.align()
	b.repeat(k, 4, func() {
		for i := range 4 {
			values := b.byteOf(append(b.get(at(words[0])), b.get(at(words[1]))...), i, low)
			values = b.mul(b.sub(values, mean), scale)
			for p, in := range b.inputs {
				b.store(at(in).plus(i*b.bytes()), values[p])
			}
			for c, row := range b.rows {
				b.update(b.sums[c], opAccumulate, b.broadcast(addr{base: row, index: k, offset: 4 * i}), values)
			}
		}
		for _, p := range words {
			b.prefetch(at(p).plus(bytesAhead))
		}
		b.advance(1, words...)
		b.advance(4, b.inputs...)
	})
}
