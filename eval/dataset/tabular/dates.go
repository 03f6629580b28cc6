package tabular

import (
	"errors"
	"math"
	"time"
)

const secondsPerDay = 24 * 60 * 60

// dateLayouts are the usual forms of ISO 8601. Package time takes a fraction of a second after any seconds.
var dateLayouts = func() []string {
	layouts := []string{time.DateOnly, "2006-01"}
	for _, clock := range []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04"} {
		for _, zone := range []string{"", "Z07:00", "Z0700", "Z07"} {
			layouts = append(layouts, time.DateOnly+clock+zone)
		}
	}
	return layouts
}()

var errNoDate = errors.New("expected a date such as 2024-12-31 or 2024-12-31T23:59:00, as in other rows")

// A dateReader turns the dates of a column into days since its origin. A time with no zone is in UTC.
type dateReader struct {
	origin float64 // in Unix time; NaN until the first date, which is the origin
	layout int     // that of the latest date
}

func newDateReader() *dateReader { return &dateReader{origin: math.NaN()} }

func isDate(cell []byte) bool {
	_, err := newDateReader().read(cell)
	return err == nil
}

func (d *dateReader) read(cell []byte) (days float64, err error) {
	if leadingDigits(cell) != len("2006") {
		return 0, errNoDate
	}
	for range dateLayouts {
		if t, err := time.Parse(dateLayouts[d.layout], string(cell)); err == nil {
			return d.days(float64(t.Unix()) + float64(t.Nanosecond())/1e9), nil
		}
		d.layout = (d.layout + 1) % len(dateLayouts)
	}
	return 0, errNoDate
}

func (d *dateReader) days(unixTime float64) float64 {
	if math.IsNaN(d.origin) {
		d.origin = unixTime
	}
	return (unixTime - d.origin) / secondsPerDay
}
