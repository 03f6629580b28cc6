"""
    Model(source; layout=nothing, loss=nothing, weights=nothing)

Layers, a loss, and the order of their parameters. The source is a model file or an ONNX file, or a model file's content as lines
of text, a `Dict` or a named tuple. With `layout=:flux`, vectors are in the order of `Flux.destructure`. `length` counts the parameters.
"""
struct Model
    handle::Handle
    length::Int
    input::Vector{Int}
    output::Vector{Int}
    state_size::Int
end

shape(h, name) = (dims = field(h, name); dims isa String ? Int[] : reverse(Int.(dims)))
Model(h::Handle) = Model(h, Int(field(h, "length")), shape(h, "input"), shape(h, "output"), Int(field(h, "state")))

function Model(source; options...)
    h = make(:model, nothing, (; naming(source)..., options...))
    say(h)
    Model(h)
end

naming(source::Union{AbstractDict,NamedTuple}) = (; text=json(source))
naming(source::AbstractString) = '\n' in source ? (; text=source) : endswith(lowercase(source), ".onnx") ? (; onnx=source) : (; file=source)

Base.length(m::Model) = m.length
Base.show(io::IO, m::Model) = print(io, "NoGrad.Model(", Tuple(m.input), " => ", Tuple(m.output), ", ", m.length, " parameters)")

"Splits data into files, which are options, and arrays."
function files_and_arrays(; data...)
    (; (k => v for (k, v) in data if v isa AbstractString)...), (; (k => v for (k, v) in data if !(v isa AbstractString))...)
end

"Copies what the library would read in place. All other arrays are converted, which copies them too."
snapshot(x::Array{<:Union{Float32,UInt8}}) = copy(x)
snapshot(x) = x

"""
    Problem(model, x=nothing, y=nothing; layout=nothing, test_x=nothing, test_y=nothing, copy=true, options...)

A model with its data, which any number of threads may share. Calling it gives a vector's loss. Arrays are copied. With `copy=false`, an
`Array` of `Float32` or `UInt8` is read in place, and must not change afterwards. The data may also be files. A simulator has no `y`, and may have no `x`.
The options are the command's flags for data and for compute, such as `target`, `standardize`, `holdout`, `episodes` and `workers`.
"""
struct Problem
    handle::Handle
    model::Model
    samples::Int
    seed::UInt64
end

function Problem(source, x=nothing, y=nothing; layout=nothing, test_x=nothing, test_y=nothing, seed=1, copy=true, options...)
    files, arrays = files_and_arrays(; x, y, test_x, test_y)
    copy && (arrays = map(snapshot, arrays))
    settings = (; files..., from_one=true, seed, layout, options...)
    if source isa Model
        isnothing(layout) || throw(ArgumentError("a Model has its layout already; give that to Model"))
        h, model = make(:problem, source.handle, settings, arrays), source
    else
        h = make(:problem, nothing, (; naming(source)..., settings...), arrays)
        model = Model(make(:model, nothing, (; text=field(h, "text"), layout)))
    end
    say(h)
    Problem(h, model, Int(field(h, "samples")), seed)
end

Base.show(io::IO, p::Problem) = print(io, "NoGrad.Problem(", p.samples, " samples, ", p.model.length, " parameters)")
Base.broadcastable(x::Union{Model,Problem}) = Ref(x)
(p::Problem)(θ; options...) = loss(p, θ; options...)

"Returns a new vector of random weights and zero biases."
init(m::Model, seed::Integer=1) = field(m.handle, "init:$seed")::Vector{Float32}
init(p::Problem, seed::Integer=1) = init(p.model, seed)

"Returns the vector that came with an ONNX file, or as `weights`."
params(m::Model) = field(m.handle, "params")::Vector{Float32}

@inline samples(::Nothing) = Ptr{Int64}(C_NULL), 0
@inline function samples(batch::AbstractVector{<:Integer})
    (isempty(batch) || eltype(batch) == Bool) && throw(ArgumentError("the batch is no list of samples; expected one or more whole numbers"))
    dense(Int64, batch), length(batch)
end

"""
    loss(problem, θ; batch=nothing, seed=problem.seed)

One vector's loss, on the samples that `batch` lists or on all, computed on the calling thread. It allocates
nothing for a `Vector{Float32}`, or a view of a column. The seed is for a simulator's random draws.
"""
function loss(p::Problem, θ::AbstractVector{<:Real}; batch=nothing, seed=p.seed)
    result, (list, n) = Ref{Float64}(), samples(batch)
    check(@call library.nograd_batch_loss(
        p.handle::UInt64, dense(Float32, θ)::Ptr{Float32}, length(θ)::Int64, list::Ptr{Int64}, n::Int64, seed::UInt64, result::Ref{Float64})::Cint)
    result[]
end

"""
    losses(problem, Θ; batch=nothing, seed=problem.seed)

The loss of each column, on all of the problem's workers.
"""
function losses(p::Problem, Θ::AbstractMatrix{<:Real}; batch=nothing, seed=p.seed)
    vectors, result, (list, n), job = dense(Float32, Θ), Vector{Float64}(undef, size(Θ, 2)), samples(batch), Ref{UInt64}(0)
    check(@call library.nograd_losses(p.handle::UInt64, vectors::Ptr{Float32}, size(Θ, 2)::Int64, size(Θ, 1)::Int64,
        list::Ptr{Int64}, n::Int64, seed::UInt64, result::Ptr{Float64}, job::Ref{UInt64})::Cint)
    finalize(finish(Handle(job[], (p, vectors, result))))
    result
end

"""
    metrics(problem, Θ; batch=nothing, seed=problem.seed)

The loss and each of the model's metrics, as a named tuple of vectors with a value for each column.
"""
function metrics(p::Problem, Θ::AbstractMatrix{<:Real}; batch=nothing, seed=p.seed)
    count = length(split(field(p.handle, "metric_names"), '\n'; keepempty=false))
    vectors, result, (list, n), job = dense(Float32, Θ), Matrix{Float64}(undef, count, size(Θ, 2)), samples(batch), Ref{UInt64}(0)
    check(@call library.nograd_metrics(p.handle::UInt64, vectors::Ptr{Float32}, size(Θ, 2)::Int64, size(Θ, 1)::Int64,
        list::Ptr{Int64}, n::Int64, seed::UInt64, result::Ptr{Float64}, count::Int64, job::Ref{UInt64})::Cint)
    finalize(finish(Handle(job[], (p, vectors, result))))
    named(p.handle, result)
end

"""
    predict(model, θ, x; options...)
    predict(problem, θ, x; options...)

The outputs for inputs or a file of them. For several vectors, as columns, it is their mean prediction, or their `quantiles`.
A problem first prepares the inputs as its own were, such as by `standardize`.
"""
predict(m::Model, θ, x; options...) = prediction(m.handle, x, θ; options...)
predict(p::Problem, θ, x; options...) = prediction(p.handle, x, θ; options...)

"""
    export_onnx(model, θ, path)
    export_onnx(problem, θ, path)

Writes the layers with one vector as an ONNX file. That of a problem first prepares its inputs as the problem's own were.
"""
function export_onnx(source::Union{Model,Problem}, θ, path::AbstractString)
    job = finish(make(:export, source.handle, (; file=path), (; params=θ)))
    finalize(job)
end

function prediction(parent, x, params; options...)
    files, arrays = files_and_arrays(; x, params)
    job = finish(make(:predict, parent, (; files..., from_one=true, options...), arrays))
    result = field(job, "outputs")
    finalize(job)
    result
end

"""
    act!(out, model, Θ, observations, state=nothing)

Stores the output of column i of `Θ` for observation i, on the calling thread and with no allocation. One vector serves all observations.
A recurrent model needs a `state`, with `model.state_size` values for each observation. They start as zeros, and are replaced with the next ones.
"""
function act!(out::Array{Float32}, m::Model, Θ::AbstractVecOrMat{<:Real}, observations::AbstractArray{<:Real}, state::Union{Nothing,Array{Float32}}=nothing)
    rows = ndims(observations) > length(m.input) ? size(observations, ndims(observations)) : 1
    length(m.input) < 2 || ndims(observations) < length(m.input) || all(i -> size(observations, i) == m.input[i], eachindex(m.input)) ||
        throw(DimensionMismatch("the observations have the size $(size(observations)); expected $(Tuple(m.input)) for each"))
    length(out) == rows * prod(m.output) || throw(DimensionMismatch("out has $(length(out)) values; expected $(rows * prod(m.output))"))
    states, width = isnothing(state) ? (out, 0) : (state, m.state_size)
    isnothing(state) || length(state) == rows * width || throw(DimensionMismatch("the state has $(length(state)) values; expected $(rows * width)"))
    check(@call library.nograd_step(m.handle::UInt64, dense(Float32, Θ)::Ptr{Float32}, size(Θ, 2)::Int64, size(Θ, 1)::Int64,
        dense(Float32, observations)::Ptr{Float32}, rows::Int64, (length(observations) ÷ max(1, rows))::Int64, out::Ptr{Float32}, prod(m.output)::Int64,
        states::Ptr{Float32}, width::Int64)::Cint)
    out
end
