# The C library, as nograd.h declares it. A column-major array is a row-major one with its axes reversed.

const MAX_AXES = 16
const TYPES = (Float32, UInt8, Float64, Int64, UInt8)
const TEXT = 5

struct CArray
    name::Ptr{UInt8}
    data::Ptr{Cvoid}
    type::Int64
    axes::Int64
    shape::NTuple{MAX_AXES,Int64}
end

# No task switch may come between a call and this, since the message is the thread's.
@inline check(status::Cint) = status == 0 ? nothing : fail(status)

@noinline function fail(status)
    message = unsafe_string(@call library.nograd_message()::Cstring)
    throw(status == 1 ? ArgumentError(message) : ErrorException(message))
end

"Returns the version of the library that is in use."
version() = VersionNumber(unsafe_string(@call library.nograd_version()::Cstring))

"An object of the library's, with whatever it reads."
mutable struct Handle
    const number::UInt64
    const kept::Any
    Handle(number, kept) = finalizer(free, new(number, kept))
end

Base.deepcopy_internal(h::Handle, ::IdDict) = h  # A copy would outlive the object.

free(h::Handle) = @call library.nograd_free(h.number::UInt64)::Cint

# With these, ccall keeps a handle alive during a call.
Base.cconvert(::Type{UInt64}, h::Handle) = h
Base.unsafe_convert(::Type{UInt64}, h::Handle) = h.number

"Returns the values in a type that the library takes. It copies them only if it must."
numbers(x::Array{<:Union{Float32,UInt8,Float64,Int64}}) = x
numbers(x::AbstractArray{T}) where {T<:Real} = Array{T <: Union{Bool,UInt8} ? UInt8 : T <: Float32 ? Float32 : T <: Integer ? Int64 : Float64}(x)
numbers(x::Real) = fill(Float64(x))
numbers(x) = throw(ArgumentError("got a $(typeof(x)); expected an array of real numbers"))

"Returns the values as the type, side by side in memory. It copies them only if it must."
@inline dense(::Type{T}, x::Array{T}) where {T} = x
@inline dense(::Type{T}, x::Base.FastContiguousSubArray{T,<:Any,<:Array}) where {T} = x
dense(::Type{T}, x::AbstractArray) where {T} = Array{T}(x)

json(x::Union{Bool,Integer}) = string(x)
json(x::Real) = !isfinite(x) ? throw(ArgumentError("an option is $x; expected a finite number")) : isinteger(x) && abs(x) < 2^53 ? string(Int64(x)) : string(Float64(x))
json(x::Union{AbstractString,Symbol}) = "\"" * replace(String(x), r"[\"\\\x00-\x1f]" => c -> "\\u" * string(UInt16(c[1]); base=16, pad=4)) * "\""
json(x::Union{AbstractVector,Tuple}) = "[" * join((json(item) for item in x), ", ") * "]"
json(x::Union{AbstractDict,NamedTuple}) = "{" * join(("$(json(k)): $(json(v))" for (k, v) in pairs(x) if !isnothing(v)), ",\n") * "}"

"Leaves out options and arrays that are `nothing`."
function make(kind::Symbol, parent, options, arrays=(;))
    given = [(String(name), numbers(x)) for (name, x) in pairs(arrays) if !isnothing(x)]
    made, text = Ref{UInt64}(0), json(options)
    check_device(get(options, :device, nothing))
    isfile(library) || error("NoGrad has not been built; run Pkg.build(\"NoGrad\")")
    f = Libdl.dlsym(Libdl.dlopen(library), Symbol(:nograd_, kind))
    GC.@preserve given begin
        list = CArray[
            CArray(pointer(name), pointer(x), findfirst(==(eltype(x)), TYPES), ndims(x), ntuple(i -> i <= ndims(x) ? size(x, ndims(x) + 1 - i) : 0, MAX_AXES))
            for (name, x) in given
        ]
        check(kind in (:model, :strategy) ?
              @call($f(text::Cstring, list::Ptr{CArray}, length(list)::Int64, made::Ref{UInt64})::Cint) :
              @call($f(something(parent, 0)::UInt64, text::Cstring, list::Ptr{CArray}, length(list)::Int64, made::Ref{UInt64})::Cint))
    end
    Handle(made[], (parent, given))
end

"Returns an array, a number or text."
function field(h::Handle, name::String)
    room, type = Vector{UInt8}(undef, 0), 0
    while true
        a = GC.@preserve name room begin
            a = Ref(CArray(pointer(name), pointer(room), 0, 0, ntuple(_ -> 0, MAX_AXES)))
            check(@call library.nograd_get(h::UInt64, a::Ref{CArray}, sizeof(room)::Int64)::Cint)
            a[]
        end
        dims = reverse(a.shape[1:a.axes])
        if a.type == type && size(room) == dims
            return type == TEXT ? String(room) : isempty(dims) ? room[] : room
        end
        room, type = Array{TYPES[a.type]}(undef, dims), a.type
    end
end

function tell(h::Handle, losses)
    values = vec(collect(Float64, losses))
    check(@call library.nograd_tell(h::UInt64, values::Ptr{Float64}, length(values)::Int64)::Cint)
end

"Takes a column of numbers for the loss, and for each metric."
function tell(h::Handle, columns::Union{AbstractDict,NamedTuple})
    names = columns isa NamedTuple ? collect(keys(columns)) : sort!(collect(keys(columns)); by=string)
    rows = permutedims(reduce(hcat, [vec(collect(Float64, columns[name])) for name in names]))
    check(@call library.nograd_tell_metrics(
        h::UInt64, json(names)::Cstring, rows::Ptr{Float64}, size(rows, 2)::Int64, size(rows, 1)::Int64)::Cint)
end

"Returns a handle's numbers by their names. They have a row for each name."
function named(h::Handle, values)
    names = Symbol.(split(field(h, "metric_names"), '\n'; keepempty=false))
    (; (name => (ndims(values) == 1 ? values[i] : values[i, :]) for (i, name) in enumerate(names))...)
end

function say(h::Handle)
    for note in eachsplit(field(h, "notes"), '\n'; keepempty=false)
        startswith(note, "warning: ") ? @warn(chopprefix(note, "warning: "), _module = nothing, _file = nothing) : @info(note)
    end
end

const RUNNING, ASKING, DONE = 0, 1, 2

"""
Waits up to about 10 ms for a job to ask or to be done, and returns its state. A job that has been `quiet` for over a millisecond
is waited for on Julia's side, where signals and other tasks have their turn. The pause adds about a twentieth to the wait at most.
"""
function poll(job::Handle, quiet::Float64)
    state, brief = Ref{Cint}(RUNNING), 0.001
    quiet < brief || Libc.systemsleep(min(quiet / 20, 0.01)) # Unlike sleep, this does not need the main thread to be free.
    check(@call library.nograd_wait(job::UInt64, (quiet < brief ? brief : 0.0)::Float64, state::Ref{Cint})::Cint)
    state[] == RUNNING && yield()
    state[]
end

"Waits for a job on the caller's task, so that Ctrl-C arrives, and the exceptions of `answer` do."
function finish(job::Handle, answer=nothing, progress=false)
    heard, due, drawn = time_ns(), time() + 0.5, false
    try
        while true
            state = poll(job, (time_ns() - heard) / 1e9)
            state == DONE && break
            if state == ASKING
                tell(job, answer(field(job, "population")))
                heard = time_ns()
            end
            if progress && time() > due
                share, loss = field(job, "progress.share"), field(job, "progress.loss")
                print(stderr, "\r", rpad("#"^floor(Int, 20share), 20, '-'), " ", floor(Int, 100share), "%  loss ", round(loss; sigdigits=5), "\e[K")
                due, drawn = time() + 0.25, true
            end
        end
    catch
        finalize(job)
        rethrow()
    finally
        drawn && print(stderr, "\r\e[K")
    end
    say(job)
    job
end
