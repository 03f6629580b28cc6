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
			b.accumulateBytes("first", "second")
			b.finish()
		}) + ",\n"
	}
	return lines + "},\n" + m.byteChannel()
}

// byteChannel emits a block of one channel. It takes four positions, since fewer sums would wait for each other.
func (m *machine) byteChannel() string {
	b := block{machine: m, channels: 1, positions: 4}
	return m.field("ByteChannel", "ByteChannelFunc", func() {
		b.outAt = b.spill(b.arg("m.Out"))
		b.rows = []gpr{b.firstRow()}
		b.out, b.channel = b.spill(b.arg("out")), b.spill(b.integer(0))
		b.start()
		b.accumulateBytes("first", "second", "third", "fourth")
		b.finish()
	})
}

// accumulateBytes is an inner loop that takes one word of each sample, which is four taps. It has an argument
// with words for each position, and stores their floats if the block has inputs.
func (b *block) accumulateBytes(args ...string) {
	var words []gpr
	for _, arg := range args {
		words = append(words, b.arg(arg))
	}
	low, mean, scale := b.bits(0xff), b.scalar("mean"), b.scalar("scale")
	k := b.scale(b.length("m.Taps"), -1)
	b.align()
	b.repeat(k, 4, func() {
		for i := range 4 {
			for p := 0; p < len(words); p += 2 { // More at once would not fit the registers.
				values := b.byteOf(append(b.get(at(words[p])), b.get(at(words[p+1]))...), i, low)
				values = b.mul(b.sub(values, mean), scale)
				for j, in := range b.inputs {
					b.store(at(in).plus(i*b.bytes()), values[j])
				}
				for c, row := range b.rows {
					b.update(b.sums[c][p:p+2], opAccumulate, b.broadcast(addr{base: row, index: k, offset: 4 * i}), values)
				}
			}
		}
		for _, p := range words {
			b.prefetch(at(p).plus(bytesAhead))
		}
		b.advance(1, words...)
		b.advance(4, b.inputs...)
	})
}
