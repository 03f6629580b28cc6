# Builds the C library with Go from the checkout around this package, or copies the one that NOGRAD_LIBRARY names.
# Where there is a CUDA toolkit, it builds a second one with that.
using Libdl

library = joinpath(@__DIR__, "libnograd." * Libdl.dlext)
checkout = normpath(@__DIR__, "..", "..", "..")
mktempdir(@__DIR__) do scratch
    built = joinpath(scratch, basename(library))
    if haskey(ENV, "NOGRAD_LIBRARY")
        cp(ENV["NOGRAD_LIBRARY"], built; follow_symlinks=true)
    elseif !isfile(joinpath(checkout, "go.mod"))
        error("NoGrad is built from a clone of nograd: use Pkg.develop(path=\"CLONE/bindings/julia\"), or set NOGRAD_LIBRARY")
    elseif isnothing(Sys.which("go"))
        error("building NoGrad needs Go 1.26 or later on the PATH, and a C compiler")
    else
        run(Cmd(`go build -buildvcs=false -buildmode=c-shared -o $built ./cmd/libnograd`; dir=checkout))
    end
    mv(built, library; force=true) # Writing over it would crash a process that has it loaded.

    with_cuda, built = joinpath(@__DIR__, "libnograd-cuda.so"), joinpath(scratch, "libnograd-cuda.so")
    rm(with_cuda; force=true)
    if Sys.islinux() && !haskey(ENV, "NOGRAD_LIBRARY") && !isnothing(Sys.which("bash"))
        success(pipeline(`bash $checkout/gpu/build-library.sh $built`; stderr)) && mv(built, with_cuda)
    end
end
