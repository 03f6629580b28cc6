package cli

import (
	"bytes"
	"compress/gzip"
	_ "embed"
	"encoding/csv"
	"strconv"

	"github.com/nograd-go/nograd/eval/dataset"
)

//go:embed demo/digits.csv.gz
var digitsFile []byte

// digitsCredit is the attribution that the file's licence asks for; see demo/README.md.
const digitsCredit = `"Optical Recognition of Handwritten Digits", E. Alpaydin and C. Kaynak (1998), UCI Machine Learning Repository, CC BY 4.0`

// loadDigits returns the embedded digits, with every fifth one held out.
func loadDigits() (train, test *dataset.Set, err error) {
	text, err := gzip.NewReader(bytes.NewReader(digitsFile))
	if err != nil {
		return nil, nil, err
	}
	records, err := csv.NewReader(text).ReadAll()
	if err != nil {
		return nil, nil, err
	}
	var kept, heldOut digits
	for i, record := range records {
		part := &kept
		if i%5 == 4 {
			part = &heldOut
		}
		if err := part.add(record); err != nil {
			return nil, nil, err
		}
	}
	if train, err = kept.set(); err != nil {
		return nil, nil, err
	}
	test, err = heldOut.set()
	return train, test, err
}

type digits struct{ pixels, labels []uint8 }

// add takes a record of pixels and then a label.
func (d *digits) add(record []string) error {
	for i, field := range record {
		v, err := strconv.ParseUint(field, 10, 8)
		if err != nil {
			return err
		}
		if i < len(record)-1 {
			d.pixels = append(d.pixels, uint8(v))
		} else {
			d.labels = append(d.labels, uint8(v))
		}
	}
	return nil
}

func (d *digits) set() (*dataset.Set, error) { return dataset.New(len(d.labels), d.pixels, d.labels) }
