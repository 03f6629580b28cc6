# Builds the C library with Go from the checkout around this package, or copies the one that NOGRAD_LIBRARY names.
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
end
