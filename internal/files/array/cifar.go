package array

import (
	"bytes"
	"fmt"
	"io"
)

// A CIFAR-10 batch has no header. Each record is a label from 0 to 9, and then
// the red, green and blue planes of an image of 32 × 32 bytes.
const (
	cifarImage  = 3 * 32 * 32
	cifarRecord = 1 + cifarImage
)

// ReadCIFAR reads a CIFAR-10 binary batch, or several end to end.
func ReadCIFAR(path string) (images, labels Array, err error) {
	err = withFile(path, func(r io.Reader) (err error) {
		images, labels, err = decodeCIFAR(r)
		return err
	})
	images.Name, labels.Name = path, path
	return images, labels, err
}

func decodeCIFAR(r io.Reader) (images, labels Array, err error) {
	src, err := newSource(r)
	if err != nil {
		return Array{}, Array{}, err
	}
	var pixels bytes.Buffer
	if src.file != nil && !src.gzipped {
		if err := checkCIFARLength(src.file.Size()); err != nil {
			return Array{}, Array{}, err
		}
		pixels.Grow(int(min(src.file.Size(), maxValues)))
	}
	content, record := src.limited(), make([]byte, cifarRecord)
	for {
		if _, err := io.ReadFull(content, record); endedEarly(err) {
			break
		} else if err != nil {
			return Array{}, Array{}, err
		}
		if record[0] > 9 {
			return Array{}, Array{}, fmt.Errorf("sample %d has label %d; expected a CIFAR-10 batch, whose labels are 0 to 9", len(labels.Bytes), record[0])
		}
		labels.Bytes = append(labels.Bytes, record[0])
		pixels.Write(record[1:])
	}
	if err := checkCIFARLength(src.offset); err != nil {
		return Array{}, Array{}, err
	}
	labels.Shape = []int{len(labels.Bytes)}
	return Array{Shape: []int{labels.Len(), 3, 32, 32}, Bytes: pixels.Bytes()}, labels, nil
}

func checkCIFARLength(size int64) error {
	if size > 0 && size%cifarRecord == 0 {
		return nil
	}
	hint := ""
	if size > 0 && size%(cifarRecord+1) == 0 {
		hint = "; this seems to be CIFAR-100, so save its images and labels with numpy.save"
	}
	return fmt.Errorf("has %d bytes; expected a CIFAR-10 batch, with %d for each image%s", size, cifarRecord, hint)
}
