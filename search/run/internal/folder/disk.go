package folder

import (
	"github.com/nograd-go/nograd/internal/option"
	"github.com/nograd-go/nograd/internal/spelling"
	"github.com/nograd-go/nograd/search/mcmc"
)

// CheckRoom refuses chains that would fill the disk with that many steps in all. The peak is in
// assembly, when the draws still to come and a new copy of all of them are there together.
func CheckRoom(d Dir, sampler *mcmc.Sampler, steps int64) error {
	total := steps / sampler.Config().Thin
	each := float64(sampler.Config().Chains) * float64(vectorSeries(nil, sampler).drawBytes()+8)
	free, known := freeBytes(string(d))
	if need := float64(2*total-sampler.Draws()) * each; known && need > free {
		return option.Errorf("%s: the draws take %s, and need %s free while they are assembled, but the disk has %s; expected a larger {Thin}, or fewer {Steps}",
			d, spelling.Size(float64(total)*each), spelling.Size(need), spelling.Size(free))
	}
	return nil
}
