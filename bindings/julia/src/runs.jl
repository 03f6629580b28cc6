"""
The outcome of a search or a sampler. A search has `best` and `metrics`, and perhaps `members`, a column for each. A sampler has `draws`, which is parameters × draws × chains, and
their `losses`. Any other property is a field of the run's summary.json, such as `loss`, `test_accuracy` or `rhat`.
"""
struct Run
    job::Handle
end

function Base.getproperty(r::Run, name::Symbol)
    name == :metrics && return named(getfield(r, :job), field(getfield(r, :job), "metrics"))
    field(getfield(r, :job), name in (:best, :members, :draws, :losses, :folder, :kind) ? String(name) : "summary.$name")
end

function Base.propertynames(r::Run)
    summary = (Symbol(m[1]) for m in eachmatch(r"[{,]\"(\w+)\":", field(getfield(r, :job), "summary")))
    (:kind, :folder, (r.kind == "search" ? (:best,) : (:draws, :losses))..., summary...)
end

Base.broadcastable(r::Run) = Ref(r)
Base.show(io::IO, r::Run) = print(io, "NoGrad.Run(", r.kind, ", loss ", r.loss, ")")

watched() = stderr isa Base.TTY

aloss(value::Real) = value
aloss(value::AbstractArray{<:Real}) = length(value) == 1 ? only(value) : aloss(Ref(value))
aloss(value) = throw(ArgumentError("the function returns a $(typeof(value isa Ref ? value[] : value)); expected its loss, as one real number"))

const Named = Union{AbstractDict,NamedTuple}

"Takes what a function has returned for each member. A bare number among named ones is a loss with no metrics."
function gather(values)
    first = findfirst(value -> value isa Named, values)
    isnothing(first) && return [aloss(value) for value in values]
    entry(value::Named, name) = aloss(value[name])
    entry(value, name) = Symbol(name) == :loss ? aloss(value) : NaN
    Dict(name => [entry(value, name) for value in values] for name in keys(values[first]))
end

own(value) = value isa AbstractDict ? copy(value) : value # A function may return one dictionary again and again.

answerer(objective, vectorized) = vectorized ? objective : Θ -> gather([own(objective(Θ[:, i])) for i in axes(Θ, 2)])

function start(kind, objective, arrays; freeze=nothing, vectorized=false, progress=watched(), options...)
    frozen, names = freeze isa AbstractVector{Bool} ? (freeze, nothing) : (nothing, freeze)
    job = make(kind, objective isa Problem ? objective.handle : nothing, (; freeze=names, float64=true, options...), (; arrays..., frozen))
    Run(finish(job, answerer(objective, vectorized), progress))
end

"""
    search(objective, start=nothing; lower, upper, integer, freeze, vectorized=false, progress, options...)

Minimises a problem's loss, or any function of a `Vector{Float64}`. If `vectorized`, that takes a matrix and gives a loss for each
column. The options are the flags of `nograd search`, such as `algo`, `evals`, `time`, `population`, `sigma` and `out`.
A bound or `sigma` is a number or a vector. With no `sigma`, each parameter's first steps follow from its bounds, or else from its start.

A function may return a named tuple of `loss` and its metrics, which `constraints`, `objectives` and `descriptors` can name.
The last gives each a range, as in `descriptors=(x=(-10, 10), y=(0, 1))`.
"""
function search(objective, θ=nothing; lower=nothing, upper=nothing, sigma=nothing, integer=nothing, descriptors=nothing, options...)
    each, all = sigma isa AbstractVector ? (sigma, nothing) : (nothing, sigma)
    ranges = isnothing(descriptors) ? nothing : ["$name=$(Float64(first(range))):$(Float64(last(range)))" for (name, range) in pairs(descriptors)]
    start(:search, objective, (; start=θ, lower, upper, integer, sigma=each); sigma=all, descriptors=ranges, options...)
end

"""
    sample(objective, start=nothing; lower, upper, freeze, vectorized=false, progress, options...)

Draws vectors from a problem's posterior, or with a density proportional to exp(−f) for a function f. The start is one vector, or a column for each
chain. The options are the flags of `nograd sample`, such as `beta`, `abc`, `prior_std`, `chains`, `steps` and `out`.
"""
function sample(objective, θ=nothing; lower=nothing, upper=nothing, integer=nothing, options...)
    start(:sample, objective, (; start=θ, lower, upper, integer); options...) # The library refuses an integer.
end

"""
    resume(folder, objective=nothing; vectorized=false, progress, options...)

Goes on with a run, or extends it to more `evals` or `steps`. One whose data was arrays needs the same problem again, and
that of a function needs the same function.
"""
function resume(folder, objective=nothing; vectorized=false, progress=watched(), options...)
    parent = objective isa Problem ? objective.handle : nothing
    job = make(:resume, parent, (; run=folder, var"function"=isnothing(parent) && !isnothing(objective), float64=true, options...))
    Run(finish(job, answerer(objective, vectorized), progress))
end

"Reads a run's folder. With a model, its vectors are in that one's order."
open_run(folder, model=nothing) = Run(finish(make(:open, isnothing(model) ? nothing : model.handle, (; run=folder))))

"""
    predict(run, x; options...)

The prediction for new inputs, which are prepared as the run's were. A sampler's takes `quantiles` and `with_noise`.
"""
predict(r::Run, x; options...) = prediction(getfield(r, :job), x, nothing; options...)
