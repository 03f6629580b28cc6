# The process that signals.jl stops. Its arguments say what to run, on what, whether Ctrl-C exits or throws, and in which folder.
using NoGrad

kind, target, interrupt, out = ARGS
Base.exit_on_sigint(interrupt == "exits") # A script exits, and the REPL throws.

const problem = NoGrad.Problem((input=[8], layers=[(type="dense", out=1)], loss="mse"), rand(Float32, 8, 20_000), rand(Float32, 1, 20_000); workers=1)
objective = Dict("model" => problem, "function" => v -> sum(abs2, v), "loss" => v -> NoGrad.loss(problem, v))[target]
start = NoGrad.init(problem)

search(out, length) = NoGrad.search(objective, start; algo=:openes, evals=length, out)
sample(out, length) = NoGrad.sample(objective, start; warmup=0, steps=length, thin=cld(length, 1000), out)
resume(out, length) = NoGrad.resume(out, objective; evals=length)
work = Dict("search" => search, "sample" => sample, "resume" => resume)[kind]

rehearsal = out * "-rehearsal" # The signal should meet the run, and not the compiler.
kind == "resume" && search.((rehearsal, out), 300)
work(rehearsal, 600)
try
    println("starting")
    work(out, 10^9)
catch error
    error isa InterruptException || rethrow()
    print("interrupted, with a library that ", NoGrad.loss(problem, start) > 0 ? "works" : "is broken")
end
