//go:build !cuda

package gpu

func openDriver(int) (driver, error) { return nil, ErrNotBuilt }
