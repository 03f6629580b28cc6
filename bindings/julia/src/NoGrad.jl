"""
Losses of neural networks, evolution strategies and MCMC, without gradients. The manual is docs/julia.md.

Arrays are as in Flux: samples lie along the last axis, and classes and samples count from 1.
"""
module NoGrad

import Libdl

include("signals.jl")
include("loading.jl")
include("library.jl")
include("problems.jl")
include("runs.jl")

end
