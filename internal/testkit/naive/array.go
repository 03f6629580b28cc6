package naive

import "slices"

// array is one of NumPy's. The functions here return nil where NumPy would raise an error or give an empty array.
type array struct {
	shape []int
	data  []float64
}

const maxElements = 3000

// tabulate also returns nil for an array that is too large to be quick.
func tabulate(shape []int, f func(index []int) float64) *array {
	size := 1
	for _, n := range shape {
		size *= n
	}
	if size < 1 || size > maxElements || len(shape) > 5 {
		return nil
	}
	a, index := &array{shape, make([]float64, size)}, make([]int, len(shape))
	for i := range a.data {
		rest := i
		for axis, n := range slices.Backward(shape) {
			index[axis], rest = rest%n, rest/n
		}
		a.data[i] = f(index)
	}
	return a
}

// at broadcasts.
func (a *array) at(index ...int) float64 {
	offset := 0
	for axis, n := range a.shape {
		offset = offset*n + index[len(index)-len(a.shape)+axis]%n
	}
	return a.data[offset]
}

func commonShape(a, b []int) ([]int, bool) {
	rank := max(len(a), len(b))
	a, b = append(slices.Repeat([]int{1}, rank-len(a)), a...), append(slices.Repeat([]int{1}, rank-len(b)), b...)
	for i := range a {
		if a[i] != b[i] && min(a[i], b[i]) != 1 {
			return nil, false
		}
		a[i] = max(a[i], b[i])
	}
	return a, true
}

func zip(a, b *array, f func(a, b float64) float64) *array {
	if a == nil || b == nil {
		return nil
	}
	shape, ok := commonShape(a.shape, b.shape)
	if !ok {
		return nil
	}
	return tabulate(shape, func(i []int) float64 { return f(a.at(i...), b.at(i...)) })
}

// along replaces an axis by one of that length, and computes each entry of it from the old ones.
func (a *array) along(axis int, length func(old int) int, f func(old []float64, i int) float64) *array {
	if a == nil || axis < -len(a.shape) || axis >= len(a.shape) {
		return nil
	}
	axis = (axis + len(a.shape)) % len(a.shape)
	shape, old := slices.Clone(a.shape), make([]float64, a.shape[axis])
	shape[axis] = length(len(old))
	return tabulate(shape, func(index []int) float64 {
		at := slices.Clone(index)
		for k := range old {
			at[axis] = k
			old[k] = a.at(at...)
		}
		return f(old, index[axis])
	})
}

func (a *array) fold(axis int, f func([]float64) float64) *array {
	return a.along(axis, func(int) int { return 1 }, func(old []float64, _ int) float64 { return f(old) })
}

// drop removes an axis of length 1.
func (a *array) drop(axis int) *array {
	if a == nil {
		return nil
	}
	axis = (axis + len(a.shape)) % len(a.shape)
	return &array{slices.Concat(a.shape[:axis], a.shape[axis+1:]), a.data}
}

func (a *array) expand(axis int) *array {
	if a == nil || axis > len(a.shape) || len(a.shape) == 5 {
		return nil
	}
	return &array{slices.Concat(a.shape[:axis], []int{1}, a.shape[axis:]), a.data}
}

// slice is [start::step] along an axis.
func (a *array) slice(axis, start, step int) *array {
	var picks []int
	return a.along(axis, func(n int) int {
		if start < 0 {
			start += n
		}
		if step < 0 {
			start = min(start, n-1)
		} else {
			start = max(start, 0)
		}
		for i := start; step != 0 && i >= 0 && i < n; i += step {
			picks = append(picks, i)
		}
		return len(picks)
	}, func(old []float64, i int) float64 { return old[picks[i]] })
}

func (a *array) transpose() *array {
	n := len(a.shape)
	if n < 2 {
		return nil
	}
	swap := func(s []int) []int { return append(slices.Clone(s[:n-2]), s[n-1], s[n-2]) }
	return tabulate(swap(a.shape), func(i []int) float64 { return a.at(swap(i)...) })
}

func concat(a, b *array, axis int) *array {
	if a == nil || b == nil || len(a.shape) != len(b.shape) || axis < -len(a.shape) || axis >= len(a.shape) {
		return nil
	}
	axis = (axis + len(a.shape)) % len(a.shape)
	shape := slices.Clone(a.shape)
	if shape[axis] = b.shape[axis]; !slices.Equal(shape, b.shape) {
		return nil
	}
	shape[axis] += a.shape[axis]
	return tabulate(shape, func(i []int) float64 {
		if i[axis] < a.shape[axis] {
			return a.at(i...)
		}
		i = slices.Clone(i)
		i[axis] -= a.shape[axis]
		return b.at(i...)
	})
}

func matmul(a, b *array) *array {
	switch {
	case a == nil || b == nil || len(a.shape) == 0 || len(b.shape) == 0:
		return nil
	case len(b.shape) == 1:
		return matmul(a, b.expand(1)).drop(-1)
	case len(a.shape) == 1:
		return matmul(a.expand(0), b).drop(-2)
	}
	m, n := len(a.shape)-2, len(b.shape)-2
	shape, ok := commonShape(a.shape[:m], b.shape[:n])
	if !ok || a.shape[m+1] != b.shape[n] {
		return nil
	}
	return tabulate(append(shape, a.shape[m], b.shape[n+1]), func(i []int) (sum float64) {
		outer, row, column := slices.Clip(i[:len(shape)]), i[len(shape)], i[len(shape)+1]
		for k := range b.shape[n] {
			sum += a.at(append(outer, row, k)...) * b.at(append(outer, k, column)...)
		}
		return sum
	})
}
