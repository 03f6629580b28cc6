package cases

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// Reseal returns a checkpoint with a correct checksum, so that fuzzing reaches past it.
func Reseal(data []byte) []byte {
	body := bytes.Clone(data[:max(0, len(data)-crc32.Size)])
	return binary.LittleEndian.AppendUint32(body, crc32.ChecksumIEEE(body))
}
